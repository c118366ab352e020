#include "frontend/keras/graph.h"

#include <algorithm>

#include "frontend/keras/tensorflow.h"
#include "support/containers.h"

namespace gingham::frontend::keras {
namespace {

using layers::Layer;
using layers::Link;
using layers::Network;
using layers::Node;

/// Nothing unless the setting is a flat list of sizes and nulls.
std::optional<Shape> read_shape(const Setting& setting) {
  if (!setting.is<Datum::List>()) return std::nullopt;
  Shape shape;
  for (const Setting& size : setting.items()) {
    if (size && !size.is_number()) return std::nullopt;
    shape.push_back(std::max(size.integer(-1), -1));
  }
  return shape;
}

/// From the configuration of an InputLayer, or of the first layer of an old Sequential.
TensorInfo read_input(const Setting& config, std::string name) {
  const Setting dtype = config["dtype"];
  return {std::move(name),
          dtype.is<std::string>() ? layers::find_dtype(dtype.text()).value_or(kNotNumeric) : DType::Float32,
          read_shape(config[config.has("batch_shape") ? "batch_shape" : "batch_input_shape"])};
}

bool is_input(const Setting& record) { return record["class_name"].is("InputLayer"); }

/// [layer, node, tensor], perhaps followed by keywords.
bool is_reference(const Setting& setting) {
  const auto* list = setting.datum().as<Datum::List>();
  return list && (list->size() == 3 || list->size() == 4) && (*list)[0].as<std::string>() &&
         (*list)[1].as<int64_t>();
}

bool has_initial_states(const Node& call) {
  const layers::Kind* kind = call.layer ? call.layer->kind : nullptr;
  if (!kind || !contains(kind->parameters, "initial_state")) return false;
  const std::vector<Setting> arguments = Setting("args", call.arguments).items();
  return arguments.size() > 1 ? bool(arguments[1]) : bool(Setting("kwargs", call.keywords)["initial_state"]);
}

class FunctionalReader {
 public:
  FunctionalReader(Layer& model, const layers::Release& release) : model_(model), release_(release) {}

  void read(const Setting& config, const ReadLayer& read_layer) {
    const std::vector<Setting> records = config["layers"].items();
    for (const Setting& record : records) {
      const std::string name = record["name"].text(record["config"]["name"].text(""));
      const auto [entry, fresh] = entries_.emplace(name, Entry{record});
      if (!fresh) fail("two layers are named '{}'", name);
      if (is_input(record)) continue;
      entry->second.layer = read_layer(record);
      // An operation of Keras 3 is no layer, and takes no place among the weights.
      const layers::Kind* kind = entry->second.layer->kind;
      if (!kind || !kind->operation) model_.children.push_back({"layers", entry->second.layer, true});
    }
    for (auto& [name, entry] : entries_) {
      for (const Setting& call : entry.record["inbound_nodes"].items())
        entry.calls.push_back(read_call(entry, call));
    }
    const auto inputs = read_ports(config["input_layers"]), outputs = read_ports(config["output_layers"]);
    if (outputs.empty()) fail("the model '{}' has no outputs", model_.name);

    model_.network = std::make_shared<Network>();
    Network& network = *model_.network;
    for (const auto& [name, link] : inputs) {
      const Entry& entry = *references_[link.node].entry;
      if (entry.layer) fail("the input '{}' is no InputLayer", name);
      placed_[{&entry, 0}] = static_cast<int>(network.nodes.size());
      network.inputs.push_back(read_input(entry.record["config"], name));
      network.nodes.emplace_back();
    }
    for (const auto& [name, link] : outputs) {
      place(link.node);
      network.outputs.push_back(resolve(link));
      network.output_names.push_back(name);
    }
  }

 private:
  struct Entry {
    Setting record;
    /// Null for an input.
    std::shared_ptr<Layer> layer;
    /// Their links are positions in `references_`.
    std::vector<Node> calls;
    int lowest_reference = std::numeric_limits<int>::max();
  };

  struct Reference {
    Entry* entry;
    std::string name;
    int call;
    Shape shape;
  };

  using CallKey = std::pair<const Entry*, int>;

  Link refer(const Setting& triple, Shape shape = {}) {
    const std::string name = triple.at(0).text();
    const auto found = entries_.find(name);
    if (found == entries_.end()) fail("the graph refers to a layer '{}' that it does not have", name);
    const int call = triple.at(1).integer(), output = triple.at(2).integer();
    found->second.lowest_reference = std::min(found->second.lowest_reference, call);
    references_.push_back({&found->second, name, call, output == 0 ? std::move(shape) : Shape{}});
    return {static_cast<int>(references_.size()) - 1, output};
  }

  /// Turns tensors into links. Keras 2 puts a call's keywords with each tensor of its first argument.
  Datum read_arguments(const Setting& given, std::optional<Setting>* keywords = nullptr) {
    if (given["class_name"].is("__keras_tensor__")) {
      return refer(given["config"]["keras_history"], read_shape(given["config"]["shape"]).value_or(Shape{}));
    }
    if (!release_.since(3) && is_reference(given)) {
      if (keywords && given.items().size() == 4) *keywords = given.at(3);
      return given.at(0).is("_CONSTANT_VALUE") ? given.at(2).datum() : Datum(refer(given));
    }
    if (given.is<Datum::List>()) {
      Datum::List list;
      for (const Setting& item : given.items()) list.push_back(read_arguments(item, keywords));
      return list;
    }
    if (!given.is<Datum::Dict>()) return given.datum();
    Datum::Dict dict;
    for (const auto& [key, item] : *given.datum().as<Datum::Dict>())
      dict[key] = read_arguments(given[key], keywords);
    return dict;
  }

  Node read_call(const Entry& entry, const Setting& call) {
    Node node{entry.layer};
    if (release_.since(3)) {
      node.arguments = read_arguments(call["args"]);
      if (call["kwargs"]) node.keywords = read_arguments(call["kwargs"]);
    } else {
      std::optional<Setting> keywords;
      Datum first = read_arguments(call, &keywords);
      if (keywords && *keywords) node.keywords = read_arguments(*keywords);
      // Keras 2 wraps a lone tensor in a list, except for a TensorFlow function.
      const Setting function = entry.record["config"]["function"];
      const bool translated = entry.layer && entry.layer->kind && entry.layer->kind->operation;
      const auto* list = first.as<Datum::List>();
      node.arguments = Datum::List{list && list->size() == 1 && !translated ? list->front() : first};
      const auto signature = translated ? find_tensorflow_function(function.text()) : std::nullopt;
      if (signature && node.keywords.as<Datum::Dict>())
        node.keywords = translate_keywords(*signature, *node.keywords.as<Datum::Dict>());
    }
    if (!node.arguments.as<Datum::List>() || !node.keywords.as<Datum::Dict>()) call.reject("a list of calls");
    // Keras 3 hands a layer the mask that its input carries only if the call has no other tensor.
    if (release_.since(3) && has_initial_states(node))
      (*node.keywords.as<Datum::Dict>())[std::string(layers::kIgnoresCarriedMask)] = true;
    return node;
  }

  /// The model's inputs or outputs in Keras's order, each named after its key or else its layer.
  std::vector<std::pair<std::string, Link>> read_ports(const Setting& given) {
    if (is_reference(given)) {
      const Link link = refer(given);
      // Keras 3 counts a nested Functional's calls from 1 here, but from 0 everywhere else.
      Reference& reference = references_[link.node];
      const Layer* layer = reference.entry->layer.get();
      if (release_.since(3) && layer && layer->network && layer->class_name != "Sequential") --reference.call;
      return {{reference.name, link}};
    }
    std::vector<std::pair<std::string, Link>> ends;
    if (const auto* dict = given.datum().as<Datum::Dict>()) {
      for (const auto& [key, item] : *dict) {
        for (const auto& end : read_ports(given[key]))
          ends.emplace_back(is_reference(given[key]) ? key : end.first, end.second);
      }
      return ends;
    }
    if (!given.is<Datum::List>()) given.reject("references to layers");
    for (const Setting& item : given.items()) append(ends, read_ports(item));
    return ends;
  }

  /// In Keras 2 a nested model's calls mostly count from 1. Each one is used, so the lowest number tells.
  CallKey key_of(int reference) const {
    const Entry& entry = *references_[reference].entry;
    const bool from_one = !release_.since(3) && entry.layer && entry.lowest_reference == 1 &&
                          (entry.layer->network || !entry.layer->kind);
    return {&entry, references_[reference].call - (from_one ? 1 : 0)};
  }

  Link resolve(const Link& link) {
    const int index = placed_.at(key_of(link.node));
    if (!references_[link.node].shape.empty())
      model_.network->nodes[index].recorded_shape = references_[link.node].shape;
    return {index, link.output};
  }

  /// Appends a call to the network, after all that it needs.
  void place(int reference) {
    std::vector<int> pending{reference};
    std::set<CallKey> opened;
    while (!pending.empty()) {
      const std::string& name = references_[pending.back()].name;
      const CallKey key = key_of(pending.back());
      if (placed_.contains(key)) {
        pending.pop_back();
        continue;
      }
      if (!key.first->layer || key.second < 0 || key.second >= key.first->calls.size()) {
        fail("the graph refers to call {} of '{}', which it does not have", key.second, name);
      }
      const Node& call = key.first->calls[key.second];
      const size_t before = pending.size();
      const std::vector<Link> links = links_of(call);
      for (auto link = links.rbegin(); link != links.rend(); ++link) {
        if (!placed_.contains(key_of(link->node))) pending.push_back(link->node);
      }
      if (pending.size() > before) {
        if (!opened.insert(key).second) fail("the layer '{}' depends on its own output", name);
        continue;
      }
      const auto relink = [&](const Datum& leaf) {
        return leaf.as<Link>() ? resolve(*leaf.as<Link>()) : leaf;
      };
      placed_[key] = static_cast<int>(model_.network->nodes.size());
      model_.network->nodes.push_back(
          {call.layer, call.arguments.map_leaves(relink), call.keywords.map_leaves(relink)});
    }
  }

  Layer& model_;
  const layers::Release& release_;
  std::map<std::string, Entry> entries_;
  std::vector<Reference> references_;
  std::map<CallKey, int> placed_;
};

}  // namespace

void read_sequential(Layer& model, const Setting& record, const ReadLayer& read_layer) {
  const Setting config = record["config"];
  const std::vector<Setting> records = (config.is<Datum::List>() ? config : config["layers"]).items();
  if (records.empty()) fail("the model '{}' has no layers", model.name);
  const std::string first = records[0]["config"]["name"].text("model");
  TensorInfo input = read_input(records[0]["config"], is_input(records[0]) ? first : first + "_input");
  if (!is_input(records[0]) && input.dtype == kNotNumeric) input.dtype = DType::Float32;
  for (const Setting& built : {config["build_input_shape"], record["build_config"]["input_shape"]}) {
    if (!input.shape) input.shape = read_shape(built);
  }

  model.network = std::make_shared<Network>(Network{{}, {Node{}}});
  std::vector<Node>& nodes = model.network->nodes;
  for (const Setting& inner : records) {
    if (is_input(inner)) continue;
    model.children.push_back({"layers", read_layer(inner), true});
    nodes.back().recorded_shape = read_shape(inner["build_config"]["input_shape"]).value_or(Shape{});
    const Link previous{static_cast<int>(nodes.size()) - 1};
    nodes.push_back({model.children.back().layer, Datum::List{previous}});
  }
  // An old Sequential that starts with a nested model leaves its input to that.
  const Network* nested = is_input(records[0]) ? nullptr : nodes[1].layer->network.get();
  if (nested && nested->inputs.size() == 1) {
    input.dtype = nested->inputs[0].dtype;
    if (!input.shape) input.shape = nested->inputs[0].shape;
  }
  // A Sequential without an Input records the batch that it was first called on, but takes any.
  const bool stateful =
      std::ranges::any_of(all_layers(model), [](Layer* layer) { return (*layer)["stateful"].flag(); });
  if (input.shape && !input.shape->empty() && !stateful) input.shape->front() = -1;
  model.network->inputs = {input};
  model.network->outputs = {{static_cast<int>(nodes.size()) - 1}};
  model.network->output_names = {nodes.back().layer ? nodes.back().layer->name : input.name};
}

void read_functional(Layer& model, const Setting& record, const layers::Release& release,
                     const ReadLayer& read_layer) {
  FunctionalReader(model, release).read(record["config"], read_layer);
}

}  // namespace gingham::frontend::keras
