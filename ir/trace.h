#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace gingham::ir {

/// One lowering of a model, for the inputs of the run at hand. Where the model asks what a tensor holds, this
/// class asks the reference evaluator, and the graph is then right for these inputs alone. The runtime's
/// trace asks the device.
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
  virtual ~Trace() = default;

  const Values& inputs() const { return inputs_; }

  /// The elements of a small tensor in row-major order, as literals or expressions of symbols, if they follow
  /// from constants and shapes alone. Integer elements come as Index, unsaturated.
  std::optional<std::vector<Expr>> known_elements(const Value& value);

  /// Like known_elements(), for a tensor that decides a shape and so must be known. If it depends on what
  /// inputs hold, it is observed in this run.
  std::vector<Expr> elements(const Value& value);
  /// Calls a function whose results have shapes that depend on what its operands hold.
  virtual Values call_host(const std::string& name, const HostFunction& function, const Values& operands);

  /// A named weight of the model. It is the constant `stored`, unless the session has made it a parameter.
  Value weight(const std::string& name, const Value& stored) const {
    const auto found = parameters.find(name);
    return found == parameters.end() ? stored : found->second;
  }

  /// What the state of this name holds when a run starts: `initial` in the first run, or if its type changes.
  Value read_state(const std::string& name, const Tensor& initial);
  /// What it holds after a run that succeeds.
  void write_state(const std::string& name, const Value& value);
  const std::vector<StateVariable>& states() const { return states_; }

  /// The graph from the inputs and then the states, to `outputs` and then the states.
  Graph graph(Values outputs) const;

  /// The session's seed, for random operators.
  uint64_t seed = 0;
  /// The Input nodes of the weights that may change between runs, by name.
  std::unordered_map<std::string, Value> parameters;

 protected:
  /// The elements that `value` has in this run, each of the tensor's type.
  virtual std::vector<Expr> observe(const Value& value);
  /// Throws an Error if the values depend on the step or the parameters of a body that is still being built.
  /// `known` says which Input nodes have a value in this run.
  static void require_observable(const Values& values, const std::function<bool(const Value&)>& known);

 private:
  std::vector<Tensor> evaluate_now(const Values& values) const;

  Values inputs_;
  std::vector<Tensor> tensors_;
  std::vector<StateVariable> states_;
  std::unordered_map<Value, std::optional<std::vector<Expr>>> known_;
};

/// Each element as a literal of the tensor's type.
std::vector<Expr> literals(const Tensor& tensor);

/// A model that is not lowered yet: builds its outputs from the trace's inputs.
using Lowering = std::function<Values(Trace&)>;

}  // namespace gingham::ir
