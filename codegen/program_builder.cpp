#include "codegen/program_builder.h"

#include <cmath>
#include <set>
#include <unordered_set>

#include "codegen/source.h"

namespace gingham::codegen {

namespace {

/// The size of a kernel's buffers as a share of what it would be without 16-bit storage.
double stored_share(const BoundKernel& kernel, const Buffers& buffers) {
  int64_t stored = 0, saved = 0;
  for (const BoundKernel::Bank& bank : kernel.bindings) {
    const Buffer& buffer = buffers[bank.buffer];
    const int64_t size = typical(buffer.elements) / buffer.banks * bits(buffer.stored);
    const DType own = buffer.recipe ? buffer.recipe.dtype() : DType::Float32;
    stored += size;
    if (buffer.kind != Buffer::Kind::Input && buffer.stored == buffers.storage().floats &&
        buffer.stored != own)
      saved += size;
  }
  return saved == 0 ? 1 : static_cast<double>(stored) / static_cast<double>(stored + saved);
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

Program::Launch ProgramBuilder::launch(const BoundKernel& kernel, KernelReport report) {
  verify(kernel.kernel, target_.limits);
  std::string source = print_source(kernel.kernel, target_);
  const auto [place, added] = kernels_.emplace(hash_text(source), static_cast<int>(program_.kernels.size()));
  if (added) {
    program_.kernels.push_back({std::move(source), static_cast<int>(kernel.bindings.size()),
                                static_cast<int>(kernel.arguments.size()),
                                static_cast<int>(typical(kernel.kernel.thread.extent())),
                                scratch_bytes(kernel.kernel, target_)});
  }
  Program::Launch launch{place->second,
                         {},
                         kernel.arguments,
                         grid_of(kernel.kernel.group.extent(), target_.limits),
                         static_cast<int>(program_.reports.size())};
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
  report.bytes_moved = std::llround(static_cast<double>(report.bytes_moved) * stored_share(kernel, buffers_));
  report.reads = {reads.begin(), reads.end()};
  program_.reports.push_back(std::move(report));
  return launch;
}

KernelReport describe(const Pipeline& chain, const std::vector<Schedule>& schedules) {
  KernelReport report{"chain", chain.stages[0].origins};
  std::unordered_set<Value> tiles, tensors;
  for (size_t i = 0; i < schedules.size(); ++i) {
    const Stage& stage = chain.stages[i];
    const KernelReport part = describe(stage, schedules[i]);
    report.schedule += (i == 0 ? "" : "; ") + part.schedule;
    report.operations += part.operations * typical_size(chain.chain->repeats(i, schedules.size())
                                                            ? Axes{*chain.block, chain.chain->slice}
                                                            : Axes{*chain.block});
    for (const Expr& load : stage.loads()) tensors.insert(loaded(load));
    for (const Stage::Store& store : stage.stores)
      (i + 1 < schedules.size() ? tiles : tensors).insert(store.target);
  }
  for (const Value& tensor : tensors)
    report.bytes_moved += tiles.contains(tensor) ? 0 : typical_size(tensor) * bits(tensor.dtype()) / 8;
  return report;
}

KernelReport describe(const Stage& stage, const Schedule& schedule) {
  const bool contraction = schedule.contraction;
  KernelReport report{contraction                ? "contraction"
                      : stage.ordered            ? "scatter"
                      : stage.reductions.empty() ? "pointwise"
                                                 : "reduction",
                      stage.origins, to_string(schedule)};
  for (const Stage::Reduction& reduction : stage.reductions)
    report.operations +=
        typical_size(reduction.axes) * (contraction ? 2 : 1 + arithmetic_cost(reduction.term[0]));

  std::vector<Expr> at_point;
  for (const Stage::Store& store : stage.stores) {
    if (store.inner.empty()) {
      at_point.push_back(store.value);
    } else {
      report.operations += typical_size(store.inner) * arithmetic_cost(store.value);
    }
    report.bytes_moved += typical_size(stage.axes + store.inner) * bits(store.target.dtype()) / 8;
  }
  report.operations = (report.operations + arithmetic_cost(at_point)) * typical_size(stage.axes);
  // A slice or a gather reads only part of its tensor.
  std::unordered_map<Value, int64_t> reads;
  for (const Expr& load : stage.loads()) {
    int64_t& count = reads[loaded(load)];
    int64_t points = 1;
    for (const Expr& axis : find_all(load, Op::Variable)) points *= typical(axis.arg(0));
    count = std::min(count + points, typical_size(loaded(load)));
  }
  for (const auto& [tensor, count] : reads) report.bytes_moved += count * bits(tensor.dtype()) / 8;
  return report;
}

}  // namespace gingham::codegen
