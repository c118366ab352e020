#include <algorithm>
#include <unordered_map>

#include "frontend/onnx/file.h"
#include "support/containers.h"
#include "support/fail.h"

namespace gingham::frontend::onnx {
namespace {

/// The names that a node reads, itself or through its bodies.
std::vector<std::string> names_read(const Node& node) {
  std::vector<std::string> names = node.inputs;
  std::erase(names, "");
  for (const Graph* body : node.bodies()) append(names, body->captures);
  return names;
}

/// For each node, the nodes that it reads.
using Edges = std::vector<std::vector<size_t>>;

/// The nodes behind `roots`, each after those that it reads.
std::vector<size_t> post_order(const Graph& graph, const Edges& edges, const std::vector<size_t>& roots) {
  enum class Mark { New, Open, Done };
  std::vector<Mark> marks(edges.size(), Mark::New);
  std::vector<size_t> order, pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const size_t node = pending.back();
    if (marks[node] != Mark::New) {
      if (marks[node] == Mark::Open) order.push_back(node);
      marks[node] = Mark::Done;
      pending.pop_back();
      continue;
    }
    marks[node] = Mark::Open;
    for (size_t source : edges[node]) {
      if (marks[source] == Mark::Open) fail("node '{}' depends on its own output", graph.nodes[node].name);
      if (marks[source] == Mark::New) pending.push_back(source);
    }
  }
  return order;
}

}  // namespace

void order_nodes(Graph& graph) {
  std::unordered_map<std::string, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& output : graph.nodes[i].outputs) {
      if (!output.empty() && !producers.emplace(output, i).second)
        fail("two nodes give the value '{}'", output);
    }
  }
  const auto sources = [&](const std::vector<std::string>& names) {
    std::vector<size_t> nodes;
    for (const std::string& name : names) {
      if (producers.contains(name)) nodes.push_back(producers.at(name));
    }
    return nodes;
  };
  Edges edges;
  for (const Node& node : graph.nodes) edges.push_back(sources(names_read(node)));
  std::vector<std::string> read;
  for (const Port& output : graph.outputs) read.push_back(output.info.name);

  std::vector<size_t> roots = sources(read);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (graph.nodes[i].kind == kWriteState) roots.push_back(i);
  }

  // The second walk keeps the file's own order wherever that is valid.
  std::vector<size_t> needed = post_order(graph, edges, roots);
  std::ranges::sort(needed);
  std::vector<Node> nodes;
  for (size_t i : post_order(graph, edges, needed)) {
    append(read, names_read(graph.nodes[i]));
    nodes.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(nodes);

  for (const std::string& name : read) {
    if (!producers.contains(name) && !graph.initializers.contains(name)) graph.captures.insert(name);
  }
  for (const Port& input : graph.inputs) graph.captures.erase(input.info.name);
}

}  // namespace gingham::frontend::onnx
