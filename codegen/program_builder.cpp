#include "codegen/program_builder.h"

#include <cmath>
#include <set>

#include "codegen/describe.h"
#include "codegen/source/source.h"

namespace gingham::codegen {
namespace {

/// The size of a kernel's buffers as a share of what it would be without 16-bit storage.
double stored_share(const BoundKernel& kernel, const Buffers& buffers) {
  int64_t stored = 0, saved = 0;
  for (const BoundKernel::Bank& bank : kernel.bindings) {
    const Buffer& buffer = buffers[bank.buffer];
    const int64_t size = size_hint(buffer.elements) / buffer.banks * bits(buffer.stored);
    const DType own = buffer.recipe ? buffer.recipe.dtype() : DType::Float32;
    stored += size;
    if (buffer.kind != Buffer::Kind::Input && buffer.stored == buffers.storage().floats &&
        buffer.stored != own)
      saved += size;
  }
  return saved == 0 ? 1 : real(stored) / real(stored + saved);
}

}  // namespace

int ProgramBuilder::memory(BoundKernel::Bank bank) {
  const auto [place, added] = memories_.emplace(bank, static_cast<int>(program_.memories.size()));
  if (added) {
    const Buffer& buffer = buffers_[bank.buffer];
    const int64_t first = bank.bank * buffer.bank_elements;
    const Expr elements = bank.bank + 1 < buffer.banks ? Expr(buffer.bank_elements) : buffer.elements - first;
    program_.memories.push_back(
        {buffer.stored, ceil_div(elements * bits(buffer.stored), 8), buffer.recipe, first});
  }
  return place->second;
}

Program::Region ProgramBuilder::region(const TensorType& type, const Layout& layout) {
  Program::Region region{type, {}, layout.offset};
  for (int bank = 0; bank < buffers_[layout.buffer].banks; ++bank)
    region.banks.push_back(memory({layout.buffer, bank}));
  return region;
}

void ProgramBuilder::add_range_checks() {
  program_.range_checks = buffers_.range_checks();
  if (program_.range_checks.empty()) return;
  const Expr words = program_.range_checks.back().end();
  program_.range_words = region({DType::Int32, {words}}, Layout::row_major(buffers_.range_words(), {words}));
  program_.memories[program_.range_words->banks[0]].bytes = words * 4;
}

Program::Launch ProgramBuilder::launch(const ScheduledKernel& scheduled) {
  const BoundKernel& kernel = scheduled.lowered;
  verify(kernel.kernel, target_.limits);
  const bool library = std::holds_alternative<LibraryGemm>(scheduled.schedules[0]);
  std::string source = library ? "" : print_source(kernel.kernel, target_);
  const auto [place, added] = kernels_.emplace(hash_text(source), static_cast<int>(program_.kernels.size()));
  if (added) {
    program_.kernels.push_back({std::move(source), static_cast<int>(kernel.bindings.size()),
                                static_cast<int>(kernel.arguments.size()),
                                static_cast<int>(size_hint(kernel.kernel.thread.extent())),
                                scratch_bytes(kernel.kernel, target_), library});
  }
  Program::Launch launch{place->second,
                         {},
                         kernel.arguments,
                         grid_of(kernel.kernel.group.extent(), target_.limits),
                         static_cast<int>(program_.reports.size()),
                         loop_rounds(kernel.kernel.body)};
  std::set<int> reads;
  for (const Array& array : kernel.kernel.arrays) {
    if (array.space != Array::Space::Global) continue;
    const int id = memory(kernel.bindings[launch.bindings.size()]);
    launch.bindings.push_back({id, array.written});
    if (array.written) {
      writers_[id].push_back(launch.report);
    } else {
      reads.insert(writers_[id].begin(), writers_[id].end());
    }
  }
  KernelReport report = describe(scheduled);
  report.bytes_moved = std::llround(real(report.bytes_moved) * stored_share(kernel, buffers_));
  report.reads = {reads.begin(), reads.end()};
  program_.reports.push_back(std::move(report));
  return launch;
}

}  // namespace gingham::codegen
