#pragma once

#include <list>

#include "ir/trace.h"
#include "runtime/specialize/compile_context.h"
#include "runtime/specialize/specialization.h"

namespace gingham::runtime {

/// Sends each run to a specialization whose guards it passes, and compiles a new one if there is none.
class Dispatcher {
 public:
  Dispatcher(CompileContext& context, ir::Lowering lowering)
      : context_(context), lowering_(std::move(lowering)) {}

  /// Returns the model's outputs, and then the new value of each state of latest(). It assigns no variable.
  /// In a dry call, the subgraphs before the last still run, since they decide its sizes.
  std::vector<Operand> run(Call call);

  /// The specialization of the last run.
  const Specialization& latest() const { return specializations_.front(); }
  int compilations() const { return compilations_; }
  const ir::Lowering& lowering() const { return lowering_; }

  /// Drops all specializations and frees the device memory that they use. Returns whether there were any.
  bool clear();

 private:
  struct Frame;

  Frame select(const Call& call);
  /// Runs all subgraphs but the last, and returns false at the first guard that fails. `answers` replace
  /// those of the first graph breaks.
  bool run_to_last_subgraph(Frame& frame, const Call& call, std::span<const std::vector<Operand>> answers);

  CompileContext& context_;
  ir::Lowering lowering_;
  /// The most recently used first.
  std::list<Specialization> specializations_;
  /// The memory of the tensors that subgraphs pass on, by slot.
  std::map<size_t, Variable> intermediates_;
  int compilations_ = 0;
};

}  // namespace gingham::runtime
