#include "runtime/cache/program_cache.h"

#include "codegen/schedule/ranking.h"
#include "devices/kernel_cache.h"
#include "runtime/cache/serialization.h"
#include "support/log.h"
#include "support/os/system.h"

namespace gingham::runtime {
namespace {

/// Whether the compiler has something to tell on its way, which a program from the cache would not.
bool has_remarks(const codegen::Options& options) {
  return log_enabled(LogLevel::Debug) || (options.choices && options.choices->launches);
}

/// Writes all that a program depends on. False if it is not one for the cache.
bool write_key(FlatWriter& key, const ir::Graph& graph, const ir::Target& target, codegen::Options options) {
  try {
    key.write(std::tie(graph, target));
    if (const auto* choices = std::exchange(options.choices, nullptr))
      key.write(std::tie(choices->scope, choices->wanted, choices->by_lot));
    key.write(options);
    return true;
  } catch (const NotFlat&) {
    return false;
  }
}

}  // namespace

codegen::Program compile_cached(const ir::Graph& graph, const ir::Target& target,
                                const codegen::Options& options, std::chrono::milliseconds worth_keeping) {
  constexpr size_t kLargestEntry = 32 << 20;
  const std::string build = build_identity();
  FlatWriter key;
  if (build.empty() || has_remarks(options) || !write_key(key, graph, target, options))
    return codegen::compile(graph, target, options);
  const devices::KernelCache cache("plans/" + build);
  const Hash name = hash_text(key.bytes);
  if (const std::optional<std::string> entry = cache.load(name)) {
    log_message(LogLevel::Info, "the plan is in the cache");
    return FlatReader(*entry, key.constants).read<codegen::Program>();
  }

  const auto start = std::chrono::steady_clock::now();
  codegen::Program program = codegen::compile(graph, target, options);
  if (std::chrono::steady_clock::now() - start < worth_keeping) return program;
  try {
    FlatWriter entry(key.constants);
    entry.write(program);
    if (entry.bytes.size() <= kLargestEntry) cache.store(name, entry.bytes);
  } catch (const NotFlat&) {
    log_message(LogLevel::Info, "the plan is not one that can be cached");
  }
  return program;
}

}  // namespace gingham::runtime
