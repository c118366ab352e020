// Builds a network from the calls of layers that lead from its inputs to its outputs.

#include <algorithm>
#include <set>

#include "api/layers/state.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/names.h"

namespace gingham::layers {
namespace {

namespace core = frontend::layers;
using core::Datum;
using core::Link;

class Connector {
 public:
  explicit Connector(Layer::State& state) : state_(state) {}

  void connect() {
    for (const Symbol& symbol : state_.inputs) {
      const Call* call = symbol.state().call.get();
      if (call->layer || !placed_.emplace(call, network_.nodes.size()).second) {
        fail("the inputs of a network must be made by Input(), and all differ");
      }
      TensorInfo& input = network_.inputs.emplace_back(call->input);
      if (input.name.empty())
        input.name = network_.nodes.empty() ? "input" : fmt::format("input_{}", network_.nodes.size());
      network_.nodes.emplace_back();
    }
    if (state_.outputs.empty()) fail("a network needs an output");
    for (const Symbol& symbol : state_.outputs) {
      place(symbol);
      network_.outputs.push_back(link_to(symbol));
    }
    order_layers();
    name_layers();
    for (const Link& link : network_.outputs) {
      const auto& layer = network_.nodes[link.node].layer;
      network_.output_names.push_back(layer ? layer->name : network_.inputs[link.node].name);
    }
    state_.children.clear();
    state_.rows.clear();
    state_.layer->children.clear();
    for (const Member& member : members_) {
      state_.children.push_back(member.state);
      state_.rows.push_back({member.state->layer->name, member.shape});
      state_.layer->children.push_back({"layers", member.state->layer, true});
    }
    state_.layer->network = std::make_shared<core::Network>(std::move(network_));
    place_weights();
  }

 private:
  struct Member {
    std::shared_ptr<Layer::State> state;
    Shape shape;
  };

  Link link_to(const Symbol& symbol) const {
    return {placed_.at(symbol.state().call.get()), symbol.state().output};
  }

  void place(const Symbol& output) {
    for (Symbols pending{output}; !pending.empty();) {
      const Symbol symbol = pending.back();
      const Call& call = *symbol.state().call;
      const auto is_placed = [&](const Symbol& other) { return placed_.contains(other.state().call.get()); };
      if (is_placed(symbol)) {
        pending.pop_back();
        continue;
      }
      if (!call.layer) fail("an output depends on an Input that is not among the network's inputs");
      if (!contains(members_, call.layer, &Member::state)) members_.push_back({call.layer, symbol.shape()});
      if (const auto next = std::ranges::find_if_not(call.operands, is_placed); next != call.operands.end()) {
        pending.push_back(*next);
        continue;
      }
      placed_[&call] = static_cast<int>(network_.nodes.size());
      network_.nodes.push_back(
          relinked(call.node, [&](int operand) { return link_to(call.operands[operand]); }));
    }
  }

  /// Keras's order, on which the places of weights in its files depend: by depth, then as the walk met them.
  void order_layers() {
    std::map<const core::Layer*, int> deepest;
    for (size_t i = 0; const int depth : core::depths(network_)) {
      int& of_layer = deepest[network_.nodes[i++].layer.get()];
      of_layer = std::max(of_layer, depth);
    }
    std::ranges::stable_sort(members_, std::greater(),
                             [&](const Member& member) { return deepest[member.state->layer.get()]; });
  }

  void name_layers() {
    std::set<std::string> taken;
    for (const Member& member : members_) {
      const std::string& name = member.state->layer->name;
      if (member.state->named && !taken.insert(name).second) fail("two layers are named '{}'", name);
    }
    for (const Member& member : members_) {
      if (member.state->named) continue;
      core::Layer& layer = *member.state->layer;
      layer.name = take_free_name(core::snake_case(layer.class_name), taken);
    }
  }

  /// So that a layer that is asked for its weights first draws those that the network would.
  void place_weights() const {
    for (uint64_t place = state_.first_place; Layer::State * inner : all_states(state_)) {
      inner->seed = state_.seed;
      inner->first_place = place;
      place += inner->layer->weights.size();
    }
  }

  Layer::State& state_;
  core::Network network_;
  std::map<const Call*, int> placed_;
  std::vector<Member> members_;
};

}  // namespace

std::vector<Layer::State*> all_states(Layer::State& state) {
  std::vector<Layer::State*> all;
  std::set<const Layer::State*> seen;
  for (std::vector pending{&state}; !pending.empty();) {
    Layer::State* next = take_last(pending);
    if (!seen.insert(next).second) continue;
    all.push_back(next);
    for (size_t i = next->children.size(); i-- > 0;) pending.push_back(next->children[i].get());
  }
  return all;
}

core::Node relinked(const core::Node& node, const std::function<Datum(int)>& operand) {
  const auto change = [&](const Datum& leaf) {
    return leaf.as<Link>() ? operand(leaf.as<Link>()->node) : leaf;
  };
  return {node.layer, node.arguments.map_leaves(change), node.keywords.map_leaves(change)};
}

void connect(Layer::State& network) { Connector(network).connect(); }

}  // namespace gingham::layers
