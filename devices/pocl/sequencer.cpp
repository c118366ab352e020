#include "devices/pocl/sequencer.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/containers.h"

namespace gingham::devices::opencl {
namespace {

// The table is made of 64-bit words. Each counter has 16 to itself, so that no two share a pair of cache
// lines:
//   0: the number of steps, the clock at the start, work-items that have come, and the address and the
//      bytes of each work-item's scratch memory if that is the host's
//   16: work-items that have left
//   32: tickets done
//   48 + 16 w: the next ticket of work-item w
// Then come the steps: kernel, groups, number of arguments, the clock at its end, and the arguments.
// Counters only grow. Each step adds the same number of tickets to each work-item's share.
constexpr size_t kLine = 16, kCounters = 3, kClock = 3;

// On a CPU, local memory is ordinary memory, so a block of the host's can stand in for it.
constexpr std::string_view kLocalScratch = "local char scratch[{}] __attribute__((aligned(64)))",
                           kHostScratch =
                               "local char* scratch = (local char*)(table[3] + table[4] * get_group_id(0))";

constexpr std::string_view kSequencer = R"(
#ifdef __x86_64__
static ulong sequence_clock() {{ return __builtin_ia32_rdtsc(); }}
#define SEQUENCE_PAUSE() __builtin_ia32_pause()
#define SEQUENCE_YIELD() __asm__ volatile("mov $24, %%eax; syscall" ::: "rax", "rcx", "r11")
#else
static ulong sequence_clock() {{ ulong ticks; __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks)); return ticks; }}
#define SEQUENCE_PAUSE() __asm__ volatile("yield")
#define SEQUENCE_YIELD() __asm__ volatile("mov x8, #124; svc #0" ::: "x0", "x8")
#endif
__attribute__((reqd_work_group_size(1, 1, 1), min_vector_width(512)))
kernel void sequence(global ulong* table) {{
  {};
  const ulong workers = get_num_groups(0), self = get_group_id(0);
  global ulong *left = table + 16, *done = table + 32, *tickets = table + 48, *step = tickets + 16 * workers;
  if (__atomic_fetch_add(table + 2, 1, __ATOMIC_RELAXED) == 0) table[1] = sequence_clock();
  ulong first = 0;
  for (ulong count = table[0]; count > 0; --count) {{
    const ulong groups = step[1], share = (groups + workers - 1) / workers, end = first + share;
    global const ulong* a = step + 4;
    for (ulong turn = 0; turn < workers && __atomic_load_n(done, __ATOMIC_RELAXED) < end * workers; ++turn) {{
      const ulong owner = (self + turn) % workers;
      ulong taken = 0, ticket = __atomic_load_n(tickets + 16 * owner, __ATOMIC_RELAXED);
      while (ticket < end) {{
        if (!__atomic_compare_exchange_n(tickets + 16 * owner, &ticket, ticket + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) continue;
        const ulong group = owner * share + ticket++ - first;
        ++taken;
        if (group < groups) switch (step[0]) {{
{}        }}
      }}
      if (taken && __atomic_add_fetch(done, taken, __ATOMIC_ACQ_REL) == end * workers) step[3] = sequence_clock();
    }}
    // After a while, call sched_yield: the work-item that is awaited may need this core.
    for (uint spins = 0; __atomic_load_n(done, __ATOMIC_ACQUIRE) < end * workers; ++spins) {{
      if (spins < 4000) SEQUENCE_PAUSE(); else SEQUENCE_YIELD();
    }}
    first = end;
    step += 4 + step[2];
  }}
  if (__atomic_add_fetch(left, 1, __ATOMIC_ACQ_REL) < workers) return;
  table[2] = *left = *done = 0;
  for (ulong owner = 0; owner < workers; ++owner) tickets[16 * owner] = 0;
}}
)";

}  // namespace

std::string sequencer_source(std::span<const KernelSource> sources, std::span<const std::string> functions,
                             int64_t local_bytes) {
  std::string cases;
  int64_t scratch = 1;
  for (size_t kernel = 0; kernel < sources.size(); ++kernel) {
    const KernelSource& source = sources[kernel];
    cases += fmt::format("          case {}: {}(", kernel, functions[kernel]);
    for (int i = 0; i < source.bindings + source.scalars; ++i)
      cases += fmt::format("({})a[{}], ", i < source.bindings ? "global void*" : "int", i);
    cases += "scratch, group); break;\n";
    scratch = std::max(scratch, *source.scratch_bytes);
  }
  return fmt::format(kSequencer,
                     scratch <= local_bytes ? fmt::format(kLocalScratch, scratch) : std::string(kHostScratch),
                     cases);
}

SequenceTable::SequenceTable(int workers, const std::byte* scratch, int64_t scratch_bytes)
    : words_(kLine * (kCounters + workers)) {
  words_[3] = reinterpret_cast<uintptr_t>(scratch);
  words_[4] = scratch_bytes;
}

void SequenceTable::add(size_t kernel, uint64_t groups, std::span<const uint64_t> arguments) {
  ++words_[0];
  steps_.push_back(words_.size());
  words_.insert(words_.end(), {kernel, groups, arguments.size(), 0});
  append(words_, arguments);
}

std::vector<double> SequenceTable::shares(const uint64_t* table) const {
  std::vector<double> all;
  uint64_t clock = table[1];
  for (const size_t step : steps_) {
    const uint64_t end = std::max(clock, table[step + kClock]);
    all.push_back(static_cast<double>(end - clock));
    clock = end;
  }
  for (double& share : all) share /= static_cast<double>(std::max<uint64_t>(clock - table[1], 1));
  return all;
}

}  // namespace gingham::devices::opencl
