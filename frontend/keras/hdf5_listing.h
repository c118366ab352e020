#pragma once

#include <cstdint>

// `gingham-hdf5 LENGTH` reads an HDF5 file of that length from its standard input, which must be a file. It
// writes the elements of the datasets that are not stored plainly, then a message in protobuf's wire format
// that lists the file, and last, in 8 bytes, where that message starts.

namespace gingham::frontend::keras::listing {

/// The exit status that comes with a message for the user on standard error.
constexpr int kRefused = 3;

enum Field : uint8_t {
  // Messages: of the listing, and of a group.
  kGroup = 1,
  kDataset,
  kAttribute,
  // Of any of those.
  kName,
  kError,
  // Of an attribute.
  kString,
  // Of a dataset: a DType, a size for each axis, its bytes, and last one of the offsets.
  kType,
  kSize,
  kLength,
  kOffsetInFile,
  kOffsetInUnpacked,
};

}  // namespace gingham::frontend::keras::listing
