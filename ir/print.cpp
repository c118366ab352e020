#include "ir/print.h"

#include <fmt/ranges.h>

#include <cctype>

#include "ir/transforms/rewrite.h"
#include "support/containers.h"

namespace gingham::ir {

std::string Printer::name(const Value& value) {
  return fmt::format("%{}", tensors_.emplace(value.hash(), tensors_.size()).first->second);
}

std::string Printer::names(const Values& values) {
  std::vector<std::string> all;
  for (const Value& value : values) all.push_back(name(value));
  return fmt::to_string(fmt::join(all, ", "));
}

std::string Printer::spell(const Expr& expr, const std::vector<std::string>& args) {
  const int64_t number = is_float(expr.type()) && expr.op() == Op::Literal ? 0 : expr->value.integer;
  switch (expr.op()) {
    case Op::Literal:
      return is_float(expr.type()) ? fmt::format("{:#}", expr->value.real) : std::to_string(number);
    case Op::Symbol: return fmt::format("s{}", number);
    case Op::Variable:
      if (number < Axis::kFirstFresh) return fmt::format("i{}", number);
      return fmt::format("j{}", fresh_axes_.emplace(number, fresh_axes_.size()).first->second);
    case Op::Load: return fmt::format("{}[{}]", name(loaded(expr)), fmt::join(args, ", "));
    case Op::Read:
      return fmt::format("a{}[{}{}]", number, args[0], expr.arg(1).is(1) ? "" : " if " + args[1]);
    case Op::Cast: return fmt::format("{}({})", gingham::name(expr.type()), args[0]);
    case Op::Linear: {
      std::string sum;
      for (size_t i = 0; i < args.size(); ++i) {
        const int64_t factor = expr->coefficients[i];
        sum += factor < 0 ? (i ? " - " : "-") : (i ? " + " : "");
        sum += std::abs(factor) == 1 ? args[i] : fmt::format("{}*{}", std::abs(factor), args[i]);
      }
      return number == 0 ? fmt::format("({})", sum)
                         : fmt::format("({} {} {})", sum, number < 0 ? '-' : '+', std::abs(number));
    }
    default: {
      const std::string_view word = info(expr.op()).name;
      if (std::isalpha(word[0])) return fmt::format("{}({})", word, fmt::join(args, ", "));
      return fmt::format("({} {} {})", args[0], word, args[1]);
    }
  }
}

std::string Printer::text(const Expr& expr) {
  // A long part that occurs twice gets a name, or the text could grow exponentially.
  constexpr size_t kLongest = 60;
  std::unordered_map<Hash, int> mentions;
  visit(expr, [&](const Expr& part) {
    for (const Expr& arg : part.args()) ++mentions[arg.hash()];
    return true;
  });
  std::unordered_map<Hash, std::string> texts;
  std::vector<std::string> definitions;
  const std::function<std::string(const Expr&)> print = [&](const Expr& part) {
    if (const auto found = texts.find(part.hash()); found != texts.end()) return found->second;
    std::vector<std::string> args;
    for (const Expr& arg : part.args()) args.push_back(print(arg));
    std::string text = spell(part, args);
    if (mentions[part.hash()] > 1 && text.size() > kLongest) {
      definitions.push_back(fmt::format("t{} = {}", definitions.size(), text));
      text = fmt::format("t{}", definitions.size() - 1);
    }
    return texts[part.hash()] = text;
  };
  const std::string whole = print(expr);
  return definitions.empty() ? whole : fmt::format("{} where {}", whole, fmt::join(definitions, ", "));
}

std::string Printer::text(const Axes& axes) {
  std::vector<std::string> all;
  for (const Axis& axis : axes) all.push_back(fmt::format("{} < {}", text(axis), text(axis.extent())));
  return fmt::to_string(fmt::join(all, ", "));
}

std::string Printer::operation(const Node& node, int depth) {
  const std::string operands = names(node.operands), indent(2 * static_cast<size_t>(depth), ' ');
  const Node::Operation* operation = &node.operation;
  if (const auto* input = std::get_if<Input>(operation)) return fmt::format("input {:?}", input->name);
  if (const auto* compute = std::get_if<Compute>(operation)) {
    if (!compute->reducer) return text(compute->body);
    return fmt::format("{}({}) {}", ir::name(*compute->reducer), text(compute->reduced), text(compute->body));
  }
  if (const auto* scatter = std::get_if<Scatter>(operation)) {
    std::vector<std::string> index;
    for (const Expr& coordinate : scatter->index) index.push_back(text(coordinate));
    return fmt::format("scatter({}) {}[{}] {}= {}", text(scatter->axes), name(node.operands[0]),
                       fmt::join(index, ", "), scatter->reducer ? ir::name(*scatter->reducer) : "",
                       text(scatter->update));
  }
  if (const auto* scan = std::get_if<Scan>(operation)) {
    return fmt::format("scan {} of {} along {}", ir::name(scan->reducer), operands, scan->axis);
  }
  if (const auto* sort = std::get_if<Sort>(operation)) {
    return fmt::format("argsort {} along {}{}", operands, sort->axis, sort->descending ? ", descending" : "");
  }
  if (const auto* loop = std::get_if<Loop>(operation)) {
    return fmt::format("loop({}) on {} carrying {} {{\n{}{}}}", text(Axes{loop->step}), operands,
                       loop->carried, text(loop->body, depth + 1), indent);
  }
  if (const auto* branch = std::get_if<If>(operation)) {
    return fmt::format("if {} {{\n{}{}}} else {{\n{}{}}}", operands, text(branch->yes, depth + 1), indent,
                       text(branch->no, depth + 1), indent);
  }
  if (const auto* host = std::get_if<Host>(operation))
    return fmt::format("host {:?}({})", host->name, operands);
  return "constant";
}

std::string Printer::text(const Node& node, int depth) {
  std::vector<std::string> defined;
  for (size_t i = 0; i < node.types.size(); ++i) {
    const Value result(std::shared_ptr<const Node>(std::shared_ptr<void>(), &node), static_cast<int>(i));
    defined.push_back(fmt::format("{}: {}", name(result), to_string(node.types[i])));
  }
  return fmt::format("{:{}}{} = {}{}\n", "", 2 * depth, fmt::join(defined, ", "), operation(node, depth),
                     node.origin.empty() ? "" : fmt::format("  # {:?}", node.origin));
}

std::string Printer::text(const Graph& graph, int depth) {
  Values roots = graph.inputs;
  append(roots, graph.outputs);
  std::string lines;
  for (const auto& node : topological_order(roots)) lines += text(*node, depth);
  return lines + fmt::format("{:{}}return {}\n", "", 2 * depth, names(graph.outputs));
}

std::string to_string(const Expr& expr) { return Printer().text(expr); }
std::string to_string(const Graph& graph) { return Printer().text(graph); }

std::string to_string(const Dims& dims) {
  std::vector<std::string> sizes;
  for (const Expr& size : dims) sizes.push_back(to_string(size));
  return dims.empty() ? "scalar" : fmt::to_string(fmt::join(sizes, "x"));
}

std::string to_string(const TensorType& type) {
  return fmt::format("{} {}", gingham::name(type.dtype), to_string(type.shape));
}

}  // namespace gingham::ir
