#pragma once

#include "frontend/tile/syntax.h"

namespace gingham::frontend::tile {

/// Whether the text is meant as Tile: after any comments, it starts like a function or a contraction.
bool recognises(std::string_view text);

/// Errors give the line and the column.
Function parse(std::string_view text);

}  // namespace gingham::frontend::tile
