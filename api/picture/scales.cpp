#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "api/picture/presets.h"
#include "api/picture/range_analysis.h"
#include "frontend/shape_inference.h"
#include "support/log.h"
#include "support/text.h"

// The scales of the pictures that a model takes and gives, as far as the model shows them.

namespace gingham {
namespace {

/// A model's graph for a picture of a typical size.
struct AnalysedGraph {
  ir::Value picture;
  ir::Values outputs;
  RangeAnalysis ranges;
};

std::optional<AnalysedGraph> analyse(const Model& model, size_t position) {
  // A multiple of the usual strides and patches.
  constexpr int64_t kSide = 448;
  ir::Values inputs;
  for (TensorInfo input : model.info().inputs) {
    const Shape& shape = input.shape ? *input.shape : input.shape.emplace(Shape{1, 3, -1, -1});
    const bool lacks_batch = shape.size() == 3 && shape[1] < 0 && shape[2] > 0;
    inputs.push_back(
        frontend::placeholder(input, [&](size_t axis) { return axis == 0 && !lacks_batch ? 1 : kSide; }));
  }
  try {
    frontend::ShapeTrace trace(inputs);
    const ir::Values outputs = model.definition().lower(trace);
    return AnalysedGraph{inputs[position], outputs, {inputs[position], outputs}};
  } catch (const Error& error) {
    log_message(LogLevel::Info, "the model's layers show no scale of pixels: {}", error.what());
    return {};
  }
}

bool within(double value, double low, double high) { return value >= low && value <= high; }

/// The preset whose pixels this scaling brings to a size near 1, or centres on zero.
std::optional<Preprocess> preset_scaled_by(const Scaling& scaling) {
  const auto spans_a_few_units = [&](double white) { return within(scaling.gain * white, 0.9, 12); };
  const double centre = -scaling.offset / scaling.gain;
  if (spans_a_few_units(255) || (within(scaling.gain, 0.9, 1.1) && within(centre, 90, 160)))
    return Preprocess::EightBit;
  if (spans_a_few_units(65535)) return Preprocess::SixteenBit;
  const bool centres_unit = within(scaling.gain, 1.9, 12) ? within(centre, 0.1, 0.6)
                                                          : scaling.gain == 1 && within(centre, 0.4, 0.5);
  if (centres_unit || (within(scaling.gain, 254, 256) && within(centre, 0, 0.6))) return Preprocess::Unit;
  return {};
}

/// The scaling in the model's first layers, unless branches contradict each other.
std::optional<Scaling> own_scaling(const AnalysedGraph& model) {
  std::optional<Scaling> found;
  for (const Scaling& entry : model.ranges.entries()) {
    if (!preset_scaled_by(entry)) continue;
    if (found && preset_scaled_by(*found) != preset_scaled_by(entry)) return {};
    if (!found) found = entry;
  }
  return found;
}

/// For those of keras.applications that do not scale their own input.
std::optional<Preprocess> preset_of_application(const Model& model) {
  using enum Preprocess;
  constexpr std::pair<std::string_view, Preprocess> kWhole[] = {
      {"vgg16", Caffe},      {"vgg19", Caffe},     {"resnet50", Caffe},         {"resnet101", Caffe},
      {"resnet152", Caffe},  {"resnet50v2", Tf},   {"resnet101v2", Tf},         {"resnet152v2", Tf},
      {"xception", Tf},      {"inception_v3", Tf}, {"inception_resnet_v2", Tf}, {"nasnet", Tf},
      {"nasnet_mobile", Tf}, {"nasnet_large", Tf}, {"densenet121", Torch},      {"densenet169", Torch},
      {"densenet201", Torch}};
  // These go on with a width and a size.
  constexpr std::string_view kMobileNets[] = {"mobilenet_0.",   "mobilenet_1.",     "mobilenetv2_0.",
                                              "mobilenetv2_1.", "mobilenetv3small", "mobilenetv3large"};
  if (!model.definition().layers) return {};
  const std::string name = lower_case(model.info().name);
  if (std::ranges::any_of(kMobileNets, [&](std::string_view start) { return name.starts_with(start); }))
    return Tf;
  for (const auto& [application, preprocess] : kWhole) {
    if (name == application) return preprocess;
  }
  return {};
}

std::optional<Preprocess> shown_preset(const Model& model, size_t input,
                                       const std::optional<AnalysedGraph>& graph) {
  const DType dtype = model.info().inputs[input].dtype;
  if (dtype == DType::UInt8) return Preprocess::EightBit;
  if (const auto scaling = graph ? own_scaling(*graph) : std::nullopt) return preset_scaled_by(*scaling);
  return is_float(dtype) ? preset_of_application(model) : Preprocess::Raw;
}

/// The usual range of pixels whose ends are near these. Models overshoot on purpose, as with 150 tanh(x) +
/// 127.
std::optional<PixelRange> usual_range(Interval ends) {
  for (const PixelRange range : {PixelRange{0, 1}, {-1, 1}, {0, 255}, {0, 65535}}) {
    const double slack = (range.white - range.black) / 5;
    if (std::abs(ends.low - range.black) <= slack && std::abs(ends.high - range.white) <= slack) return range;
  }
  return {};
}

/// From the model's last layers, and the scale that its first ones work on.
std::optional<PixelRange> shown_range(const AnalysedGraph& model, size_t output, Preprocess input) {
  const Interval bounds = model.ranges.bounds(model.outputs[output]);
  if (const auto range = usual_range(bounds)) return range;
  if (bounds.low < bounds.high && bounds.high - bounds.low <= 2) return PixelRange{bounds.low, bounds.high};

  const Scaling last = model.ranges.scaling(model.outputs[output]);
  const Interval given{preset(input).channels[1].black, preset(input).channels[1].white};
  if (last.base && last.base == model.picture) return usual_range(last.of(given));
  const std::optional<Scaling> first = own_scaling(model);
  const Interval inner = first ? first->of(given) : given;
  if (const auto range = usual_range(last.of(inner))) return range;
  if (within(last.gain, 50, 256)) return PixelRange{0, 255};
  return first ? usual_range(inner) : std::nullopt;
}

void require_position(size_t position, const std::vector<TensorInfo>& tensors, std::string_view kind) {
  if (position >= tensors.size()) fail("the model has no {} at position {}", kind, position);
}

}  // namespace

Preprocess find_preprocess(const Model& model, size_t input) {
  require_position(input, model.info().inputs, "input");
  if (const auto shown = shown_preset(model, input, analyse(model, input))) return *shown;
  fail("{}: the model does not show how the pixels of input '{}' were scaled in training; the presets are {}",
       model.source(), model.info().inputs[input].name, fmt::join(preprocess_names(), ", "));
}

PixelScale find_output_scale(const Model& model, std::optional<Preprocess> preprocess, size_t input,
                             size_t output) {
  require_position(output, model.info().outputs, "output");
  const DType declared = model.info().outputs[output].dtype;
  if (model.info().inputs.empty()) return range_of(declared);
  require_position(input, model.info().inputs, "input");
  const std::optional<AnalysedGraph> graph = analyse(model, input);
  if (const DType dtype = graph ? graph->outputs[output].dtype() : declared; !is_float(dtype))
    return range_of(dtype);
  if (!preprocess) preprocess = shown_preset(model, input, graph).value_or(Preprocess::Unit);
  if (const auto range = graph ? shown_range(*graph, output, *preprocess) : std::nullopt) return *range;
  // Only a colour picture can be on the scale of a preset for colour.
  if (graph && preset(*preprocess).is_for_colour() &&
      std::ranges::count(graph->outputs[output].shape(), ir::Expr(3)) == 0)
    return PixelRange{0, *preprocess == Preprocess::Caffe ? 255.0 : 1.0};
  return *preprocess;
}

}  // namespace gingham
