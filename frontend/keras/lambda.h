#pragma once

#include "frontend/keras/marshal.h"
#include "frontend/layers/network.h"

// A Lambda's function is never run. Its bytecode is read as a formula over stock functions, and becomes an
// expression (layers/expression.h). An Error says why a function is not one.

namespace gingham::frontend::keras {

/// What a function is saved with, besides its code.
struct Bindings {
  layers::Datum::List defaults, closure;
  /// The layer's `arguments`.
  layers::Datum::Dict keywords;
};

/// The settings of the expression that this code computes.
layers::Datum::Dict read_expression(const Code& code, const Bindings& bindings,
                                    const layers::Release& release);

/// The same from a Lambda's configuration, as any release of Keras saves it.
layers::Datum::Dict read_lambda(const layers::Setting& config, const layers::Release& release);

}  // namespace gingham::frontend::keras
