#pragma once

#include "frontend/layers/call.h"

namespace gingham::frontend::layers {

/// Applies the activation that a setting names. Null is "linear".
Value activate(const Setting& name, const Value& x, const Release& release);
inline Value activate(Call& call, const Value& x) {
  return activate(call["activation"], x, call.scope().release);
}

/// An activation that acts on each element alone.
ops::Activation scalar_activation(const Setting& name, std::string_view fallback, const Release& release);

/// What Keras puts in place of a masked score. It swallows any score, in float64 too, as -1e9 does in
/// float32.
constexpr double kMaskedScore = -1e30;

/// The softmax of what `mask` leaves. A row that is all masked is uniform, or zero with `zero_masked`.
Value masked_softmax(const Value& x, const Value& mask, const std::vector<int>& axes, bool zero_masked);

}  // namespace gingham::frontend::layers
