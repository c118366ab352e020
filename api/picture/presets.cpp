#include "api/picture/presets.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/fail.h"
#include "support/text.h"

namespace gingham {
namespace {

constexpr Preset uniform(std::string_view name, PixelRange range) {
  return {name, {range, range, range, range}};
}
constexpr PixelRange centred(double mean) { return {-mean, 255 - mean}; }
constexpr PixelRange standardised(double mean, double deviation) {
  return {-mean / deviation, (1 - mean) / deviation};
}

/// In the order of Preprocess.
constexpr std::array kPresets{
    uniform("raw", {0, 255}),
    uniform("unit", {0, 1}),
    uniform("tf", {-1, 1}),
    Preset{"caffe", {centred(103.939), centred(116.779), centred(123.68)}, true},
    Preset{"torch", {standardised(0.485, 0.229), standardised(0.456, 0.224), standardised(0.406, 0.225)}},
    uniform("8bit", {0, 255}),
    uniform("16bit", {0, 65535})};

}  // namespace

Preset preset(const PixelScale& scale) {
  if (const auto* range = std::get_if<PixelRange>(&scale)) return uniform("", *range);
  return kPresets.at(static_cast<size_t>(std::get<Preprocess>(scale)));
}

PixelRange range_of(DType dtype) {
  if (is_float(dtype) || dtype == DType::Bool) return {0, 1};
  if (dtype == DType::Int8) return {-128, 127};
  return {0, dtype == DType::UInt16 ? 65535.0 : 255.0};
}

std::vector<std::string> preprocess_names() {
  std::vector<std::string> names;
  for (const Preset& each : kPresets) names.emplace_back(each.name);
  return names;
}

std::string_view name(Preprocess preprocess) { return preset(preprocess).name; }

Preprocess parse_preprocess(std::string_view name) {
  const auto found = std::ranges::find(kPresets, lower_case(name), &Preset::name);
  if (found == kPresets.end())
    fail("unknown preprocessing '{}'; the presets are {}", name, fmt::join(preprocess_names(), ", "));
  return static_cast<Preprocess>(found - kPresets.begin());
}

std::string to_string(const PixelScale& scale) {
  const Preset levels = preset(scale);
  if (levels.is_for_colour()) return fmt::format("as under the preset '{}'", levels.name);
  return fmt::format("{:g} to {:g}", levels.channels[0].black, levels.channels[0].white);
}

}  // namespace gingham
