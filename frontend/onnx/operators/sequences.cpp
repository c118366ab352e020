#include "frontend/onnx/operators/table.h"
#include "support/limits.h"

// Sequences and optionals exist only while a model is lowered: their lengths and contents are known by then.

namespace gingham::frontend::onnx {
namespace {

/// The position that an input gives in a sequence of `length`. With `room`, it may be the end.
int64_t position_in(Call& c, int input, int64_t length, bool room) {
  const int64_t given = c.has(input) ? ir::fixed(c.size(input)) : (room ? length : -1);
  if (given < -length || given >= length + (room ? 1 : 0)) {
    fail("there is no position {} in a sequence of {} tensors", given, length);
  }
  return given < 0 ? given + length : given;
}

Value element(Call& c) {
  const Values all = c.sequence(0);
  return all[position_in(c, 1, std::ssize(all), false)];
}

Item insert(Call& c) {
  Values all = c.sequence(0);
  all.insert(all.begin() + position_in(c, 2, std::ssize(all), true), c[1]);
  return Item::of_sequence(all);
}

Item erase(Call& c) {
  Values all = c.sequence(0);
  all.erase(all.begin() + position_in(c, 1, std::ssize(all), false));
  return Item::of_sequence(all);
}

Value concat_sequence(Call& c) {
  const Values all = c.sequence(0);
  if (all.empty()) fail("the sequence is empty");
  return c.flag("new_axis") ? stack(all, c.axis(all[0].rank() + 1, {}))
                            : concat(all, c.axis(all[0].rank(), {}));
}

Item split_to_sequence(Call& c) {
  const Value x = c[0];
  const int axis = c.axis(x.rank(), 0);
  if (c.has(1) && c[1].rank() > 0) return Item::of_sequence(split(x, axis, c.sizes(1)));
  const int64_t length = ir::fixed(x.dim(axis)),
                step = c.has(1) ? std::min(ir::fixed(c.size(1)), length + 1) : 1;
  if (step < 1) fail("the size of a part must be positive, but is {}", step);
  check_node_count(length / step);
  const bool keep = c.has(1) || c.flag("keepdims", true);
  Values parts;
  for (int64_t start = 0; start < length; start += step) {
    parts.push_back(keep ? narrow(x, axis, start, std::min(step, length - start)) : take(x, axis, start));
  }
  return Item::of_sequence(parts);
}

Items map_sequence(Call& c) {
  const Graph& body = c.graph("body");
  const size_t length = c.sequence(0).size();
  Items results(body.outputs.size(), Item::of_sequence({}));
  for (size_t i = 0; i < length; ++i) {
    Items inputs = c.items();
    for (Item& input : inputs) {
      if (!input.sequence) continue;
      if (input.sequence->size() != length) fail("the sequences have different lengths");
      input = Item((*input.sequence)[i]);
    }
    Scope scope = c.scope().nested(c.node());
    scope.steps.emplace_back(i);
    const Values outputs = tensors_of(scope.run(body, inputs));
    for (size_t k = 0; k < outputs.size(); ++k) results[k].sequence->push_back(outputs[k]);
  }
  return results;
}

Item optional_element(Call& c) {
  if (!c.has(0)) fail("the optional has no element");
  return c.item(0);
}

}  // namespace

Table sequence_operators() {
  return {
      {"ConcatFromSequence", concat_sequence},
      {"Optional", [](Call& c) { return c.item(0); }},
      {"OptionalGetElement", optional_element},
      {"OptionalHasElement", [](Call& c) { return full(DType::Bool, {}, c.has(0)); }},
      {"SequenceAt", element},
      {"SequenceConstruct", [](Call& c) { return Item::of_sequence(tensors_of(c.items())); }},
      {"SequenceEmpty", [](Call&) { return Item::of_sequence({}); }},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", [](Call& c) { return full(DType::Int64, {}, c.sequence(0).size()); }},
      {"SequenceMap", map_sequence},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace gingham::frontend::onnx
