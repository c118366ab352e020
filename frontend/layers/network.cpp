#include "frontend/layers/network.h"

#include <algorithm>
#include <set>

#include "support/fail.h"
#include "support/limits.h"
#include "support/text.h"

namespace gingham::frontend::layers {

std::string snake_case(std::string_view name) {
  const auto upper = [&](size_t i) { return name[i] >= 'A' && name[i] <= 'Z'; };
  const auto lower = [&](size_t i) { return i < name.size() && name[i] >= 'a' && name[i] <= 'z'; };
  std::string snake;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && upper(i) && (lower(i - 1) || lower(i + 1))) snake += '_';
    snake += name[i];
  }
  return lower_case(snake);
}

std::vector<Link> links_of(const Node& node) {
  std::vector<Link> links;
  for (const Datum* part : {&node.arguments, &node.keywords}) {
    part->for_each_leaf([&](const Datum& leaf) {
      if (leaf.as<Link>()) links.push_back(*leaf.as<Link>());
    });
  }
  return links;
}

std::vector<int> depths(const Network& network, std::vector<int>* met) {
  std::vector<int> depth(network.nodes.size(), -1);
  std::map<const Layer*, int> of_layers;
  const auto raise = [&](int node, int least) {
    if (met && depth[node] < 0 && network.nodes[node].layer) met->push_back(node);
    depth[node] = std::max(depth[node], least);
  };
  for (auto node = static_cast<int>(depth.size()) - 1; node >= std::ssize(network.inputs); --node) {
    int& of_layer = of_layers[network.nodes[node].layer.get()];
    raise(node, of_layer);
    of_layer = depth[node];
    for (const Link& link : links_of(network.nodes[node])) raise(link.node, depth[node] + 1);
  }
  return depth;
}

void check_nesting(Layer& layer, const Layer* replacement) {
  constexpr int kDeepest = 256;
  const auto calls_of = [&](const Layer* inner) -> int64_t {
    if (!inner) return 0;
    layer.depth = std::max(layer.depth, inner->depth + 1);
    return inner->calls;
  };
  // Each step of a Lambda is a call.
  int64_t held = std::ssize(layer["steps"].items()), called = calls_of(replacement);
  for (const Layer::Child& child : layer.children) held += calls_of(child.layer.get());
  if (layer.network) {
    for (const Node& node : layer.network->nodes) called += calls_of(node.layer.get());
  }
  check_node_count(layer.calls = 1 + std::max(held, called));
  if (layer.depth > kDeepest) fail("layers are nested more than {} deep", kDeepest);
}

std::vector<Layer*> all_layers(Layer& layer) {
  std::vector<Layer*> found, pending{&layer};
  std::set<const Layer*> seen;
  while (!pending.empty()) {
    Layer* next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    found.push_back(next);
    for (size_t i = next->children.size(); i-- > 0;) pending.push_back(next->children[i].layer.get());
  }
  return found;
}

std::shared_ptr<Layer> deep_copy(const std::shared_ptr<Layer>& root) {
  std::map<const Layer*, std::shared_ptr<Layer>> copies;
  for (const Layer* layer : all_layers(*root)) copies[layer] = std::make_shared<Layer>(*layer);
  for (const auto& [original, copy] : copies) {
    for (Layer::Child& child : copy->children) child.layer = copies.at(child.layer.get());
    if (!copy->network) continue;
    copy->network = std::make_shared<Network>(*copy->network);
    for (Node& node : copy->network->nodes) {
      // An operation is no child. It has no weights, so it stays shared.
      if (copies.contains(node.layer.get())) node.layer = copies.at(node.layer.get());
    }
  }
  return copies.at(root.get());
}

}  // namespace gingham::frontend::layers
