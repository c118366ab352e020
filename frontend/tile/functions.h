#pragma once

#include "frontend/tile/syntax.h"

// The operators and functions of the language. All values are floats, and truth is 1 or 0.

namespace gingham::frontend::tile {

/// Throws unless there is a function of this name that takes so many operands.
void check_call(std::string_view name, size_t operands, const Position& position);

/// For any function but `reshape`.
ir::Expr apply_function(std::string_view name, const std::vector<ir::Expr>& operands);

}  // namespace gingham::frontend::tile
