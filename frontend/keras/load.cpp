#include "frontend/keras/load.h"

#include <cstdio>

#include "frontend/keras/architecture.h"
#include "frontend/keras/json.h"
#include "frontend/keras/weights.h"
#include "frontend/layers/lower.h"
#include "io/file_kind.h"
#include "support/fail.h"
#include "support/text.h"

namespace gingham::frontend::keras {
namespace fs = std::filesystem;
namespace {

using layers::Setting;

/// A model's architecture, and the release that wrote it.
struct Described {
  std::string version;
  layers::Release release;
  std::shared_ptr<layers::Layer> root;
};

/// An empty version stands for Keras 3, which leaves it out of an architecture.
Described describe(const Datum& config, const std::string& version, const LoadOptions& options) {
  Described model{version.empty() ? "3" : version};
  if (!version.empty()) {
    auto& [major, minor, patch] = model.release.number = {};
    if (std::sscanf(version.c_str(), "%4d.%4d.%4d", &major, &minor, &patch) < 2 || major < 1 || major > 3) {
      fail("it was written by Keras '{}', which is not supported", version);
    }
    model.release.standalone = !model.release.since(2, 4) && !version.ends_with("-tf");
  }
  model.release.attention_strips_masks = model.release.since(3, 8);
  model.root = read_architecture(Setting("model", config), model.release, options.replacements);
  return model;
}

Described read_archive(const fs::path& path, const LoadOptions& options) {
  if (std::error_code ignored;
      exists(path / "saved_model.pb", ignored) || exists(path / "saved_model.pbtxt", ignored)) {
    fail(
        "this is a TensorFlow SavedModel, which holds no Keras layers to read. Re-save it in Python: "
        "tf_keras.models.load_model(FOLDER).save('model.keras'), or save the original model that way");
  }
  const Archive archive(path);
  const Datum config = parse_json(as_text(archive.read("config.json").bytes), "config.json");
  const Datum metadata = parse_json(as_text(archive.read("metadata.json").bytes), "metadata.json");
  Described model = describe(config, Setting("metadata", metadata)["keras_version"].text(), options);
  if (options.weights.empty()) {
    bind_weights(*model.root, model.release, Hdf5File(archive.read("model.weights.h5")), &archive);
  }
  return model;
}

Described read_hdf5(const SharedBytes& bytes, const LoadOptions& options) {
  const Hdf5File file(bytes);
  const std::optional<std::string> config = file.text("", "model_config");
  if (!config) {
    fail(
        "this file holds only weights. Give its architecture JSON (from model.to_json()) as the model, and "
        "this file as the weights (--weights)");
  }
  Described model =
      describe(parse_json(*config, "model_config"), file.text("", "keras_version").value_or("1.0"), options);
  if (options.weights.empty()) bind_weights(*model.root, model.release, file);
  return model;
}

Described read_json(std::string_view text, const LoadOptions& options) {
  const Datum config = parse_json(text, "the file");
  const Setting record("model", config);
  if (record["weight_map"]) {
    fail(
        "this is an index of weights. Give the architecture JSON as the model, and this file as the weights "
        "(--weights)");
  }
  // The first releases of Keras 1 leave out their version too. No later one has this setting.
  const bool keras_1 = text.find("\"W_regularizer\"") != std::string_view::npos;
  Described model = describe(config, record["keras_version"].text(keras_1 ? "1.0" : ""), options);
  for (const layers::Layer* layer : all_layers(*model.root)) {
    if (layer->weights.empty() || !options.weights.empty()) continue;
    fail("this is an architecture without weights. Give its weights file too (--weights)");
  }
  return model;
}

Described read(const fs::path& path, const LoadOptions& options) {
  if (fs::is_directory(path)) return read_archive(path, options);
  const SharedBytes file = map_file(path);
  switch (io::kind_of(file.bytes)) {
    case io::FileKind::Zip: return read_archive(path, options);
    case io::FileKind::Hdf5: return read_hdf5(file, options);
    case io::FileKind::Json: return read_json(as_text(file.bytes), options);
    default: fail("this is no Keras model: it is neither a zip, HDF5 nor JSON");
  }
}

}  // namespace

Model load(const fs::path& path, const LoadOptions& options) {
  const Described described = read(path, options);
  if (!options.weights.empty()) bind_weights(*described.root, described.release, options.weights);
  Model model = make_model(described.root, described.release);
  model.info.format = "Keras " + described.version;
  return model;
}

}  // namespace gingham::frontend::keras
