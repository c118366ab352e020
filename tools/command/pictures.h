#pragma once

#include "commands.h"

// The scales of the pictures that go in and come out. Each is announced, as the wrong one gives wrong
// answers.

namespace gingham::command {

/// An input that is given pictures.
struct PictureInput {
  size_t position = 0;
  Preprocess preset = Preprocess::Raw;
};

/// With the preset of --preprocess, or else the one that the model shows. If it shows none, that is an Error
/// if the scale `matters`, and otherwise the pixels are raw.
PictureInput choose_preset(const Model& model, size_t position, const Arguments& arguments,
                           bool matters = true);

/// Reads --output-range: "-1,1", or a preset's name.
PixelScale parse_scale(const std::string& text);

/// The scale of --output-range, or else the model's, for its only output.
PixelScale choose_output_scale(const Model& model, const std::optional<PictureInput>& input,
                               const Arguments& arguments);

/// Whether the name ends as that of a PNG or a JPEG does.
bool has_picture_name(const std::filesystem::path& path);

}  // namespace gingham::command
