#pragma once

#include "ir/target.h"

// What the cost models of GPUs share. Times are in cycles.

namespace gingham::codegen {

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

int64_t largest_group(const ir::Target& target);

/// The time of two things that overlap, though never perfectly.
double overlapped(double a, double b);

/// How long a group's instructions, counted for one thread, keep a unit busy, and how long a subgroup takes
/// over them that no other disturbs.
double issue_cycles(double instructions, int64_t threads, const ir::Family& family);
double serial_cycles(double instructions, const ir::Family& family);

/// The time of a grid. The groups that fit on a unit at once cover each other's waits.
double grid_cycles(int64_t groups, const GroupCost& group, const ir::Family& family);

}  // namespace gingham::codegen
