#include "frontend/keras/json.h"
#include "frontend/keras/weights.h"
#include "frontend/keras/weights_conversion.h"
#include "frontend/layers/call.h"

namespace gingham::frontend::keras {
namespace {

/// Such a layer has no cell.
bool is_cudnn(const Layer& layer) { return layer.class_name.starts_with("CuDNN"); }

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
    if (is_custom(&layer)) return take_all(layer, path);
    const std::string_view kind = layer.kind ? std::string_view(layer.kind->name) : "";
    if (kind == "IntegerLookup") read_vocabulary(layer, path);
    // These save something first that the layer's result does not depend on.
    if (kind == "Discretization" && layer.weights.empty()) unused_.erase(path + "vars/0");
    std::map<std::string, int> counts;
    if (kind == "SpectralNormalization" && unused_.contains(path + "vars/1"))
      unused_.erase(path + "vars/" + std::to_string(counts[""]++));
    for (Weight& weight : layer.weights) {
      const bool own = weight.holder.empty() || is_cudnn(layer);
      const std::string group = path + (own ? "" : weight.holder + "/") + "vars/";
      weight.value = take(layer, weight, group + std::to_string(counts[weight.holder]++));
    }

    const bool repeats_count = release_.since(3) || !release_.since(2, 14);
    for (const Layer::Child& child : layer.children) {
      std::string inner = path + child.attribute + "/";
      const bool seen = visited_.contains(child.layer.get());
      const Layer& item = *child.layer;
      const std::string name = layers::snake_case(
          item.kind && !is_cudnn(item) ? item.kind->name
                                       : item.class_name.substr(item.class_name.rfind('>') + 1));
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

}  // namespace

void bind_by_path(Layer& model, const Release& release, const std::vector<const Hdf5File*>& files,
                  const Archive* archive) {
  Tree tree(release, archive);
  for (const Hdf5File* file : files) tree.add(*file);
  tree.bind(model);
  convert_cudnn_weights(model);
}

}  // namespace gingham::frontend::keras
