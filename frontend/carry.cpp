#include "frontend/carry.h"

#include <algorithm>

#include "support/fail.h"

namespace gingham::frontend {
namespace {

using Size = ir::Carry::Size;

size_t position_of(const std::vector<TensorInfo>& ports, const std::string& name, std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &TensorInfo::name);
  if (found == ports.end())
    fail("carry: the model has no {} '{}'; each pair is an output and then an input", kind, name);
  return found - ports.begin();
}

std::string_view size_name(const TensorInfo& port, size_t axis) {
  return axis < port.size_names.size() ? std::string_view(port.size_names[axis]) : "";
}

/// A free size is either that of an axis of the caller's inputs, such as the batch, or a length that starts
/// at 0.
Size first_size(const TensorInfo& input, const TensorInfo& output, size_t axis,
                const std::vector<TensorInfo>& given) {
  const Shape& shape = *input.shape;
  if (shape[axis] >= 0) return {Size::Kind::Fixed, shape[axis]};
  const std::string_view name = size_name(input, axis);
  for (int64_t i = 0; i < std::ssize(given) && !name.empty(); ++i) {
    // Some exporters give one name to the lengths of the cache and of the new tokens. A length is never a
    // first axis.
    if (size_name(given[i], 0) == name && given[i].shape->size() > 1) return {Size::Kind::Batch, i};
  }
  if (given.empty()) return {};
  const auto is_free = [](int64_t size) { return size < 0; };
  const bool first = std::none_of(shape.begin(), shape.begin() + axis, is_free),
             last = std::none_of(shape.begin() + axis + 1, shape.end(), is_free);
  if (!last) return {first ? Size::Kind::Batch : Size::Kind::Unknown};
  const bool grows = !name.empty() && !size_name(output, axis).empty() && size_name(output, axis) != name;
  return {first && !grows ? Size::Kind::Unknown : Size::Kind::Fixed};
}

}  // namespace

CarriedNames usual_carried_names(const ModelInfo& info) {
  // The start and the end of an output's name, and the start of the input's.
  constexpr std::array<std::array<std::string_view, 3>, 8> kConventions{{{"present", "", "past_key_values"},
                                                                         {"present", "", "past"},
                                                                         {"new_", "", ""},
                                                                         {"next_", "", ""},
                                                                         {"", "_out", ""},
                                                                         {"", "_new", ""},
                                                                         {"", "N", ""},
                                                                         {"", "n", ""}}};
  CarriedNames names;
  for (const TensorInfo& output : info.outputs) {
    const std::string& name = output.name;
    // A decoder gives the keys of its encoder only in its first run.
    if (name.find(".encoder.") != std::string::npos) continue;
    for (const auto& [start, end, replacement] : kConventions) {
      if (!name.starts_with(start) || !name.ends_with(end)) continue;
      const std::string input =
          std::string(replacement) + name.substr(start.size(), name.size() - start.size() - end.size());
      if (std::ranges::count(info.inputs, input, &TensorInfo::name) > 0) names.emplace(name, input);
    }
  }
  if (names.empty())
    fail("carry: no output is named like the next value of an input; name the pairs yourself");
  return names;
}

Model with_carry(const std::shared_ptr<const Model>& model, const CarriedNames& names) {
  if (model->whole) fail("carry: the model has carried outputs already");
  const ModelInfo& info = model->info;
  Model result = *model;
  result.whole = model;
  result.carried_names = names;
  result.lower = [](ir::Trace&) -> ir::Values { fail("the model carries outputs from one run to the next"); };
  for (const auto& [output, input] : names) {
    const size_t from = position_of(info.outputs, output, "output"),
                 to = position_of(info.inputs, input, "input");
    if (std::ranges::count(result.carries, to, &ir::Carry::input) > 0)
      fail("carry: two outputs are to become the input '{}'", input);
    if (info.outputs[from].dtype != info.inputs[to].dtype) {
      fail("carry: output '{}' is {}, but input '{}' takes {}", output, name(info.outputs[from].dtype), input,
           name(info.inputs[to].dtype));
    }
    if (!info.inputs[to].shape) fail("carry: input '{}' has no declared shape to start from", input);
    result.carries.push_back({to, from, info.inputs[to].dtype});
    std::erase_if(result.info.inputs,
                  [&](const TensorInfo& port) { return port.name == info.inputs[to].name; });
    result.info.outputs.erase(std::ranges::find(result.info.outputs, output, &TensorInfo::name));
  }
  for (ir::Carry& carry : result.carries) {
    const TensorInfo& input = info.inputs[carry.input];
    for (size_t axis = 0; axis < input.shape->size(); ++axis)
      carry.shape.push_back(first_size(input, info.outputs[carry.output], axis, result.info.inputs));
  }
  return result;
}

}  // namespace gingham::frontend
