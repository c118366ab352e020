#include "runtime/tune/tuning_cache.h"

#include <fmt/core.h>

#include <charconv>

#include "devices/kernel_cache.h"
#include "devices/library_gemm.h"
#include "ir/library_gemm.h"
#include "support/text.h"

namespace gingham::runtime {
namespace {

devices::KernelCache cache() { return devices::KernelCache("winners"); }

/// A line of any other form is from another build, and is skipped.
void read_lines(std::string_view text, std::map<Hash, std::string>& tuned) {
  constexpr size_t kDigits = 16;
  const auto read = [](const char* first, uint64_t& half) {
    return std::from_chars(first, first + kDigits, half, 16).ptr == first + kDigits;
  };
  for (const std::string_view line : split(text, '\n')) {
    Hash key;
    if (line.find(' ') == 2 * kDigits && read(line.data(), key.high) && read(&line[kDigits], key.low) &&
        is_available(line.substr(2 * kDigits + 1)))
      tuned[key] = line.substr(2 * kDigits + 1);
  }
}

}  // namespace

bool is_available(std::string_view schedule) {
  return schedule != ir::kLibraryGemm || devices::has_library_gemm();
}

TuningCache::TuningCache(const ModelInfo& model, std::string_view shipped, std::string_view device,
                         const ir::Target& target) {
  entry_ = choices_->scope = hash_text(fmt::format("{}/{}/{}/{}", device, static_cast<int>(target.language),
                                                   target.family.name, target.family.compute_units));
  // Other weights in the same layers take the same time.
  for (const LayerInfo& layer : model.layers)
    entry_ = mix(mix(entry_, hash_text(layer.kind)), layer.parameters);
  read_lines(shipped, choices_->wanted);
  read_lines(cache().load(entry_).value_or(""), choices_->wanted);
}

void TuningCache::add(const std::map<Hash, std::string>& found) {
  // Another process may have tuned other sizes meanwhile.
  read_lines(cache().load(entry_).value_or(""), choices_->wanted);
  for (const auto& [key, schedule] : found) choices_->wanted[key] = schedule;
  cache().store(entry_, text());
}

std::string TuningCache::text() const {
  std::string lines;
  for (const auto& [key, schedule] : choices_->wanted) lines += fmt::format("{} {}\n", key.hex(), schedule);
  return lines;
}

}  // namespace gingham::runtime
