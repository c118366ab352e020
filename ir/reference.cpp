#include "ir/reference.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/elements.h"
#include "ir/index/symbols.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/sizes.h"

namespace gingham::ir {
namespace {

struct Array {
  DType dtype;
  Shape shape;
  std::vector<Scalar> elements;
  /// If present, it gives each element when that is wanted, and `elements` is empty.
  std::function<Scalar(int64_t)> fetch;

  Scalar at(int64_t offset) const { return fetch ? fetch(offset) : elements[offset]; }
};
using Arrays = std::vector<std::shared_ptr<const Array>>;
using ArrayMap = std::unordered_map<Value, std::shared_ptr<const Array>>;
using Steps = std::unordered_map<int64_t, int64_t>;

std::shared_ptr<Array> zeros(DType dtype, const Shape& shape) {
  return std::make_shared<Array>(Array{dtype, shape, std::vector<Scalar>(element_count(shape))});
}
std::shared_ptr<Array> zeros(const TensorType& type) { return zeros(type.dtype, size_hint(type.shape)); }

std::shared_ptr<Array> widen(const Tensor& tensor) {
  auto array = zeros(tensor.dtype(), tensor.shape());
  for (int64_t i = 0; i < tensor.size(); ++i) array->elements[i] = element_of(tensor, i);
  return array;
}

std::vector<Tensor> narrow(const Arrays& arrays) {
  std::vector<Tensor> tensors;
  for (const auto& array : arrays) {
    Tensor& tensor = tensors.emplace_back(array->dtype, array->shape);
    for (int64_t i = 0; i < tensor.size(); ++i) set_element(tensor, i, array->elements[i]);
  }
  return tensors;
}

/// Whether a sorts before b, with NaN after every number.
bool before(DType type, Scalar a, Scalar b) {
  if (is_float(type) && (std::isnan(a.real) || std::isnan(b.real))) return !std::isnan(a.real);
  return evaluate(Op::Less, DType::Bool, type, std::array{a, b}).integer != 0;
}

bool needs_rounding(DType type, Scalar x) {
  return is_float(type) && static_cast<float>(x.real) != x.real && !std::isnan(x.real);
}

/// Folds terms in order.
class Accumulator {
 public:
  Accumulator(Reducer reducer, DType type)
      : reducer_(reducer), type_(type), initial_(identity(reducer, type)[0]->value) {
    reset();
  }

  void reset() { restart(initial_); }
  void restart(Scalar value) {
    value_ = value;
    seen_ = best_ = 0;
  }

  void add(Scalar term) {
    if (reducer_ == Reducer::ArgMax || reducer_ == Reducer::ArgMin) {
      const bool settled = is_float(type_) && std::isnan(value_.real);
      const bool better =
          (is_float(type_) && std::isnan(term.real)) ||
          (reducer_ == Reducer::ArgMax ? before(type_, value_, term) : before(type_, term, value_));
      if (!settled && better) {
        value_ = term;
        best_ = seen_;
      }
      ++seen_;
    } else {
      constexpr std::array kOps{Op::Add, Op::Mul, Op::Max, Op::Min};
      value_ = evaluate(kOps.at(static_cast<size_t>(reducer_)), type_, type_, std::array{value_, term});
    }
  }

  Scalar result() const {
    return reducer_ == Reducer::ArgMax || reducer_ == Reducer::ArgMin ? Scalar{best_} : value_;
  }

  bool rounded() const { return needs_rounding(type_, value_); }

 private:
  Reducer reducer_;
  DType type_;
  Scalar initial_, value_;
  int64_t seen_ = 0, best_ = 0;
};

/// Expressions as a list of instructions over slots. The first slots hold the axes.
class Tape {
 public:
  Tape(size_t axes, const ArrayMap& arrays, const Steps& steps)
      : slots_(axes), arrays_(arrays), steps_(steps) {}

  size_t add(const Expr& expr) {
    if (expr.op() == Op::Variable && expr->value.integer < Axis::kFirstFresh) return expr->value.integer;
    if (const auto found = places_.find(expr.hash()); found != places_.end()) return found->second;
    Scalar known;
    if (expr.op() == Op::Literal) {
      known = expr->value;
    } else if (expr.op() == Op::Symbol) {
      known.integer = size_hint(expr);
    } else if (expr.op() == Op::Variable) {
      known.integer = steps_.at(expr->value.integer);
    } else {
      Instruction instruction{&*expr, expr.op() == Op::Load ? arrays_.at(loaded(expr)).get() : nullptr};
      for (const Expr& arg : expr.args()) instruction.args.push_back(add(arg));
      instruction.result = slots_.size();
      instructions_.push_back(std::move(instruction));
    }
    slots_.push_back(known);
    return places_[expr.hash()] = slots_.size() - 1;
  }

  void run() {
    for (const Instruction& instruction : instructions_) slots_[instruction.result] = execute(instruction);
  }

  /// Whether float32 would have rounded in the last run.
  bool rounded() const {
    return std::ranges::any_of(instructions_, [&](const Instruction& instruction) {
      return needs_rounding(instruction.node->type, slots_[instruction.result]);
    });
  }

  /// Moves the axes from `first` on to the next point in row-major order, or back to the start.
  void advance(size_t first, const Shape& extents) {
    for (size_t i = extents.size(); i-- > 0;) {
      if (++slots_[first + i].integer < extents[i]) return;
      slots_[first + i].integer = 0;
    }
  }

  /// Moves the first axes to the point at a row-major position.
  void seek(int64_t position, const Shape& extents) {
    for (size_t i = extents.size(); i-- > 0; position /= extents[i])
      slots_[i].integer = position % extents[i];
  }

  Scalar operator[](size_t slot) const { return slots_[slot]; }

  /// The offset of the position in `slots`, or -1 outside the array.
  int64_t locate(const Array& array, const std::vector<size_t>& slots) const {
    int64_t offset = 0;
    for (size_t i = 0; i < slots.size(); ++i) {
      const int64_t index = slots_[slots[i]].integer;
      if (index < 0 || index >= array.shape[i]) return -1;
      offset = offset * array.shape[i] + index;
    }
    return offset;
  }

 private:
  struct Instruction {
    const ExprNode* node;
    const Array* array;
    std::vector<size_t> args;
    size_t result = 0;
  };

  Scalar execute(const Instruction& instruction) const {
    const ExprNode& node = *instruction.node;
    if (instruction.array) {
      const int64_t offset = locate(*instruction.array, instruction.args);
      return offset < 0 ? Scalar{} : instruction.array->at(offset);
    }
    if (node.op == Op::Linear) {
      int64_t sum = node.value.integer;
      for (size_t i = 0; i < node.args.size(); ++i)
        sum += node.coefficients[i] * slots_[instruction.args[i]].integer;
      return {sum};
    }
    std::array<Scalar, 3> args;
    for (size_t i = 0; i < node.args.size(); ++i) args[i] = slots_[instruction.args[i]];
    return evaluate(node.op, node.type, node.args.back().type(), {args.data(), node.args.size()});
  }

  std::vector<Scalar> slots_;
  std::vector<Instruction> instructions_;
  std::unordered_map<Hash, size_t> places_;
  const ArrayMap& arrays_;
  const Steps& steps_;
};

/// The elements of a Compute, one at a time.
class Formula {
 public:
  Formula(const Compute& compute, const ArrayMap& arrays, const Steps& steps)
      : reduces_(compute.reducer.has_value()),
        shape_(size_hint(extents(compute.axes))),
        reduced_(size_hint(extents(compute.reduced))),
        tape_(shape_.size() + reduced_.size(), arrays, steps),
        body_(tape_.add(compute.body)),
        accumulator_(compute.reducer.value_or(Reducer::Sum), compute.body.type()) {}

  /// `roundings`, if given, grows with each step that float32 would round.
  Scalar at(int64_t position, int64_t* roundings = nullptr) {
    tape_.seek(position, shape_);
    accumulator_.reset();
    for (int64_t left = element_count(reduced_); left > 0; --left, tape_.advance(shape_.size(), reduced_)) {
      tape_.run();
      if (reduces_) accumulator_.add(tape_[body_]);
      if (roundings && (tape_.rounded() || accumulator_.rounded())) ++*roundings;
    }
    return reduces_ ? accumulator_.result() : tape_[body_];
  }

 private:
  bool reduces_;
  Shape shape_, reduced_;
  Tape tape_;
  size_t body_;
  Accumulator accumulator_;
};

/// Calls `each(first, stride, length)` on every line of an array along an axis.
void for_each_line(const Shape& shape, int axis, const std::function<void(int64_t, int64_t, int64_t)>& each) {
  const int64_t stride = element_count(std::span(shape).subspan(axis + 1)), length = shape[axis];
  for (int64_t outer = 0; outer < element_count(std::span(shape).first(axis)); ++outer) {
    for (int64_t inner = 0; inner < stride; ++inner) each(outer * length * stride + inner, stride, length);
  }
}

class Evaluator {
 public:
  explicit Evaluator(Steps steps) : steps_(std::move(steps)) {}

  Arrays run(const Graph& graph, const Arrays& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) arrays_[graph.inputs[i]] = inputs[i];
    for (const auto& node : topological_order(graph.outputs)) {
      if (arrays_.contains(Value(node))) continue;
      const Arrays operands = gather(node->operands);
      const Arrays all =
          std::visit([&](const auto& operation) { return run(operation, *node, operands); }, node->operation);
      for (size_t i = 0; i < all.size(); ++i) arrays_[Value(node, static_cast<int>(i))] = all[i];
    }
    return gather(graph.outputs);
  }

 private:
  Arrays gather(const Values& values) const {
    return map_to_vector(values, [&](const Value& value) { return arrays_.at(value); });
  }

  static Arrays run(const Input& input, const Node&, const Arrays&) {
    fail("a size depends on '{}', whose value is not known before the model runs",
         input.name.empty() ? "a value inside a loop or a branch" : input.name);
  }

  static Arrays run(const Constant& constant, const Node&, const Arrays&) { return {widen(constant.tensor)}; }

  Arrays run(const Compute& compute, const Node& node, const Arrays&) const {
    const auto result = zeros(node.types[0]);
    Formula formula(compute, arrays_, steps_);
    for (int64_t i = 0; i < std::ssize(result->elements); ++i) result->elements[i] = formula.at(i);
    return {result};
  }

  Arrays run(const Scatter& scatter, const Node&, const Arrays& operands) const {
    const auto result = std::make_shared<Array>(*operands[0]);
    Tape tape(scatter.axes.size(), arrays_, steps_);
    std::vector<size_t> index;
    for (const Expr& coordinate : scatter.index) index.push_back(tape.add(coordinate));
    const size_t update = tape.add(scatter.update);
    const Shape points = size_hint(extents(scatter.axes));
    Accumulator accumulator(scatter.reducer.value_or(Reducer::Sum), result->dtype);
    for (int64_t left = element_count(points); left > 0; --left, tape.advance(0, points)) {
      tape.run();
      const int64_t offset = tape.locate(*result, index);
      if (offset < 0) continue;
      accumulator.restart(result->elements[offset]);
      accumulator.add(tape[update]);
      result->elements[offset] = scatter.reducer ? accumulator.result() : tape[update];
    }
    return {result};
  }

  static Arrays run(const Scan& scan, const Node& node, const Arrays& operands) {
    const auto result = zeros(node.types[0]);
    Accumulator accumulator(scan.reducer, operands[0]->dtype);
    for_each_line(result->shape, scan.axis, [&](int64_t first, int64_t stride, int64_t length) {
      accumulator.reset();
      for (int64_t i = 0; i < length; ++i) {
        accumulator.add(operands[0]->elements[first + i * stride]);
        result->elements[first + i * stride] = accumulator.result();
      }
    });
    return {result};
  }

  static Arrays run(const Sort& sort, const Node& node, const Arrays& operands) {
    const auto result = zeros(node.types[0]);
    const Array& keys = *operands[0];
    for_each_line(result->shape, sort.axis, [&](int64_t first, int64_t stride, int64_t length) {
      auto order = iota_vector<int64_t>(length);
      std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
        if (sort.descending) std::swap(a, b);
        return before(keys.dtype, keys.elements[first + a * stride], keys.elements[first + b * stride]);
      });
      for (int64_t i = 0; i < length; ++i) result->elements[first + i * stride].integer = order[i];
    });
    return {result};
  }

  Arrays run(const Loop& loop, const Node& node, Arrays operands) const {
    std::vector<std::shared_ptr<Array>> stacks;
    for (size_t i = loop.carried; i < node.types.size(); ++i) stacks.push_back(zeros(node.types[i]));
    Steps steps = steps_;
    const int64_t trips = size_hint(loop.step.extent());
    for (int64_t trip = 0; trip < trips && (!loop.conditional || operands[0]->elements[0].integer); ++trip) {
      steps[loop.step.identity()] = trip;
      const Arrays outputs = Evaluator(steps).run(loop.body, operands);
      std::copy_n(outputs.begin(), loop.carried, operands.begin());
      for (size_t i = 0; i < stacks.size(); ++i) {
        const std::vector<Scalar>& slice = outputs[loop.carried + i]->elements;
        std::ranges::copy(slice, stacks[i]->elements.begin() + trip * std::ssize(slice));
      }
    }
    operands.resize(loop.carried);
    append(operands, stacks);
    return operands;
  }

  Arrays run(const If& branch, const Node&, const Arrays& operands) const {
    return Evaluator(steps_).run(operands[0]->elements[0].integer ? branch.yes : branch.no,
                                 {operands.begin() + 1, operands.end()});
  }

  static Arrays run(const Host& host, const Node& node, const Arrays& operands) {
    std::vector<TensorType> shapes;
    for (const TensorType& type : node.types) shapes.push_back({type.dtype, to_dims(size_hint(type.shape))});
    Arrays arrays;
    for (const Tensor& tensor : host.call(narrow(operands), shapes)) arrays.push_back(widen(tensor));
    return arrays;
  }

  Steps steps_;
  ArrayMap arrays_;
};

}  // namespace

std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs) {
  invariant(inputs.size() == graph.inputs.size(), "a graph is given each of its inputs");
  Arrays arrays;
  for (const Tensor& tensor : inputs) arrays.push_back(widen(tensor));
  return narrow(Evaluator({}).run(graph, arrays));
}

struct Sampler::Parts {
  std::function<Scalar(int64_t)> fetcher(const Value& value) {
    if (const Constant* constant = value.as<Constant>())
      return [tensor = constant->tensor](int64_t position) { return element_of(tensor, position); };
    const Compute* compute = value.as<Compute>();
    if (!compute)
      return [&tensor = inputs.at(value)](int64_t position) { return element_of(tensor, position); };
    Formula formula(*compute, arrays, steps);
    if (!compute->reducer)
      return [this, formula](int64_t position) mutable { return formula.at(position, &roundings); };
    struct Known {
      Scalar element;
      bool rounded;
    };
    return [this, formula, length = size_hint(points(compute->reduced)),
            known = std::unordered_map<int64_t, Known>()](int64_t position) mutable {
      if (const auto found = known.find(position); found != known.end()) {
        roundings += found->second.rounded ? 1 : 0;
        return found->second.element;
      }
      terms += length;
      const int64_t before = roundings;
      const Scalar element = formula.at(position, &roundings);
      known[position] = {element, roundings > before};
      return element;
    };
  }

  const std::unordered_map<Value, Tensor>& inputs;
  Steps steps;
  ArrayMap arrays;
  int64_t terms = 0, roundings = 0;
};

Sampler::Sampler(const std::unordered_map<Value, Tensor>& inputs, std::unordered_map<int64_t, int64_t> steps)
    : parts_(new Parts{inputs, std::move(steps)}) {}

Sampler::~Sampler() = default;

int64_t Sampler::terms() const { return parts_->terms; }

int64_t Sampler::roundings() const { return parts_->roundings; }

Scalar Sampler::at(const Value& value, int64_t position) {
  if (!parts_->arrays.contains(value)) {
    for (const auto& node : topological_order({value})) {
      const Value part(node);
      if (parts_->arrays.contains(part)) continue;
      parts_->arrays[part] =
          std::make_shared<Array>(Array{part.dtype(), size_hint(part.shape()), {}, parts_->fetcher(part)});
    }
  }
  return parts_->arrays.at(value)->at(position);
}

}  // namespace gingham::ir
