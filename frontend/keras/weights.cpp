#include "frontend/keras/weights.h"

#include "frontend/keras/json.h"
#include "io/file_kind.h"
#include "io/sidecar_files.h"
#include "support/fail.h"

namespace gingham::frontend::keras {
namespace {

void bind_shards(Layer& model, const Release& release, const std::filesystem::path& path,
                 std::string_view text) {
  const Datum index = parse_json(text, "the index of shards");
  const layers::Setting map = layers::Setting("index", index)["weight_map"];
  if (!map.is<Datum::Dict>()) map.reject("a dictionary of shards");
  std::map<std::string, Hdf5File> shards;
  std::vector<const Hdf5File*> files;
  map.datum().for_each_leaf([&](const Datum& leaf) {
    const std::string name = layers::Setting("weight_map", leaf).text();
    if (!shards.contains(name))
      files.push_back(&shards.try_emplace(name, io::map_beside(path, name)).first->second);
  });
  bind_by_path(model, release, files, nullptr);
}

}  // namespace

void bind_weights(Layer& model, const Release& release, const Hdf5File& file, const Archive* archive) {
  for (const std::string root : {"model_weights", ""}) {
    if (file.strings(root, "layer_names") || file.strings(root, "layer_names0")) {
      return bind_by_position(model, release, file, root);
    }
  }
  bind_by_path(model, release, {&file}, archive);
}

void bind_weights(Layer& model, const Release& release, const std::filesystem::path& path) {
  std::error_code ignored;
  const bool is_folder = is_directory(path, ignored);
  const SharedBytes file = is_folder ? SharedBytes{} : map_file(path);
  const io::FileKind kind = io::kind_of(file.bytes);
  if (kind == io::FileKind::Hdf5) return bind_weights(model, release, Hdf5File(file));
  if (kind == io::FileKind::Json) return bind_shards(model, release, path, as_text(file.bytes));
  if (kind != io::FileKind::Zip && !is_folder) {
    fail("{} holds no Keras weights: it is neither HDF5, a .keras model nor an index of shards",
         path.string());
  }
  bind_weights(model, release, Hdf5File(Archive(path).read("model.weights.h5")));
}

}  // namespace gingham::frontend::keras
