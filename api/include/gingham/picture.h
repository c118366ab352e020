#pragma once

#include <gingham/model.h>

#include <filesystem>
#include <variant>

namespace gingham {

/// How pixels become a model's input. Tf, Caffe and Torch are the modes of keras.applications.
enum class Preprocess {
  Raw,         ///< As the file has them: 0 to 255, or 0 to 65535 in a 16-bit PNG.
  Unit,        ///< 0 to 1.
  Tf,          ///< -1 to 1.
  Caffe,       ///< 0 to 255 as blue, green, red, less ImageNet's means.
  Torch,       ///< 0 to 1, standardised by ImageNet's means and deviations.
  EightBit,    ///< 0 to 255, whatever the file's depth.
  SixteenBit,  ///< 0 to 65535, whatever the file's depth.
};

/// "raw", "unit", "tf", "caffe", "torch", "8bit", "16bit".
GINGHAM_API std::vector<std::string> preprocess_names();
GINGHAM_API std::string_view name(Preprocess preprocess);
GINGHAM_API Preprocess parse_preprocess(std::string_view name);

/// The values that stand for black and for white.
struct PixelRange {
  double black = 0, white = 1;

  bool operator==(const PixelRange&) const = default;
};

/// How a tensor's values become pixels: from a range, or by undoing a preset.
using PixelScale = std::variant<PixelRange, Preprocess>;

/// "-1 to 1".
GINGHAM_API std::string to_string(const PixelScale& scale);

/// The preset that a model shows for an input: by the input's type, by the scaling in its first layers, or by
/// its name if that is a Keras application's. If it shows none, an Error lists the presets.
GINGHAM_API Preprocess find_preprocess(const Model& model, size_t input = 0);

/// The scale of the pictures in an output: by its type, by the model's last layers, or else that of the
/// pixels which the model works on. `preprocess` is the preset that `input` is read with, if it is a picture.
GINGHAM_API PixelScale find_output_scale(const Model& model, std::optional<Preprocess> preprocess = {},
                                         size_t input = 0, size_t output = 0);

/// Whether the file starts as a PNG or a JPEG does.
GINGHAM_API bool is_picture(const std::filesystem::path& path);

/// Reads a PNG or a JPEG as a batch of one for `input`: turned upright, stretched to its height and width
/// where those are fixed, and in its channels, layout and type.
GINGHAM_API Tensor read_picture(const std::filesystem::path& path, const TensorInfo& input,
                                Preprocess preprocess = Preprocess::Raw);

/// One picture of 1, 3 or 4 channels, first or last, stretched as read_picture() does. It becomes float32 of
/// the shape height x width x channels.
GINGHAM_API Tensor resize_picture(const Tensor& picture, int64_t height, int64_t width);

/// Writes one picture of 1, 3 or 4 channels, first or last: as a JPEG if the name ends in .jpg or .jpeg, and
/// otherwise as a PNG, which has 16 bits for the range 0 to 65535. Values outside the scale are clipped, with
/// a notice if they are many. Without a scale, floats are taken as 0 to 1, and integers as 0 to 255 or, for
/// int8 and uint16, as their type's whole range.
GINGHAM_API void write_picture(const std::filesystem::path& path, const Tensor& tensor,
                               const std::optional<PixelScale>& scale = {});

}  // namespace gingham
