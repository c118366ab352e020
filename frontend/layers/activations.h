#pragma once

#include "frontend/layers/call.h"

namespace gingham::frontend::layers {

/// Applies the layer's `activation`: a function's name, or a layer. Null is "linear".
Value activate(Call& call, const Value& x);

/// An activation that acts on each element alone.
ops::Activation scalar_activation(const Setting& name, std::string_view fallback, const Scope& scope);

/// What Keras puts in place of a masked score. Adding any score to it leaves it unchanged, even in float64,
/// as with -1e9 in float32.
constexpr double kMaskedScore = -1e30;

/// The softmax of the elements where `mask` is true. A row that is all masked is uniform, or zero with
/// `zero_masked`.
Value masked_softmax(const Value& x, const Value& mask, const std::vector<int>& axes, bool zero_masked);

}  // namespace gingham::frontend::layers
