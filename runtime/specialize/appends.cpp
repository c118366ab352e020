#include "runtime/specialize/appends.h"

#include <algorithm>
#include <bit>

#include "codegen/fusion/concatenation.h"
#include "codegen/memory/buffers.h"
#include "ir/build.h"
#include "ir/transforms/rewrite.h"
#include "runtime/execute/transfer_queue.h"

namespace gingham::runtime {
namespace {

using ir::Value;

/// A capacity is a multiple of this many positions, so that kernels know its rows to be aligned.
constexpr int64_t kStep = 16;
/// Moving an array takes one copy for each row.
constexpr int64_t kMostRows = 4096;

/// A capacity above `length`. It grows by a quarter to a half at a time.
int64_t steps_for(int64_t length) {
  const int64_t least = length / kStep + 1;
  return round_up(least, std::max<int64_t>(std::bit_floor<uint64_t>(least) / 2, 1));
}

/// The first elements of `whole`, as `type`.
Value corner(const Value& whole, const ir::TensorType& type) {
  const ir::Axes axes = ir::axes_for(type.shape);
  return ir::compute(axes, ir::cast(type.dtype, whole.at(ir::position(axes))));
}

/// The two parts of a concatenation; none for any other value.
std::vector<codegen::Part> two_parts(const Value& value) {
  if (!value.as<ir::Compute>() || value.as<ir::Compute>()->reducer) return {};
  std::vector<codegen::Part> parts = codegen::concatenated_parts(*value.as<ir::Compute>());
  return parts.size() == 2 ? parts : std::vector<codegen::Part>();
}

}  // namespace

std::vector<Alias> find_aliases(const Call& call) {
  std::vector<Alias> aliases;
  for (size_t output = 0; output < call.destinations.size(); ++output) {
    const Variable* variable = call.destinations[output].variable;
    if (!variable || !variable->value.array) continue;
    const auto input = std::ranges::find_if(call.inputs, [&](const Operand& operand) {
      return operand.array && operand.array->blocks == variable->value.array->blocks;
    });
    if (input != call.inputs.end())
      aliases.push_back({static_cast<size_t>(input - call.inputs.begin()), output});
  }
  return aliases;
}

void Append::bind_capacity(std::vector<int64_t>& symbols) const {
  if (steps.op() == ir::Op::Symbol && steps->value.integer == std::ssize(symbols))
    symbols.push_back(steps_for(ir::evaluate_size(length, symbols)));
}

DeviceArray Append::open(const Operand& input, const Call& call, devices::Device& device) const {
  DeviceArray whole{input.stored(), input.stored(), input.shape(), input.array->blocks};
  whole.shape[axis] = ir::evaluate_size(steps, call.symbols) * kStep;
  const int64_t pitch = byte_count(whole.stored, std::span(whole.shape).subspan(axis)),
                row_bytes = byte_count(whole.stored, std::span(input.shape()).subspan(axis));
  if (input.array->pitch == pitch && input.array->row_bytes == row_bytes) return whole;

  whole.blocks.clear();
  whole.resize(device, whole.dtype, whole.stored, whole.shape);
  if (call.poison) poison(device, whole.blocks);
  TransferQueue queue(device);
  queue.upload(
      input, DeviceArray{input.dtype(), whole.stored, input.shape(), whole.blocks, row_bytes, pitch}.view());
  device.wait();
  return whole;
}

void Append::close(DeviceArray& output, std::span<const int64_t> symbols) const {
  output.dtype = dtype;
  output.pitch = byte_count(output.stored, std::span(output.shape).subspan(axis));
  output.shape[axis] = ir::evaluate_size(length, symbols);
  output.row_bytes = byte_count(output.stored, std::span(output.shape).subspan(axis));
}

std::vector<Append> append_in_place(ir::Graph& graph, std::span<const Alias> aliases, ir::Symbols& symbols,
                                    const ir::Target& target) {
  struct Rewrite {
    /// The donated input, its old rows as the concatenation reads them, the scatter, and its old and new
    /// rows.
    Value whole, before, scattered, after;
  };
  std::vector<Append> appends;
  std::vector<Rewrite> rewrites;
  ir::ValueMap replaced;
  for (const Alias& alias : aliases) {
    const Value &input = graph.inputs[alias.input], &output = graph.outputs[alias.output];
    const std::vector<codegen::Part> parts = two_parts(output);
    const ir::TensorType type{output.dtype(), input.shape()};
    if (parts.empty() || parts[0].value != corner(input, type) ||
        input.dtype() != codegen::written_type(output.dtype(), target))
      continue;
    const size_t axis = std::ranges::mismatch(input.shape(), output.shape()).in1 - input.shape().begin();
    if (ir::size_hint(ir::product({input.shape().begin(), input.shape().begin() + axis})) > kMostRows)
      continue;

    const ir::Expr& length = output.shape()[axis];
    const auto same = std::ranges::find(appends, length, &Append::length);
    const int64_t hint = steps_for(ir::size_hint(length));
    const ir::Expr steps = same != appends.end() ? same->steps
                           : length->has_symbols ? symbols.add(hint, 1)
                                                 : hint;
    appends.push_back({alias, axis, output.dtype(), length, steps});
    ir::TensorType whole = input.type();
    whole.shape[axis] = steps * kStep;
    Rewrite& rewrite = rewrites.emplace_back(Rewrite{ir::input("", whole, ir::Input::Role::Donated)});
    rewrite.before = corner(replaced[input] = corner(rewrite.whole, input.type()), type);
  }
  if (appends.empty()) return {};

  // The new rows of one cache may follow from another cache, so all are rewritten in one pass, operands
  // first.
  const auto rule = [&](const Value& value) {
    for (Rewrite& rewrite : rewrites) {
      if (rewrite.after || std::ranges::count(value.node().operands, rewrite.before) == 0) continue;
      const std::vector<codegen::Part> parts = two_parts(value);
      if (parts.empty() || parts[0].value != rewrite.before) continue;
      const ir::Axes axes = ir::axes_for(parts[1].value.shape());
      ir::Dims index = ir::position(axes);
      for (size_t i = 0; i < index.size(); ++i) index[i] = index[i] + parts[1].origin[i];
      const ir::Expr update = ir::cast(rewrite.whole.dtype(), parts[1].value.at(ir::position(axes)));
      rewrite.scattered = ir::scatter(rewrite.whole, axes, index, update);
      return rewrite.after = corner(rewrite.scattered, value.type());
    }
    return value;
  };
  ir::Graph result{graph.inputs, ir::rewrite_graph(graph.outputs, rule, replaced)};
  for (size_t i = 0; i < appends.size(); ++i) {
    const auto [input, output] = appends[i].alias;
    // If the model concatenates other rows to the same input too, the rule may have taken the wrong ones.
    if (!rewrites[i].after || result.outputs[output] != rewrites[i].after) return {};
    result.inputs[input] = rewrites[i].whole;
    result.outputs[output] = rewrites[i].scattered;
  }
  graph = std::move(result);
  return appends;
}

}  // namespace gingham::runtime
