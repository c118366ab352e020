// Keras models and networks built in C++: a list of layers, each after those inside it, the model last.

#include <algorithm>

#include "frontend/gingham_file/record.h"
#include "frontend/layers/catalog.h"
#include "frontend/model_replacement.h"

namespace gingham::frontend::gingham_file {
namespace {

namespace core = frontend::layers;
using core::Layer;
using core::Link;
using Dict = Datum::Dict;

Datum sizes_record(const Shape& shape) { return list_of(shape, std::identity()); }

Shape sizes_from(const Setting& record) {
  Shape shape;
  for (const Setting& size : record.items()) {
    if (!size.is<int64_t>()) size.reject("an integer");
    shape.push_back(*size.datum().as<int64_t>());
  }
  return shape;
}

class Writer {
 public:
  explicit Writer(Data& data) : data_(data) {}

  /// The layer's position in the list.
  int add(const Layer& layer) {
    if (const auto found = positions_.find(&layer); found != positions_.end()) return found->second;
    Dict record{{"name", layer.name}, {"class", layer.class_name}, {"config", layer.config}};
    record["weights"] = list_of(layer.weights, [](const core::Weight& weight) {
      return Dict{{"name", weight.name},
                  {"holder", weight.holder},
                  {"trainable", weight.trainable},
                  {"value", core::MaskedTensor{weight.value}}};
    });
    record["children"] = list_of(layer.children, [&](const Layer::Child& child) {
      return Dict{{"attribute", child.attribute}, {"layer", add(*child.layer)}, {"listed", child.listed}};
    });
    if (layer.kind) record[layer.kind->operation ? "operation" : "stock"] = layer.kind->name;
    if (layer.network) record["network"] = network(*layer.network);
    if (layer.replacement) {
      const auto* replacement = layer.replacement.target<ModelReplacement>();
      invariant(replacement != nullptr, "a model's custom layers are computed by models");
      record["replacement"] = record_of(replacement->model, data_);
    }
    layers.emplace_back(std::move(record));
    return positions_[&layer] = static_cast<int>(layers.size()) - 1;
  }

  Datum::List layers;

 private:
  Dict network(const core::Network& network) {
    const auto input = [](const TensorInfo& info) {
      return Dict{{"name", info.name},
                  {"dtype", info.dtype == DType::Index ? Datum() : std::string(name(info.dtype))},
                  {"shape", info.shape ? sizes_record(*info.shape) : Datum()}};
    };
    const auto call = [&](const core::Node& node) {
      return Dict{{"layer", add(*node.layer)},
                  {"arguments", node.arguments},
                  {"keywords", node.keywords},
                  {"shape", sizes_record(node.recorded_shape)}};
    };
    return {{"inputs", list_of(network.inputs, input)},
            {"calls", list_of(std::span(network.nodes).subspan(network.inputs.size()), call)},
            {"outputs", list_of(network.outputs, std::identity())},
            {"output_names", list_of(network.output_names, std::identity())}};
  }

  Data& data_;
  std::map<const Layer*, int> positions_;
};

template <typename T>
const T& require(const Setting& setting, std::string_view expected) {
  if (!setting.is<T>()) setting.reject(expected);
  return *setting.datum().as<T>();
}

void require_computation(const Layer& layer) {
  if (!layer.replacement && !layer.network && !layer.kind) fail("layer '{}' has no computation", layer.name);
}

/// Lowering counts on the weights and the inner layers that a class has.
void check_stock(const Layer& layer) {
  for (const Layer::Child& child : layer.children) require_computation(*child.layer);
  if (!layer.kind->weights) return;
  for (const core::Weight& wanted : layer.kind->weights(layer)) {
    const auto is_it = [&](const core::Weight& weight) {
      return weight.name == wanted.name && weight.holder == wanted.holder;
    };
    if (std::ranges::none_of(layer.weights, is_it)) fail("layer '{}' lacks its {}", layer.name, wanted.name);
  }
}

class Reader {
 public:
  explicit Reader(const ReadContext& context) : context_(context) {}

  std::shared_ptr<Layer> add(const Setting& record) {
    const auto layer = std::make_shared<Layer>(Layer{record["name"].text(), record["class"].text(),
                                                     require<Dict>(record["config"], "a dictionary")});
    for (const Setting& weight : record["weights"].items()) {
      layer->weights.push_back({weight["name"].text(), weight["holder"].text(), weight["trainable"].flag(),
                                weight["value"].tensor()});
    }
    for (const Setting& child : record["children"].items())
      layer->children.push_back({child["attribute"].text(), inner(child["layer"]), child["listed"].flag()});
    if (record["stock"] || record["operation"]) layer->kind = &kind(record);
    if (record["network"]) layer->network = std::make_shared<core::Network>(network(record["network"]));
    const Layer* replacement_root = nullptr;
    if (record["replacement"]) {
      const Model model = model_from(record["replacement"], context_);
      layer->replacement = ModelReplacement{model};
      if (model.layers) replacement_root = model.layers->root.get();
    }
    check_nesting(*layer, replacement_root);
    if (layer->kind && !layer->replacement) check_stock(*layer);
    return layers_.emplace_back(layer);
  }

 private:
  std::shared_ptr<Layer> inner(const Setting& position) const { return item_at(layers_, position); }

  static const core::Kind& kind(const Setting& record) {
    const bool operation = record.has("operation");
    const std::string name = record[operation ? "operation" : "stock"].text();
    const core::Kind* kind = core::find_kind(name, operation);
    if (!kind) fail("layer '{}' is a {}, which needs a newer Gingham", record["name"].text(), name);
    return *kind;
  }

  core::Network network(const Setting& record) {
    core::Network network;
    const auto check = [&](const Link& link) {
      if (link.node < 0 || link.node >= std::ssize(network.nodes))
        fail("a layer reads one that is not before it");
    };
    for (const Setting& input : record["inputs"].items()) {
      TensorInfo& info =
          network.inputs.emplace_back(TensorInfo{input["name"].text(), input["dtype"].dtype(DType::Index)});
      if (input["shape"]) info.shape = sizes_from(input["shape"]);
      network.nodes.emplace_back();
    }
    for (const Setting& call : record["calls"].items()) {
      core::Node node{inner(call["layer"]), require<Datum::List>(call["arguments"], "a list"),
                      require<Dict>(call["keywords"], "a dictionary"), sizes_from(call["shape"])};
      require_computation(*node.layer);
      std::ranges::for_each(links_of(node), check);
      network.nodes.push_back(std::move(node));
    }
    for (const Setting& output : record["outputs"].items()) {
      network.output_names.push_back(record["output_names"].at(network.outputs.size()).text());
      check(network.outputs.emplace_back(require<Link>(output, "a link")));
    }
    return network;
  }

  const ReadContext& context_;
  std::vector<std::shared_ptr<Layer>> layers_;
};

}  // namespace

Dict record_of(const core::Definition& definition, Data& data) {
  Writer writer(data);
  writer.add(*definition.root);
  const core::Release& release = definition.release;
  return {{"layers", std::move(writer.layers)},
          {"release", list_of(release.number, std::identity())},
          {"standalone", release.standalone},
          {"attention_strips_masks", release.attention_strips_masks}};
}

Model layers_from(const Setting& record, const ReadContext& context) {
  Reader reader(context);
  std::shared_ptr<Layer> root;
  for (const Setting& layer : record["layers"].items()) root = reader.add(layer);
  if (!root || !root->network) fail("the last layer is not a network");
  const Setting number = record["release"];
  return core::make_model(root, {{number.at(0).integer(), number.at(1).integer(), number.at(2).integer()},
                                 record["standalone"].flag(),
                                 record["attention_strips_masks"].flag()});
}

}  // namespace gingham::frontend::gingham_file
