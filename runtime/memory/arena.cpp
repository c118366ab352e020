#include "runtime/memory/arena.h"

#include <algorithm>
#include <numeric>

#include "support/numbers.h"

namespace gingham::runtime {
namespace {

using codegen::Program;

class LifetimeFinder {
 public:
  explicit LifetimeFinder(const Program& program) : lifetimes_(program.memories.size()) {
    for (const Program::Region& input : program.inputs) touch(input);
    if (program.range_words) touch(*program.range_words);
    walk(program.steps);
    ++now_;
    if (program.range_words) touch(*program.range_words);
    for (const Program::Region& output : program.outputs) touch(output);
    // What lives across the edge of a loop must last through all of its trips. So must a later bank,
    // which may be the second place of what the loop carries.
    for (const Lifetime& loop : loops_) {
      for (size_t i = 0; i < lifetimes_.size(); ++i) {
        Lifetime& life = lifetimes_[i];
        const bool overlaps = life.first <= loop.last && life.last >= loop.first;
        if (overlaps && (life.first < loop.first || life.last > loop.last || program.memories[i].first > 0))
          life = {std::min(life.first, loop.first), std::max(life.last, loop.last)};
      }
    }
  }

  std::vector<Lifetime> result() && { return std::move(lifetimes_); }

  void operator()(const Program::Launch& launch) {
    for (const auto& binding : launch.bindings) touch(binding.memory);
  }

  void operator()(const Program::Loop& loop) {
    const int64_t first = now_;
    if (loop.condition) touch(*loop.condition);
    walk(loop.body);
    loops_.push_back({first, now_});
  }

  void operator()(const Program::Branch& branch) {
    touch(branch.condition);
    walk(branch.yes);
    walk(branch.no);
  }

  void operator()(const Program::HostCall& call) {
    for (const Program::Region& operand : call.operands) touch(operand);
    for (const Program::Region& result : call.results) touch(result);
  }

 private:
  void walk(const Program::Steps& steps) {
    for (const Program::Step& step : steps) {
      ++now_;
      std::visit(*this, step.kind);
    }
  }

  void touch(int memory) { lifetimes_[memory] = {std::min(lifetimes_[memory].first, now_), now_}; }
  void touch(const Program::Region& region) {
    for (const int memory : region.banks) touch(memory);
  }

  std::vector<Lifetime> lifetimes_, loops_;
  int64_t now_ = 0;
};

}  // namespace

std::vector<Lifetime> find_lifetimes(const Program& program) { return LifetimeFinder(program).result(); }

ArenaLayout lay_out_arena(const std::vector<int64_t>& sizes, const std::vector<Lifetime>& lifetimes,
                          const ir::Limits& limits) {
  // The largest go first, each into the lowest gap among those that are live with it.
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t memory) { return sizes[memory] == 0; });
  std::ranges::stable_sort(order, std::greater{}, [&](size_t memory) { return sizes[memory]; });
  const int64_t alignment = memory_alignment(limits);
  ArenaLayout layout{std::vector<ArenaLayout::Place>(sizes.size())};
  std::vector<size_t> neighbours;
  for (auto next = order.begin(); next != order.end(); ++next) {
    const Lifetime life = lifetimes[*next];
    neighbours.clear();
    std::copy_if(order.begin(), next, std::back_inserter(neighbours), [&](size_t other) {
      return lifetimes[other].first <= life.last && life.first <= lifetimes[other].last;
    });
    std::ranges::sort(neighbours, {}, [&](size_t other) { return layout.places[other].offset; });
    ArenaLayout::Place& place = layout.places[*next];
    for (;; ++place.block) {
      place.offset = 0;
      for (const size_t other : neighbours) {
        const ArenaLayout::Place taken = layout.places[other];
        if (taken.block != place.block) continue;
        if (place.offset + sizes[*next] <= taken.offset) break;
        place.offset = std::max(place.offset, round_up(taken.offset + sizes[other], alignment));
      }
      if (place.offset == 0 || place.offset + sizes[*next] <= limits.allocation_bytes) break;
    }
    layout.blocks.resize(std::max(layout.blocks.size(), place.block + 1));
    layout.blocks[place.block] = std::max(layout.blocks[place.block], place.offset + sizes[*next]);
  }
  return layout;
}

}  // namespace gingham::runtime
