#pragma once

#include <unistd.h>

#include <cstddef>
#include <span>

namespace gingham {

/// Owns a file descriptor, or none if it is negative.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  operator int() const { return number_; }

 private:
  int number_;
};

/// An anonymous file that holds a copy of `bytes`.
Descriptor memory_file(std::span<const std::byte> bytes);

/// A file that has `bytes` at its current position: the file that they are mapped from if it is unchanged, or
/// else a copy.
Descriptor file_holding(std::span<const std::byte> bytes);

}  // namespace gingham
