#include "codegen/listings.h"
#include <fmt/core.h>

namespace gingham::codegen {

void Listings::dump(const std::string& file, const Graph& graph) {
  if (enabled_) texts_[file] += printer_.text(graph);
}

void Listings::dump(const std::string& file, const Program& program) {
  if (enabled_) texts_[file] += to_string(program);
}

void Listings::dump_stages(const std::string& file, Tasks& tasks) {
  if (!enabled_) return;
  std::string& text = texts_[file];
  for (const ScheduledKernel* kernel : kernels_of(tasks)) {
    if (kernel->pipeline.attention) text += "attention, ending in ";
    for (size_t i = 0; i < kernel->schedules.size(); ++i)
      text += fmt::format("{}  schedule {}\n", to_string(kernel->pipeline.stages[i], printer_),
                          to_string(kernel->schedules[i]));
    if (kernel->number) text += fmt::format("  in kernel {}\n", *kernel->number);
  }
}

void Listings::dump_kernels(const std::string& file, Tasks& tasks) {
  if (!enabled_) return;
  std::string& text = texts_[file];
  for (const ScheduledKernel* kernel : kernels_of(tasks)) {
    if (kernel->number)
      text += fmt::format("# kernel {}\n{}", *kernel->number, to_string(kernel->lowered.kernel));
  }
}

std::vector<Listing> Listings::files() const {
  std::vector<Listing> files;
  for (const auto& [name, text] : texts_) files.push_back({name, text});
  return files;
}

}  // namespace gingham::codegen
