#include "runtime/memory/reorder.h"

#include <algorithm>
#include <set>

#include "ir/index/symbols.h"

namespace gingham::runtime {
namespace {

using codegen::Program;

/// A launch with all that must come before it.
struct Branch {
  std::vector<size_t> before;
  /// Bytes that it leaves behind, and the most that it needs on the way if no two branches share a launch.
  double result = 0, peak = 0;
};

/// Sorts earlier launches into the order that needs the least, and gives that peak and the sum of their
/// results.
std::pair<double, double> sort_branches(std::vector<size_t>& launches, const std::vector<Branch>& branches) {
  std::ranges::stable_sort(launches, std::greater{},
                           [&](size_t i) { return branches[i].peak - branches[i].result; });
  double peak = 0, waiting = 0;
  for (const size_t i : launches) {
    peak = std::max(peak, waiting + branches[i].peak);
    waiting += branches[i].result;
  }
  return {peak, waiting};
}

/// One for each launch, and a last for the whole program.
std::vector<Branch> find_branches(const Program& program) {
  const int range_words = program.range_words ? program.range_words->banks[0] : -1;
  std::vector<std::vector<size_t>> writers(program.memories.size()), readers = writers;
  std::vector<Branch> branches;
  std::set<size_t> last;
  for (const Program::Step& step : program.steps) {
    const size_t own = branches.size();
    std::set<size_t> before;
    Branch branch;
    for (const auto& [memory, written] : std::get<Program::Launch>(step.kind).bindings) {
      if (memory == range_words) continue;
      if (!writers[memory].empty()) before.insert(writers[memory].back());
      if (written) before.insert(readers[memory].begin(), readers[memory].end());
      if (written) branch.result += static_cast<double>(ir::size_hint(program.memories[memory].bytes));
      (written ? writers : readers)[memory].push_back(own);
    }
    branch.before = {before.begin(), before.end()};
    const auto [peak, operands] = sort_branches(branch.before, branches);
    branch.peak = std::max(peak, operands + branch.result);
    branches.push_back(std::move(branch));
    for (const size_t earlier : before) last.erase(earlier);
    last.insert(own);
  }
  Branch whole{{last.begin(), last.end()}};
  sort_branches(whole.before, branches);
  branches.push_back(std::move(whole));
  return branches;
}

}  // namespace

void reorder_for_memory(Program& program) {
  const auto is_launch = [](const Program::Step& step) {
    return std::holds_alternative<Program::Launch>(step.kind);
  };
  if (!std::ranges::all_of(program.steps, is_launch)) return;
  const std::vector<Branch> branches = find_branches(program);
  std::vector<bool> entered(branches.size());
  Program::Steps steps;
  for (std::vector<std::pair<size_t, size_t>> path{{program.steps.size(), 0}}; !path.empty();) {
    const size_t launch = path.back().first, next = path.back().second++;
    if (next == branches[launch].before.size()) {
      if (path.size() > 1) steps.push_back(std::move(program.steps[launch]));
      path.pop_back();
    } else if (const size_t earlier = branches[launch].before[next]; !entered[earlier]) {
      entered[earlier] = true;
      path.emplace_back(earlier, 0);
    }
  }
  program.steps = std::move(steps);
}

}  // namespace gingham::runtime
