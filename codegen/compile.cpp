// The way of a graph, pass by pass.

#include "codegen/compile.h"

#include "codegen/algorithms/choose.h"
#include "codegen/algorithms/exact_sums.h"
#include "codegen/algorithms/tile_fusion.h"
#include "codegen/describe.h"
#include "codegen/fusion/expand.h"
#include "codegen/gpu/horizontal_fusion.h"
#include "codegen/lower/lower.h"
#include "codegen/program_builder.h"
#include "codegen/schedule/ranking.h"
#include "codegen/verify/instrument.h"
#include "support/fail.h"

namespace gingham::codegen {
namespace {

class Compiler {
 public:
  Compiler(const Target& target, const Options& options)
      : target_(target), options_(options), buffers_(target, options.storage), builder_(buffers_, target) {}

  Program run(const Graph& graph) {
    verify(graph);
    std::vector<Layout> inputs, outputs;
    Program& program = builder_.program();
    for (const Value& input : graph.inputs) {
      program.inputs.push_back(
          builder_.region(input.type(), inputs.emplace_back(new_layout(input.type(), Buffer::Kind::Input))));
    }
    for (const Value& output : graph.outputs) {
      program.outputs.push_back(
          builder_.region(output.type(), outputs.emplace_back(new_layout(output.type()))));
    }
    program.steps = compile(graph, inputs, outputs);
    builder_.add_range_checks();
    verify(program);
    if (options_.list)
      program.listings = {{"1-graph.txt", to_string(graph)},
                          {"2-simplified.txt", simplified_},
                          {"3-stages.txt", stages_},
                          {"4-kernels.txt", kernels_},
                          {"5-plan.txt", to_string(program)}};
    return std::move(program);
  }

 private:
  Program::Steps compile(Graph graph, const std::vector<Layout>& inputs, const std::vector<Layout>& outputs) {
    graph.outputs = expand_scans_and_sorts(graph.outputs);
    graph.outputs = inline_views(graph.outputs);
    constants_.find(graph.outputs);
    buffers_.study(graph.outputs);
    if (options_.list) simplified_ += printer_.text(graph);
    Fused fused = fuse(graph.outputs, constants_, target_, options_.fuse);
    mark_exact_sums(graph.outputs, constants_, fused);

    Layouts layouts(buffers_, constants_, fused.placements);
    for (size_t i = 0; i < inputs.size(); ++i) layouts.pin(graph.inputs[i], inputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i) layouts.pin(fused.outputs[i], outputs[i]);
    for (const auto& step : fused.steps) {
      if (const auto* control = std::get_if<Control>(&step)) lay_out_operands(*control, layouts);
    }

    const Context context{target_, constants_, layouts};
    if (options_.fuse) fuse_horizontally(fused, context);
    Program::Steps steps;
    const Fused unchained = options_.verify ? fused : Fused();
    const auto add_chain = [&](const Stage& last, const std::function<Program::Launch()>& launch) {
      const auto add = [&] { steps.push_back({launch()}); };
      options_.verify
          ? add_checked(stage_behind(last, unchained), *options_.verify, context, builder_, steps, add)
          : add();
    };
    for (auto& step : fuse_tiles(std::move(fused), context, options_.fuse)) {
      if (auto* stage = std::get_if<Stage>(&step)) {
        add_stage(std::move(*stage), context, steps);
      } else if (auto* chain = std::get_if<Pipeline>(&step)) {
        add_chain(chain->stages.back(), [&] { return launch_chain(*chain, context); });
      } else if (const auto* attention = std::get_if<GpuAttention>(&step)) {
        if (options_.list)
          stages_ += fmt::format("attention, ending in {}  schedule {}\n",
                                 to_string(attention->mixing, printer_), describe(*attention).schedule);
        add_chain(attention->mixing,
                  [&] { return finish(lower_attention(*attention, context), describe(*attention)); });
      } else {
        add_control(std::get<Control>(step), context, steps);
      }
    }
    return steps;
  }

  void add_stage(Stage fused, const Context& context, Program::Steps& steps) {
    if (!options_.verify) return add_launches(std::move(fused), context, steps);
    add_checked(fused, *options_.verify, context, builder_, steps,
                [&] { add_launches(fused, context, steps); });
  }

  void add_launches(Stage fused, const Context& context, Program::Steps& steps) {
    Pipeline pipeline = choose_algorithm(std::move(fused), context);
    if (pipeline.chain) return steps.push_back({launch_chain(pipeline, context)});
    if (pipeline.block) steps.push_back({Program::Loop{*pipeline.block}});
    for (Stage& stage : pipeline.stages)
      add_launch(stage, context, pipeline.block ? std::get<Program::Loop>(steps.back().kind).body : steps);
  }

  Schedule schedule(Stage& stage, const Context& context) {
    verify(stage);
    Schedule chosen = schedule_stage(stage, context, options_.choices);
    if (options_.list)
      stages_ += fmt::format("{}  schedule {}\n", to_string(stage, printer_), to_string(chosen));
    return chosen;
  }

  void add_launch(Stage& stage, const Context& context, Program::Steps& steps) {
    const Schedule chosen = schedule(stage, context);
    KernelBuilder kernel(context, chosen.threads());
    lower(kernel, stage, chosen, true);
    const BoundKernel bound = std::move(kernel).finish();
    // It has none if all its stores are sure to miss their tensors.
    if (!bound.bindings.empty()) steps.push_back({finish(bound, describe(stage, chosen))});
  }

  Program::Launch launch_chain(Pipeline& pipeline, const Context& context) {
    // A block has one core.
    Target core = target_;
    core.family.compute_units = 1;
    core.limits.local_memory_bytes = pipeline.chain->stage_bytes;
    const Context within{core, constants_, context.layouts};
    std::vector<Schedule> schedules;
    for (Stage& stage : pipeline.stages) schedules.push_back(schedule(stage, within));
    KernelBuilder kernel(within, 1);
    lower_tile_fusion(kernel, pipeline, schedules);
    return finish(std::move(kernel).finish(), describe(pipeline, schedules));
  }

  Program::Launch finish(const BoundKernel& kernel, KernelReport report) {
    Program::Launch launch = builder_.launch(kernel, std::move(report));
    if (options_.choices) options_.choices->end_launch();
    if (options_.list) {
      stages_ += fmt::format("  in kernel {}\n", launch.kernel);
      kernels_ += fmt::format("# kernel {}\n{}", launch.kernel, to_string(kernel.kernel));
    }
    return launch;
  }

  /// A row-major buffer for `copies` tensors of a type.
  Layout new_layout(const TensorType& type, Buffer::Kind kind = Buffer::Kind::Activation, int copies = 1) {
    return Layout::row_major(buffers_.add(kind, type.dtype, product(type.shape) * copies), type.shape);
  }

  /// The layout of copy `number` in the buffer of the first.
  static Layout copy_of(const Layout& first, const TensorType& type, const Expr& number) {
    return Layout::row_major(first.buffer, type.shape, number * product(type.shape));
  }

  /// Operands are row-major. A value that a loop carries has two places, which its trips use in turn.
  void lay_out_operands(const Control& control, Layouts& layouts) {
    const Loop* loop = std::get_if<Loop>(&control.node->operation);
    for (size_t i = 0; i < control.operands.size(); ++i) {
      const Value& operand = control.operands[i];
      const bool written_by_stages = (loop && i < loop->carried) || operand.as<Compute>() ||
                                     operand.as<Scatter>() || operand.as<Input>();
      if (!written_by_stages || layouts.has_layout(operand) || constants_.contains(operand)) continue;
      layouts.pin(operand,
                  new_layout(operand.type(), Buffer::Kind::Activation, loop && i < loop->carried ? 2 : 1));
    }
  }

  void add_control(const Control& control, const Context& context, Program::Steps& steps) {
    std::vector<Layout> operands;
    for (const Value& operand : control.operands) operands.push_back(context.layouts[operand]);
    const Values values = results(control.node);
    if (const Loop* loop = std::get_if<Loop>(&control.node->operation))
      return add_loop(*loop, values, operands, context, steps);

    const If* branch = std::get_if<If>(&control.node->operation);
    std::vector<Layout> outputs;
    for (const Value& value : values) {
      context.layouts.pin(value, outputs.emplace_back(new_layout(
                                     value.type(), branch ? Buffer::Kind::Activation : Buffer::Kind::Input)));
    }
    if (branch) {
      const std::vector<Layout> inputs(operands.begin() + 1, operands.end());
      Program::Branch step{builder_.region(control.operands[0].type(), operands[0]),
                           compile(branch->yes, inputs, outputs), compile(branch->no, inputs, outputs)};
      return steps.push_back({std::move(step)});
    }
    Program::HostCall call{std::get<Host>(control.node->operation)};
    for (size_t i = 0; i < operands.size(); ++i)
      call.operands.push_back(builder_.region(control.operands[i].type(), operands[i]));
    for (size_t i = 0; i < outputs.size(); ++i)
      call.results.push_back(builder_.region(values[i].type(), outputs[i]));
    steps.push_back({std::move(call)});
  }

  void add_loop(const Loop& loop, const Values& values, std::vector<Layout> inputs, const Context& context,
                Program::Steps& steps) {
    // When the last trip is not known, the second place is copied back to the first after each.
    const Expr turn = loop.conditional ? Expr(0) : loop.step % 2,
               last_turn = loop.conditional ? Expr(0) : loop.step.extent() % 2;
    Program::Loop step{loop.step};
    std::vector<Layout> outputs;
    std::vector<Stage> copies;
    const auto copy_into = [&](const Value& target, const std::function<Expr(const Dims&)>& element) {
      const Axes axes = axes_for(target.shape());
      return Stage{.axes = axes,
                   .stores = {{target, position(axes), element(position(axes))}},
                   .origins = {target.node().origin}};
    };
    for (size_t i = 0; i < values.size(); ++i) {
      const TensorType& type = loop.body.outputs[i].type();
      const bool is_empty = product(values[i].shape()).is(0);
      if (i >= loop.carried) {
        const Layout stack = new_layout(values[i].type());
        context.layouts.pin(values[i], stack);
        outputs.push_back(copy_of(stack, type, loop.step));
        if (loop.conditional && !is_empty)
          add_stage(copy_into(values[i], [&](const Dims&) { return Expr::integer(type.dtype, 0); }), context,
                    steps);
        continue;
      }
      context.layouts.pin(values[i], copy_of(inputs[i], type, last_turn));
      outputs.push_back(copy_of(inputs[i], type, 1 - turn));
      inputs[i] = copy_of(inputs[i], type, turn);
      if (!loop.conditional || is_empty) continue;
      const Value next = temporary(type.dtype, type.shape);
      context.layouts.pin(next, outputs[i]);
      copies.push_back(copy_into(values[i], [&](const Dims& index) { return next.at(index); }));
    }
    if (loop.conditional) step.condition = builder_.region(values[0].type(), inputs[0]);
    step.body = compile(loop.body, inputs, outputs);
    for (Stage& copy : copies) add_stage(std::move(copy), context, step.body);
    steps.push_back({std::move(step)});
  }

  const Target& target_;
  const Options& options_;
  Buffers buffers_;
  Constants constants_;
  ProgramBuilder builder_;
  Printer printer_;
  std::string simplified_, stages_, kernels_;
};

}  // namespace

Program compile(const Graph& graph, const Target& target, const Options& options) {
  return Compiler(target, options).run(graph);
}

}  // namespace gingham::codegen
