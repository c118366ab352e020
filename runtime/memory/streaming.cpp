#include "runtime/memory/streaming.h"

#include <algorithm>

#include "ir/index/symbols.h"
#include "runtime/memory/arena.h"

namespace gingham::runtime {
namespace {

using codegen::Program;

/// Calls `visit` with each step, and how often it runs at most.
void walk(Program::Steps& steps, int64_t times, const std::function<void(Program::Step&, int64_t)>& visit) {
  constexpr int64_t kOften = 1 << 20;
  for (Program::Step& step : steps) {
    visit(step, times);
    if (auto* loop = std::get_if<Program::Loop>(&step.kind)) {
      walk(loop->body, std::min(times * std::min(ir::size_hint(loop->step.extent()), kOften), kOften), visit);
    } else if (auto* branch = std::get_if<Program::Branch>(&step.kind)) {
      walk(branch->yes, times, visit);
      walk(branch->no, times, visit);
    }
  }
}

struct Candidate {
  size_t program;
  int memory;
  int64_t reads, bytes;
};

/// The weights that only kernels read and that are not on the device, those first that are most worth
/// keeping.
std::vector<Candidate> find_candidates(std::span<const Repeated> programs, const ir::Limits& limits,
                                       const Weights& present) {
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < programs.size(); ++i) {
    Program& program = *programs[i].program;
    std::vector<int64_t> reads(program.memories.size());
    std::vector<Program::Region> for_host;
    walk(program.steps, programs[i].times, [&](Program::Step& step, int64_t times) {
      if (const auto* launch = std::get_if<Program::Launch>(&step.kind)) {
        for (const auto& binding : launch->bindings) reads[binding.memory] += times;
      } else if (const auto* branch = std::get_if<Program::Branch>(&step.kind)) {
        for_host.push_back(branch->condition);
      } else if (const auto* call = std::get_if<Program::HostCall>(&step.kind)) {
        for_host.insert(for_host.end(), call->operands.begin(), call->operands.end());
      }
    });
    for (const Program::Region& region : for_host) {
      for (const int bank : region.banks) reads[bank] = 0;
    }
    for (int id = 0; id < std::ssize(reads); ++id) {
      const Program::Memory& memory = program.memories[id];
      if (memory.constant && reads[id] > 0 && !present.holds(memory))
        candidates.push_back({i, id, reads[id], kept_bytes(ir::size_hint(memory.bytes), limits)});
    }
  }
  // The smallest cost the most to stream for their size, since each kernel that has any waits for the host.
  std::ranges::stable_sort(candidates, {}, [](const Candidate& x) { return std::pair(-x.reads, x.bytes); });
  return candidates;
}

/// Gives each launch its own copy of the weights that it streams, which then take room only while it runs.
void separate_reads(Program& program) {
  std::vector<bool> taken(program.memories.size());
  walk(program.steps, 1, [&](Program::Step& step, int64_t) {
    auto* launch = std::get_if<Program::Launch>(&step.kind);
    if (!launch) return;
    for (auto& [id, written] : launch->bindings) {
      if (!program.memories[id].streamed) continue;
      if (!taken[id]) {
        taken[id] = true;
        continue;
      }
      program.memories.push_back(Program::Memory(program.memories[id]));
      id = static_cast<int>(program.memories.size()) - 1;
    }
  });
}

}  // namespace

Footprint footprint(const Program& program, const ir::Limits& limits, const Weights& present) {
  Footprint need;
  std::vector<int64_t> sizes;
  for (const Program::Memory& memory : program.memories) {
    const bool kept = memory.constant && !memory.streamed;
    sizes.push_back(kept ? 0 : binding_bytes(ir::size_hint(memory.bytes)));
    if (kept && !present.holds(memory)) need.weights += kept_bytes(ir::size_hint(memory.bytes), limits);
  }
  need.arena = lay_out_arena(sizes, find_lifetimes(program), limits).bytes();
  return need;
}

bool stream_to_fit(std::span<const Repeated> programs, int64_t room, int64_t most_kept,
                   const ir::Limits& limits, const Weights& present) {
  const std::vector<Candidate> candidates = find_candidates(programs, limits, present);
  std::vector<Program> originals;
  bool changing = false;
  for (const Repeated& repeated : programs) {
    for (const Program::Memory& memory : originals.emplace_back(*repeated.program).memories)
      changing |= memory.bytes->has_symbols;
  }
  const auto keep = [&](int64_t allowance) {
    for (size_t i = 0; i < programs.size(); ++i) *programs[i].program = originals[i];
    for (const Candidate& candidate : candidates) {
      const bool kept = candidate.bytes <= allowance;
      programs[candidate.program].program->memories[candidate.memory].streamed = !kept;
      allowance -= kept ? candidate.bytes : 0;
    }
    Footprint all;
    for (const Repeated& repeated : programs) {
      separate_reads(*repeated.program);
      all.add(footprint(*repeated.program, limits, present));
    }
    return all;
  };
  if (keep(most_kept).total() <= room) return true;
  const Footprint least = keep(0);
  if (least.total() > room) return false;
  // Sizes that have changed may grow, and the same plan should serve them for a while.
  int64_t allowance = std::min(most_kept, room - least.total() - (changing ? least.arena / 2 : 0));
  // The arena is laid out by a heuristic, so with less in it it may still come out larger.
  while (keep(allowance).total() > room) allowance /= 2;
  return true;
}

}  // namespace gingham::runtime
