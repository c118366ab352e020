#pragma once

#include "frontend/layers/network.h"

// The layers of Keras 1, as the layers that took their place. The first releases of Keras 2 still have Merge.

namespace gingham::frontend::keras {

/// Rewrites the records of such layers anywhere in an architecture.
layers::Datum upgrade_architecture(const layers::Datum& model, const layers::Release& release);

}  // namespace gingham::frontend::keras
