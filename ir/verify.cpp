
#include "ir/print.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"
#include "support/fail.h"

namespace gingham::ir {
namespace {

void check(bool holds, const Node& node, std::string_view rule) {
  if (!holds) bug(fmt::format("{}, in\n{}", rule, Printer().text(node)));
}

void verify_expr(const Expr& expr, const Node& node, const Axes& axes) {
  visit(expr, [&](const Expr& part) {
    check(part.op() != Op::Read, node, "only kernels read arrays");
    if (part.op() == Op::Variable && part->value.integer < Axis::kFirstFresh) {
      check(contains(axes, part), node, "an axis of another node is used");
    }
    return true;
  });
}

void verify_graph(const Graph& graph, std::vector<Expr> steps);

void verify_body(const Graph& body, const Node& node, size_t first_operand, const std::vector<Expr>& steps) {
  check(body.inputs.size() + first_operand == node.operands.size(), node, "a body takes each operand");
  check(body.outputs.size() == node.types.size(), node, "a body gives each result");
  verify_graph(body, steps);
}

void verify_graph(const Graph& graph, std::vector<Expr> steps) {
  for (const auto& pointer : topological_order(graph.outputs)) {
    const Node& node = *pointer;
    for (const TensorType& type : node.types) {
      check(type.dtype != DType::Index, node, "no tensor holds indices");
      for (const Expr& size : type.shape) {
        check(size.type() == DType::Index && size->variables == 0 && !size->has_loads, node,
              "a size depends on symbols alone");
      }
    }
    for (const Expr& step : node.steps) {
      check(contains(steps, step), node, "an axis is used that nothing binds");
    }
    if (std::holds_alternative<Input>(node.operation)) {
      check(contains(graph.inputs, Value(pointer)), node, "an input is not one of the graph's");
    } else if (const auto* compute = std::get_if<Compute>(&node.operation)) {
      check(extents(compute->axes) == node.types[0].shape, node, "the axes span the result");
      check(compute->reducer.has_value() != compute->reduced.empty(), node,
            "a reducer goes with reduced axes");
      verify_expr(compute->body, node, compute->axes + compute->reduced);
    } else if (const auto* scatter = std::get_if<Scatter>(&node.operation)) {
      for (const Expr& index : scatter->index) verify_expr(index, node, scatter->axes);
      verify_expr(scatter->update, node, scatter->axes);
    } else if (const auto* loop = std::get_if<Loop>(&node.operation)) {
      steps.push_back(loop->step);
      verify_body(loop->body, node, 0, steps);
      steps.pop_back();
    } else if (const auto* branch = std::get_if<If>(&node.operation)) {
      verify_body(branch->yes, node, 1, steps);
      verify_body(branch->no, node, 1, steps);
    }
  }
}

}  // namespace

void verify(const Graph& graph) { verify_graph(graph, {}); }

}  // namespace gingham::ir
