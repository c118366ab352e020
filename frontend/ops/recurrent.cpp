#include "frontend/ops/recurrent.h"

#include "frontend/ops/matmul.h"
#include "frontend/ops/shape.h"
#include "support/fail.h"

namespace gingham::frontend::ops {

Recurrence recur(const Value& inputs, const Values& initial, const Cell& cell,
                 const RecurrenceOptions& options) {
  const Expr steps = inputs.dim(1);
  const Value& mask = options.mask;
  if (mask) require_shape(mask, {inputs.dim(0), steps}, "the mask");
  for (const Value& state : initial) {
    require_shape(state, Dims{inputs.dim(0)} + part(state.shape(), 1, std::max(state.rank(), 1)), "a state");
  }
  // Under a mask the output differs from the first state, and is carried after the states.
  Values start = initial;
  if (mask) start.push_back(zeros(initial[0].dtype(), initial[0].shape()));
  const auto count = static_cast<ptrdiff_t>(initial.size());

  const Values results = ir::loop(steps, start, [&](const Expr& step, const Values& carried) {
    const Expr time = options.reverse ? steps - 1 - step : step;
    Values next = cell(take(inputs, 1, time), Values(carried.begin(), carried.begin() + count));
    for (int i = 0; i < count; ++i) {
      require_shape(carried[i], next.at(i).shape(), "a state");
      next[i] = broadcast_to(next[i], carried[i].shape());
    }
    if (mask) {
      next.push_back(next[0]);
      for (int i = 0; i <= count; ++i) {
        const Value& otherwise = i == count && options.zero_masked_outputs ? start[i] : carried[i];
        const Value active = along(take(mask, 1, time), {0}, next[i].rank());
        next[i] = broadcast_to(where(active, next[i], otherwise), carried[i].shape());
      }
    }
    next.push_back(next[mask ? count : 0]);
    return next;
  });
  const Value outputs = move_axis(results.back(), 0, 1);
  return {options.reverse ? flip(outputs, 1) : outputs, results[mask ? count : 0],
          Values(results.begin(), results.begin() + count)};
}

Cell simple_cell(const Value& kernel, const Activation& activation) {
  return [=](const Value& input, const Values& states) {
    return Values{map(add(input, matmul(states[0], kernel)), activation)};
  };
}

Cell lstm_cell(const Projection& project, const LstmOptions& options) {
  return [=](const Value& input, const Values& states) {
    const CellFunctions& functions = options.functions;
    const Values sums = split_evenly(add(input, project(states[0])), -1, 4);
    const auto gate = [&](int place, int peephole, const Value& memory) {
      const Value& sum = sums[options.order[place]];
      if (!options.peepholes) return map(sum, functions.gate);
      return map(add(sum, multiply(take(options.peepholes, 0, peephole), memory)), functions.gate);
    };
    const Value admit = gate(0, 0, states[1]);
    const Value keep =
        options.coupled ? map(admit, [](const Expr& e) { return 1.0 - e; }) : gate(1, 2, states[1]);
    const Value candidate = map(sums[options.order[2]], functions.candidate);
    const Value memory = add(multiply(keep, states[1]), multiply(admit, candidate));
    return Values{multiply(gate(3, 1, memory), map(memory, functions.output)), memory};
  };
}

Cell gru_cell(const Value& kernel, const Value& bias, bool reset_after, const CellFunctions& functions) {
  return [=](const Value& input, const Values& states) {
    const Value& state = states[0];
    const Expr units = state.dim(-1);
    require_shape(kernel, {units, units * 3}, "the recurrent kernel");
    const auto project = [&](const Value& x, int first, int gates) {
      const auto columns = [&](const Value& all) {
        return all ? narrow(all, -1, units * first, units * gates) : all;
      };
      return split_evenly(add_bias(matmul(x, columns(kernel)), columns(bias)), -1, gates);
    };
    const Values given = split_evenly(input, -1, 3), own = project(state, 0, reset_after ? 3 : 2);
    const Value update = map(add(given[0], own[0]), functions.gate);
    const Value reset = map(add(given[1], own[1]), functions.gate);
    const Value recalled = reset_after ? multiply(reset, own[2]) : project(multiply(reset, state), 2, 1)[0];
    const Value candidate = map(add(given[2], recalled), functions.candidate);
    return Values{elementwise({update, state, candidate},
                              [](const std::vector<Expr>& x) { return x[0] * x[1] + (1.0 - x[0]) * x[2]; })};
  };
}

}  // namespace gingham::frontend::ops
