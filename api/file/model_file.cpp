#include "api/file/model_file.h"

#include "api/file/record.h"
#include "frontend/onnx/file.h"
#include "frontend/onnx/load.h"
#include "support/fail.h"
#include "support/os/mapping.h"
#include "support/text.h"

namespace gingham::file {
namespace {

/// An ONNX model is kept byte for byte, and so is each file of its external data.
Datum::Dict record_of(const frontend::onnx::File& file, Data& data) {
  Datum::Dict record{{"file", data.add(file.bytes)}}, external;
  for (const auto& [location, bytes] : file.external) external[location] = data.add(bytes);
  record["external"] = std::move(external);
  return record;
}

frontend::Model onnx_from(const Setting& record, const Reading& reading) {
  const auto external = [&](const std::string& location) {
    return reading.data.at(record["external"][location].integer());
  };
  return frontend::onnx::load(reading.data.at(record["file"].integer()), external, reading.operators);
}

}  // namespace

Datum record_of(const frontend::Model& model, Data& data) {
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

frontend::Model model_from(const Setting& record, const Reading& reading) {
  if (!record["onnx"] && !record["layers"] && !record["tile"])
    fail("this kind of model needs a newer Gingham");
  frontend::Model model = record["onnx"]     ? onnx_from(record["onnx"], reading)
                          : record["layers"] ? layers_from(record["layers"], reading)
                                             : tile_from(record["tile"]);
  model.info.format = record["format"].text();
  return model;
}

void save(const frontend::Model& model, std::string_view tuned, const std::filesystem::path& path) {
  Data data;
  std::vector<Section> sections{{"model", share(encode(record_of(model, data), data))}};
  if (!tuned.empty()) sections.push_back({"tuned", share(std::string(tuned))});
  MappedFiles sources;
  for (const SharedBytes& piece : data.pieces()) {
    sections.push_back({"data", piece});
    sources.add(piece.bytes);
  }
  sources.while_unchanged([&] { write_sections(path, sections); });
}

frontend::Model load(const SharedBytes& file, const HostOperators& operators) {
  std::map<std::string, std::vector<SharedBytes>> sections;
  for (const Section& section : read_sections(file)) sections[section.tag].push_back(section.content);
  if (sections["model"].size() != 1)
    fail("the file holds {} models instead of one", sections["model"].size());
  const Data data(sections["data"]);
  const Datum record = decode(as_text(sections["model"][0].bytes), data);
  frontend::Model model = model_from({"model", record}, {data, operators});
  for (const SharedBytes& tuned : sections["tuned"]) model.tuned += as_text(tuned.bytes);
  return model;
}

}  // namespace gingham::file
