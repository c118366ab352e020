#pragma once

#include <gingham/tuning.h>

#include "runtime/executor.h"
#include "runtime/tune/tuning_cache.h"

namespace gingham::runtime {

/// Times the cost model's candidates in their places in the model, and adds to `tuned` after each trial.
///
/// A trial is the whole model with every stage on its next candidate, so that one build serves all stages and
/// each kernel meets the caches as it will in use. It counts only if it gives the outputs of the model as it
/// was, to the digits that `floats`, the type that it stores, allows.
TuneReport tune(const Executor& model, DType floats, std::span<const Tensor> inputs,
                const TuneOptions& options, TuningCache& tuned);

}  // namespace gingham::runtime
