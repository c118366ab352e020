#pragma once

#include "runtime/memory/arena.h"
#include "runtime/memory/device_array.h"
#include "runtime/memory/weights.h"

namespace gingham::runtime {

/// A program that is loaded on a device: its kernels are built, and its weights, unless streamed, are in
/// place.
struct Plan {
  Plan(codegen::Program program, devices::Device& device, Weights& weights, const ir::Limits& limits);

  /// The type and the shape of a program's input or output at these sizes. The view has no pieces.
  DeviceView describe(const codegen::Program::Region& region, std::span<const int64_t> symbols) const;
  /// Places the activations at these sizes. Memories for which `outside` is true get no place.
  ArenaLayout lay_out(std::span<const int64_t> symbols, const std::function<bool(int)>& outside = {}) const;

  codegen::Program program;
  ir::Limits limits;
  std::vector<Lifetime> lifetimes;
  std::vector<std::unique_ptr<devices::Program>> kernels;
  std::vector<Weights::Slot> weights;
};

}  // namespace gingham::runtime
