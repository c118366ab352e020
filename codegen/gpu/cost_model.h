#pragma once

#include "ir/target.h"

// What the cost models of GPUs share. Times are in cycles. A constant that is called fitted was adjusted,
// together with the others, to 3,900 timings of 52 products and convolutions on an NVIDIA H100. All families
// share them, and bench/fit_bench.cpp judges a change on any GPU.

namespace gingham::codegen {

/// Cycles that a load from global memory takes, and that a barrier takes. Fitted.
constexpr double kMemoryLatency = 450, kBarrierCycles = 60;

/// What one work-group takes of a compute unit.
struct GroupCost {
  /// `registers` are those of one thread.
  int64_t threads, registers, local_bytes;
  /// How long it keeps the unit's pipes busy, and how long it takes with the unit to itself.
  double busy, alone;
  /// The part of `busy` that is instructions.
  double issue;
};

/// The most threads that a schedule gives a work-group.
int64_t largest_group(const ir::Target& target);

/// The time of two activities that overlap imperfectly: a little more than the longer one.
double overlapped(double a, double b);

/// How long a work-group keeps a compute unit busy if each of its threads runs that many instructions.
double issue_cycles(double instructions, int64_t threads, const ir::Family& family);
/// How long one subgroup takes over them with no other in its way.
double serial_cycles(double instructions, const ir::Family& family);

/// The time of a grid. The groups that fit on a unit at once cover each other's waits.
double grid_cycles(int64_t groups, const GroupCost& group, const ir::Family& family);

}  // namespace gingham::codegen
