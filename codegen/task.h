#pragma once

#include "codegen/algorithms/pipeline.h"
#include "codegen/lower/kernel_builder.h"
#include "codegen/schedule/ranking.h"

namespace gingham::codegen {

/// One launch on its way through scheduling, lowering and assembly, which fill in the members in this order.
struct ScheduledKernel {
  /// One stage, or the stages of a tile fusion.
  Pipeline pipeline;
  /// One for each stage.
  std::vector<Schedule> schedules;
  /// The candidates that a tuner may try instead.
  std::vector<ScheduleChoices::Offer> offers;
  BoundKernel lowered;
  /// Its position in Program::kernels, unless it turned out to have nothing to store.
  std::optional<int> number;
};

/// A fused stage and the kernels that compute it.
struct Task {
  /// As fusion left it, which is what `verify` checks the kernels against. For a tile fusion it is the last
  /// of the stages.
  Stage stage;
  /// The algorithm, which tile fusion or else scheduling chooses.
  std::optional<Pipeline> pipeline;
  std::vector<ScheduledKernel> kernels;
};

/// A graph's work, in the order that it runs.
using Tasks = std::vector<std::variant<Task, Control>>;

/// All the kernels of the tasks, in order.
inline std::vector<ScheduledKernel*> kernels_of(Tasks& tasks) {
  std::vector<ScheduledKernel*> kernels;
  for (auto& step : tasks) {
    if (Task* task = std::get_if<Task>(&step)) {
      for (ScheduledKernel& kernel : task->kernels) kernels.push_back(&kernel);
    }
  }
  return kernels;
}

}  // namespace gingham::codegen
