#pragma once

#include <string>

#include "support/limits.h"
#include "support/os/files.h"

struct zip;
struct zip_source;

namespace gingham::io {

/// Reads a zip archive that is in memory. A damaged archive, or one that unpacks to far more than its size,
/// is an Error.
class ZipReader {
 public:
  explicit ZipReader(SharedBytes file);

  /// The members' names, in the archive's order.
  std::vector<std::string> names() const;
  /// Checks the member's checksum. If it is not compressed, the result is a view of the archive.
  SharedBytes read(size_t index);

 private:
  SharedBytes file_;
  UnpackAllowance allowance_;
  std::shared_ptr<zip_source> source_;
  std::shared_ptr<zip> archive_;
};

struct ZipMember {
  std::string name, content;
};

/// The bytes of an archive that stores these members without compression.
std::string encode_zip(const std::vector<ZipMember>& members);

}  // namespace gingham::io
