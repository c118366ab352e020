#include <algorithm>

#include "frontend/onnx/operators/table.h"

// A branch or a loop is compiled as such where its shapes allow. Otherwise its condition is evaluated while
// lowering, which then lowers only the branch that is taken, or unrolls the loop.

namespace gingham::frontend::onnx {
namespace {

constexpr int64_t kMostUnrolledTrips = 4096;

/// The result of `build`, or nothing if the graph cannot be built that way.
std::optional<Items> attempt(const std::function<Values()>& build) {
  try {
    const Values values = build();
    return Items(values.begin(), values.end());
  } catch (const InternalError&) {
    throw;
  } catch (const DeviceError&) {
    throw;
  } catch (const Error&) {
    return {};
  }
}

Value as_flag(const Value& x) { return ir::compute({}, ir::cast(DType::Bool, only_element(x))); }
Value yes() { return full(DType::Bool, {}, true); }
bool decide(Call& c, const Value& flag) { return holds(ne(sizes_in(c.trace(), flag)[0], 0)); }

bool is_always_true(Call& c, const Value& flag) {
  const auto known = few_known_elements(c.trace(), flag);
  return known && known->front().is(1);
}

/// Whether a condition depends only on shapes and on scalar integer inputs, such as switches and sample
/// rates. Those rarely change, so the plan is specialized for them.
bool is_a_setting(Call& c, const Value& flag) {
  if (few_known_elements(c.trace(), flag)) return true;
  return std::ranges::all_of(ir::topological_order({flag}), [&](const auto& node) {
    const Value value(node);
    if (!value.as<ir::Input>()) return node->steps.empty();
    return !is_float(value.dtype()) && ir::product(value.shape()).is(1) &&
           std::ranges::count(c.trace().inputs(), value) > 0;
  });
}

Values compiled_branch(Call& c, const Value& flag, const Graph& then, const Graph& otherwise) {
  // Values that may decide a shape stay captured, so that their elements are known. The others become
  // operands of the If, which makes the nodes that read them conditional.
  std::set<std::string> captures = then.captures;
  captures.insert(otherwise.captures.begin(), otherwise.captures.end());
  std::vector<std::string> names;
  Values operands;
  for (const std::string& name : captures) {
    const Value value = c.scope().find(name).tensor;
    if (!value || value.as<ir::Constant>() || few_known_elements(c.trace(), value)) continue;
    names.push_back(name);
    operands.push_back(value);
  }
  const auto body = [&](const Graph& graph) {
    return [&](const Values& parameters) {
      Scope scope = c.scope().nested(c.node());
      for (size_t i = 0; i < names.size(); ++i) scope.bind(names[i], parameters[i]);
      return tensors_of(scope.run(graph, {}));
    };
  };
  return ir::branch(flag, operands, body(then), body(otherwise));
}

Items branch(Call& c) {
  const Value flag = as_flag(c[0]);
  const Graph &then = c.graph("then_branch"), &otherwise = c.graph("else_branch");
  if (!is_a_setting(c, flag)) {
    if (auto results = attempt([&] { return compiled_branch(c, flag, then, otherwise); })) return *results;
  }
  return c.scope().nested(c.node()).run(decide(c, flag) ? then : otherwise, {});
}

/// One trip of a loop's body, whose first `carried` outputs go on to the next.
Items run_trip(Call& c, const Expr& step, const Items& inputs, size_t carried) {
  Scope scope = c.scope().nested(c.node());
  scope.steps.push_back(step);
  Items outputs = scope.run(c.graph("body"), inputs);
  if (outputs.size() < carried)
    fail("the body gives {} outputs, but {} are carried", outputs.size(), carried);
  return outputs;
}

class Loop {
 public:
  explicit Loop(Call& c) : c_(c), heeds_condition_(c.has(1) || !c.has(0)), start_(c.items(2)) {
    start_.insert(start_.begin(), c.has(1) ? as_flag(c[1]) : yes());
  }

  /// The condition, the carried values and the stacks.
  Items lower() {
    auto results = attempt([&] { return compiled(); });
    return results ? *results : unrolled();
  }

 private:
  /// A body is entered only while its condition is true.
  Items trip(const Expr& step, const Items& carried) {
    Items inputs = carried;
    inputs[0] = yes();
    inputs.insert(inputs.begin(), full(DType::Int64, {}, step));
    Items outputs = run_trip(c_, step, inputs, carried.size());
    outputs[0] = heeds_condition_ ? as_flag(tensors_of({outputs[0]})[0]) : yes();
    return outputs;
  }

  Values counted(const Expr& trips) {
    return ir::loop(trips, tensors_of(start_), [&](const Expr& step, const Values& carried) {
      const Values outputs = tensors_of(trip(step, {carried.begin(), carried.end()}));
      may_stop_ = may_stop_ || !is_always_true(c_, outputs[0]);
      return outputs;
    });
  }

  Values compiled() {
    const auto known = c_.has(0) ? few_known_elements(c_.trace(), c_[0]) : std::nullopt;
    if (known && is_always_true(c_, start_[0].tensor)) {
      Values results = counted(clamp(c_.size(0), 0, ir::Symbols::kLargest));
      if (!may_stop_) return results;
    }
    // The limit joins the condition, and one more carried value counts the trips.
    const auto going_on = [&](const Value& flag, const Expr& done) {
      return c_.has(0) ? ir::compute({}, flag() & (done < ir::cast(DType::Index, c_.scalar(0)))) : flag;
    };
    Values initial = tensors_of(start_);
    initial[0] = going_on(initial[0], 0);
    initial.push_back(zeros(DType::Int32, {}));
    const auto body = [&](const Expr& step, const Values& carried) {
      Values next = tensors_of(trip(step, {carried.begin(), carried.end() - 1}));
      next.resize(start_.size());
      next[0] = going_on(next[0], step + 1);
      next.push_back(full(DType::Int32, {}, step + 1));
      return next;
    };
    const Values results = ir::loop(ir::Symbols::kLargest, initial, body, true);
    if (c_.graph("body").outputs.size() == start_.size()) return {results.begin(), results.end() - 1};
    // Stacks are as long as the loop ran, which a first pass without them has now found.
    return counted(sizes_in(c_.trace(), results.back())[0]);
  }

  Items unrolled() {
    const Expr limit = c_.has(0) ? c_.size(0) : Expr(ir::Symbols::kLargest);
    const std::vector<Port>& ports = c_.graph("body").outputs;
    Items carried = start_;
    std::vector<Items> slices(std::max(ports.size(), carried.size()));
    for (int64_t step = 0; holds(step < limit) && decide(c_, carried[0].tensor); ++step) {
      if (step == kMostUnrolledTrips) {
        fail("a loop whose shapes change, or that carries a sequence, may have at most {} trips", step);
      }
      const Items outputs = trip(step, carried);
      for (size_t i = carried.size(); i < outputs.size(); ++i) slices[i].push_back(outputs[i]);
      std::copy_n(outputs.begin(), carried.size(), carried.begin());
    }
    for (size_t i = start_.size(); i < slices.size(); ++i) {
      Dims empty{0};
      for (int64_t size : ports[i].info.shape.value_or(Shape{})) empty.push_back(std::max<int64_t>(size, 0));
      carried.push_back(slices[i].empty() ? zeros(ports[i].info.dtype, empty)
                                          : stack(tensors_of(slices[i]), 0));
    }
    return carried;
  }

  Call& c_;
  const bool heeds_condition_;
  /// The condition, then the carried values.
  Items start_;
  bool may_stop_ = false;
};

Items loop(Call& c) {
  const Items results = Loop(c).lower();
  return {results.begin() + 1, results.end()};
}

Values scan_tensors(Call& c, const Values& inputs) {
  const int64_t scanned = c.count("num_scan_inputs"), states = std::ssize(inputs) - scanned;
  if (states < 0) fail("there are {} inputs, but {} are to be scanned", inputs.size(), scanned);
  const auto entry = [&](const char* name, int64_t i) {
    const std::vector<int64_t> list = c.integers(name);
    return i < std::ssize(list) ? static_cast<int>(list[i]) : 0;
  };
  Values sequences;
  for (int64_t i = 0; i < scanned; ++i) {
    const Value x = move_axis(inputs[states + i], entry("scan_input_axes", i), 0);
    sequences.push_back(entry(c.opset() < 9 ? "directions" : "scan_input_directions", i) != 0 ? flip(x, 0)
                                                                                              : x);
    if (!holds(eq(x.dim(0), sequences[0].dim(0)))) fail("the scanned inputs have different lengths");
  }
  const auto body = [&](const Expr& step, const Values& carried) {
    Items arguments(carried.begin(), carried.end());
    for (const Value& sequence : sequences) arguments.push_back(take(sequence, 0, step));
    return tensors_of(run_trip(c, step, arguments, states));
  };
  Values results = ir::loop(sequences[0].dim(0), {inputs.begin(), inputs.begin() + states}, body);
  for (int64_t i = 0; states + i < std::ssize(results); ++i) {
    Value& x = results[states + i];
    x = move_axis(entry("scan_output_directions", i) != 0 ? flip(x, 0) : x, 0, entry("scan_output_axes", i));
  }
  return results;
}

Values scan(Call& c) {
  if (c.opset() >= 9) return scan_tensors(c, tensors_of(c.items()));
  // In opset 8 every tensor has a batch axis first.
  if (c.has(0)) fail("the input 'sequence_lens' is not supported");
  return ir::loop(c[1].dim(0), {}, [&](const Expr& row, const Values&) {
    Values inputs = tensors_of(c.items(1));
    for (Value& input : inputs) input = take(input, 0, row);
    return scan_tensors(c, inputs);
  });
}

}  // namespace

Table control_operators() { return {{"If", branch}, {"Loop", loop}, {"Scan", scan}}; }

}  // namespace gingham::frontend::onnx
