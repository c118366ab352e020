#pragma once

#include "codegen/program.h"

namespace gingham::codegen {

struct Options {
  bool fuse = true;
  /// Keep each level as text.
  bool list = false;
};

Program compile(const ir::Graph& graph, const ir::Target& target, const Options& options = {});

}  // namespace gingham::codegen
