// The compiler's passes, in the order that they run. `--emit` writes the dumps, and `-v` shows the times.

#include "codegen/compile.h"
#include "codegen/algorithms/exact_sums.h"
#include "codegen/algorithms/tile_fusion.h"
#include "codegen/assemble.h"
#include "codegen/gpu/horizontal_fusion.h"
#include "codegen/listings.h"
#include "codegen/lower/lower.h"
#include "codegen/schedule/scheduler.h"
#include "ir/transforms/expand.h"
#include "ir/transforms/inline_views.h"
#include "support/stopwatch.h"

namespace gingham::codegen {
namespace {

class Compiler {
 public:
  Compiler(const Target& target, const Options& options)
      : target_(target),
        options_(options),
        buffers_(target, options.storage),
        builder_(buffers_, target),
        listings_(options.list) {}

  Program run(const Graph& graph) {
    verify(graph);
    listings_.dump("1-graph.txt", graph);
    stopwatch_.add("verify");

    Program& program = builder_.program();
    std::vector<Layout> inputs, outputs;
    for (const Value& input : graph.inputs) {
      inputs.push_back(new_layout(buffers_, input.type(), Buffer::Kind::Input));
      program.inputs.push_back(builder_.region(input.type(), inputs.back()));
    }
    for (const Value& output : graph.outputs) {
      outputs.push_back(new_layout(buffers_, output.type()));
      program.outputs.push_back(builder_.region(output.type(), outputs.back()));
    }
    program.steps = run_passes(graph, inputs, outputs);
    builder_.add_range_checks();

    verify(program);
    listings_.dump("5-plan.txt", program);
    stopwatch_.add("verify");

    stopwatch_.log_sums("passes");
    program.listings = listings_.files();
    return std::move(program);
  }

 private:
  /// Compiles the whole graph, or the body of a loop or a branch, whose inputs and outputs have these
  /// layouts.
  Program::Steps run_passes(Graph graph, const std::vector<Layout>& inputs,
                            const std::vector<Layout>& outputs) {
    graph.outputs = expand_scans_and_sorts(graph.outputs);
    stopwatch_.add("expand scans and sorts");

    graph.outputs = inline_views(graph.outputs);
    listings_.dump("2-simplified.txt", graph);
    stopwatch_.add("inline views");

    constants_.find(graph.outputs);
    buffers_.study(graph.outputs);
    stopwatch_.add("find constants and precisions");

    Fused fused = fuse(graph.outputs, constants_, target_, options_.fuse);
    stopwatch_.add("fuse");

    mark_exact_sums(graph.outputs, constants_, fused);
    stopwatch_.add("mark exact sums");

    // Only these tensors have fixed layouts. Scheduling lays out each of the others to suit the stage that
    // writes it.
    Layouts layouts(buffers_, constants_, fused.placements);
    for (size_t i = 0; i < inputs.size(); ++i) layouts.pin(graph.inputs[i], inputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i) layouts.pin(fused.outputs[i], outputs[i]);
    const Context context{target_, constants_, layouts};
    lay_out_control_flow(fused, context);
    stopwatch_.add("fix layouts");

    if (options_.fuse) fuse_horizontally(fused, context);
    stopwatch_.add("fuse horizontally");

    Tasks tasks = fuse_tiles(std::move(fused), context, options_.fuse);
    stopwatch_.add("fuse tiles");

    schedule_tasks(tasks, context, options_.choices);
    stopwatch_.add("schedule");

    for (ScheduledKernel* kernel : kernels_of(tasks)) kernel->lowered = lower(*kernel, context);
    stopwatch_.add("lower");

    Program::Steps steps = assemble(tasks, context, options_, builder_, [this](const auto&... body) {
      stopwatch_.add("assemble");
      return run_passes(body...);
    });
    // These two listings name the kernels by the numbers that assembly has given them.
    listings_.dump_stages("3-stages.txt", tasks);
    listings_.dump_kernels("4-kernels.txt", tasks);
    stopwatch_.add("assemble");
    return steps;
  }

  const Target& target_;
  const Options& options_;
  Buffers buffers_;
  Constants constants_;
  ProgramBuilder builder_;
  Listings listings_;
  Stopwatch stopwatch_;
};

}  // namespace

Program compile(const Graph& graph, const Target& target, const Options& options) {
  return Compiler(target, options).run(graph);
}

}  // namespace gingham::codegen
