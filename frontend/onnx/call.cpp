#include "frontend/onnx/call.h"

#include <utility>

#include "frontend/onnx/types.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"

namespace gingham::frontend::onnx {

Expr only_element(const Value& x) {
  if (!holds(eq(ir::product(x.shape()), 1))) {
    fail("one element is needed, but there is a tensor of the shape {}", describe(x.shape()));
  }
  return x.at(Dims(x.rank(), 0));
}

std::optional<std::vector<Expr>> few_known_elements(ir::Trace& trace, const Value& x) {
  constexpr int64_t kFew = 64;
  const auto count = ir::product(x.shape()).as_integer();
  return count && *count <= kFew ? trace.known_elements(x) : std::nullopt;
}

Dims sizes_in(ir::Trace& trace, const Value& x) {
  // Exporters choose between sizes with Where. Deciding each choice keeps the sizes in the index algebra.
  ir::Rewriter decide([](const Expr& expr, ir::Rewriter& again) -> std::optional<Expr> {
    if (expr.op() != ir::Op::Select) return {};
    return again(expr.arg(holds(expr.arg(0)) ? 1 : 2));
  });
  Dims sizes = decide(trace.elements(x));
  for (Expr& size : sizes) size = ir::cast(DType::Index, size);
  return sizes;
}

Call::Call(const Node& node, const Scope& scope)
    : node_(node), scope_(scope), attributes_(scope.attributes_of(node)) {}

Item Call::item(int input) {
  inputs_read_.insert(input);
  return input < input_count() ? scope_.find(node_.inputs[input]) : Item{};
}

Items Call::items(int first) {
  Items all;
  for (int input = first; input < input_count(); ++input) all.push_back(item(input));
  return all;
}

Value Call::operator[](int input) {
  const Item given = item(input);
  if (!given.tensor) fail("input {} is {}", input, given ? "a sequence, not a tensor" : "missing");
  return given.tensor;
}

Values Call::sequence(int input) {
  const Item given = item(input);
  if (!given.sequence) fail("input {} is not a sequence", input);
  return *given.sequence;
}

Expr Call::scalar(int input) { return only_element((*this)[input]); }

Dims Call::sizes(int input) { return sizes_in(trace(), (*this)[input]); }

Expr Call::size(int input) {
  scalar(input);  // Refuses any other count of elements.
  return sizes(input)[0];
}

std::vector<double> Call::floats(int input) {
  ir::Rewriter fix([](const Expr& expr, ir::Rewriter&) {
    return expr.op() == ir::Op::Symbol ? std::optional<Expr>(ir::fixed(expr)) : std::nullopt;
  });
  std::vector<double> values;
  for (const Expr& element : fix(trace().elements((*this)[input]))) {
    values.push_back(ir::cast(DType::Float64, element)->value.real);
  }
  return values;
}

std::optional<Dims> Call::sizes(int input, std::string_view attribute) {
  if (has(attribute)) return ir::to_dims(integers(attribute));
  return has(input) ? std::optional(sizes(input)) : std::nullopt;
}

std::optional<std::vector<int>> Call::axes(int input, std::string_view attribute) {
  const std::optional<Dims> given = sizes(input, attribute);
  if (!given) return {};
  std::vector<int> axes;
  for (int64_t axis : ir::fixed(*given)) {
    if (!std::in_range<int16_t>(axis)) fail("there is no axis {}", axis);
    axes.push_back(static_cast<int>(axis));
  }
  return axes;
}

template <typename T>
const T* Call::find(std::string_view name, bool required) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    if (required) fail("the attribute '{}' is missing", name);
    return nullptr;
  }
  read_.emplace(name);
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&found->second.value);
      integers && std::is_same_v<T, std::vector<float>>)
    found->second.value = std::vector<float>(integers->begin(), integers->end());
  const T* value = std::get_if<T>(&found->second.value);
  if (value == nullptr) fail("the attribute '{}' has the wrong type", name);
  return value;
}

template <typename T>
T Call::single(std::string_view name, const std::optional<T>& otherwise) {
  const auto* list = find<std::vector<T>>(name, !otherwise);
  if (list == nullptr) return *otherwise;
  if (list->size() != 1) fail("the attribute '{}' must be one value, but has {}", name, list->size());
  return list->front();
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) {
  return single(name, otherwise);
}

int64_t Call::count(std::string_view name, std::optional<int64_t> otherwise) {
  const int64_t value = integer(name, otherwise);
  if (value < 1 || value > ir::Symbols::kLargest) fail("the attribute '{}' cannot be {}", name, value);
  return value;
}

int Call::axis(int rank, std::optional<int64_t> otherwise, std::string_view name) {
  return normalize_axis(integer(name, otherwise), rank);
}

double Call::real(std::string_view name, std::optional<double> otherwise) {
  return otherwise && !has(name) ? *otherwise : single<float>(name, {});
}

std::string Call::text(std::string_view name, const std::optional<std::string>& otherwise) {
  return single(name, otherwise);
}

std::string Call::word(std::string_view name, std::initializer_list<const char*> options) {
  std::string chosen = text(name, *options.begin());
  if (!contains(options, chosen)) fail("the {} '{}' is not supported", name, chosen);
  return chosen;
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) {
  if (otherwise && integer(name, 0) == 0) return *otherwise;
  const std::optional<DType> dtype = dtype_for(integer(name));
  if (!dtype) fail("the type {} is not supported", type_name(integer(name)));
  return *dtype;
}

Tensor Call::tensor(std::string_view name) { return *find<Tensor>(name, true); }

const Graph& Call::graph(std::string_view name) { return **find<std::shared_ptr<const Graph>>(name, true); }

std::vector<int64_t> Call::integers(std::string_view name) {
  return has(name) ? *find<std::vector<int64_t>>(name, true) : std::vector<int64_t>{};
}

std::vector<float> Call::reals(std::string_view name) {
  return has(name) ? *find<std::vector<float>>(name, true) : std::vector<float>{};
}

std::vector<std::string> Call::texts(std::string_view name) {
  return has(name) ? *find<std::vector<std::string>>(name, true) : std::vector<std::string>{};
}

void Call::require_all_read() const {
  for (const auto& [name, attribute] : attributes_) {
    const auto* integers = std::get_if<std::vector<int64_t>>(&attribute.value);
    const bool is_off = integers != nullptr && *integers == std::vector<int64_t>{0};
    if (!read_.contains(name) && !is_off) fail("the attribute '{}' is not supported", name);
  }
  for (int input = 0; input < input_count(); ++input) {
    if (!inputs_read_.contains(input) && !node_.inputs[input].empty()) {
      fail("input {} ('{}') is not supported", input, node_.inputs[input]);
    }
  }
}

}  // namespace gingham::frontend::onnx
