#include <gingham/gingham.h>

#include "api/errors.h"
#include "api/sniff.h"
#include "frontend/keras/load.h"
#include "frontend/onnx/load.h"
#include "support/files.h"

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
  if (frontend::keras::recognises(path)) return frontend::keras::load(path, {.weights = options.weights});
  if (!frontend::onnx::recognizes(file.bytes)) fail("not a Keras or an ONNX model");
  if (!options.weights.empty()) fail("only a Keras model takes a weights file");
  return frontend::onnx::load(path);
}

}  // namespace

std::string_view version() { return GINGHAM_VERSION; }

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  return naming(path.string(), [&] {
    return Model(std::make_shared<const frontend::Model>(read_model(path, options)), path.string());
  });
}

}  // namespace gingham
