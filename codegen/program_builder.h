#pragma once

#include <map>

#include "codegen/program.h"
#include "codegen/task.h"

namespace gingham::codegen {

/// Collects a program's kernels, memories and reports. Equal kernels and constants are kept once.
class ProgramBuilder {
 public:
  ProgramBuilder(const Buffers& buffers, const Target& target) : buffers_(buffers), target_(target) {}

  /// Adds a lowered kernel with its source and its report, and returns a launch of it.
  Program::Launch launch(const ScheduledKernel& scheduled);
  /// Where the host finds a row-major tensor.
  Program::Region region(const TensorType& type, const Layout& layout);

  Program& program() { return program_; }
  /// To be called after the last launch.
  void add_range_checks();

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

}  // namespace gingham::codegen
