#pragma once

#include "frontend/layers/expression.h"
#include "frontend/layers/network.h"

// The global names that a Lambda may use. A file does not tell what its globals were, so each module is known
// by its usual names: `tf`, `K`, `keras.ops`, `np` and the like.

namespace gingham::frontend::keras {

/// The value of a dotted name such as `np.pi` or `tf.float32`, if it is a constant.
std::optional<layers::Datum> find_constant(std::string_view name);

/// Adds the steps for a call of the function with this dotted name, and gives its result.
layers::Datum call_stock_function(layers::Expression& expression, std::string_view name,
                                  layers::Datum::List arguments, layers::Datum::Dict keywords,
                                  const layers::Release& release);

/// The dotted name of a function that was saved as its name and the module that defines it, which may be
/// empty.
std::string stock_function_name(std::string_view module, std::string_view name,
                                const layers::Release& release);

}  // namespace gingham::frontend::keras
