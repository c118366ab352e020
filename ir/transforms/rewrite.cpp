#include "ir/transforms/rewrite.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ir/index/algebra.h"
#include "support/containers.h"

namespace gingham::ir {
namespace {

/// A set of expressions that outlive it. Most walks are short, and then it allocates nothing.
class Seen {
 public:
  /// Whether it is new.
  bool insert(const ExprNode& node) {
    if (2 * count_ >= slots_.size()) grow();
    for (size_t i = node.hash.low;; ++i) {
      const ExprNode*& slot = slots_[i & (slots_.size() - 1)];
      if (slot != nullptr && slot->hash != node.hash) continue;
      if (slot != nullptr) return false;
      slot = &node;
      ++count_;
      return true;
    }
  }

 private:
  void grow() {
    const std::span<const ExprNode*> old = slots_;
    const auto kept = std::exchange(many_, std::vector<const ExprNode*>(4 * old.size()));
    slots_ = many_;
    count_ = 0;
    for (const ExprNode* node : old) {
      if (node != nullptr) insert(*node);
    }
  }

  std::array<const ExprNode*, 64> few_{};
  std::vector<const ExprNode*> many_;
  std::span<const ExprNode*> slots_ = few_;
  size_t count_ = 0;
};

Values with_operands(const std::shared_ptr<const Node>& node, const ValueMap& replaced) {
  Values operands;
  for (const Value& operand : node->operands) operands.push_back(replaced.at(operand));
  if (operands == node->operands) return results(node);
  Rewriter redirect =
      load_replacement([&](const Value& value, const Dims& index) { return replaced.at(value).at(index); });
  Values rebuilt = make_node(with_expressions(node->operation, redirect), std::move(operands), node->types);
  if (!rebuilt.empty()) rebuilt[0].node().origin = node->origin;
  return rebuilt;
}

}  // namespace

Expr with_args(const Expr& expr, std::vector<Expr> args) {
  if (args == expr.args()) return expr;
  switch (expr.op()) {
    case Op::Load: return loaded(expr).at(std::move(args));
    case Op::Cast: return cast(expr.type(), args[0]);
    case Op::Bitcast: return bitcast(expr.type(), args[0]);
    case Op::Read:
      if (args[1].is(0)) return Expr::integer(expr.type(), 0);
      return seal({.op = Op::Read, .type = expr.type(), .args = std::move(args), .value = expr->value});
    case Op::Linear: {
      Linear sum(expr->value.integer);
      for (size_t i = 0; i < args.size(); ++i) sum.add(args[i], expr->coefficients[i]);
      return sum.expr();
    }
    default: return apply(expr.op(), std::move(args));
  }
}

void visit(const Expr& expr, const std::function<bool(const Expr&)>& enter) {
  Seen seen;
  fmt::basic_memory_buffer<const Expr*, 64> pending;
  pending.push_back(&expr);
  while (pending.size() > 0) {
    const Expr& next = *pending[pending.size() - 1];
    pending.resize(pending.size() - 1);
    if (!seen.insert(*next) || !enter(next) || next.op() == Op::Variable) continue;
    for (size_t i = next.args().size(); i-- > 0;) pending.push_back(&next.arg(i));
  }
}

std::vector<Expr> find_all(const Expr& expr, Op op) {
  std::vector<Expr> found;
  visit(expr, [&](const Expr& part) {
    if (part.op() == op) found.push_back(part);
    return op != Op::Load || part->has_loads;
  });
  return found;
}

bool uses(const Expr& expr, const Expr& variable) {
  if (!(expr->variables & variable->variables)) return false;
  bool found = false;
  visit(expr, [&](const Expr& part) {
    found |= part == variable;
    return !found && (part->variables & variable->variables);
  });
  return found;
}

Axes used_axes(const Expr& expr, const Axes& axes) {
  const std::vector<Expr> variables = find_all(expr, Op::Variable);
  Axes used;
  for (const Axis& axis : axes) {
    if (contains(variables, axis)) used.push_back(axis);
  }
  return used;
}

bool uses_only(const Expr& expr, const Axes& axes) {
  return find_all(expr, Op::Variable).size() == used_axes(expr, axes).size();
}

bool reads(const Expr& expr, const Value& tensor) {
  return contains(find_all(expr, Op::Load), tensor, loaded);
}

std::vector<Expr> conjuncts(const Expr& condition) {
  std::vector<Expr> parts;
  visit(condition, [&](const Expr& part) {
    if (part.op() != Op::And && !part.is(1)) parts.push_back(part);
    return part.op() == Op::And;
  });
  return parts;
}

Expr Rewriter::operator()(const Expr& expr) {
  if (const auto found = done_.find(expr.hash()); found != done_.end()) return found->second;
  std::optional<Expr> result = rule_(expr, *this);
  if (!result) result = expr.op() == Op::Variable ? expr : with_args(expr, (*this)(expr.args()));
  return done_.emplace(expr.hash(), *result).first->second;
}

std::vector<Expr> Rewriter::operator()(const std::vector<Expr>& exprs) {
  return map_to_vector(exprs, std::ref(*this));
}

Rewriter substitution(const Axes& variables, const Dims& values) {
  uint64_t wanted = 0;
  for (const Axis& variable : variables) wanted |= variable->variables;
  return Rewriter([=](const Expr& expr, Rewriter&) -> std::optional<Expr> {
    if (!(expr->variables & wanted)) return expr;
    if (expr.op() != Op::Variable) return {};
    const size_t i = index_in(variables, expr);
    return i < variables.size() ? values[i] : expr;
  });
}

Rewriter replacement(Expr part, Expr by) {
  return Rewriter([part = std::move(part), by = std::move(by)](const Expr& expr, Rewriter&) {
    return expr == part ? std::optional(by) : std::nullopt;
  });
}

Rewriter load_replacement(std::function<std::optional<Expr>(const Value&, const Dims&)> replace) {
  return Rewriter([replace = std::move(replace)](const Expr& expr, Rewriter& rewrite) -> std::optional<Expr> {
    if (!expr->has_loads) return expr;
    if (expr.op() != Op::Load) return {};
    return replace(loaded(expr), rewrite(expr.args()));
  });
}

Expr inlined(const Compute& formula, const Dims& index) {
  const Expr zero = Expr::integer(formula.body.type(), 0);
  const Expr within = inside(index, extents(formula.axes));
  if (within.is(0)) return zero;
  const Expr element = substitute(formula.body, formula.axes, index);
  if (within.is(1) || element.op() != Op::Load) return select(within, element, zero);
  // A load is zero outside its own tensor already.
  const std::vector<Expr> implied = conjuncts(in_bounds(element));
  Expr rest = true;
  for (const Expr& condition : conjuncts(within)) {
    if (!contains(implied, condition)) rest = rest & condition;
  }
  return select(rest, element, zero);
}

Node::Operation with_expressions(Node::Operation operation, Rewriter& rewrite) {
  const auto rewrite_checks = [&](IndexChecks& checks) {
    for (IndexCheck& check : checks) check.index = rewrite(check.index);
  };
  if (auto* compute = std::get_if<Compute>(&operation)) {
    compute->body = rewrite(compute->body);
    rewrite_checks(compute->checks);
  } else if (auto* scatter = std::get_if<Scatter>(&operation)) {
    scatter->index = rewrite(scatter->index);
    scatter->update = rewrite(scatter->update);
    rewrite_checks(scatter->checks);
  }
  return operation;
}

Values rewrite_graph(const Values& values, const std::function<Value(const Value&)>& rule,
                     ValueMap replaced) {
  for (const auto& node : topological_order(values)) {
    const Values before = results(node);
    if (std::ranges::all_of(before, [&](const Value& value) { return replaced.contains(value); })) continue;
    const Values after = with_operands(node, replaced);
    for (size_t i = 0; i < after.size(); ++i) {
      const Value result = rule ? rule(after[i]) : after[i];
      label({result}, node->origin);
      replaced.emplace(before[i], result);
    }
  }
  return map_to_vector(values, [&](const Value& value) { return replaced.at(value); });
}

}  // namespace gingham::ir
