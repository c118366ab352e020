#include "codegen/control_flow.h"
#include "ir/build.h"

namespace gingham::codegen {
namespace {

/// The layout of copy `number` of a tensor, in a buffer that holds several one after another.
Layout copy_of(const Layout& first, const TensorType& type, const Expr& number) {
  return Layout::row_major(first.buffer, type.shape, number * product(type.shape));
}

/// A carried value has two copies, which the trips read in turn. This is the one that a trip reads. A
/// conditional loop's last trip is not known, so it moves the second copy back to the first after each.
Expr copy_read_by(const Loop& loop, const Expr& trip) { return loop.conditional ? Expr(0) : trip % 2; }

void add_loop(const Loop& loop, const Values& values, std::vector<Layout> inputs, Layouts& layouts,
              ProgramBuilder& builder, const BodyCompiler& compile_body, Program::Steps& steps) {
  const Expr turn = copy_read_by(loop, loop.step);
  std::vector<Layout> outputs;
  for (size_t i = 0; i < values.size(); ++i) {
    const TensorType& type = loop.body.outputs[i].type();
    outputs.push_back(copy_of(layouts[values[i]], type, i < loop.carried ? 1 - turn : Expr(loop.step)));
    if (i < loop.carried) inputs[i] = copy_of(inputs[i], type, turn);
  }
  Program::Loop step{loop.step, compile_body(loop.body, inputs, outputs)};
  if (loop.conditional) step.condition = builder.region(values[0].type(), inputs[0]);

  // A conditional loop moves its carried values back after each trip, and clears its stacked results before
  // the first.
  for (size_t i = 0; loop.conditional && i < values.size(); ++i) {
    const Value& value = values[i];
    const bool carried = i < loop.carried;
    const Value next = temporary(value.dtype(), value.shape()),
                source = carried ? next : compute(axes_for(value.shape()), Expr::integer(value.dtype(), 0));
    label({source}, value.node().origin);
    std::ranges::move(compile_body({{next}, {source}}, {outputs[i]}, {layouts[value]}),
                      std::back_inserter(carried ? step.body : steps));
  }
  steps.push_back({std::move(step)});
}

}  // namespace

void lay_out_control_flow(const Fused& fused, const Context& context) {
  Layouts& layouts = context.layouts;
  for (const auto& step : fused.steps) {
    const Control* control = std::get_if<Control>(&step);
    if (!control) continue;
    const Loop* loop = std::get_if<Loop>(&control->node->operation);
    const size_t carried = loop ? loop->carried : 0;
    for (size_t i = 0; i < control->operands.size(); ++i) {
      const Value& operand = control->operands[i];
      const bool written_by_stages =
          i < carried || operand.as<Compute>() || operand.as<Scatter>() || operand.as<Input>();
      if (written_by_stages && !layouts.has_layout(operand) && !context.constants.contains(operand))
        layouts.pin(operand, new_layout(layouts.buffers(), operand.type(), Buffer::Kind::Activation,
                                        i < carried ? 2 : 1));
    }
    const auto kind = std::holds_alternative<Host>(control->node->operation) ? Buffer::Kind::Input
                                                                             : Buffer::Kind::Activation;
    const Values values = results(control->node);
    for (size_t i = 0; i < values.size(); ++i) {
      const TensorType& type = values[i].type();
      layouts.pin(values[i], i < carried ? copy_of(layouts[control->operands[i]], type,
                                                   copy_read_by(*loop, loop->step.extent()))
                                         : new_layout(layouts.buffers(), type, kind));
    }
  }
}

void add_control_flow(const Control& control, Layouts& layouts, ProgramBuilder& builder,
                      const BodyCompiler& compile_body, Program::Steps& steps) {
  const auto layouts_of = [&](std::span<const Value> values) {
    std::vector<Layout> all;
    for (const Value& value : values) all.push_back(layouts[value]);
    return all;
  };
  const auto regions_of = [&](const Values& values) {
    std::vector<Program::Region> all;
    for (const Value& value : values) all.push_back(builder.region(value.type(), layouts[value]));
    return all;
  };
  const Values &operands = control.operands, values = results(control.node);
  const Node::Operation& operation = control.node->operation;
  if (const Loop* loop = std::get_if<Loop>(&operation)) {
    add_loop(*loop, values, layouts_of(operands), layouts, builder, compile_body, steps);
  } else if (const If* branch = std::get_if<If>(&operation)) {
    const std::vector<Layout> inputs = layouts_of(std::span(operands).subspan(1)),
                              outputs = layouts_of(values);
    steps.push_back({Program::Branch{regions_of({operands[0]})[0], compile_body(branch->yes, inputs, outputs),
                                     compile_body(branch->no, inputs, outputs)}});
  } else {
    steps.push_back({Program::HostCall{std::get<Host>(operation), regions_of(operands), regions_of(values)}});
  }
}

}  // namespace gingham::codegen
