#include <gingham/gingham.h>

#include "frontend/gingham_file/model_file.h"
#include "frontend/keras/load.h"
#include "frontend/model_replacement.h"
#include "frontend/onnx/load.h"
#include "frontend/tile/lower.h"
#include "frontend/tile/parse.h"
#include "frontend/weight_files.h"
#include "io/file_kind.h"
#include "support/error_context.h"
#include "support/os/files.h"
#include "support/os/mapping.h"
#include "support/text.h"

namespace gingham {
namespace {

/// Any kind of model but Keras's. `path` is empty for bytes in memory.
frontend::Model read_bytes(const SharedBytes& bytes, const std::filesystem::path& path,
                           const LoadOptions& options) {
  const bool compiled = io::kind_of(bytes.bytes) == io::FileKind::Gingham,
             tile = !compiled && frontend::tile::recognises(as_text(bytes.bytes));
  if (!compiled && !tile && !frontend::onnx::recognizes(bytes.bytes)) {
    fail("{}", path.empty()
                   ? "not a .gingham file, an ONNX model or a Tile function; a Keras model loads from a path"
                   : "not a Keras or an ONNX model, nor a Tile function or a .gingham file");
  }
  if (!options.weights.empty()) fail("only a Keras model takes a weights file");
  if (!options.replacements.empty()) fail("only a Keras model takes replacements for layers");
  if (compiled) return frontend::gingham_file::load(bytes, options.operators);
  if (tile) return frontend::tile::make_model(frontend::tile::parse(as_text(bytes.bytes)));
  if (!path.empty()) return frontend::onnx::load(path, options.operators);
  const auto refuse = [](const std::string& location) -> SharedBytes {
    fail("its data is in '{}', so the model loads only from a path", location);
  };
  return frontend::onnx::load(bytes, refuse, options.operators);
}

void refuse_mistaken_file(std::span<const std::byte> bytes) {
  if (const std::string_view what = io::name_mistaken_file(bytes); !what.empty())
    fail("not a model: the file is {}", what);
}

frontend::Model read_keras(const std::filesystem::path& path, const LoadOptions& options) {
  frontend::keras::LoadOptions keras{options.weights};
  for (const auto& [name, model] : options.replacements)
    keras.replacements[name] = frontend::ModelReplacement{model.definition(), model.source()};
  if (std::error_code ignored; !is_regular_file(options.weights, ignored))
    return frontend::keras::load(path, keras);
  return read_mapped(options.weights, [&](std::span<const std::byte> weights) {
    if (const std::string_view what = io::name_mistaken_file(weights); !what.empty())
      fail("{} holds no Keras weights: it is {}", options.weights.string(), what);
    return frontend::keras::load(path, keras);
  });
}

frontend::Model read_model(const std::filesystem::path& path, const LoadOptions& options) {
  SharedBytes file;
  std::error_code ignored;
  const bool is_folder = is_directory(path, ignored);
  if (!is_folder) {
    file = map_file(path);
    refuse_mistaken_file(file.bytes);
  }
  MappedFiles files;
  files.add(file.bytes);
  return files.while_unchanged([&] {
    using enum io::FileKind;
    const io::FileKind kind = io::kind_of(file.bytes);
    const bool keras = is_folder || kind == Zip || kind == Hdf5 || kind == Json;
    return keras ? read_keras(path, options) : read_bytes(file, path, options);
  });
}

}  // namespace

std::string_view version() { return GINGHAM_VERSION; }

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  return naming(path.string(), [&] {
    return Model(std::make_shared<const frontend::Model>(watching_its_files(read_model(path, options))),
                 path.string());
  });
}

Model load_from_memory(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                       const LoadOptions& options) {
  const std::string source = "the model in memory";
  return naming(source, [&] {
    refuse_mistaken_file(bytes);
    return Model(std::make_shared<const frontend::Model>(read_bytes({bytes, std::move(owner)}, {}, options)),
                 source);
  });
}

}  // namespace gingham
