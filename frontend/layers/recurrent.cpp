#include "frontend/ops/recurrent.h"

#include <algorithm>

#include "frontend/layers/activations.h"
#include "frontend/layers/catalog.h"
#include "frontend/layers/windows.h"
#include "frontend/ops/matmul.h"
#include "support/containers.h"
#include "support/limits.h"

namespace gingham::frontend::layers {
namespace {

/// A cell, ready to run over a sequence.
struct Step {
  /// The inputs of all steps, projected onto the gates at once.
  Value projected;
  ops::Cell cell;
  Dims state_shape;
  int states = 1;
};

ops::CellFunctions cell_functions(Call& call) {
  const ops::Activation activation = scalar_activation(call["activation"], "tanh", call.scope());
  return {scalar_activation(call["recurrent_activation"], "sigmoid", call.scope()), activation, activation};
}

/// `call` is of the layer or of its cell: they have the same settings.
Step dense_step(Call& call, const Value& x) {
  ops::require_rank(x, 3, "the input");
  const std::string& name = call.layer().kind->name;
  const bool lstm = name.starts_with("LSTM"), gru = name.starts_with("GRU");
  const bool reset_after = gru && call["reset_after"].flag();
  const Expr units = call["units"].size(), gates = units * (lstm ? 4 : gru ? 3 : 1);
  const Value kernel = call.weight("kernel", {x.dim(2), gates});
  const Value recurrent = call.weight("recurrent_kernel", {units, gates});
  Value bias = call.weight("bias", reset_after ? Dims{2, gates} : Dims{gates}), recurrent_bias;
  if (bias && reset_after) {
    recurrent_bias = ops::take(bias, 0, 1);
    bias = ops::take(bias, 0, 0);
  }
  const ops::CellFunctions functions = cell_functions(call);
  const auto project = [recurrent](const Value& state) { return ops::matmul(state, recurrent); };
  return {ops::add_bias(ops::matmul(x, kernel), bias),
          lstm  ? ops::lstm_cell(project, {functions})
          : gru ? ops::gru_cell(recurrent, recurrent_bias, reset_after, functions)
                : ops::simple_cell(recurrent, functions.candidate),
          {x.dim(0), units},
          lstm ? 2 : 1};
}

/// `x` is (batch, time, space..., channels).
Step convolutional_step(Call& call, const Value& x) {
  const std::vector<int64_t> window = call["kernel_size"].sizes(call.spatial_rank());
  const Expr filters = call["filters"].size();
  Dims frames(x.shape().begin() + 1, x.shape().end());
  frames[0] = x.dim(0) * x.dim(1);
  const Value kernel = call.weight("kernel", kernel_shape(window, x.dim(-1), filters * 4));
  const Value recurrent = call.weight("recurrent_kernel", kernel_shape(window, filters, filters * 4));
  const Value y = ops::add_bias(ops::convolve(ops::reshape(x, frames), kernel, read_sliding(call, window)),
                                call.weight("bias", {filters * 4}));
  Dims state_shape = y.shape();
  state_shape[0] = x.dim(0);
  Dims sequence = state_shape;
  sequence.insert(sequence.begin() + 1, x.dim(1));
  state_shape.back() = filters;
  const auto project = [recurrent](const Value& state) {
    return ops::convolve(state, recurrent, {.padding = ops::Padding::SameUpper});
  };
  return {ops::reshape(y, sequence), ops::lstm_cell(project, {cell_functions(call)}), state_shape, 2};
}

/// The sequence, and the initial states: Keras 2 lists them with it, and Keras 3 as a keyword.
std::pair<MaskedTensor, Values> sequence_and_states(Call& call) {
  const MaskedTensors tensors = call.masked_inputs();
  Values states;
  for (size_t i = 1; i < tensors.size(); ++i) states.push_back(tensors[i].value);
  const Setting keyword = call["initial_state"];
  if (states.empty()) {
    keyword.datum().for_each_leaf([&](const Datum& leaf) {
      if (leaf.as<MaskedTensor>()) return states.push_back(leaf.as<MaskedTensor>()->value);
      if (Setting("initial_state", leaf).real(0) != 0)
        fail("constant initial states other than 0 are not supported");
    });
  }
  for (Value& state : states) state = ops::cast(state, call.dtype());
  return {{ops::cast(tensors[0].value, call.dtype()), tensors[0].mask}, states};
}

bool ignores_mask(Call& call) { return call[kIgnoresCarriedMask].flag() && !call["mask"]; }

/// The cells that an RNN layer wraps.
std::vector<std::shared_ptr<Layer>> wrapped_cells(const Layer& layer) {
  std::vector<std::shared_ptr<Layer>> cells;
  for (const Layer::Child& child : layer.children) {
    const Kind* kind = child.layer->kind;
    if (kind && kind->name == "StackedRNNCells") {
      append(cells, wrapped_cells(*child.layer));
    } else if (kind && kind->name.ends_with("Cell")) {
      cells.push_back(child.layer);
    } else {
      fail("its cell '{}' is no stock cell; register a replacement for the whole layer", child.layer->name);
    }
  }
  if (cells.empty()) fail("it has no cell");
  return cells;
}

void refuse_dropout(Call& call) {
  const bool drops = call["dropout"].real(0) + call["recurrent_dropout"].real(0) > 0;
  if (drops && call.scope().training) fail("training=True is not supported with dropout");
}

Step wrapped_step(Call& call, const std::shared_ptr<Layer>& cell, const Value& x) {
  const Node node{cell, Datum::List{MaskedTensor{x}}};
  Call inner(node, call.scope());
  refuse_dropout(inner);
  Step step = dense_step(inner, x);
  inner.finish({});
  return step;
}

std::string state_name(const Call& call, size_t index) {
  const std::string& path = call.scope().first_calls->emplace(&call.layer(), call.scope().path).first->second;
  return fmt::format("{} state {}", path, index);
}

/// What the layer's last call left, in this run or else in the one before.
Value current_state(const Call& call, size_t index, DType dtype, const Dims& shape) {
  ir::Trace& trace = call.scope().trace;
  const std::string name = state_name(call, index);
  trace.read_state(name, Tensor(dtype, table_shape(ir::fixed(shape))));
  const Value state = std::ranges::find(trace.states(), name, &ir::Trace::StateVariable::name)->after;
  // A state's own sizes are numbers. The view keeps a free batch free in the layer's output.
  const Axes axes = ir::axes_for(shape);
  return ir::compute(axes, state.at(ir::position(axes)));
}

/// Stacked cells run one after another over the whole sequence, so that each has its inputs projected at
/// once.
Outputs recurrent(Call& call) {
  const std::string& name = call.layer().kind->name;
  const bool convolutional = name.starts_with("Conv"), moved = convolutional && channels_first(call);
  const bool time_major = call["time_major"].flag(), stateful = call["stateful"].flag();
  const auto cells = name == "RNN" ? wrapped_cells(call.layer()) : std::vector<std::shared_ptr<Layer>>(1);
  refuse_dropout(call);
  auto [input, given] = sequence_and_states(call);
  Value x = input.value;
  if (convolutional) ops::require_rank(x, call.spatial_rank() + 3, "the input");
  if (moved) x = ops::move_axis(x, 2, -1);
  ops::RecurrenceOptions options{call["go_backwards"].flag(), ignores_mask(call) ? Value{} : input.mask,
                                 call["zero_output_for_mask"].flag()};
  if (time_major) x = ops::move_axis(x, 0, 1);
  if (time_major && options.mask) options.mask = ops::move_axis(options.mask, 0, 1);

  Value last;
  Values states;
  for (const std::shared_ptr<Layer>& cell : cells) {
    const Step step = cell            ? wrapped_step(call, cell, x)
                      : convolutional ? convolutional_step(call, x)
                                      : dense_step(call, x);
    Values initial;
    for (size_t i = states.size(); i < states.size() + step.states; ++i) {
      Value state = stateful ? current_state(call, i, x.dtype(), step.state_shape)
                             : ops::zeros(x.dtype(), step.state_shape);
      if (i < given.size()) state = moved ? ops::to_channels_last(given[i]) : given[i];
      ops::require_shape(state, step.state_shape, "an initial state");
      initial.push_back(state);
    }
    const ops::Recurrence result = ops::recur(step.projected, initial, step.cell, options);
    x = result.outputs;
    last = result.last_output;
    append(states, result.states);
  }
  if (!given.empty() && given.size() != states.size()) {
    fail("it has {} states, but is given {}", states.size(), given.size());
  }
  // Keras 2 starts a stateful layer from the given states only while its own are all zero.
  if (stateful && !given.empty() && !call.since(3))
    fail("initial states are not supported with stateful=True");
  for (size_t i = 0; stateful && i < states.size(); ++i)
    call.scope().trace.write_state(state_name(call, i), states[i]);

  if (options.reverse) x = ops::flip(x, 1);
  if (time_major) x = ops::move_axis(x, 0, 1);
  const auto restore = [&](const Value& y, int axis) { return moved ? ops::move_axis(y, -1, axis) : y; };
  // Keras 3.16 heeds the mask, but does not pass it on.
  const Value mask = call.since(3, 16) ? Value{} : input.mask;
  MaskedTensors outputs{call["return_sequences"].flag() ? MaskedTensor{restore(x, 2), mask}
                                                        : MaskedTensor{restore(last, 1)}};
  if (call["return_state"].flag()) {
    for (const Value& state : states) outputs.push_back({restore(state, 1)});
  }
  return outputs;
}

Outputs bidirectional(Call& call) {
  const auto [input, given] = sequence_and_states(call);
  if (call.layer().children.size() != 2) fail("it wraps no layer");
  const Layer& wrapped = *call.layer().children[0].layer;
  const bool sequences = wrapped["return_sequences"].flag();
  std::array<MaskedTensors, 2> ways;
  for (size_t way = 0; way < 2; ++way) {
    Datum::List states;
    for (size_t i = way * given.size() / 2; i < (way + 1) * given.size() / 2; ++i)
      states.emplace_back(MaskedTensor{given[i]});
    ways[way] = call.call_child(way, input,
                                {{"initial_state", states},
                                 {"zero_output_for_mask", sequences && !call.scope().release.standalone},
                                 {std::string(kIgnoresCarriedMask), ignores_mask(call)}});
  }
  const Value ahead = ways[0][0].value, mask = ways[0][0].mask;
  const Value back =
      sequences ? ops::flip(ways[1][0].value, wrapped["time_major"].flag() ? 0 : 1) : ways[1][0].value;

  MaskedTensors outputs{{ahead, mask}, {back, mask}};
  if (const Setting mode = call["merge_mode"]) {
    const int how = mode.choice({"concat", "sum", "ave", "mul"});
    const auto merge = [&](const Expr& a, const Expr& b) {
      return how == 1 ? a + b : how == 2 ? (a + b) * 0.5 : a * b;
    };
    outputs = {{how == 0 ? ops::concat({ahead, back}, -1) : ops::zip(ahead, back, merge), mask}};
  }
  for (const MaskedTensors& way : ways) outputs.insert(outputs.end(), way.begin() + 1, way.end());
  return outputs;
}

std::vector<Weight> cell_weights(const Layer& layer) {
  std::vector<Weight> weights = kernel_and_bias(layer);
  weights.insert(weights.begin() + 1, {"recurrent_kernel"});
  if (!layer.kind->name.ends_with("Cell")) {
    for (Weight& weight : weights) weight.holder = "cell";
  }
  return weights;
}

/// One step. Gives the output, and then the states.
Outputs lone_cell(Call& call) {
  refuse_dropout(call);
  const Step step = dense_step(call, ops::unsqueeze(call.input(), {1}));
  Values states;
  for (const Setting& state : call["states"].items()) {
    ops::require_shape(states.emplace_back(ops::cast(state.tensor(), call.dtype())), step.state_shape,
                       "a state");
  }
  if (states.size() != step.states) fail("it has {} states, but is given {}", step.states, states.size());
  Values outputs = step.cell(ops::take(step.projected, 1, 0), states);
  outputs.insert(outputs.begin(), Value(outputs[0]));
  return outputs;
}

}  // namespace

void add_recurrent(Kinds& kinds) {
  constexpr std::string_view kIgnored =
      "use_bias unit_forget_bias unroll implementation use_cudnn input_dim input_length cell consume_less";
  constexpr std::string_view kParameters = "sequences initial_state mask training";
  for (const std::string name : {"SimpleRNN", "GRU", "LSTM"}) {
    kinds.add({name, recurrent, cell_weights, Masks::Dropped, kIgnored, kParameters});
    kinds.add({name + "Cell", lone_cell, cell_weights, Masks::Dropped, kIgnored, "sequence states"});
  }
  kinds.add_ranks({"ConvLSTM#D", recurrent, cell_weights, Masks::Dropped, kIgnored, kParameters});
  kinds.add({"RNN", recurrent, nullptr, Masks::Dropped, kIgnored, kParameters});
  kinds.add({"StackedRNNCells", [](Call&) -> Outputs { fail("it is supported only inside an RNN layer"); }});
  kinds.add({"Bidirectional", bidirectional, nullptr, Masks::Dropped, "layer backward_layer", kParameters});
}

}  // namespace gingham::frontend::layers
