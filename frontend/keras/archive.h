#pragma once

#include <optional>
#include <string>

#include "support/os/files.h"

namespace gingham::frontend::keras {

/// The members of a `.keras` model: a zip, or a folder.
class Archive {
 public:
  explicit Archive(const std::filesystem::path& path);

  /// A member that a zip stores without compression is a view of the mapped file.
  std::optional<SharedBytes> find(const std::string& member) const;
  SharedBytes read(const std::string& member) const;

 private:
  std::filesystem::path folder_;
  SharedBytes zip_;
};

}  // namespace gingham::frontend::keras
