#pragma once

#include "codegen/stage.h"

// A filter is the constant weights that one column of a contraction sums over. Trained filters have arbitrary
// digits and both signs. Others were designed, and a model may rely on what their sums are exactly.

namespace gingham::codegen {

/// Whether some filter is not all zero, and has only whole numbers or short binary fractions, whose products
/// with such numbers add up exactly. The filters run along `depth`, and the weights' other axes number them.
bool has_whole_filter(const Expr& weights, const Axes& depth);

/// Whether some filter is not all zero, and has weights of only one sign, so that its sums keep their sign.
bool has_one_signed_filter(const Expr& weights, const Axes& depth);

/// Whether the elements of a constant expression are unknown, because they change with a parameter. The other
/// functions here then say false.
bool reads_parameters(const Expr& constant);

/// Whether each element of a constant expression passes the test.
bool all_elements(const Expr& constant, const std::function<bool(double)>& test);

}  // namespace gingham::codegen
