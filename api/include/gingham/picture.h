#pragma once

#include <gingham/signature.h>

#include <filesystem>

namespace gingham {

/// How pixels of 0 to 255 become a model's input. The last three are the modes of keras.applications.
enum class Preprocess {
  Raw,    ///< As they are.
  Unit,   ///< 0 to 1.
  Tf,     ///< -1 to 1.
  Caffe,  ///< Blue, green, red, less ImageNet's means.
  Torch,  ///< 0 to 1, standardised by ImageNet's means and deviations.
};

/// "raw", "unit", "tf", "caffe", "torch".
GINGHAM_API std::string_view name(Preprocess preprocess);
GINGHAM_API Preprocess parse_preprocess(std::string_view name);

/// Whether the file starts as a PNG or a JPEG does.
GINGHAM_API bool is_picture(const std::filesystem::path& path);

/// Reads a PNG or a JPEG as a batch of one for `input`: turned upright, stretched to its height and width
/// where those are fixed, and in its channels, layout and type.
GINGHAM_API Tensor read_picture(const std::filesystem::path& path, const TensorInfo& input,
                                Preprocess preprocess = Preprocess::Raw);

/// One picture of 1, 3 or 4 channels, first or last, stretched as read_picture() does. It becomes float32 of
/// the shape height x width x channels.
GINGHAM_API Tensor resize_picture(const Tensor& picture, int64_t height, int64_t width);

/// Writes one picture of 1, 3 or 4 channels, first or last, as a PNG. Floats are taken as 0 to 1, -1 to 1 or
/// 0 to 255, whichever is the first to hold them; the result says which, as Unit, Tf or Raw.
GINGHAM_API Preprocess write_picture(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace gingham
