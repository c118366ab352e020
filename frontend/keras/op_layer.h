#pragma once

#include "frontend/layers/datum.h"

namespace gingham::frontend::keras {

/// tf.keras up to TensorFlow 2.3 saves each node that a function adds to the graph as a TensorFlowOpLayer.
/// Gives the settings of the expression (layers/expression.h) for such a layer's configuration, or throws if
/// the node is not supported.
layers::Datum::Dict read_op_layer(const layers::Setting& config);

}  // namespace gingham::frontend::keras
