#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace gingham::ir {

/// One lowering of a model, for the inputs of the run at hand.
class Trace {
 public:
  /// A value that lasts from one run to the next.
  struct StateVariable {
    std::string name;
    Tensor initial;
    Value before, after;
  };

  /// `inputs` are Input nodes, and `tensors` what they hold in this run.
  Trace(Values inputs, std::vector<Tensor> tensors);
  /// Inputs of the tensors' own fixed shapes.
  explicit Trace(std::vector<Tensor> tensors);

  const Values& inputs() const { return inputs_; }

  /// The elements of a small tensor in row-major order, as literals or expressions of symbols, if they follow
  /// from constants and shapes alone. Integer elements come as Index, unsaturated.
  std::optional<std::vector<Expr>> known_elements(const Value& value);

  /// Like known_elements(), for a tensor that decides a shape and so must be known. If it depends on what inputs
  /// hold, it is evaluated for this run, and the graph is valid only while those inputs hold the same.
  std::vector<Expr> elements(const Value& value);
  /// Calls a function whose results have shapes that depend on what its operands hold.
  Values call_host(const std::string& name, const HostFunction& function, const Values& operands);
  /// Whether elements() or call_host() has read that input.
  bool depends_on_content(size_t input) const { return content_read_[input]; }

  /// What the state of this name holds when a run starts: `initial` in the first run, or if its type changes.
  Value read_state(const std::string& name, const Tensor& initial);
  /// What it holds after a run that succeeds.
  void write_state(const std::string& name, const Value& value);
  const std::vector<StateVariable>& states() const { return states_; }

  /// The graph from the inputs and then the states, to `outputs` and then the states.
  Graph graph(Values outputs) const;

  /// The session's seed, for random operators.
  uint64_t seed = 0;

 private:
  /// What the values hold in this run. The graph is then valid only while the inputs behind them stay the same.
  std::vector<Tensor> evaluate_now(const Values& values);

  Values inputs_;
  std::vector<Tensor> tensors_;
  std::vector<bool> content_read_;
  std::vector<StateVariable> states_;
  std::unordered_map<Value, std::optional<std::vector<Expr>>> known_;
};

/// A model that is not lowered yet: builds its outputs from the trace's inputs.
using Lowering = std::function<Values(Trace&)>;

}  // namespace gingham::ir
