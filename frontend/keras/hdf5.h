#pragma once

#include <gingham/tensor.h>

#include <map>
#include <optional>

#include "support/os/files.h"

namespace gingham::frontend::keras {

/// An HDF5 file in memory, whose contents a helper process has listed, so that libhdf5 never parses it in
/// this one. Links to other files are not followed.
class Hdf5File {
 public:
  explicit Hdf5File(const SharedBytes& file);

  /// Paths have no leading slash, and the root's is empty.
  bool has_group(const std::string& path) const;
  /// The paths of all datasets.
  std::vector<std::string> datasets() const;
  /// A view of the file's bytes where they are stored plainly, else of a copy.
  Tensor read(const std::string& dataset) const;

  /// The strings in an attribute of a group, or nothing if it has no such attribute.
  std::optional<std::vector<std::string>> strings(const std::string& group,
                                                  const std::string& attribute) const;
  std::optional<std::string> text(const std::string& group, const std::string& attribute) const;

 private:
  /// A group, a dataset or an attribute.
  struct Entry {
    std::string error;
    std::map<std::string, Entry> attributes;
    std::vector<std::string> strings;
    Tensor tensor;
  };
  class Reader;

  /// By their paths.
  std::map<std::string, Entry> groups_, datasets_;
};

}  // namespace gingham::frontend::keras
