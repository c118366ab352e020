#pragma once

#include "ir/graph.h"

namespace gingham::ir {

/// Prints expressions and graphs, numbering tensors in the order that it meets them.
class Printer {
 public:
  std::string name(const Value& value);
  std::string text(const Expr& expr);
  std::string text(const Axes& axes);
  std::string text(const Node& node, int depth = 0);
  std::string text(const Graph& graph, int depth = 0);

 private:
  std::string spell(const Expr& expr, const std::vector<std::string>& args);
  std::string names(const Values& values);
  std::string operation(const Node& node, int depth);

  std::unordered_map<Hash, size_t> tensors_;
  std::unordered_map<int64_t, size_t> fresh_axes_;
};

}  // namespace gingham::ir
