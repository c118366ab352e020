#include "frontend/keras/architecture.h"

#include <fmt/ranges.h>
#include "support/containers.h"

#include "frontend/keras/graph.h"
#include "frontend/keras/lambda.h"
#include "frontend/keras/legacy.h"
#include "frontend/keras/op_layer.h"
#include "frontend/keras/tensorflow.h"
#include "frontend/layers/catalog.h"

namespace gingham::frontend::keras {
namespace {

using layers::Layer;

/// Whether a record's module is Keras itself. Old formats do not tell.
bool from_keras(const Setting& record) {
  return !record.has("module") || layers::is_stock_module(record["module"].text(""));
}

/// The name in the source of a class that is saved under another.
std::string source_name(const std::string& saved) {
  if (saved == "GroupQueryAttention") return "GroupedQueryAttention";
  if (saved == "BatchNormalizationV1" || saved == "BatchNormalizationV2") return "BatchNormalization";
  if (saved == "CuDNNLSTM" || saved == "CuDNNGRU") return saved.substr(5);
  // Keras 2 registers the layers of its applications as if they were a user's.
  if (saved == "Custom>CustomScaleLayer" || saved == "Custom>LayerScale" || saved == "Custom>StochasticDepth")
    return saved.substr(saved.find('>') + 1);
  return saved;
}

class Reader {
 public:
  Reader(const layers::Release& release, const layers::Replacements& replacements)
      : release_(release), replacements_(replacements) {}

  std::shared_ptr<Layer> read(const Setting& record) {
    const Setting identity = record["shared_object_id"];
    if (!identity.is<int64_t>()) return read_new(record);
    const int64_t key = *identity.datum().as<int64_t>();
    if (!shared_.contains(key)) shared_.emplace(key, read_new(record));
    return shared_.at(key);
  }

  /// Whether a layer took the replacement of this name.
  bool uses_replacement(const std::string& name) const { return used_.contains(name); }

  /// How to list a layer that has no computation: by its name and class, and with the cause if there is one.
  std::string describe(const Layer& layer) const {
    const auto cause = causes_.find(layer.name);
    return fmt::format("'{}' ({}){}", layer.name, layer.class_name,
                       cause == causes_.end() ? "" : " [" + cause->second + "]");
  }

 private:
  std::shared_ptr<Layer> read_new(const Setting& record) {
    const auto layer = std::make_shared<Layer>();
    const Setting config = record["config"];
    layer->class_name = record["class_name"].text();
    layer->name = record["name"].text(config["name"].text(layer->class_name));
    const std::string bare_class = layer->class_name.substr(layer->class_name.rfind('>') + 1);
    for (const std::string& key :
         {layer->name, layer->class_name, record["registered_name"].text(bare_class), bare_class}) {
      if (layer->replacement || !replacements_.contains(key)) continue;
      layer->replacement = replacements_.at(key);
      used_.insert(key);
    }
    if (!from_keras(record)) return layer;

    const bool sequential = layer->class_name == "Sequential";
    if (sequential ||
        ((layer->class_name == "Functional" || layer->class_name == "Model") && config["layers"])) {
      layer->config = Datum::Dict{{"trainable", config["trainable"].datum()}};
      const auto read_layer = [this](const Setting& inner) { return read(inner); };
      sequential ? read_sequential(*layer, record, read_layer)
                 : read_functional(*layer, record, release_, read_layer);
      layers::check_nesting(*layer);
      return layer;
    }
    if (!config.is<Datum::Dict>()) config.reject("a dictionary");
    layer->config = config.datum();
    if (const layers::Kind* kind = stock_kind(*layer, record)) {
      layers::set_kind(*layer, *kind);
      if (!kind->operation) read_children(*layer);
      layers::check_nesting(*layer);
    }
    return layer;
  }

  /// Gives a Lambda or a TensorFlowOpLayer the settings of its expression. False if it has none.
  bool read_function(Layer& layer) {
    if (layer.replacement) return false;
    if (layer["steps"]) return true;
    try {
      const Setting config("config", layer.config);
      const bool lambda = layer.class_name == "Lambda";
      Datum::Dict settings = lambda ? read_lambda(config, release_) : read_op_layer(config);
      if (lambda) settings["dtype"] = config["dtype"].datum();
      layer.config = std::move(settings);
      return true;
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      causes_[layer.name] = error.what();
      return false;
    }
  }

  const layers::Kind* stock_kind(Layer& layer, const Setting& record) {
    if (layer.class_name == "Lambda" || layer.class_name == "TensorFlowOpLayer")
      return read_function(layer) ? layers::find_kind("Lambda") : nullptr;
    if (layer.class_name == "CuDNNGRU") (*layer.config.as<Datum::Dict>())["reset_after"] = true;
    if (layer.class_name == "TFOpLambda" || layer.class_name == "SlicingOpLambda") {
      const std::string function = layer["function"].text();
      layer.class_name = "tf." + function;
      layer.config = Datum::Dict{};
      const auto signature = find_tensorflow_function(function);
      return signature ? layers::find_kind(signature->operation, true) : nullptr;
    }
    const std::string module = record["module"].text("");
    const bool operation = module.empty()
                               ? release_.since(3) && !record["config"].has("trainable")
                               : contains(module, ".ops") || module.starts_with("keras.src.activations");
    const layers::Kind* kind = layers::find_kind(source_name(layer.class_name), operation);
    // A few layers save no `trainable`, and so look like operations in a format without modules.
    return kind || !module.empty() || !operation ? kind : layers::find_kind(layer.class_name);
  }

  /// Keras 3 builds a layer that is an activation only when the model first computes. A PReLU that is saved
  /// before then has no weights, and its initialiser gives its slope.
  std::shared_ptr<Layer> read_activation(const Setting& record) {
    const std::shared_ptr<Layer> layer = read(record);
    if (!release_.since(3) || record["build_config"] || !layer->kind || layer->kind->name != "PReLU")
      return layer;
    const Setting initializer = record["config"]["alpha_initializer"];
    const int which = initializer["class_name"].choice({"Zeros", "Ones", "Constant"});
    layer->config =
        Datum::Dict{{"negative_slope", which == 2 ? initializer["config"]["value"].real() : which},
                    {"dtype", record["config"]["dtype"].datum()}};
    layer->weights.clear();
    layers::set_kind(*layer, *layers::find_kind("LeakyReLU"));
    return layer;
  }

  void read_children(Layer& layer) {
    if (layer.kind->name == "Bidirectional") {
      // Each level would be read twice.
      if (std::exchange(in_bidirectional_, true))
        fail("layer '{}': a Bidirectional cannot wrap another", layer.name);
      layer.children = {
          {"forward_layer", read_new(layer["layer"])},
          {"backward_layer", read_new(layer[layer["backward_layer"] ? "backward_layer" : "layer"])}};
      in_bidirectional_ = false;
      if (layer["backward_layer"]) return;
      Layer& backward = *layer.children[1].layer;
      const bool backwards = !backward["go_backwards"].flag();
      (*backward.config.as<Datum::Dict>())["go_backwards"] = backwards;
      return;
    }
    // A recurrent layer applies its activation inside each step, and not as a call of a layer.
    if (layer["activation"]["config"].is<Datum::Dict>() && !layer.kind->parameters.starts_with("sequence"))
      layer.children.push_back({"activation", read_activation(layer["activation"])});
    for (const char* key : {"layer", "cell"}) {
      if (layer[key] && (layer.kind->name == "RNN" || key[0] == 'l'))
        layer.children.push_back({key, read(layer[key])});
    }
    for (const char* key : {"layers", "cells"}) {
      for (const Setting& record : layer[key].items()) layer.children.push_back({key, read(record), true});
    }
  }

  const layers::Release& release_;
  const layers::Replacements& replacements_;
  std::map<int64_t, std::shared_ptr<Layer>> shared_;
  std::set<std::string> used_;
  /// Why functions could not be read, by the names of their layers.
  std::map<std::string, std::string> causes_;
  bool in_bidirectional_ = false;
};

/// The layers that are called, directly or not, but have no computation.
std::vector<const Layer*> uncomputable(const Layer& root) {
  std::vector<const Layer*> all{&root}, found;
  std::set<const Layer*> seen;
  for (size_t i = 0; i < all.size(); ++i) {
    const Layer* layer = all[i];
    if (!layer || layer->replacement || !seen.insert(layer).second) continue;
    if (layer->network) {
      for (const layers::Node& node : layer->network->nodes) all.push_back(node.layer.get());
    } else if (layer->kind) {
      for (const Layer::Child& child : layer->children) all.push_back(child.layer.get());
    } else {
      found.push_back(layer);
    }
  }
  return found;
}

}  // namespace

std::shared_ptr<Layer> read_architecture(const Setting& model, const layers::Release& release,
                                         const layers::Replacements& replacements) {
  if (!model["class_name"].is<std::string>()) fail("this JSON is not the architecture of a Keras model");
  Reader reader(release, replacements);
  const std::shared_ptr<Layer> root =
      release.since(2, 2) ? reader.read(model)
                          : reader.read({"model", upgrade_architecture(model.datum(), release)});
  if (!root->network) {
    fail(
        "the model is of the class '{}', whose computation is Python code and not in the file; rebuild it as "
        "a Sequential or Functional model, or export it to ONNX",
        root->class_name);
  }
  std::vector<std::string> problems;
  const auto unknown =
      map_to_vector(uncomputable(*root), [&](const Layer* layer) { return reader.describe(*layer); });
  if (!unknown.empty()) {
    problems.push_back(
        fmt::format("these layers are Python code, which is never run, or are not supported: {}. Register a "
                    "replacement for each by its name or class (--custom NAME=FILE.tile)",
                    fmt::join(unknown, ", ")));
  }
  for (const auto& [name, replacement] : replacements) {
    if (!reader.uses_replacement(name))
      problems.push_back(
          fmt::format("there is a replacement for '{}', but no layer has that name or class", name));
  }
  if (!problems.empty()) fail("{}", fmt::join(problems, "; "));
  return root;
}

}  // namespace gingham::frontend::keras
