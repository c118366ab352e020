#include "frontend/onnx/infer.h"

#include <algorithm>

#include "frontend/onnx/operators/table.h"
#include "ir/transforms/rewrite.h"
#include "support/text.h"

// Lowering decides some things from the example values of the symbols, or from the elements of a tensor,
// which do not exist yet and are guessed. A node that did either is lowered again with other examples or
// guesses, and only the sizes on which all trials agree count as known.

namespace gingham::frontend::onnx {
namespace {

using Operands = std::map<std::string, AbstractValue>;
/// Gives a symbol's value in one trial.
using Examples = std::function<int64_t(const Expr&)>;

/// The elements of the n-th tensor that lowering observes are all `base + n * step`, so that a slice's end
/// can follow its start. The first `base` flags are true, so that a loop ends.
struct Guess {
  int64_t base = 1, step = 1;
  /// The first element is -1 instead, which lets a Reshape succeed.
  bool wildcard = false;
};
constexpr std::array<Guess, 6> kGuesses{{{1, 1}, {2, 2}, {0, 1}, {1, 0}, {0, 0}, {1, 0, true}}};

/// An importer may skip what it does not know, but in a call of the user's that is a mistake, such as a
/// misspelt attribute. The exceptions are what ONNX defines and lowering does not always need.
void refuse_unread(const Call& call) {
  static const std::vector<std::string_view> optional_attributes = gingham::split(
      "block_size ceil_mode count_include_pad dilations hidden_size kernel_shape momentum precision "
      "round_mode saturate softmax_precision stash_type storage_order auto_pad axis extrapolation_value "
      "noop_with_empty_axes num_outputs pads seed sorted",
      ' ');
  static const std::vector<std::string_view> with_optional_inputs = gingham::split("Dropout Resize", ' ');
  for (const auto& [name, attribute] : call.attributes()) {
    if (!call.has_read(name) && std::ranges::count(optional_attributes, name) == 0)
      fail("it does not take the attribute '{}'", name);
  }
  if (std::ranges::count(with_optional_inputs, call.node().kind) > 0) return;
  for (int input = 0; input < call.input_count(); ++input) {
    if (!call.has_read(input) && !call.node().inputs[input].empty()) fail("it does not take input {}", input);
  }
}

/// One lowering of a node. It has symbols of its own, so its guards do not outlive it.
class Trial final : public ir::Trace {
 public:
  Trial(Examples examples, Guess guess, TypeInference& inference)
      : Trace(Values{}, {}), examples_(std::move(examples)), guess_(guess), inference_(inference) {}

  AbstractValues run(Node& node, const Opsets& opsets, const Operands& operands) {
    const File file{.opsets = opsets};
    const HostOperators custom;
    const Context context{file, custom, *this};
    Scope scope(context);
    for (const auto& [name, operand] : operands) scope.bind(name, materialize(name, operand));
    Call call(node, scope);
    const Items results = operators().at(node.kind)(call).items;
    refuse_unread(call);
    node.attributes = call.attributes();
    AbstractValues outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (i >= results.size() || !results[i]) fail("it has no output {}", i);
      if (!results[i].tensor) fail("it gives a sequence, but the values of a built graph must be tensors");
      outputs.push_back(abstract(results[i].tensor));
    }
    return outputs;
  }

  bool has_guessed() const { return observations_ > 0; }

  /// Whether lowering would have decided everything alike with these examples.
  bool covers(const Examples& others) const {
    std::vector<int64_t> values = symbols_->values();
    for (const auto& [identity, original] : originals_) values[identity] = others(original);
    return symbols_->admits(values);
  }

 private:
  Value materialize(const std::string& name, const AbstractValue& operand) {
    // Larger constants decide no shape, and hashing them would take time.
    constexpr int64_t kLargestConstant = 1024;
    if (operand.constant && operand.constant->size() <= kLargestConstant)
      return ir::constant(*operand.constant);
    ir::Rewriter to_own([&](const Expr& expr, ir::Rewriter&) -> std::optional<Expr> {
      if (expr.op() != ir::Op::Symbol) return {};
      const auto known = own_.find(expr->value.integer);
      if (known != own_.end()) return known->second;
      const Expr own = symbols_->add(examples_(expr), 1);
      originals_.emplace(own->value.integer, expr);
      return own_.emplace(expr->value.integer, own).first->second;
    });
    const Dims shape = to_own(operand.type.shape);
    if (!operand.elements) return leaves_.emplace_back(ir::input(name, {operand.type.dtype, shape}));
    return reshape(ir::from_elements(operand.type.dtype, to_own(*operand.elements)), shape);
  }

  /// In the symbols of the TypeInference. Absent if it depends on data.
  std::optional<Expr> generalize(const Expr& expr) const {
    for (const Expr& symbol : ir::find_all(expr, ir::Op::Symbol)) {
      if (!originals_.contains(symbol->value.integer)) return {};
    }
    return ir::Rewriter([&](const Expr& part, ir::Rewriter&) {
      return part.op() == ir::Op::Symbol ? std::optional(originals_.at(part->value.integer)) : std::nullopt;
    })(expr);
  }

  AbstractValue abstract(const Value& value) {
    AbstractValue result{{value.dtype(), {}}};
    for (const Expr& size : value.shape()) {
      // All guesses may give an empty slice or range, although real data does not.
      const std::optional<Expr> general = has_guessed() && size.is(0) ? std::nullopt : generalize(size);
      result.type.shape.push_back(general ? *general : inference_.free_size("", ir::size_hint(size)));
    }
    if (has_guessed() || ir::product(value.shape()).is(0)) return result;
    if (const auto* constant = value.as<ir::Constant>()) {
      result.constant = constant->tensor;
    } else if (const auto known = few_known_elements(*this, value)) {
      std::vector<Expr> elements;
      for (const Expr& element : *known) {
        const std::optional<Expr> general = generalize(element);
        if (!general) return result;
        elements.push_back(*general);
      }
      result.elements = std::move(elements);
    }
    return result;
  }

  std::vector<Expr> observe(const Value& value) override {
    require_observable({value}, [&](const Value& input) { return std::ranges::count(leaves_, input) > 0; });
    const int64_t turn = observations_++;
    std::vector<Expr> elements(ir::fixed(ir::product(value.shape())));
    for (size_t i = 0; i < elements.size(); ++i) {
      const int64_t number = guess_.wildcard && i == 0 ? -1 : guess_.base + turn * guess_.step;
      const Expr guess = value.dtype() == DType::Bool            ? Expr(int64_t{turn < guess_.base})
                         : is_float(value.dtype()) || number < 1 ? Expr(number)
                                                                 : symbols_->add(number, 1);
      elements[i] = ir::cast(value.dtype(), guess);
    }
    return elements;
  }

  /// The types that the functions of operators/host.cpp return.
  Values call_host(const std::string& name, const ir::HostFunction&, const Values& operands) override {
    const Expr count = symbols_->add(TypeInference::kDefaultExample, 1);
    const auto result = [&](const Dims& shape) {
      return leaves_.emplace_back(
          ir::input(fmt::format("{} {}", name, leaves_.size()), {DType::Int64, shape}));
    };
    if (name == "Unique") return {result({count}), result({operands[0].dim(0)}), result({count})};
    if (name == "NonMaxSuppression") return {result({count, 3})};
    invariant(name == "NonZero" || name == "Compress", "the results of each host operator have known types");
    return {result({operands[0].rank(), count})};
  }

  Examples examples_;
  Guess guess_;
  TypeInference& inference_;
  std::shared_ptr<ir::Symbols> symbols_ = std::make_shared<ir::Symbols>();
  /// This trial's symbols by the identities of the TypeInference's, and the reverse.
  std::map<int64_t, Expr> own_, originals_;
  Values leaves_;
  int64_t observations_ = 0;
};

/// What a free size may have to equal for a node to be valid: a size of one of its operands, or the size with
/// which an operand fills a shape that the node is given.
std::set<int64_t, std::greater<>> candidate_sizes(const Operands& operands) {
  constexpr int64_t kLongestShape = 8;
  std::set<int64_t, std::greater<>> sizes;
  Shape totals;
  for (const auto& [name, operand] : operands) {
    for (const Expr& size : operand.type.shape) sizes.insert(ir::size_hint(size));
    if (!operand.constant || operand.type.dtype != DType::Int64 || operand.constant->size() > kLongestShape)
      continue;
    double product = 1;
    for (int64_t i = 0; i < operand.constant->size(); ++i) product *= operand.constant->real(i);
    if (product > 0 && product <= ir::Symbols::kLargest) totals.push_back(static_cast<int64_t>(product));
  }
  for (const auto& [name, operand] : operands) {
    int64_t fixed = 1;
    for (const Expr& size : operand.type.shape) fixed *= std::max<int64_t>(size.as_integer().value_or(1), 1);
    for (const int64_t total : totals) sizes.insert(total / fixed);
  }
  std::erase_if(sizes, [](int64_t size) { return size < 1; });
  return sizes;
}

}  // namespace

Expr TypeInference::free_size(const std::string& name, int64_t example) {
  if (const auto found = named_.find(name); found != named_.end()) return found->second;
  const Expr symbol = symbols_->add(std::clamp<int64_t>(example, 1, ir::Symbols::kLargest), 1);
  names_.push_back(name);
  if (!name.empty()) named_.emplace(name, symbol);
  return symbol;
}

AbstractValues TypeInference::infer(Node& node, const Opsets& opsets, const Operands& operands) {
  std::vector<AbstractValues> cases;
  std::string first_error;
  bool guessed = false;
  // Adds a case for each guess with which the node lowers. Returns the last such trial.
  const auto lower = [&](const Examples& examples) {
    std::unique_ptr<Trial> succeeded;
    for (const Guess& guess : kGuesses) {
      auto trial = std::make_unique<Trial>(examples, guess, *this);
      const Trial& made = *trial;
      try {
        cases.push_back(trial->run(node, opsets, operands));
        guessed |= trial->has_guessed();
        succeeded = std::move(trial);
      } catch (const InternalError&) {
        throw;
      } catch (const Error& error) {
        if (first_error.empty()) {
          first_error = error.what();
          if (made.has_guessed())
            first_error += " (an input that decides a shape had to be guessed; make it a constant)";
        }
      }
      if (!made.has_guessed()) break;
    }
    return succeeded;
  };

  // The examples may not suit a node that is valid for other sizes. Those without a name give way first.
  std::vector<Examples> choices{[](const Expr& symbol) { return ir::size_hint(symbol); }};
  for (const bool all : {false, true}) {
    for (const int64_t size : candidate_sizes(operands)) {
      choices.emplace_back([=, this](const Expr& symbol) {
        return all || names_[symbol->value.integer].empty() ? size : ir::size_hint(symbol);
      });
    }
  }
  for (const Examples& examples : choices) {
    const std::unique_ptr<Trial> trial = lower(examples);
    if (!trial) continue;
    // With a single guess that works, there is nothing to tell which sizes follow from it.
    if (guessed && cases.size() == 1) {
      for (AbstractValue& output : cases[0]) {
        for (Expr& size : output.type.shape) size = free_size("", ir::size_hint(size));
      }
      return cases[0];
    }
    const Examples larger = [&](const Expr& symbol) {
      return std::min(2 * examples(symbol), ir::Symbols::kLargest);
    };
    const Examples small = [](const Expr&) { return 2; };
    for (const Examples& others : {larger, small}) {
      if (!trial->covers(others)) lower(others);
    }
    return join(cases);
  }
  fail("{}", first_error);
}

AbstractValues TypeInference::join(const std::vector<AbstractValues>& cases) {
  AbstractValues joined = cases.front();
  for (const AbstractValues& other : std::span(cases).subspan(1)) {
    if (other.size() != joined.size()) fail("it may give {} or {} outputs", joined.size(), other.size());
    for (size_t i = 0; i < joined.size(); ++i) {
      ir::TensorType& type = joined[i].type;
      const ir::TensorType& second = other[i].type;
      if (type.dtype != second.dtype || type.shape.size() != second.shape.size()) {
        fail("output {} may be {} of rank {}, or {} of rank {}; its type and rank must not depend on the run",
             i, name(type.dtype), type.shape.size(), name(second.dtype), second.shape.size());
      }
      if (type != second || joined[i].elements != other[i].elements) joined[i].elements.reset();
      joined[i].constant.reset();
      for (size_t axis = 0; axis < type.shape.size(); ++axis) {
        if (!(type.shape[axis] == second.shape[axis]))
          type.shape[axis] = free_size("", ir::size_hint(type.shape[axis]));
      }
    }
  }
  return joined;
}

TensorInfo TypeInference::describe(const AbstractValue& value) const {
  TensorInfo info{.dtype = value.type.dtype, .shape = Shape{}};
  for (const Expr& size : value.type.shape) {
    info.shape->push_back(size.as_integer().value_or(-1));
    info.size_names.push_back(size.op() == ir::Op::Symbol ? names_[size->value.integer] : "");
  }
  return info;
}

}  // namespace gingham::frontend::onnx
