#pragma once

#include "frontend/keras/signature.h"

// Keras 2 saves a TensorFlow function that is applied to a symbolic tensor as a TFOpLambda layer. Each such
// function is lowered as the keras.ops operation that does the same.

namespace gingham::frontend::keras {

/// The names of the functions, as saved: without "tf.".
std::vector<std::string_view> tensorflow_functions();

/// Nothing if the function is not supported.
std::optional<Signature> find_tensorflow_function(std::string_view function);

}  // namespace gingham::frontend::keras
