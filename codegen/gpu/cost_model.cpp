#include "codegen/gpu/cost_model.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/numbers.h"

namespace gingham::codegen {
namespace {

/// The schedulers among which a compute unit deals its subgroups, as on NVIDIA's cards.
constexpr int64_t kSchedulers = 4;

}  // namespace

int64_t largest_group(const ir::Target& target) {
  // In threads. An estimate of where larger groups stop gaining.
  constexpr unsigned kGroupSize = 256;
  return std::min(kGroupSize, std::bit_floor(static_cast<unsigned>(target.limits.group_size)));
}

double overlapped(double a, double b) { return std::cbrt(a * a * a + b * b * b); }

double issue_cycles(double instructions, int64_t threads, const ir::Family& family) {
  return instructions * static_cast<double>(round_up(threads, family.subgroup_size)) / family.unit.lanes;
}

double serial_cycles(double instructions, const ir::Family& family) {
  // A subgroup has one scheduler, and its waits for local memory slow it by this factor. Fitted.
  constexpr double kStalls = 1.3;
  return kStalls * instructions *
         std::max(1.0, static_cast<double>(kSchedulers * family.subgroup_size) / family.unit.lanes);
}

double grid_cycles(int64_t groups, const GroupCost& group, const ir::Family& family) {
  // The work-groups that a unit holds at once, and the multiple in which a thread gets registers, as on
  // NVIDIA's cards.
  constexpr int64_t kMostGroups = 16, kRegisterBlock = 8;
  // In registers. ptxas often takes about this many more than estimated, and a group that just fits would
  // then not.
  constexpr int64_t kMargin = 4;
  const ir::ComputeUnit& unit = family.unit;
  const int64_t threads = round_up(group.threads, family.subgroup_size),
                mine = ceil_div(groups, family.compute_units);
  const int64_t at_once = std::max<int64_t>(
      1, std::min({kMostGroups, unit.threads / threads, unit.local_bytes / group.local_bytes,
                   unit.registers / (round_up(group.registers + kMargin, kRegisterBlock) * threads)}));
  const auto wave = [&](int64_t count) {
    // The scheduler with the most subgroups sets the pace.
    const int64_t subgroups = threads / family.subgroup_size,
                  idle = round_up(count * subgroups, kSchedulers) - count * subgroups;
    const double busy = static_cast<double>(count) * group.busy +
                        static_cast<double>(idle) * group.issue / static_cast<double>(subgroups);
    return count == 0 ? 0 : std::hypot(busy, group.alone);
  };
  const int64_t full_waves = mine / at_once;
  return static_cast<double>(full_waves) * wave(at_once) + wave(mine % at_once);
}

}  // namespace gingham::codegen
