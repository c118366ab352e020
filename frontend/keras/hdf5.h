#pragma once

#include <gingham/tensor.h>

#include <map>
#include <optional>

#include "support/files.h"

namespace gingham::frontend::keras {

/// An HDF5 file in memory. Nothing in it can lead to another file.
class Hdf5File {
 public:
  static bool has_signature(std::span<const std::byte> bytes);

  explicit Hdf5File(SharedBytes file);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  /// Paths have no leading slash, and the root's is empty.
  bool has_group(const std::string& path) const;
  /// The paths of all datasets.
  std::vector<std::string> datasets() const;
  /// A view of the file's bytes where they are stored plainly, else a copy.
  Tensor read(const std::string& dataset) const;

  /// The strings in an attribute of a group, or nothing if it has no such attribute.
  std::optional<std::vector<std::string>> strings(const std::string& group,
                                                  const std::string& attribute) const;
  std::optional<std::string> text(const std::string& group, const std::string& attribute) const;

 private:
  SharedBytes bytes_;
  int64_t file_ = -1;
  /// Whether each object is a group, by its path.
  std::map<std::string, bool> objects_;
};

}  // namespace gingham::frontend::keras
