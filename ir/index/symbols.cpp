#include "ir/index/symbols.h"

#include <algorithm>
#include <array>

#include "ir/transforms/rewrite.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/limits.h"

namespace gingham::ir {
namespace {

Scalar evaluate_scalar(const Expr& expr, std::span<const int64_t> symbols) {
  if (expr.op() == Op::Literal) return expr->value;
  if (expr.op() == Op::Symbol) return {symbols[expr->value.integer]};
  invariant(expr->variables == 0 && !expr->has_loads, "a size must depend on symbols alone");
  if (expr.op() == Op::Linear) {
    int64_t sum = expr->value.integer;
    for (size_t i = 0; i < expr.args().size(); ++i) {
      sum = checked_add(
          sum, checked_multiply(expr->coefficients[i], evaluate_scalar(expr.arg(i), symbols).integer));
    }
    return {sum};
  }
  std::array<Scalar, 3> args;
  for (size_t i = 0; i < expr.args().size(); ++i) args[i] = evaluate_scalar(expr.arg(i), symbols);
  if (expr.op() == Op::Mul && expr.type() == DType::Index)
    return {checked_multiply(args[0].integer, args[1].integer)};
  return evaluate(expr.op(), expr.type(), expr.args().back().type(), {args.data(), expr.args().size()});
}

Symbols& table_of(const Expr& expr) {
  const std::vector<Expr> symbols = find_all(expr, Op::Symbol);
  invariant(!symbols.empty(), "a size must depend on symbols alone");
  return *symbols[0]->symbols;
}

/// A copy whose symbols do not keep their table alive.
Expr detached(const Expr& expr) {
  ExprNode node = *expr;
  node.symbols = nullptr;
  for (Expr& arg : node.args) arg = detached(arg);
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

}  // namespace

Expr Symbols::add(int64_t value, int64_t least) {
  values_.push_back(value);
  least_.push_back(least);
  return seal({.op = Op::Symbol,
               .value = {static_cast<int64_t>(values_.size()) - 1},
               .coefficients = {least},
               .symbols = shared_from_this(),
               .range = {least, kLargest}});
}

void Symbols::assume(const Expr& condition) {
  if (!contains(guards_, condition)) guards_.push_back(detached(condition));
}

bool Symbols::admits(std::span<const int64_t> values) const {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < least_[i] || values[i] > kLargest) return false;
  }
  return std::ranges::all_of(guards_, [&](const Expr& guard) {
    const auto is_later = [&](const Expr& symbol) { return symbol->value.integer >= std::ssize(values); };
    if (values.size() < values_.size() && std::ranges::any_of(find_all(guard, Op::Symbol), is_later))
      return true;
    return evaluate_size(guard, values) != 0;
  });
}

bool holds(const Expr& condition) {
  const bool answer = size_hint(condition) != 0;
  if (condition.op() != Op::Literal) table_of(condition).assume(answer ? condition : ~condition);
  return answer;
}

int64_t fixed(const Expr& size) {
  const int64_t value = size_hint(size);
  holds(eq(size, value));
  return value;
}

std::vector<int64_t> fixed(const Dims& sizes) {
  return map_to_vector(sizes, [&](const Expr& size) { return fixed(size); });
}

int64_t size_hint(const Expr& size) {
  if (const auto value = size.as_integer()) return *value;
  return evaluate_size(size, table_of(size).values());
}

std::vector<int64_t> size_hint(const Dims& sizes) {
  return map_to_vector(sizes, [&](const Expr& size) { return size_hint(size); });
}

int64_t evaluate_size(const Expr& size, std::span<const int64_t> symbols) {
  return evaluate_scalar(size, symbols).integer;
}

}  // namespace gingham::ir
