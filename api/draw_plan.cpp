#include <gingham/session.h>

#include "support/fail.h"
#include "support/os/process.h"
#include "support/text.h"

namespace gingham {
namespace {

/// A name as the inside of a quoted string of Graphviz.
std::string escaped(std::string_view name) {
  constexpr size_t kLongest = 200;
  std::string text;
  for (const char c : printable(name.substr(0, kLongest))) {
    text += c == '&' ? "&amp;" : c == '"' ? "&quot;" : c == '\\' ? "\\\\" : std::string(1, c);
  }
  return text;
}

std::string to_dot(const PlanReport& plan) {
  std::string dot =
      "digraph kernels {\n"
      "graph [fontname=sans, fontsize=9, labeljust=l, style=\"rounded,filled\", color=gray60, ranksep=0.2];\n"
      "node [fontname=sans, fontsize=11, shape=box, style=filled, fillcolor=white, height=0.3];\n"
      "edge [arrowsize=0.6];\n";
  for (size_t i = 0; i < plan.kernels.size(); ++i) {
    const KernelReport& kernel = plan.kernels[i];
    std::string layers;
    for (const std::string& layer : kernel.layers) layers += escaped(layer) + "\\n";
    const bool heavy = kernel.kind == "contraction" || kernel.kind == "tile-fusion";
    dot += fmt::format(
        "subgraph cluster_{0} {{ label=\"{0}: {1}\"; fillcolor=\"{2}\"; k{0} [label=\"{3}\"]; }}\n", i,
        escaped(kernel.kind), heavy ? "#cfe3f7" : "#eeeeee", layers);
    for (const int source : kernel.reads) dot += fmt::format("k{} -> k{};\n", source, i);
  }
  return dot + "}\n";
}

}  // namespace

std::string draw_svg(const PlanReport& plan) {
  constexpr double kSeconds = 300;
  const std::string graph = to_dot(plan);
  ProcessResult dot;
  try {
    dot = run_process({"dot", "-Tsvg"}, kSeconds, std::as_bytes(std::span(graph)));
  } catch (const Error& error) {
    fail("drawing needs the package graphviz ({})", error.what());
  }
  if (dot.status != 0) fail("Graphviz {}: {}", dot.timed_out ? "took too long" : "failed", trim(dot.err));
  return std::move(dot.out);
}

}  // namespace gingham
