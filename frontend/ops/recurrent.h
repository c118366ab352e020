#pragma once

#include <array>

#include "frontend/ops/elementwise.h"

// A recurrent layer projects all its inputs at once, and hands the projection and a cell to recur().

namespace gingham::frontend::ops {

/// One step: from a slice of the projected input and the states to the next states. The first is the output.
using Cell = std::function<Values(const Value& input, const Values& states)>;

struct RecurrenceOptions {
  /// Visits the steps from last to first. Each output stays at its input's place; flip() it for
  /// `go_backwards`.
  bool reverse = false;
  /// Bool (batch, time). States pass unchanged through a step where it is false.
  Value mask;
  /// A masked step outputs zero. Otherwise it repeats the output before it, which is zero at the start.
  bool zero_masked_outputs = false;
};

struct Recurrence {
  /// (batch, time, ...).
  Value outputs;
  /// The output of the step visited last.
  Value last_output;
  Values states;
};

/// `inputs` is (batch, time, ...), and each state (batch, ...).
Recurrence recur(const Value& inputs, const Values& initial, const Cell& cell,
                 const RecurrenceOptions& options = {});

/// Projects the output state onto the gates, which lie side by side along the last axis: a matmul, or a
/// convolution for ConvLSTM.
using Projection = std::function<Value(const Value&)>;

struct CellFunctions {
  Activation gate = sigmoid;
  Activation candidate = ir::tanh;
  /// LSTM: applied to the memory, for the output.
  Activation output = ir::tanh;
};

/// state = activation(input + state * kernel).
Cell simple_cell(const Value& kernel, const Activation& activation);

struct LstmOptions {
  CellFunctions functions;
  /// The places of the input, forget, candidate and output gates. The default is Keras's.
  std::array<int, 4> order{0, 1, 2, 3};
  /// (3, units): how the memory feeds the input, output and forget gates.
  Value peepholes;
  /// The forget gate is 1 minus the input gate.
  bool coupled = false;
};
/// The states are the output and the memory.
Cell lstm_cell(const Projection& project, const LstmOptions& options = {});

/// The gates are update, reset and candidate; `kernel` is (units, 3 * units). The optional `bias` is added to
/// the state's projection. With `reset_after`, the reset gate scales that projection rather than the state.
Cell gru_cell(const Value& kernel, const Value& bias, bool reset_after, const CellFunctions& functions = {});

}  // namespace gingham::frontend::ops
