#include "ir/transforms/narrow_integers.h"

#include "ir/build.h"
#include "ir/transforms/index_checks.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"

namespace gingham::ir {
namespace {

bool is_wide(DType type) { return type == DType::Int64 || type == DType::UInt64; }

Expr roughly(const Expr& x) { return cast(DType::Float32, x); }

/// Numbers that pass are below 2^30 in size, so that no sum of two wraps.
IndexCheck stays_small(const Expr& x) { return {cast(DType::Index, x), 1 - kLargestIndex, kLargestIndex}; }

IndexChecks checks_in(const Expr& formula) {
  IndexChecks checks;
  visit(formula, [&](const Expr& part) {
    if (!is_wide(part.type())) return true;
    const Op op = part.op();
    if (op == Op::Add || op == Op::Sub || op == Op::Or || op == Op::Xor) checks.push_back(stays_small(part));
    if (op == Op::Mul) checks.push_back(stays_small(roughly(part.arg(0)) * roughly(part.arg(1))));
    if (op == Op::ShiftLeft)
      checks.push_back(stays_small(roughly(part.arg(0)) * pow(2.0, roughly(part.arg(1)))));
    if (op == Op::Cast && (is_float(part.arg(0).type()) || part.arg(0).type() == DType::UInt32))
      checks.push_back(stays_small(part.arg(0)));
    return true;
  });
  return checks;
}

/// A reduction or a scan, checked by the same one over floats.
Value checked_by(const Value& value, const Value& estimate) {
  const Axes axes = axes_for(value.shape());
  return compute(axes, value.at(position(axes)), {stays_small(estimate.at(position(axes)))});
}

bool grows(std::optional<Reducer> reducer) { return reducer == Reducer::Sum || reducer == Reducer::Product; }

Value with_checks(const Value& value) {
  const Node& node = value.node();
  Node::Operation operation = node.operation;
  if (auto* loop = std::get_if<Loop>(&operation)) {
    loop->body = check_narrow_integers(loop->body);
  } else if (auto* branch = std::get_if<If>(&operation)) {
    *branch = {check_narrow_integers(branch->yes), check_narrow_integers(branch->no)};
  } else if (const auto* running = value.as<Scan>();
             running && is_wide(value.dtype()) && grows(running->reducer)) {
    const Axes axes = axes_for(value.shape());
    return checked_by(value, scan(compute(axes, roughly(node.operands[0].at(position(axes)))), running->axis,
                                  running->reducer));
  } else if (auto* formula = std::get_if<Compute>(&operation); formula && !formula->reducer) {
    const IndexChecks checks = checks_in(formula->body);
    append(formula->checks, checks);
  } else if (formula && is_wide(value.dtype()) && grows(formula->reducer)) {
    const Expr& term = formula->body;
    const Expr estimate = term.op() == Op::Mul ? roughly(term.arg(0)) * roughly(term.arg(1)) : roughly(term);
    return checked_by(value,
                      compute(formula->axes, Reduction{*formula->reducer, formula->reduced, estimate}));
  } else {
    return value;
  }
  return make_node(std::move(operation), node.operands, node.types)[value.result()];
}

}  // namespace

Graph check_narrow_integers(Graph graph) {
  graph.outputs = rewrite_graph(graph.outputs, with_checks);
  return graph;
}

}  // namespace gingham::ir
