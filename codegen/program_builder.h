#pragma once

#include <map>

#include "codegen/algorithms.h"
#include "codegen/kernel_builder.h"
#include "codegen/program.h"
#include "codegen/schedule.h"

namespace gingham::codegen {

/// Collects a program's kernels, memories and reports. Like kernels and constants are kept once.
class ProgramBuilder {
 public:
  ProgramBuilder(const Buffers& buffers, const Target& target) : buffers_(buffers), target_(target) {}

  Program::Launch launch(const BoundKernel& kernel, KernelReport report);
  Program::Region region(const TensorType& type, const Layout& layout);

  Program& program() { return program_; }

 private:
  int memory(BoundKernel::Bank bank);

  const Buffers& buffers_;
  const Target& target_;
  Program program_;
  std::map<BoundKernel::Bank, int> memories_;
  std::unordered_map<Hash, int> kernels_;
  /// For each memory, the launches that have written it.
  std::map<int, std::vector<int>> writers_;
};

/// The kind, the layers and the amount of work of a stage.
KernelReport describe(const Stage& stage, const Schedule& schedule);
KernelReport describe(const Pipeline& chain, const std::vector<Schedule>& schedules);

}  // namespace gingham::codegen
