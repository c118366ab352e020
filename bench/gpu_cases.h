#pragma once

#include <functional>

#include "ir/trace.h"

namespace gingham {

/// A layer or a network with random weights, and inputs for it.
struct Case {
  std::vector<Tensor> inputs;
  std::function<ir::Value(const ir::Values&)> build;
  bool network = false;
  DType floats = DType::Float32;

  ir::Lowering lowering() const {
    return [this](ir::Trace& trace) { return ir::Values{build(trace.inputs())}; };
  }
};

/// A name is one of these, with "/fp16" after its first word to store floats in 16 bits:
///
///     gemm:SIDE, gemm16:SIDE
///     dense:ROWS:DEPTH:UNITS
///     convolution:BATCH:SIDE:CHANNELS
///     layer:BATCH:SIDE:CHANNELS:FILTERS:WINDOW:STRIDE
///     attention:BATCH:TOKENS
///     resnet50:BATCH:SIDE
///     bert:BATCH:TOKENS:LAYERS
Case make_case(std::string_view name);

}  // namespace gingham
