#include "frontend/ops/recurrent.h"

#include <cmath>

#include "frontend/onnx/operators/shared.h"
#include "frontend/ops/attention.h"
#include "frontend/ops/matmul.h"
#include "support/containers.h"

namespace gingham::frontend::onnx {
namespace {

/// What one direction of a layer works with. The biases may be absent.
struct Direction {
  int number = 0;
  /// (units, gates * units).
  Value kernel;
  /// Multiplies by the kernel.
  Projection project;
  Value input_bias, state_bias;
  std::vector<Activation> activations;
};

struct Kind {
  int gates = 1, states = 1;
  std::vector<std::string> activations;
  /// May leave in the direction's `input_bias` more than it had.
  std::function<Cell(Direction&)> make_cell;
  /// The weights are integers and come transposed, with their scales and zero points in inputs 8 to 11.
  bool quantized = false;
};

/// The activations of all directions. Each takes the next alpha and beta only if it has such a parameter.
std::vector<Activation> activations_of(Call& c, const Kind& kind, int directions) {
  std::vector<std::string> names = c.texts("activations");
  const size_t needed = kind.activations.size() * directions;
  if (names.empty()) {
    for (int i = 0; i < directions; ++i) append(names, kind.activations);
  }
  if (names.size() < needed) fail("{} activations are needed, but there are {}", needed, names.size());
  std::map<std::string, size_t> taken;
  const double limit = c.real("clip", 0);
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const Activation plain = activation_named(name, [&](const char* parameter, double otherwise) {
      const std::vector<float> values = c.reals(std::string("activation_") + parameter);
      return taken[parameter] < values.size() ? values[taken[parameter]++] : otherwise;
    });
    // An LSTM's third activation is not of a gate, and so is not clipped.
    const bool clipped = limit > 0 && activations.size() % kind.activations.size() < 2;
    activations.push_back([=](const Expr& x) { return plain(clipped ? clamp(x, -limit, limit) : x); });
  }
  return activations;
}

Values recurrent_layer(Call& c, const Kind& kind) {
  const bool batch_first = c.flag("layout");
  require_rank(c[0], 3, "the input");
  require_float(c[0], "the input");
  const Value x = widen(batch_first ? c[0] : move_axis(c[0], 0, 1));
  const std::string direction = c.word("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  const auto weights = [&](int input) {
    return kind.quantized ? move_axis(c[input], -1, 1) : widen(c[input]);
  };
  const Expr batch = x.dim(0), units = weights(2).dim(-1), width = units * kind.gates;
  require_shape(weights(1), {directions, width, x.dim(2)}, "the input weights");
  require_shape(weights(2), {directions, width, units}, "the recurrent weights");
  for (int input = 8; kind.quantized && input < 12; ++input) {
    require_shape(c[input], c[input].rank() == 1 ? Dims{directions} : Dims{directions, width},
                  "a scale or zero point");
  }
  if (c.has(3)) require_shape(c[3], {directions, width * 2}, "the bias");
  RecurrenceOptions options{.zero_masked_outputs = true};
  if (c.has(4)) {
    require_shape(c[4], {batch}, "the sequence lengths");
    const Axis row{batch}, time{x.dim(1)};
    options.mask = ir::compute({row, time}, time < index_of(c[4](row)));
  }
  const std::vector<Activation> activations = activations_of(c, kind, directions);
  c.ignore({"hidden_size", "activation_alpha", "activation_beta"});
  const int state_axis = batch_first ? 1 : 0;

  std::vector<Values> results(1 + kind.states);
  for (int i = 0; i < directions; ++i) {
    const auto own = [&](int input) { return take(widen(c[input]), 0, i); };
    const auto first = activations.begin() + i * std::ssize(kind.activations);
    const auto kernel = [&](int input) { return transpose(take(weights(input), 0, i), {1, 0}); };
    const auto projection = [&](int input) -> Projection {
      return [&, input](const Value& rows) {
        if (!kind.quantized) return matmul(rows, kernel(input));
        return dynamic_product(rows, kernel(input), own(6 + 2 * input), own(7 + 2 * input));
      };
    };
    Direction side{i, kernel(2), projection(2), {}, {}, {first, first + std::ssize(kind.activations)}};
    if (c.has(3)) {
      side.input_bias = narrow(own(3), 0, 0, width);
      side.state_bias = narrow(own(3), 0, width, width);
    }
    Values initial;
    for (int input = 5; input < 5 + kind.states; ++input) {
      if (c.has(input))
        require_shape(move_axis(c[input], state_axis, 0), {directions, batch, units}, "an initial state");
      initial.push_back(c.has(input) ? take(widen(c[input]), state_axis, i)
                                     : zeros(x.dtype(), {batch, units}));
    }
    const Cell cell = kind.make_cell(side);
    options.reverse = i == 1 || direction == "reverse";
    const Recurrence run = recur(add_bias(projection(1)(x), side.input_bias), initial, cell, options);
    results[0].push_back(run.outputs);
    for (int state = 0; state < kind.states; ++state) {
      // The specification leaves open what an empty sequence ends in. ONNX Runtime gives zero.
      const Value& last = run.states[state];
      results[1 + state].push_back(
          c.has(4) ? where(narrow(options.mask, 1, 0, 1), last, zeros(last.dtype(), {})) : last);
    }
  }
  const Value sequence = stack(results[0], 2);
  Values outputs{cast(batch_first ? sequence : move_axis(sequence, 0, 2), c[0].dtype())};
  for (int state = 1; state <= kind.states; ++state)
    outputs.push_back(cast(stack(results[state], state_axis), c[0].dtype()));
  return outputs;
}

void join_biases(Direction& side) { side.input_bias = add_bias(side.input_bias, side.state_bias); }

Values rnn(Call& c) {
  return recurrent_layer(c, {1, 1, {"Tanh"}, [](Direction& side) {
                               join_biases(side);
                               return simple_cell(side.kernel, side.activations[0]);
                             }});
}

Values gru(Call& c) {
  return recurrent_layer(c, {3, 1, {"Sigmoid", "Tanh"}, [&](Direction& side) {
                               return gru_cell(side.kernel, side.state_bias, c.flag("linear_before_reset"),
                                               {side.activations[0], side.activations[1]});
                             }});
}

Values lstm(Call& c, bool quantized) {
  const auto make_cell = [&](Direction& side) {
    join_biases(side);
    LstmOptions options{{side.activations[0], side.activations[1], side.activations[2]}, {0, 2, 3, 1}};
    if (c.has(7)) options.peepholes = reshape(take(widen(c[7]), 0, side.number), {3, side.kernel.dim(0)});
    options.coupled = c.flag("input_forget");
    return lstm_cell(side.project, options);
  };
  return recurrent_layer(c, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, make_cell, quantized});
}

Values linear_attention(Call& c) {
  const std::string rule = c.word("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t query_heads = c.count("q_num_heads"), key_heads = c.count("kv_num_heads");
  const int64_t heads = c.integer("v_num_heads", 0) == 0 ? key_heads : c.count("v_num_heads");
  const int64_t output_heads = std::max(heads, query_heads);
  if (heads % key_heads != 0 || output_heads % heads != 0 || output_heads % query_heads != 0) {
    fail("{} query, {} key and {} value heads do not divide each other", query_heads, key_heads, heads);
  }
  const auto in_heads = [&](int input, const Expr& count) {
    return split_heads(cast(c[input], DType::Float32), count);
  };
  const Value query = repeat(in_heads(0, query_heads), 1, output_heads / query_heads);
  const Value key = repeat(in_heads(1, key_heads), 1, heads / key_heads), value = in_heads(2, heads);
  const Value decay = rule.starts_with("gated") ? map(in_heads(4, heads), ir::exp) : Value{};
  const Value rate = rule.ends_with("delta") ? in_heads(5, c[5].dim(-1)) : Value{};
  const Dims shape{query.dim(0), heads, key.dim(3), value.dim(3)};
  require_shape(value, {query.dim(0), heads, query.dim(2), value.dim(3)}, "the value");
  require_shape(key, {query.dim(0), heads, query.dim(2), query.dim(3)}, "the key");
  if (c.has(3)) require_shape(c[3], shape, "the past state");
  const double scale = c.real("scale", 0) != 0 ? c.real("scale") : 1 / std::sqrt(ir::fixed(key.dim(3)));

  const Value start = c.has(3) ? cast(c[3], DType::Float32) : zeros(DType::Float32, shape);
  const Values results = ir::loop(query.dim(2), {start}, [&](const Expr& step, const Values& carried) {
    const auto now = [&](const Value& x) { return take(x, 2, step); };
    const auto read = [](const Value& state, const Value& x) { return einsum("bhkv,bhk->bhv", {state, x}); };
    Value state = decay ? multiply(carried[0], unsqueeze(now(decay), {3})) : carried[0];
    const Value update = rate ? multiply(now(rate), subtract(now(value), read(state, now(key)))) : now(value);
    state = add(state, einsum("bhk,bhv->bhkv", {now(key), update}));
    Values next{state, read(repeat(state, 1, output_heads / heads), now(query))};
    if (c.wants(2)) next.push_back(state);
    return next;
  });
  const Value output =
      map(merge_heads(move_axis(results[1], 0, 2)), [&](const Expr& e) { return e * scale; });
  const DType state_type = c[c.has(3) ? 3 : 0].dtype();
  return {cast(output, c[0].dtype()), cast(results[0], state_type),
          cast(move_axis(results.back(), 0, 1), state_type)};
}

}  // namespace

Table recurrent_operators() {
  return {
      {"GRU", gru},
      {"LSTM", [](Call& c) { return lstm(c, false); }},
      {"LinearAttention", linear_attention},
      {"RNN", rnn},
      {"com.microsoft.DynamicQuantizeLSTM", [](Call& c) { return lstm(c, true); }},
  };
}

}  // namespace gingham::frontend::onnx
