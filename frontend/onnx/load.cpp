#include "frontend/onnx/load.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "frontend/onnx/operators/table.h"
#include "io/sidecar_files.h"
#include "support/limits.h"
#include "support/text.h"

namespace gingham::frontend::onnx {
namespace {

constexpr int64_t kNewestOpset = 29;

/// The operators that the graph needs, through its bodies and functions too, and that nothing provides.
std::set<std::string> missing_operators(const File& file, const HostOperators& custom) {
  std::set<std::string> missing;
  std::set<const Graph*> seen;
  for (std::vector<const Graph*> pending{&file.graph}; !pending.empty();) {
    const Graph* graph = pending.back();
    pending.pop_back();
    if (!seen.insert(graph).second) continue;
    for (const Node& node : graph->nodes) {
      if (custom.contains(node.kind)) continue;
      for (const Graph* body : node.bodies()) pending.push_back(body);
      if (const auto function = file.functions.find({node.kind, node.overload});
          function != file.functions.end()) {
        pending.push_back(&function->second.body);
      } else if (!operators().contains(node.kind)) {
        missing.insert(node.kind);
      }
    }
  }
  return missing;
}

/// The nodes of a graph with its bodies and functions written out. A small file can nest calls that come to
/// more than any run could lower.
int64_t count_nodes(const File& file, const Graph& graph, int depth, std::map<const Graph*, int64_t>& known) {
  if (known.contains(&graph)) return known.at(&graph);
  check_depth(depth);
  int64_t count = 0;
  for (const Node& node : graph.nodes) {
    std::vector<const Graph*> inner = node.bodies();
    if (const auto function = file.functions.find({node.kind, node.overload});
        function != file.functions.end())
      inner.push_back(&function->second.body);
    for (const Graph* body : inner) count += count_nodes(file, *body, depth + 1, known);
    check_node_count(++count);
  }
  return known[&graph] = count;
}

void require_supported(const File& file, const HostOperators& custom) {
  if (file.opsets.empty()) fail("the model names no opset; the file may be cut short");
  if (file.opsets.contains("") && file.opsets.at("") > kNewestOpset) {
    fail(
        "the model has opset {}, but the newest that is supported is {}; export it with that or an older one",
        file.opsets.at(""), kNewestOpset);
  }
  std::set<std::string> others;
  for (const auto* ports : {&file.graph.inputs, &file.graph.outputs}) {
    for (const Port& port : *ports) {
      if (!port.is_tensor) others.insert("'" + port.info.name + "'");
    }
  }
  std::vector<std::string> problems;
  const auto note = [&](std::string_view what, const std::set<std::string>& names) {
    if (!names.empty()) problems.push_back(fmt::format("{}: {}", what, fmt::join(names, ", ")));
  };
  note("operators that are not supported", missing_operators(file, custom));
  note("element types that are not supported", file.unsupported_types);
  note("inputs or outputs that are not tensors", others);
  if (!problems.empty()) fail("the model has {}", fmt::join(problems, "; and "));
}

ModelInfo describe_model(const File& file) {
  ModelInfo info{file.graph.name, "ONNX"};
  if (file.opsets.contains("")) info.format += fmt::format(" opset {}", file.opsets.at(""));
  const std::string producer(trim(file.producer + " " + file.producer_version));
  if (!producer.empty()) info.format += ", from " + producer;
  for (const Port& input : file.graph.inputs) info.inputs.push_back(input.info);
  for (const Port& output : file.graph.outputs) info.outputs.push_back(output.info);
  std::set<std::string> counted;
  for (const Node& node : file.graph.nodes) {
    if (node.kind == "Constant") continue;
    LayerInfo& layer = info.layers.emplace_back(LayerInfo{node.name, node.kind});
    for (const std::string& input : node.inputs) {
      const auto stored = file.graph.initializers.find(input);
      if (stored != file.graph.initializers.end() && counted.insert(input).second) {
        layer.parameters += stored->second.size();
      }
    }
  }
  return info;
}

}  // namespace

bool recognizes(std::span<const std::byte> bytes) {
  // Writers put the first field first: the format's version, a small number.
  return bytes.size() >= 2 && bytes[0] == std::byte{0x08} && bytes[1] > std::byte{0} &&
         bytes[1] < std::byte{64};
}

Model load(const std::filesystem::path& path, const HostOperators& custom) {
  return load(
      map_file(path), [&](const std::string& location) { return io::map_beside(path, location); }, custom);
}

Model load(const SharedBytes& bytes, const ExternalData& external, const HostOperators& custom) {
  const auto file = std::make_shared<const File>(read_file(bytes, external));
  require_supported(*file, custom);
  std::map<const Graph*, int64_t> counts;
  count_nodes(*file, file->graph, 0, counts);
  Model model{.info = describe_model(*file), .onnx = file};
  model.lower = [file, custom](ir::Trace& trace) {
    const Context context{*file, custom, trace};
    return tensors_of(Scope(context).run(file->graph, {trace.inputs().begin(), trace.inputs().end()}));
  };
  for (const auto& [name, tensor] : file->graph.initializers)
    model.weights.push_back({name, tensor, file->parameters.contains(name)});
  model.with_weights = [file, custom](const std::map<std::string, Tensor>& tensors) {
    return load(replace_initializers(*file, tensors), custom);
  };
  return model;
}

Model load(Serialized model, const HostOperators& custom) {
  const auto owner = std::make_shared<const std::string>(std::move(model.bytes));
  const auto external = [&](const std::string& location) { return model.external.at(location); };
  return load({std::as_bytes(std::span(*owner)), owner}, external, custom);
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (const auto& [name, lower] : operators()) names.push_back(name);
  return names;
}

}  // namespace gingham::frontend::onnx
