#pragma once

#include "runtime/memory/arena.h"
#include "runtime/memory/weights.h"

namespace gingham::runtime {

/// A program on a device: its kernels built and its weights in place, but for those that are streamed.
struct Plan {
  Plan(codegen::Program program, devices::Device& device, Weights& weights, const ir::Limits& limits);

  codegen::Program program;
  ir::Limits limits;
  std::vector<Lifetime> lifetimes;
  std::vector<std::unique_ptr<devices::Program>> kernels;
  std::vector<Weights::Slot> weights;
};

}  // namespace gingham::runtime
