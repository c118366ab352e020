#include "frontend/layers/lower.h"

#include <algorithm>

#include "frontend/layers/call.h"
#include "frontend/shape_inference.h"
#include "support/containers.h"
#include "support/names.h"

namespace gingham::frontend::layers {
namespace {

MaskedTensors tensors_in(const Datum& datum) {
  MaskedTensors tensors;
  datum.for_each_leaf([&](const Datum& leaf) {
    if (leaf.as<MaskedTensor>()) tensors.push_back(*leaf.as<MaskedTensor>());
  });
  return tensors;
}

void strip_masks(const Node& call, std::vector<MaskedTensors>& results) {
  MaskedTensors stripped = tensors_in(call.arguments);
  for (const char* key : {"query", "value", "key"}) {
    append(stripped, tensors_in(Setting("keywords", call.keywords)[key].datum()));
  }
  for (MaskedTensors& tensors : results) {
    for (MaskedTensor& tensor : tensors) {
      if (contains(stripped, tensor.value, &MaskedTensor::value)) tensor.mask = {};
    }
  }
}

/// The calls in the order that Keras runs them in.
std::vector<int> run_order(const Network& network) {
  std::vector<int> order;
  const std::vector<int> depth = depths(network, &order);
  std::ranges::stable_sort(order, std::greater(), [&](int node) { return depth[node]; });
  return order;
}

/// Runs `network` on tensors that stand for its inputs.
MaskedTensors lower_network(const Network& network, const MaskedTensors& inputs, const Scope& scope) {
  if (inputs.size() != network.inputs.size()) {
    fail("it takes {} inputs, but is given {}", network.inputs.size(), inputs.size());
  }
  std::vector<MaskedTensors> results(network.nodes.size());
  const auto follow = [&](const Link& link) {
    if (link.output < 0 || link.output >= results[link.node].size()) {
      const Layer* layer = network.nodes[link.node].layer.get();
      fail("output {} of '{}' is used, but it has only {}", link.output,
           layer ? layer->name : network.inputs[link.node].name, results[link.node].size());
    }
    return results[link.node][link.output];
  };
  const auto resolve = [&](const Datum& leaf) { return leaf.as<Link>() ? follow(*leaf.as<Link>()) : leaf; };

  for (size_t i = 0; i < inputs.size(); ++i) {
    results[i] = {inputs[i]};
    results[i][0].value = ops::cast(inputs[i].value, widened(network.inputs[i].dtype));
  }
  for (const int index : run_order(network)) {
    const Node& node = network.nodes[index];
    Scope inner = scope;
    inner.path += fmt::format("/{}:{}", node.layer->name, index);
    const Node call{node.layer, node.arguments.map_leaves(resolve), node.keywords.map_leaves(resolve),
                    node.recorded_shape};
    MaskedTensors outputs = lower_call(call, inner);
    if (scope.release.attention_strips_masks && node.layer->class_name == "MultiHeadAttention")
      strip_masks(call, results);
    results[index] = std::move(outputs);
  }
  return map_to_vector(network.outputs, follow);
}

/// The tensors in `given` in the order of a network's inputs. A dictionary that names them all is read by
/// name.
MaskedTensors in_input_order(const Network& network, const Setting& given, const Release& release) {
  const auto* keyed = given.datum().as<Datum::Dict>();
  const auto is_named = [&](const TensorInfo& input) { return given.has(input.name); };
  // Earlier releases of Keras 3 may take a spare entry for an input.
  const bool skips_spares = !release.since(3) || release.since(3, 16);
  if (!keyed || !std::ranges::all_of(network.inputs, is_named) ||
      (keyed->size() > network.inputs.size() && !skips_spares))
    return tensors_in(given.datum());
  Datum::List ordered;
  for (const TensorInfo& input : network.inputs) ordered.push_back(given[input.name].datum());
  return tensors_in(ordered);
}

/// The masks that a call puts on a network's inputs, over those that they carry. Keras 3 assigns those of a
/// dictionary by its sorted keys, even where it reads the tensors by name.
Values input_masks(const Setting& keyword, const Setting& given, const Release& release) {
  Values masks;
  if (!keyword && release.since(3)) {
    for (const MaskedTensor& tensor : tensors_in(given.datum())) masks.push_back(tensor.mask);
    return masks;
  }
  if (keyword.is<Datum::Dict>() && !release.since(3)) keyword.reject("a tensor or a list");
  keyword.datum().for_each_leaf([&](const Datum& leaf) {
    if (!leaf.is_null() && !leaf.as<MaskedTensor>()) keyword.reject("made of the model's tensors");
    masks.push_back(leaf.is_null() ? Value{} : ops::cast(leaf.as<MaskedTensor>()->value, DType::Bool));
  });
  return masks;
}

/// Keras drops or adds a last axis of size 1 where that gives a tensor the rank that a model declares.
Value with_declared_rank(const Value& x, const std::optional<Shape>& declared) {
  if (!declared) return x;
  if (x.rank() == declared->size() + 1 && ir::holds(ir::eq(x.dim(-1), 1))) return ops::squeeze(x, {-1});
  return x.rank() + 1 == declared->size() && declared->back() == 1 ? ops::unsqueeze(x, {-1}) : x;
}

MaskedTensors lower_nested(const Node& node, const Scope& scope) {
  const Network& network = *node.layer->network;
  const Setting arguments("inputs", node.arguments), keywords("keywords", node.keywords);
  const size_t count = arguments.items().size();
  const Setting given = count == 0 ? keywords["inputs"] : count == 1 ? arguments.at(0) : arguments;
  MaskedTensors inputs = in_input_order(network, given, scope.release);
  const Values masks = input_masks(keywords["mask"], given, scope.release);
  for (size_t i = 0; i < std::min(inputs.size(), network.inputs.size()); ++i) {
    inputs[i].value = with_declared_rank(inputs[i].value, network.inputs[i].shape);
    if (i < masks.size() && masks[i]) inputs[i].mask = masks[i];
  }
  return lower_network(network, inputs, scope);
}

MaskedTensors lower_replaced(const Node& node, const Scope& scope) {
  Values inputs, weights;
  for (const MaskedTensor& tensor : tensors_in(node.arguments)) inputs.push_back(tensor.value);
  for (const auto& [name, keyword] : *node.keywords.as<Datum::Dict>()) {
    if (name == "mask") continue;
    for (const MaskedTensor& tensor : tensors_in(keyword)) inputs.push_back(tensor.value);
  }
  for (const Layer* layer : all_layers(*node.layer)) {
    for (const Weight& weight : layer->weights) {
      weights.push_back(
          ops::cast(scope.trace.weight(weight.path, weight.value), widened(weight.value.dtype())));
    }
  }
  MaskedTensors outputs;
  for (const Value& value : node.layer->replacement(inputs, weights)) outputs.push_back({value});
  return outputs;
}

MaskedTensors lower_stock(const Node& node, const Scope& scope) {
  Call call(node, scope);
  return call.finish(node.layer->kind->lower(call).tensors);
}

Values lower_model(const Network& network, const Release& release, ir::Trace& trace) {
  MaskedTensors inputs;
  for (const Value& input : trace.inputs()) inputs.push_back({input, {}, input.dtype() == DType::Float16});
  Values outputs;
  for (const MaskedTensor& tensor : lower_network(network, inputs, {trace, release})) {
    const bool narrow = tensor.half && tensor.value.dtype() == DType::Float32;
    outputs.push_back(narrow ? ops::cast(tensor.value, DType::Float16) : tensor.value);
  }
  return outputs;
}

/// Gives each weight its path, and lists them. A shared layer is named after the first place that has it.
std::vector<NamedWeight> name_weights(Layer& root) {
  std::vector<NamedWeight> named;
  std::map<const Layer*, std::string> prefixes{{&root, ""}};
  std::set<std::string> taken;
  for (Layer* layer : all_layers(root)) {
    const std::string& prefix = prefixes.at(layer);
    for (const Layer::Child& child : layer->children)
      prefixes.try_emplace(child.layer.get(), prefix + child.layer->name + "/");
    for (Weight& weight : layer->weights) {
      const auto* constant = weight.value ? weight.value.as<ir::Constant>() : nullptr;
      if (!constant) continue;
      const std::string holder = weight.holder.empty() ? "" : weight.holder + "/";
      weight.path = take_free_name(prefix + holder + weight.name, taken);
      named.push_back({weight.path, constant->tensor});
    }
  }
  return named;
}

}  // namespace

std::vector<MaskedTensor> lower_call(const Node& node, const Scope& scope) {
  const Layer& layer = *node.layer;
  try {
    // Keras 3 writes `training=False` into calls by itself, and lets a caller's True override it.
    Scope inner = scope;
    inner.training = Setting("keywords", node.keywords)["training"].flag(scope.training) ||
                     (scope.training && scope.release.since(3));
    const auto lower = layer.replacement ? lower_replaced : layer.network ? lower_nested : lower_stock;
    MaskedTensors outputs = lower(node, inner);
    for (const MaskedTensor& output : outputs) ir::label({output.value}, layer.name);
    return outputs;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("layer '{}' ({}): {}", layer.name, layer.class_name, error.what());
  }
}

Model make_model(const std::shared_ptr<Layer>& root, const Release& release) {
  Model model;
  model.info.name = root->name;
  model.info.inputs = root->network->inputs;
  for (const TensorInfo& input : model.info.inputs) {
    // The readers give this type to text and to complex numbers.
    if (input.dtype == DType::Index) fail("the input '{}' does not hold numbers", input.name);
  }
  std::set<std::string> taken;
  for (const std::string& wanted : root->network->output_names)
    model.info.outputs.push_back({take_free_name(wanted, taken)});
  std::set<const Layer*> counted;
  for (const Layer::Child& child : root->children) {
    LayerInfo& info = model.info.layers.emplace_back(LayerInfo{child.layer->name, child.layer->class_name});
    for (const Layer* layer : all_layers(*child.layer)) {
      if (!counted.insert(layer).second) continue;
      for (const Weight& weight : layer->weights) {
        info.parameters += ir::fixed(ir::product(weight.value.shape()));
        // Now, because lowerings share the weights and may run on several threads.
        ir::label({weight.value}, layer->name);
      }
    }
  }
  model.lower = [root, release](ir::Trace& trace) { return lower_model(*root->network, release, trace); };
  model.weights = name_weights(*root);
  model.with_weights = [root, release](const std::map<std::string, Tensor>& tensors) {
    const std::shared_ptr<Layer> copy = deep_copy(root);
    for (Layer* layer : all_layers(*copy)) {
      for (Weight& weight : layer->weights) {
        if (tensors.contains(weight.path)) weight.value = ir::constant(tensors.at(weight.path));
      }
    }
    return make_model(copy, release);
  };
  model.layers = std::make_shared<const Definition>(Definition{root, release});
  infer_outputs(model);
  return model;
}

}  // namespace gingham::frontend::layers
