#include "pictures.h"

#include <algorithm>
#include <sstream>

#include "console.h"
#include "destination.h"

namespace gingham::command {

PictureInput choose_preset(const Model& model, size_t position, const Arguments& arguments, bool matters) {
  if (!arguments.preprocess.empty()) {
    notice("preprocessing: " + arguments.preprocess);
    return {position, parse_preprocess(arguments.preprocess)};
  }
  try {
    const Preprocess preset = find_preprocess(model, position);
    notice(fmt::format("preprocessing: {}, as the model shows; --preprocess sets another", name(preset)));
    return {position, preset};
  } catch (const Error& error) {
    if (!matters) return {position, Preprocess::Raw};
    fail("{}; choose one with --preprocess", error.what());
  }
}

PixelScale parse_scale(const std::string& text) {
  if (std::ranges::count(preprocess_names(), lower_case(text)) > 0) return parse_preprocess(text);
  std::istringstream numbers(text);
  PixelRange range;
  char comma = 0;
  if (numbers >> range.black >> comma >> range.white && comma == ',' && numbers.eof() &&
      range.black != range.white)
    return range;
  fail<UsageError>("--output-range: '{}' is neither two different numbers such as -1,1 nor one of {}", text,
                   fmt::join(preprocess_names(), ", "));
}

PixelScale choose_output_scale(const Model& model, const std::optional<PictureInput>& input,
                               const Arguments& arguments) {
  const PixelScale scale = arguments.output_scale ? *arguments.output_scale
                           : input                ? find_output_scale(model, input->preset, input->position)
                                                  : find_output_scale(model);
  notice(fmt::format("{}: black to white is {}{}", arguments.output, to_string(scale),
                     arguments.output_scale ? "" : "; --output-range sets another"));
  return scale;
}

bool has_picture_name(const std::filesystem::path& path) {
  const std::string kind = extension(path);
  return kind == ".png" || kind == ".jpg" || kind == ".jpeg";
}

}  // namespace gingham::command
