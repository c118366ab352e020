#pragma once

#include "codegen/memory/storage.h"
#include "codegen/program.h"

namespace gingham::codegen {

class ScheduleChoices;

struct Options {
  bool fuse = true;
  /// Keep each level as text.
  bool list = false;
  /// What a tuner has found, or wants to try.
  ScheduleChoices* choices = nullptr;
  Storage storage;
  /// If set, each kernel is checked as it runs; see Program::checks.
  std::optional<VerifyOptions> verify;
};

Program compile(const ir::Graph& graph, const ir::Target& target, const Options& options = {});

}  // namespace gingham::codegen
