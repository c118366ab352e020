#include "runtime/cache/program_cache.h"

#include "codegen/schedule/ranking.h"
#include "devices/kernel_cache.h"
#include "runtime/cache/serialization.h"
#include "support/log.h"
#include "support/os/system.h"

namespace gingham::runtime {

codegen::Program compile_cached(const ir::Graph& graph, const ir::Target& target,
                                const codegen::Options& options, std::chrono::milliseconds worth_keeping) {
  constexpr size_t kLargestEntry = 32 << 20;
  const std::string build = build_identity();
  // A cached program would neither log the compiler's decisions nor offer a tuner its candidates.
  const bool observed = log_enabled(LogLevel::Debug) || (options.choices && options.choices->launches);
  const auto key = build.empty() || observed ? std::nullopt : make_key(graph, target, options);
  if (!key) return codegen::compile(graph, target, options);
  const devices::KernelCache cache("plans/" + build);
  if (std::optional<std::string> entry = cache.load(key->hash)) {
    log_message(LogLevel::Info, "the plan is in the cache");
    return deserialize(std::move(*entry), key->constants);
  }

  const auto start = std::chrono::steady_clock::now();
  codegen::Program program = codegen::compile(graph, target, options);
  if (std::chrono::steady_clock::now() - start < worth_keeping) return program;
  const std::optional<std::string> entry = serialize(program, key->constants);
  if (!entry) log_message(LogLevel::Info, "the plan is not one that can be cached");
  if (entry && entry->size() <= kLargestEntry) cache.store(key->hash, *entry);
  return program;
}

}  // namespace gingham::runtime
