#include "codegen/schedule/schedule.h"
#include <fmt/core.h>
#include <numeric>
#include "ir/index/algebra.h"
#include "ir/library_gemm.h"

namespace gingham::codegen {
namespace {

std::string to_string(const Tiling& tiling) {
  std::string text;
  for (const auto& [name, factor] : {std::pair{"serial", tiling.serial},
                                     {"threads", tiling.threads},
                                     {"unroll", tiling.unroll},
                                     {"vector", tiling.vector}}) {
    if (factor != 1) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, factor);
  }
  return text;
}

std::string flag(bool on, const char* name) { return on ? name : ""; }

std::string loops_text(const LoopSchedule& schedule, const std::string& chunk = "") {
  std::string text;
  for (const Tiling& dimension : schedule.dimensions) text += fmt::format("[{}]", to_string(dimension));
  if (const std::string sweep = to_string(schedule.sweep); !sweep.empty())
    text += fmt::format(" sweep[{}]", sweep);
  return text + chunk + flag(schedule.last_outermost, " last-outermost");
}

std::string text_of(const MapSchedule& map) { return loops_text(map); }

std::string text_of(const CpuContraction& cpu) {
  return loops_text(cpu) + flag(cpu.stage_left, " stage-left") + flag(cpu.stage_right, " stage-right") +
         flag(cpu.prefetch, " prefetch") + flag(cpu.slabs, " slabs");
}

std::string text_of(const GpuContraction& gpu) {
  return loops_text(gpu, fmt::format(" chunk {}", gpu.chunk)) + flag(gpu.buffers == 2, " double-buffered") +
         flag(gpu.matrices, " matrices");
}

std::string text_of(const GpuAttention& attention) {
  return fmt::format("[threads {}, vector 4][threads {}, keys {}, features {}]", attention.down,
                     attention.across, attention.keys, attention.features);
}

std::string text_of(const LibraryGemm&) { return std::string(kLibraryGemm); }

}  // namespace

int64_t LoopSchedule::threads() const {
  int64_t count = sweep.threads;
  for (const Tiling& dimension : dimensions) count *= dimension.threads;
  return count;
}

Dims LoopSchedule::position(size_t dimension, const Axes& axes, const Expr& tile, const Expr& element) const {
  const Tiling& tiling = dimensions[dimension];
  const Expr size = points(axes);
  // A thread's elements along an outer dimension are neighbours, and stay so if they are clamped together.
  const bool together = threads() > 1 && dimension + 1 < dimensions.size() && divisible(size, tiling.unroll);
  const int64_t width = together ? tiling.unroll : tiling.vector;
  const Expr vector = tile * (tiling.tile() / width) + element / width;
  Expr place;
  if (divisible(size, tiling.tile())) {
    place = tile * tiling.tile() + element;
  } else if (threads() == 1 && (size >= tiling.tile()).is(1)) {
    // With the common factor outside, divisions by it still simplify.
    const int64_t unit = std::gcd(size.as_integer().value_or(1), tiling.vector);
    place = min(tile * (tiling.tile() / unit), (size - tiling.tile()) / unit) * unit + element;
  } else if (divisible(size, width)) {
    place = min(vector, size / width - 1) * width + element % width;
  } else {
    place = max(min(vector * width, size - width), 0) + element % width;
  }
  return point_at(place, axes);
}

LoopSchedule contraction_loops(const Contraction& contraction, Tiling rows, Tiling columns) {
  rows.axes = static_cast<int>(contraction.rows.size());
  columns.axes = static_cast<int>(contraction.columns.size());
  return {{{static_cast<int>(contraction.batch.size())}, rows, columns}};
}

std::string to_string(const Schedule& schedule) {
  return std::visit([](const auto& kind) { return text_of(kind); }, schedule);
}

}  // namespace gingham::codegen
