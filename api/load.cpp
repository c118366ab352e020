#include <gingham/gingham.h>

#include "api/errors.h"
#include "api/replacement.h"
#include "api/sniff.h"
#include "frontend/keras/load.h"
#include "frontend/onnx/load.h"
#include "frontend/tile/lower.h"
#include "frontend/tile/parse.h"
#include "support/files.h"
#include "support/text.h"

namespace gingham {
namespace {

frontend::Model read_model(const std::filesystem::path& path, const LoadOptions& options) {
  std::error_code ignored;
  SharedBytes file;
  if (!is_directory(path, ignored)) {
    file = map_file(path);
    if (const std::string_view what = name_mistaken_file(file.bytes); !what.empty())
      fail("not a model: the file is {}", what);
  }
  if (frontend::keras::recognises(path)) {
    frontend::keras::LoadOptions keras{options.weights};
    for (const auto& [name, model] : options.replacements) keras.replacements[name] = as_replacement(model);
    return frontend::keras::load(path, keras);
  }
  const bool tile = frontend::tile::recognises(as_text(file.bytes));
  if (!tile && !frontend::onnx::recognizes(file.bytes))
    fail("not a Keras or an ONNX model, nor a Tile function");
  if (!options.weights.empty()) fail("only a Keras model takes a weights file");
  if (!options.replacements.empty()) fail("only a Keras model takes replacements for layers");
  return tile ? frontend::tile::make_model(frontend::tile::parse(as_text(file.bytes)))
              : frontend::onnx::load(path, options.operators);
}

}  // namespace

std::string_view version() { return GINGHAM_VERSION; }

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  return naming(path.string(), [&] {
    return Model(std::make_shared<const frontend::Model>(read_model(path, options)), path.string());
  });
}

}  // namespace gingham
