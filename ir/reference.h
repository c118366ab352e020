#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace gingham::ir {

/// Evaluates a graph element by element in float64, rounding only at casts and at the outputs. It shares
/// nothing with scheduling or lowering, and is the standard that kernels are tested against. Symbols have
/// their values in the run at hand.
std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs);

/// Evaluates single elements in the same way, and only what they depend on. For graphs of Compute nodes.
class Sampler {
 public:
  /// `inputs` are read when needed, and must outlive it. `steps` has the trip of each enclosing loop, by the
  /// identity of its step.
  Sampler(const std::unordered_map<Value, Tensor>& inputs, std::unordered_map<int64_t, int64_t> steps);
  ~Sampler();

  /// The element at a row-major position.
  Scalar at(const Value& value, int64_t position);
  /// How many terms of reductions it has evaluated. It evaluates no reduction twice.
  int64_t terms() const;
  /// A count that grows whenever an element depends on a number that float32 would round.
  int64_t roundings() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace gingham::ir
