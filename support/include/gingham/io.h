#pragma once

#include <gingham/tensor.h>

#include <filesystem>

// Files are recognised by their content. Writing replaces a file in one step, so a failure leaves the old one
// whole.

namespace gingham {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Reads a .npy file of any order, byte order and numeric type, or a .npz file that holds one array.
GINGHAM_API Tensor read_tensor(const std::filesystem::path& path);

/// Reads a .npz file, in its order, or a .npy file as one array with no name.
GINGHAM_API std::vector<NamedTensor> read_tensors(const std::filesystem::path& path);

/// Writes a .npy file. Types that NumPy lacks are widened: bfloat16 to float32, and 4 bits to 8.
GINGHAM_API void write_tensor(const std::filesystem::path& path, const Tensor& tensor);

/// Writes a .npz file. A name that is taken gets a suffix: "_1", "_2".
GINGHAM_API void write_tensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors);

/// The type that NumPy holds this one in.
GINGHAM_API DType numpy_type(DType dtype);

/// Reads one label a line from UTF-8 text. Blank lines do not count.
GINGHAM_API std::vector<std::string> read_labels(const std::filesystem::path& path);

GINGHAM_API void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace gingham
