#include "frontend/layers/expression.h"

#include <algorithm>

#include "frontend/layers/catalog.h"
#include "frontend/layers/promotion.h"
#include "support/containers.h"

namespace gingham::frontend::layers {
namespace {

using Form = ExpressionStep::Form;
using List = Datum::List;

/// Python's arithmetic on plain numbers.
struct Arithmetic {
  std::string_view name;
  size_t operands;
  double (*apply)(double, double);
  /// Integers give an integer, where the result is whole.
  bool keeps_integers = true;
};

constexpr Arithmetic kArithmetic[] = {
    {"Add", 2, [](double a, double b) { return a + b; }},
    {"Subtract", 2, [](double a, double b) { return a - b; }},
    {"Multiply", 2, [](double a, double b) { return a * b; }},
    {"Divide", 2, [](double a, double b) { return a / b; }, false},
    {"FloorDivide", 2, [](double a, double b) { return std::floor(a / b); }},
    {"Mod", 2, [](double a, double b) { return a - b * std::floor(a / b); }},
    {"Power", 2, [](double a, double b) { return std::pow(a, b); }},
    {"Negative", 1, [](double a, double) { return -a; }},
    {"Abs", 1, [](double a, double) { return std::abs(a); }},
    {"Sqrt", 1, [](double a, double) { return std::sqrt(a); }, false},
    {"Exp", 1, [](double a, double) { return std::exp(a); }, false},
    {"Log", 1, [](double a, double) { return std::log(a); }, false},
};

Datum whole_or_real(double value) {
  const bool whole = value == std::trunc(value) && std::abs(value) <= 0x1p53;
  return whole ? Datum(static_cast<int64_t>(value)) : Datum(value);
}

std::optional<Datum> on_numbers(std::string_view name, const std::vector<Setting>& given) {
  const auto* row = find_by(kArithmetic, name, &Arithmetic::name);
  if (!row || given.size() != row->operands || !std::ranges::all_of(given, &Setting::is_number)) return {};
  const double value = row->apply(given[0].real(), given.back().real());
  const bool integers = given[0].is<int64_t>() && given.back().is<int64_t>();
  return integers && row->keeps_integers ? whole_or_real(value) : Datum(value);
}

/// An item or a slice of a list.
Datum subscript(const List& list, const Setting& key) {
  const int64_t size = std::ssize(list);
  if (!key.is<Datum::Dict>()) {
    const int64_t index = key.integer() < 0 ? key.integer() + size : key.integer();
    if (index < 0 || index >= size) fail("the index {} is outside a list of {}", key.integer(), size);
    return list[index];
  }
  const int step = key["step"].integer(1);
  if (step == 0) key["step"].reject("other than 0");
  const int64_t low = step > 0 ? 0 : -1, high = low + size;
  const auto bound = [&](const Setting& given, int64_t fallback) {
    return given ? std::clamp(given.integer() + (given.integer() < 0 ? size : 0), low, high) : fallback;
  };
  const int64_t stop = bound(key["stop"], step > 0 ? high : low);
  List items;
  for (int64_t i = bound(key["start"], step > 0 ? low : high); step > 0 ? i < stop : i > stop; i += step)
    items.push_back(list[i]);
  return items;
}

/// A size that changes between runs is a tensor.
List sizes_of(const Value& x) {
  List sizes;
  for (const Expr& size : x.shape()) {
    const std::optional<int64_t> fixed = size.as_integer();
    sizes.push_back(fixed ? Datum(*fixed)
                          : MaskedTensor{ops::take(ir::from_elements(DType::Int32, {size}), 0, 0)});
  }
  return sizes;
}

class Evaluator {
 public:
  explicit Evaluator(Call& call) : call_(call) {}

  MaskedTensors run() {
    if (!call_.layer()["result"]) fail("it has no formula; only a Keras file can give it one");
    // Like any layer, it casts floats to its own type.
    results_.push_back(call_.first().datum().map_leaves([&](const Datum& leaf) {
      const MaskedTensor* tensor = leaf.as<MaskedTensor>();
      const bool casts = tensor && is_float(tensor->value.dtype()) && call_.layer()["dtype"];
      return casts ? MaskedTensor{ops::cast(tensor->value, call_.dtype())} : leaf;
    }));
    for (const Setting& step : call_.layer()["steps"].items()) results_.push_back(evaluate(step));
    MaskedTensors outputs;
    resolve(call_.layer()["result"]).for_each_leaf([&](const Datum& leaf) {
      if (!leaf.as<MaskedTensor>()) Setting("result", leaf).reject("a tensor");
      outputs.push_back({leaf.as<MaskedTensor>()->value});
    });
    if (outputs.empty()) fail("it gives no tensor");
    return outputs;
  }

 private:
  Datum resolve(const Setting& given) {
    return given.datum().map_leaves([&](const Datum& leaf) {
      const Link* link = leaf.as<Link>();
      if (link && (link->node < 0 || link->node >= std::ssize(results_)))
        fail("a step reads one that is not before it");
      return budget_.charge(link ? results_[link->node] : leaf);
    });
  }

  Datum evaluate(const Setting& step) {
    Node node{nullptr, resolve(step["arguments"]), resolve(step["keywords"])};
    if (!node.arguments.as<List>() || !node.keywords.as<Datum::Dict>()) step.reject("a list of calls");
    const auto form = static_cast<Form>(step["form"].choice({"operation", "layer", "python"}));
    std::string name = step["name"].text();
    if (form == Form::Python) {
      const Setting arguments("operand", node.arguments);
      if (name == "ClassicDivide")
        name = is_real(arguments.at(0)) || is_real(arguments.at(1)) ? "Divide" : "FloorDivide";
      if (std::optional<Datum> result = in_python(name, arguments)) return *std::move(result);
    }
    const Kind* kind = find_kind(name, form != Form::Layer);
    if (!kind || kind->weights) fail("'{}' is not supported for these operands", name);
    node.layer = std::make_shared<Layer>(Layer{.name = call_.layer().name, .class_name = name, .kind = kind});
    Scope scope = call_.scope();
    if (step["tensorflow"].flag() && call_.since(3)) scope.release.number = {2, 15, 0};
    Call inner(node, scope);
    const MaskedTensors outputs = inner.finish(kind->lower(inner).tensors);
    if (outputs.size() == 1 && name != "Split" && name != "Unstack") return outputs[0];
    return List(outputs.begin(), outputs.end());
  }

  static bool is_real(const Setting& operand) { return is_float(common_tensors({operand})[0].dtype()); }

  /// Nothing if the operands call for an operation on tensors.
  std::optional<Datum> in_python(std::string_view name, const Setting& arguments) {
    const Setting x = arguments.at(0);
    if (name == "shape") return sizes_of(x.tensor());
    if (name == "dtype") return std::string(gingham::name(x.tensor().dtype()));
    if (name == "float" || name == "int") {
      if (x.is_number()) return name == "int" ? whole_or_real(std::trunc(x.real())) : Datum(x.real());
      return MaskedTensor{ops::cast(x.tensor(), name == "int" ? DType::Int32 : DType::Float32)};
    }
    if (x.is<List>()) return on_list(name, *x.datum().as<List>(), arguments);
    if (name == "Multiply" && x.is<int64_t>() && arguments.at(1).is<List>())
      return repeated(*arguments.at(1).datum().as<List>(), x.integer());
    if (name.starts_with("Logical") && x.tensor().dtype() != DType::Bool)
      fail("the operators &, |, ^ and ~ are supported only for truth values");
    return on_numbers(name, arguments.items());
  }

  std::optional<Datum> on_list(std::string_view name, List list, const Setting& arguments) {
    if (name == "list") return list;
    if (name == "len") return std::ssize(list);
    if (name == "GetItem") return subscript(list, arguments.at(1));
    if (name == "Multiply" && arguments.at(1).is<int64_t>()) return repeated(list, arguments.at(1).integer());
    if (name != "Add" || !arguments.at(1).is<List>()) return {};
    append(list, *arguments.at(1).datum().as<List>());
    return list;
  }

  List repeated(const List& list, int times) {
    List all;
    for (int i = 0; i < times && !list.empty(); ++i) {
      for (const Datum& item : list) all.push_back(budget_.charge(item));
    }
    return all;
  }

  Call& call_;
  List results_;
  CopyBudget budget_;
};

}  // namespace

Datum Expression::add(ExpressionStep step) {
  constexpr size_t kMostSteps = 4096;
  if (steps_.size() == kMostSteps) fail("it has more than {} steps", kMostSteps);
  constexpr std::array kForms{"operation", "layer", "python"};
  steps_.emplace_back(Datum::Dict{{"name", std::move(step.name)},
                                  {"arguments", std::move(step.arguments)},
                                  {"keywords", std::move(step.keywords)},
                                  {"form", kForms[static_cast<int>(step.form)]},
                                  {"tensorflow", step.tensorflow}});
  return Link{static_cast<int>(steps_.size())};
}

Datum slice_key(Datum start, Datum stop, Datum step) {
  return Datum::Dict{{"start", std::move(start)}, {"stop", std::move(stop)}, {"step", std::move(step)}};
}

Datum ellipsis_key() { return Datum::Dict{{"class_name", "__ellipsis__"}}; }

const Datum& CopyBudget::charge(const Datum& value, int depth) {
  constexpr int kDeepest = 16;
  if (depth > kDeepest) fail("its lists are nested more than {} deep", kDeepest);
  const auto* text = value.as<std::string>();
  left_ -= 1 + (text ? std::ssize(*text) / 64 : 0);
  if (left_ < 0) fail("it handles more values than the limit of 2^18");
  if (const auto* list = value.as<List>()) {
    for (const Datum& item : *list) charge(item, depth + 1);
  } else if (const auto* dict = value.as<Datum::Dict>()) {
    for (const auto& [key, item] : *dict) {
      left_ -= std::ssize(key) / 64;
      charge(item, depth + 1);
    }
  }
  return value;
}

void add_expression(Kinds& kinds) {
  kinds.add(
      {"Lambda", [](Call& call) { return Evaluator(call).run(); }, nullptr, Masks::Dropped, "steps result"});
}

}  // namespace gingham::frontend::layers
