#include <list>

#include "frontend/keras/weights.h"
#include "frontend/keras/weights_conversion.h"
#include "frontend/layers/call.h"

namespace gingham::frontend::keras {
namespace {

/// A long list is saved in numbered chunks.
std::vector<std::string> read_list(const Hdf5File& file, const std::string& group, const std::string& name) {
  if (const auto whole = file.strings(group, name)) return *whole;
  std::vector<std::string> list;
  for (int i = 0; const auto chunk = file.strings(group, name + std::to_string(i)); ++i) {
    append(list, *chunk);
  }
  return list;
}

/// The trainable weights below a layer and the others, each in Keras's order and perhaps more than once.
std::array<std::vector<Weight*>, 2> by_trainability(Layer& layer, const Release& release) {
  std::array<std::vector<Weight*>, 2> lists;
  if (!layer.trainable() && release.since(3)) {
    for (Layer* inner : all_layers(layer)) {
      for (Weight& weight : inner->weights) lists[1].push_back(&weight);
    }
    return lists;
  }
  for (Weight& weight : layer.weights) lists[weight.trainable ? 0 : 1].push_back(&weight);
  for (const Layer::Child& child : layer.children) {
    const auto inner = by_trainability(*child.layer, release);
    for (const int i : {0, 1}) append(lists[i], inner[i]);
  }
  if (layer.trainable()) return lists;
  lists[0].insert(lists[0].end(), lists[1].begin(), lists[1].end());
  return {{{}, lists[0]}};
}

std::vector<Weight*> in_saved_order(Layer& layer, const Release& release) {
  std::vector<Weight*> ordered;
  std::set<Weight*> seen;
  for (const auto& list : by_trainability(layer, release)) {
    std::ranges::copy_if(list, std::back_inserter(ordered),
                         [&](Weight* weight) { return seen.insert(weight).second; });
  }
  return ordered;
}

struct Group {
  std::string name, path;
  std::vector<std::string> weights;
};

void bind_group(Layer& layer, const std::vector<Weight*>& wanted, const Hdf5File& file, Group group) {
  const auto read = [&](const std::string& name) { return ir::constant(file.read(group.path + "/" + name)); };
  std::vector<Layer*> customs = all_layers(layer);
  std::erase_if(customs, std::not_fn(is_custom));
  for (Layer* custom : customs) {
    custom->weights.clear();
    std::erase_if(group.weights, [&](const std::string& name) {
      const bool its_own = (wanted.empty() && customs.size() == 1) || has_part(name, custom->name);
      if (its_own) custom->weights.push_back({name, "", true, read(name)});
      return its_own;
    });
  }
  if (wanted.size() != group.weights.size()) {
    fail("layer '{}' ({}): it has {} weights, but the file holds {} for it, under '{}'", layer.name,
         layer.class_name, wanted.size(), group.weights.size(), group.name);
  }
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i]->value = read(group.weights[i]);
}

/// Keras 1 does not name its backend, but stores each weight under its variable's name. TensorFlow's end in
/// ":0", and one without a name is "param_N".
Backend keras_1_backend(const std::list<Group>& groups) {
  for (const Group& group : groups) {
    for (const std::string& name : group.weights) {
      if (!name.starts_with("param_")) return name.ends_with(":0") ? Backend::TensorFlow : Backend::Theano;
    }
  }
  return Backend::Unknown;
}

std::list<Group> read_groups(const Hdf5File& file, const std::string& root) {
  std::vector<std::string> names = read_list(file, root, "layer_names");
  if (file.has_group((root.empty() ? "" : root + "/") + "top_level_model_weights")) {
    names.emplace_back("top_level_model_weights");
  }
  std::list<Group> groups;
  for (const std::string& name : names) {
    const std::string path = root.empty() ? name : root + "/" + name;
    Group group{name, path, read_list(file, path, "weight_names")};
    // Some releases save the state of a layer's random generator among its weights.
    std::erase_if(group.weights, [](const std::string& weight) { return weight.ends_with("StateVar:0"); });
    if (!group.weights.empty()) groups.push_back(std::move(group));
  }
  return groups;
}

void bind_groups(Layer& model, const Release& release, const Hdf5File& file, std::list<Group> groups) {
  // The lists are made first, while custom layers have no weights.
  std::vector<std::vector<Weight*>> wanted;
  for (const Layer::Child& child : model.children) wanted.push_back(in_saved_order(*child.layer, release));
  for (size_t i = 0; i < wanted.size(); ++i) {
    Layer& layer = *model.children[i].layer;
    const bool custom_weights = !groups.empty() && groups.front().name == layer.name &&
                                std::ranges::any_of(all_layers(layer), is_custom);
    if (wanted[i].empty() && !custom_weights) continue;
    if (groups.empty())
      fail("layer '{}' ({}): the file holds no weights for it", layer.name, layer.class_name);
    bind_group(layer, wanted[i], file, groups.front());
    groups.pop_front();
  }
  if (!groups.empty()) fail("the file holds weights under '{}' that no layer has", groups.front().name);
}

}  // namespace

void bind_by_position(Layer& model, const Release& release, const Hdf5File& file, const std::string& root) {
  const std::string version = file.text(root, "keras_version").value_or(release.since(2) ? "2" : "1.");
  const bool keras_1 = version.starts_with("1.");
  if (keras_1 && release.since(2))
    fail("the weights are from Keras 1, but the architecture is not; give the one that was saved with them");
  const std::list<Group> groups = read_groups(file, root);
  if (keras_1) expect_separate_gates(model);
  bind_groups(model, release, file, groups);
  if (keras_1) convert_keras_1_weights(model);
  convert_cudnn_weights(model);
  const Backend named = file.text(root, "backend") == "theano" ? Backend::Theano : Backend::TensorFlow;
  convert_for_backend(model, keras_1 ? keras_1_backend(groups) : named);
}

}  // namespace gingham::frontend::keras
