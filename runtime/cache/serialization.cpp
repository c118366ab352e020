#include "runtime/cache/serialization.h"

#include <algorithm>
#include <bit>

#include "support/fail.h"
#include "support/text.h"

// An expression or a node is written where it is first met, and after that only its number is.

namespace gingham::runtime {
namespace {

constexpr size_t kNew = SIZE_MAX;

enum class Mark : uint8_t { Node, SharedConstant, End };

}  // namespace

void FlatWriter::write(const std::string& text) {
  write(text.size());
  bytes += text;
}

void FlatWriter::write(const Tensor& tensor) {
  write(std::tuple(tensor.dtype(), tensor.shape(), std::string(as_text(tensor.bytes()))));
}

void FlatWriter::write(const ir::Expr& expr) {
  if (const auto found = exprs_.find(expr.hash()); found != exprs_.end()) return write(found->second);
  if (expr->has_symbols) throw NotFlat();
  // In a key, the number that a fresh variable gets below is identity enough.
  auto value = std::bit_cast<int64_t>(expr->value);
  if (!shared_ && expr.op() == ir::Op::Variable) value = std::min(value, ir::Axis::kFirstFresh);
  write(std::tie(kNew, expr->op, expr->type, expr->args, value, expr->coefficients));
  if (expr->source) write(ir::loaded(expr));
  exprs_.emplace(expr.hash(), exprs_.size());
}

void FlatWriter::define(const ir::Values& values) {
  const bool known =
      std::ranges::all_of(values, [&](const ir::Value& value) { return nodes_.contains(value.node().hash); });
  for (const auto& node : ir::topological_order(known ? ir::Values() : values)) {
    if (nodes_.contains(node->hash)) continue;
    if (std::holds_alternative<ir::Constant>(node->operation) &&
        (!shared_ || shared_->contains(node->hash))) {
      constants.emplace(node->hash, ir::Value(node));
      write(std::tuple(Mark::SharedConstant, node->hash));
    } else {
      write(Mark::Node);
      write(std::tie(node->operation, node->operands, node->types));
    }
    write(node->origin);
    nodes_.emplace(node->hash, nodes_.size());
  }
  write(Mark::End);
}

void FlatWriter::write(const ir::Value& value) {
  write(static_cast<bool>(value));
  if (!value) return;
  define({value});
  write(std::tuple(nodes_.at(value.node().hash), value.result()));
}

void FlatWriter::write(const ir::Graph& graph) {
  // One walk serves all outputs.
  if (!shared_) define(graph.outputs);
  write(members_of(graph));
}

std::string_view FlatReader::take(size_t count) {
  invariant(count <= rest_.size(), "a build reads what it wrote");
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::string FlatReader::read_special(std::type_identity<std::string>) {
  return std::string(take(read<size_t>()));
}

Tensor FlatReader::read_special(std::type_identity<Tensor>) {
  const auto dtype = read<DType>();
  Tensor tensor = Tensor::uninitialized(dtype, read<Shape>());
  std::ranges::copy(std::as_bytes(std::span(take(read<size_t>()))), tensor.mutable_bytes().begin());
  return tensor;
}

ir::Expr FlatReader::read_special(std::type_identity<ir::Expr>) {
  if (const auto number = read<size_t>(); number != kNew) return exprs_.at(number);
  ir::ExprNode node{.op = read<ir::Op>(),
                    .type = read<DType>(),
                    .args = read<ir::Dims>(),
                    .value = std::bit_cast<ir::Scalar>(read<int64_t>()),
                    .coefficients = read<std::vector<int64_t>>()};
  if (node.op == ir::Op::Load) node.source = read<ir::Value>().shared_node();
  return exprs_.emplace_back(ir::seal(std::move(node)));
}

ir::Axis FlatReader::read_special(std::type_identity<ir::Axis>) {
  const auto variable = read<ir::Expr>();
  return {variable->value.integer, variable.arg(0)};
}

ir::Value FlatReader::read_special(std::type_identity<ir::Value>) {
  if (!read<bool>()) return {};
  for (Mark mark{}; (mark = read<Mark>()) != Mark::End;) {
    ir::Value value;
    if (mark == Mark::SharedConstant) {
      value = shared_.at(read<Hash>());
    } else {
      value = std::apply(ir::make_node,
                         read<std::tuple<ir::Node::Operation, ir::Values, std::vector<ir::TensorType>>>())
                  .at(0);
    }
    if (const auto origin = read<std::string>(); mark == Mark::Node) value.node().origin = origin;
    nodes_.push_back(value.shared_node());
  }
  const auto [number, result] = read<std::tuple<size_t, int>>();
  return ir::Value(nodes_.at(number), result);
}

}  // namespace gingham::runtime
