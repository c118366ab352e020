#include "frontend/keras/weights.h"

#include <algorithm>
#include <list>

#include "frontend/keras/json.h"
#include "frontend/layers/call.h"
#include "frontend/neighbours.h"

namespace gingham::frontend::keras {
namespace {

using layers::Datum;
using layers::Layer;
using layers::Release;
using layers::Weight;

/// A custom layer: nothing tells what weights it has but the file.
bool is_opaque(const Layer* layer) { return !layer->kind && !layer->network; }

bool has_part(std::string_view path, std::string_view part) {
  return std::ranges::count(split(path, '/'), part) > 0;
}

// The layout of `.h5` files: a group for each layer of the model, with a flat list of weights.

/// A long list is saved in numbered pieces.
std::vector<std::string> read_list(const Hdf5File& file, const std::string& group, const std::string& name) {
  if (const auto whole = file.strings(group, name)) return *whole;
  std::vector<std::string> list;
  for (int i = 0; const auto piece = file.strings(group, name + std::to_string(i)); ++i) {
    list.insert(list.end(), piece->begin(), piece->end());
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
    for (const int i : {0, 1}) lists[i].insert(lists[i].end(), inner[i].begin(), inner[i].end());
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
  std::vector<Layer*> opaque = all_layers(layer);
  std::erase_if(opaque, std::not_fn(is_opaque));
  for (Layer* custom : opaque) {
    custom->weights.clear();
    std::erase_if(group.weights, [&](const std::string& name) {
      const bool its_own = (wanted.empty() && opaque.size() == 1) || has_part(name, custom->name);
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

void bind_by_position(Layer& model, const Release& release, const Hdf5File& file, const std::string& root) {
  if (file.text(root, "keras_version").value_or("").starts_with("1.")) {
    fail("the weights are from Keras 1; load them in Keras 2 and save them again");
  }
  const auto convolves = [](const Layer* layer) {
    return layer->class_name.find("Conv") != std::string::npos;
  };
  if (file.text(root, "backend") == "theano" && std::ranges::any_of(all_layers(model), convolves)) {
    fail(
        "the weights are from Theano, whose kernels are flipped; load them in Keras 2 on TensorFlow and save "
        "them again");
  }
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
  // The lists are made first, while custom layers have no weights.
  std::vector<std::vector<Weight*>> wanted;
  for (const Layer::Child& child : model.children) wanted.push_back(in_saved_order(*child.layer, release));
  for (size_t i = 0; i < wanted.size(); ++i) {
    Layer& layer = *model.children[i].layer;
    const bool custom_weights = !groups.empty() && groups.front().name == layer.name &&
                                std::ranges::any_of(all_layers(layer), is_opaque);
    if (wanted[i].empty() && !custom_weights) continue;
    if (groups.empty())
      fail("layer '{}' ({}): the file holds no weights for it", layer.name, layer.class_name);
    bind_group(layer, wanted[i], file, groups.front());
    groups.pop_front();
  }
  if (!groups.empty()) fail("the file holds weights under '{}' that no layer has", groups.front().name);
}

// The layout of `.keras` and `.weights.h5` files: a tree that follows Python's attributes.

class Tree {
 public:
  Tree(const Release& release, const Archive* archive) : release_(release), archive_(archive) {}

  void add(const Hdf5File& file) {
    for (const std::string& stored : file.datasets()) {
      std::string path = stored;
      std::ranges::replace(path, '\\', '/');
      constexpr std::string_view kOldLayers = "_layer_checkpoint_dependencies/";
      old_layout_ |= path.starts_with(kOldLayers);
      for (size_t at = 0; (at = path.find(kOldLayers)) != std::string::npos;)
        path.replace(at, kOldLayers.size(), "layers/");
      // Some sublayers are saved with a leading underscore in some releases.
      for (size_t at = 0; (at = path.find("/_")) != std::string::npos;) path.erase(at + 1, 1);
      const auto in = [&](std::string_view part) { return has_part(path, part); };
      if (std::ranges::none_of(kNotWeights, in)) unused_.emplace(path, Stored{&file, stored});
    }
  }

  void bind(Layer& model) {
    for (const Layer* layer : all_layers(model)) names_.insert(layer->name);
    // A file of weights does not name its release. Of the two with the old layout, 2.13 skips odd numbers.
    const auto is_odd = [](const auto& entry) { return entry.first.find("_1/") != std::string::npos; };
    if (old_layout_ && !archive_) release_.number = {2, std::ranges::any_of(unused_, is_odd) ? 14 : 13, 0};
    visit(model, "");
    for (const auto& [path, stored] : unused_) {
      if (path.starts_with("layers/")) fail("the file holds a weight '{}' that no layer has", path);
    }
  }

 private:
  static constexpr std::string_view kNotWeights[] = {"optimizer",    "metrics",        "compile_metrics",
                                                     "loss_tracker", "seed_generator", "random_generator"};

  struct Stored {
    const Hdf5File* file;
    std::string path;
  };

  void visit(Layer& layer, const std::string& path) {
    visited_.insert(&layer);
    if (is_opaque(&layer)) return take_all(layer, path);
    const std::string_view kind = layer.kind ? std::string_view(layer.kind->name) : "";
    if (kind == "IntegerLookup") read_vocabulary(layer, path);
    // These save something first that the layer's result does not depend on.
    if (kind == "Discretization" && layer.weights.empty()) unused_.erase(path + "vars/0");
    std::map<std::string, int> counts;
    if (kind == "SpectralNormalization" && unused_.contains(path + "vars/1"))
      unused_.erase(path + "vars/" + std::to_string(counts[""]++));
    for (Weight& weight : layer.weights) {
      const std::string group = path + (weight.holder.empty() ? "" : weight.holder + "/") + "vars/";
      weight.value = take(layer, weight, group + std::to_string(counts[weight.holder]++));
    }

    const bool repeats_count = release_.since(3) || !release_.since(2, 14);
    for (const Layer::Child& child : layer.children) {
      std::string inner = path + child.attribute + "/";
      const bool seen = visited_.contains(child.layer.get());
      const Layer& item = *child.layer;
      const std::string name = layers::snake_case(
          item.kind ? item.kind->name : item.class_name.substr(item.class_name.rfind('>') + 1));
      if (child.listed && (!seen || repeats_count)) {
        const int count = counts["/" + name]++;
        inner += count == 0 ? name + "/" : fmt::format("{}_{}/", name, count);
      }
      if (!seen) visit(*child.layer, inner);
      // Keras 2.13 lists each layer of a model that has weights twice.
      const auto has_weights = [](const Layer* any) { return !any->weights.empty(); };
      if (layer.network && !release_.since(2, 14) &&
          std::ranges::any_of(all_layers(*child.layer), has_weights))
        ++counts["/" + name];
    }
  }

  ir::Value take(const Layer& layer, const Weight& weight, const std::string& path) {
    const auto found = unused_.extract(path);
    if (!found)
      fail("layer '{}' ({}): its {} is missing from the file, at '{}'", layer.name, layer.class_name,
           weight.name, path);
    const auto& [file, stored] = found.mapped();
    // From Keras 3.6 a group tells whose it is. Weights from another file may have any names.
    const auto owner = archive_ && weight.holder.empty()
                           ? file->text(stored.substr(0, stored.rfind('/')), "name")
                           : std::nullopt;
    if (owner && owner != layer.name && names_.contains(*owner)) {
      fail("layer '{}' ({}): the weights in its place are those of '{}'", layer.name, layer.class_name,
           *owner);
    }
    return ir::constant(file->read(stored));
  }

  /// A custom layer gets its own weights, then those of its sublayers by their attributes' names.
  void take_all(Layer& layer, const std::string& path) {
    std::vector<std::string> below;
    for (const auto& [name, stored] : unused_) {
      if (name.starts_with(path)) below.push_back(name);
    }
    std::ranges::sort(below, {}, [&](const std::string& name) {
      return std::tuple(!name.starts_with(path + "vars/"), name.substr(0, name.rfind('/')), name.size(),
                        name);
    });
    for (const std::string& name : below) {
      const Stored stored = unused_.extract(name).mapped();
      layer.weights.push_back(
          {name.substr(path.size()), "", true, ir::constant(stored.file->read(stored.path))});
    }
  }

  /// A vocabulary that adapt() found is a text file with a token on each line.
  void read_vocabulary(Layer& layer, const std::string& path) const {
    const auto text =
        archive_ && !layer["vocabulary"] ? archive_->find("assets/" + path + "vocabulary.txt") : std::nullopt;
    if (!text) return;
    std::string list(trim(as_text(text->bytes)));
    std::ranges::replace(list, '\n', ',');
    (*layer.config.as<Datum::Dict>())["vocabulary"] = parse_json("[" + list + "]", "a vocabulary");
  }

  Release release_;
  const Archive* archive_;
  bool old_layout_ = false;
  std::map<std::string, Stored> unused_;
  std::set<const Layer*> visited_;
  std::set<std::string> names_;
};

void bind_shards(Layer& model, const Release& release, const std::filesystem::path& path,
                 std::string_view text) {
  const Datum index = parse_json(text, "the index of shards");
  const layers::Setting map = layers::Setting("index", index)["weight_map"];
  if (!map.is<Datum::Dict>()) map.reject("a dictionary of shards");
  std::map<std::string, Hdf5File> shards;
  Tree tree(release, nullptr);
  map.datum().for_each_leaf([&](const Datum& leaf) {
    const std::string name = layers::Setting("weight_map", leaf).text();
    if (!shards.contains(name)) tree.add(shards.try_emplace(name, map_beside(path, name)).first->second);
  });
  tree.bind(model);
}

}  // namespace

void bind_weights(Layer& model, const Release& release, const Hdf5File& file, const Archive* archive) {
  for (const std::string root : {"model_weights", ""}) {
    if (file.strings(root, "layer_names") || file.strings(root, "layer_names0")) {
      return bind_by_position(model, release, file, root);
    }
  }
  Tree tree(release, archive);
  tree.add(file);
  tree.bind(model);
}

void bind_weights(Layer& model, const Release& release, const std::filesystem::path& path) {
  std::error_code ignored;
  const bool is_folder = is_directory(path, ignored);
  const SharedBytes file = is_folder ? SharedBytes{} : map_file(path);
  if (Hdf5File::has_signature(file.bytes)) return bind_weights(model, release, Hdf5File(file));
  if (looks_like_json(as_text(file.bytes))) return bind_shards(model, release, path, as_text(file.bytes));
  if (!Archive::is_zip(file.bytes) && !is_folder) {
    fail("{} holds no Keras weights: it is neither HDF5, a .keras model nor an index of shards",
         path.string());
  }
  bind_weights(model, release, Hdf5File(Archive(path).read("model.weights.h5")));
}

}  // namespace gingham::frontend::keras
