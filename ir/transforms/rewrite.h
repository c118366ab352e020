#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace gingham::ir {

/// The same operation on other operands, simplified anew.
Expr with_args(const Expr& expr, std::vector<Expr> args);

/// Calls `enter` once on each distinct subexpression, parents first, and goes below those for which it says
/// true.
void visit(const Expr& expr, const std::function<bool(const Expr&)>& enter);

/// The distinct subexpressions with that operation, in the order that visit() meets them.
std::vector<Expr> find_all(const Expr& expr, Op op);

/// Whether `variable` occurs in `expr`.
bool uses(const Expr& expr, const Expr& variable);

/// Those of `axes` that occur in `expr`, in their order.
Axes used_axes(const Expr& expr, const Axes& axes);

/// Whether no other variable occurs in `expr`.
bool uses_only(const Expr& expr, const Axes& axes);

/// Whether `expr` loads from `tensor`.
bool reads(const Expr& expr, const Value& tensor);

/// The conditions that `&` joins in `condition`.
std::vector<Expr> conjuncts(const Expr& condition);

/// Rewrites from the top down, each distinct subexpression once. Where the rule gives nothing, the operands
/// are rewritten and the node is rebuilt.
class Rewriter {
 public:
  using Rule = std::function<std::optional<Expr>(const Expr&, Rewriter&)>;
  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}

  Expr operator()(const Expr& expr);
  std::vector<Expr> operator()(const std::vector<Expr>& exprs);

 private:
  Rule rule_;
  std::unordered_map<Hash, Expr> done_;
};

/// Replaces all the variables at once.
Rewriter substitution(const Axes& variables, const Dims& values);
inline Expr substitute(const Expr& expr, const Axes& variables, const Dims& values) {
  return substitution(variables, values)(expr);
}

/// Puts `by` in the place of each occurrence of `part`.
Rewriter replacement(Expr part, Expr by);
inline Expr replaced(const Expr& expr, const Expr& part, const Expr& by) {
  return replacement(part, by)(expr);
}

/// Replaces each Load for which `replace` gives something. It gets the rewritten indices.
Rewriter load_replacement(std::function<std::optional<Expr>(const Value&, const Dims&)> replace);

/// An element of a Compute with no reducer, as its formula: what a load at `index` would read.
Expr inlined(const Compute& formula, const Dims& index);

/// The operation with each of its own expressions rewritten.
Node::Operation with_expressions(Node::Operation operation, Rewriter& rewrite);

using ValueMap = std::unordered_map<Value, Value>;

/// Rebuilds the graph behind `values`, operands first. `rule` sees each result once its node has been
/// rebuilt, and returns it or an equal in its place. `replaced` gives values to replace outright.
Values rewrite_graph(const Values& values, const std::function<Value(const Value&)>& rule,
                     ValueMap replaced = {});

}  // namespace gingham::ir
