#pragma once

#include "frontend/ops/elementwise.h"
#include "ir/trace.h"

namespace gingham::frontend::ops {

// Each run draws new numbers, which are a function of the trace's seed, `stream` and the number of earlier
// runs. Each random operation of a model has a stream of its own. Inside loops, their `steps` give each trip
// new numbers.

/// In [0, 1).
Value random_uniform(ir::Trace& trace, const std::string& stream, DType dtype, const Dims& shape,
                     const Dims& steps = {});
/// With mean 0 and variance 1.
Value random_normal(ir::Trace& trace, const std::string& stream, DType dtype, const Dims& shape,
                    const Dims& steps = {});

}  // namespace gingham::frontend::ops
