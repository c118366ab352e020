#include "frontend/gingham_file/model_file.h"

#include "frontend/gingham_file/record.h"
#include "frontend/onnx/file.h"
#include "frontend/onnx/load.h"
#include "support/fail.h"
#include "support/os/mapping.h"
#include "support/text.h"

namespace gingham::frontend::gingham_file {
namespace {

/// An ONNX model is kept byte for byte, and so is each file of its external data.
Datum::Dict record_of(const frontend::onnx::File& file, Data& data) {
  Datum::Dict record{{"file", data.add(file.bytes)}}, external;
  for (const auto& [location, bytes] : file.external) external[location] = data.add(bytes);
  record["external"] = std::move(external);
  return record;
}

Model onnx_from(const Setting& record, const ReadContext& context) {
  const auto external = [&](const std::string& location) {
    return context.data.at(record["external"][location].integer());
  };
  return frontend::onnx::load(context.data.at(record["file"].integer()), external, context.operators);
}

}  // namespace

Datum record_of(const Model& model, Data& data) {
  Datum::Dict record{{"format", model.info.format}};
  if (model.onnx) {
    record["onnx"] = record_of(*model.onnx, data);
  } else if (model.layers) {
    record["layers"] = record_of(*model.layers, data);
  } else {
    invariant(model.tile != nullptr, "every importer keeps the definition of its model");
    record["tile"] = record_of(*model.tile);
  }
  return record;
}

Model model_from(const Setting& record, const ReadContext& context) {
  if (!record["onnx"] && !record["layers"] && !record["tile"])
    fail("this kind of model needs a newer Gingham");
  Model model = record["onnx"]     ? onnx_from(record["onnx"], context)
                : record["layers"] ? layers_from(record["layers"], context)
                                   : tile_from(record["tile"]);
  model.info.format = record["format"].text();
  return model;
}

void save(const Model& model, std::string_view tuned, const std::filesystem::path& path) {
  Data data;
  std::vector<io::Section> sections{{"model", io::share(encode(record_of(model, data), data))}};
  if (!tuned.empty()) sections.push_back({"tuned", io::share(std::string(tuned))});
  MappedFiles sources;
  for (const SharedBytes& blob : data.blobs()) {
    sections.push_back({"data", blob});
    sources.add(blob.bytes);
  }
  sources.while_unchanged([&] { io::write_sections(path, sections); });
}

Model load(const SharedBytes& file, const HostOperators& operators) {
  std::map<std::string, std::vector<SharedBytes>> sections;
  for (const io::Section& section : io::read_sections(file)) sections[section.tag].push_back(section.content);
  if (sections["model"].size() != 1)
    fail("the file holds {} models instead of one", sections["model"].size());
  const Data data(sections["data"]);
  const Datum record = decode(as_text(sections["model"][0].bytes), data);
  Model model = model_from({"model", record}, {data, operators});
  for (const SharedBytes& tuned : sections["tuned"]) model.tuned += as_text(tuned.bytes);
  return model;
}

}  // namespace gingham::frontend::gingham_file
