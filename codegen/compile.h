#pragma once

#include "codegen/program.h"
#include "codegen/storage.h"

namespace gingham::codegen {

class Choices;

struct Options {
  bool fuse = true;
  /// Keep each level as text.
  bool list = false;
  /// What a tuner has found, or wants to try.
  Choices* choices = nullptr;
  Storage storage;
  /// If set, each kernel is checked as it runs; see Program::checks.
  std::optional<VerifyOptions> verify;
};

Program compile(const ir::Graph& graph, const ir::Target& target, const Options& options = {});

}  // namespace gingham::codegen
