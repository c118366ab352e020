#include "ir/expr.h"

#include <fmt/format.h>

#include <atomic>
#include <bit>
#include <limits>

#include "ir/graph.h"
#include "ir/index/algebra.h"
#include "support/containers.h"
#include "support/limits.h"
#include "support/numbers.h"

namespace gingham::ir {

Expr seal(ExprNode node) {
  fmt::basic_memory_buffer<uint64_t, 64> words;
  const auto add = [&](uint64_t first, uint64_t second) {
    words.push_back(first);
    words.push_back(second);
  };
  add(static_cast<uint64_t>(node.op) << 8 | static_cast<uint64_t>(node.type),
      std::bit_cast<uint64_t>(node.value));
  for (const int64_t coefficient : node.coefficients) words.push_back(coefficient);
  if (node.source) add(node.source->hash.low, node.source->hash.high);
  for (const Expr& arg : node.args) {
    add(arg.hash().low, arg.hash().high);
    node.variables |= arg->variables;
    node.has_loads |= arg->has_loads;
    node.has_symbols |= arg->has_symbols;
  }
  node.hash = hash_bytes(std::as_bytes(std::span(words.data(), words.size())));
  if (node.op == Op::Variable) node.variables = uint64_t{1} << (node.value.integer & 63);
  node.has_loads |= node.op == Op::Load || node.op == Op::Read;
  node.has_symbols |= node.op == Op::Symbol;
  node.range = derive_range(node);
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

Expr Expr::integer(DType type, int64_t value) {
  if (is_float(type)) return real(type, static_cast<double>(value));
  // Most literals are these few, so they are made once.
  constexpr int64_t kCommon = 1024;
  static const std::vector<Expr> common = [] {
    std::vector<Expr> all{seal({.type = DType::Bool, .value = {0}}),
                          seal({.type = DType::Bool, .value = {1}})};
    for (int64_t i = -1; i < kCommon; ++i) all.push_back(seal({.value = {i}}));
    return all;
  }();
  if (type == DType::Bool) return common[value != 0];
  if (type == DType::Index && value >= -1 && value < kCommon) return common[value + 3];
  return seal({.type = type, .value = {wrap_integer(type, value)}});
}

Expr Expr::real(DType type, double value) {
  if (!is_float(type)) return integer(type, truncate_real(type, value));
  return seal({.type = type, .value = {.real = value}});
}

Expr Expr::literal(DType type, Scalar value) {
  return is_float(type) ? real(type, value.real) : integer(type, value.integer);
}

std::optional<int64_t> Expr::as_integer() const {
  if (op() != Op::Literal || is_float(type())) return std::nullopt;
  return node_->value.integer;
}

bool Expr::is(double value) const {
  if (op() != Op::Literal) return false;
  return value == (is_float(type()) ? node_->value.real : static_cast<double>(node_->value.integer));
}

Expr highest(DType type) {
  if (is_float(type)) return Expr::real(type, std::numeric_limits<double>::infinity());
  return Expr::integer(type,
                       static_cast<int64_t>(~uint64_t{0} >> (64 - bits(type) + (is_signed(type) ? 1 : 0))));
}

Expr lowest(DType type) { return is_float(type) ? -highest(type) : ~highest(type); }

Axis::Axis(int64_t identity, const Expr& extent)
    : Expr(seal({.op = Op::Variable, .args = {cast(DType::Index, extent)}, .value = {identity}})) {}

Axis::Axis(const Expr& extent)
    : Axis(
          [] {
            static std::atomic<int64_t> next = kFirstFresh;
            return next++;
          }(),
          extent) {}

Axes axes_for(const Dims& shape) {
  Axes axes;
  for (const Expr& size : shape) axes.emplace_back(size);
  return axes;
}

Dims extents(const Axes& axes) { return map_to_vector(axes, &Axis::extent); }

Expr product(const Dims& dims) {
  // Numbers are multiplied as such, which spares a node for each.
  int64_t number = 1;
  auto size = dims.begin();
  for (; size != dims.end() && size->op() == Op::Literal && size->type() == DType::Index; ++size)
    number = checked_multiply(number, (*size)->value.integer);
  Expr result = number;
  for (; size != dims.end(); ++size) result = result * *size;
  return result;
}

Expr flatten_index(const Dims& index, const Dims& shape) {
  Expr offset = 0;
  for (size_t i = 0; i < shape.size(); ++i) offset = offset * shape[i] + index[i];
  return offset;
}

Dims unflatten_index(const Expr& offset, const Dims& shape) {
  Dims index(shape.size());
  Expr rest = offset;
  for (size_t i = shape.size(); i-- > 0;) {
    index[i] = i == 0 ? rest : rest % shape[i];
    if (i > 0) rest = rest / shape[i];
  }
  return index;
}

Expr inside(const Dims& index, const Dims& shape) {
  Expr all = true;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (index[i]->range.low < 0) all = all & (index[i] >= 0);
    if (index[i]->range.high >= shape[i]->range.low) all = all & (index[i] < shape[i]);
  }
  return all;
}

}  // namespace gingham::ir
