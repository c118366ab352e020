#pragma once

#include "frontend/model.h"
#include "frontend/tile/syntax.h"

namespace gingham::frontend::tile {

/// Each contraction becomes one ir::compute, as a built-in operation does.
Model make_model(Function function);

}  // namespace gingham::frontend::tile
