#include "devices/opencl/builder.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "devices/pocl/sequencer.h"
#include "devices/pocl/setup.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/os/quotas.h"
#include "support/parallel.h"

namespace gingham::devices::opencl {
namespace {

constexpr const char* kOptions = "-cl-std=CL1.2 -w";
constexpr std::string_view kPrefix = "gingham_";

/// A cached group is reused if it has at least 1 in this many of the wanted kernels. Reuse saves their
/// compilation once, but costs one more program at each start.
constexpr size_t kLeastShare = 4;
/// Kernels that are worth a thread, and so a program, of their own.
constexpr size_t kKernelsPerThread = 3;

std::string prefix_for(Hash kernel) { return fmt::format("g{}_", kernel.hex()); }
std::string entry_name(Hash kernel) { return prefix_for(kernel) + "kernel"; }

/// The source with names at file scope that no other kernel has.
std::string renamed(std::string text, Hash kernel) {
  const std::string prefix = prefix_for(kernel);
  for (size_t at = 0; (at = text.find(kPrefix, at)) != text.npos;) text.replace(at, kPrefix.size(), prefix);
  return text + '\n';
}

using Kernels = std::map<Hash, const KernelSource*>;

std::vector<Hash> members(const std::string& group, const Kernels& among) {
  std::vector<Hash> found;
  for (const auto& [kernel, source] : among) {
    if (group.find(entry_name(kernel)) != group.npos) found.push_back(kernel);
  }
  return found;
}

/// The texts of the groups that the kernels were last built in. The cache leads from a kernel to its group's
/// name, and from that to the text.
std::vector<std::string> cached_groups(const KernelCache& cache, const Kernels& kernels) {
  std::set<std::string> names;
  for (const auto& [kernel, source] : kernels) {
    if (auto name = cache.load(kernel)) names.insert(std::move(*name));
  }
  std::vector<std::string> groups;
  for (const std::string& name : names) {
    if (auto text = cache.load(hash_text(name))) groups.push_back(std::move(*text));
  }
  return groups;
}

}  // namespace

Builder::Builder(cl::Context context, cl::Device device, const Handle& handle, const Description& description)
    : context_(std::move(context)),
      device_(std::move(device)),
      handle_(handle),
      groups_("groups/" + description.compiler()),
      programs_(fmt::format("programs/{}/{}", description.compiler(), kOptions)) {}

cl::Program Builder::build_program(const cl::Context& context, const std::string& text) const {
  // PoCL caches its own machine code, and would compile each kernel once more to give a binary.
  const bool binaries = !handle_.native;
  const Hash key = hash_text(text);
  if (const auto binary = binaries ? programs_.load(key) : std::nullopt) {
    try {
      cl::Program program(context, {device_}, cl::Program::Binaries{{binary->begin(), binary->end()}});
      program.build(device_, kOptions);
      return program;
    } catch (const cl::Error& error) {
      log_message(LogLevel::Info, "the driver refused a cached program: {}", explain(error));
    }
  }
  cl::Program program(context, text);
  try {
    program.build(device_, kOptions);
  } catch (const cl::BuildError&) {
    fail<DeviceError>("a kernel did not build:\n{}", program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
  if (binaries) {
    const std::vector<unsigned char> binary = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
    if (!binary.empty()) programs_.store(key, std::string(binary.begin(), binary.end()));
  }
  return program;
}

Sequencer Builder::build_sequencer(std::span<const KernelSource> sources) const {
  std::string text = "#define GINGHAM_CALLED\n";
  std::vector<std::string> functions;
  for (const KernelSource& source : sources) {
    const Hash kernel{functions.size()};
    text += renamed(source.text, kernel);
    functions.push_back(prefix_for(kernel) + "group");
  }
  text +=
      sequencer_source(sources, functions, static_cast<int64_t>(device_.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()));
  Sequencer sequencer{{.name = "sequence"}};
  if (handle_.pocl_cache) {
    const std::string compiler = device_.getInfo<CL_DEVICE_NAME>() + device_.getInfo<CL_DRIVER_VERSION>();
    sequencer.checksum.emplace(*handle_.pocl_cache, mix(hash_text(compiler), hash_text(text)));
    sequencer.entry.name = sequencer.checksum->kernel_name();
    text = fmt::format("#define sequence {}\n{}", sequencer.entry.name, text);
  }
  sequencer.entry.program = build_program(pocl_context(device_), text);
  count_pocl_source(text.size());
  if (sequencer.checksum) sequencer.checksum->update();
  return sequencer;
}

std::vector<Entry> Builder::build(std::span<const KernelSource> sources) const {
  if (handle_.pocl_cache) handle_.pocl_cache->maintain();
  std::vector<Hash> keys;
  Kernels missing;
  for (const KernelSource& source : sources) missing[keys.emplace_back(hash_text(source.text))] = &source;
  const size_t wanted = missing.size();

  std::map<Hash, cl::Program> programs;
  const auto adopt = [&](const std::string& text, const cl::Program& program) {
    for (const Hash kernel : members(text, missing)) {
      programs[kernel] = program;
      missing.erase(kernel);
    }
  };
  const size_t threads = handle_.parallel ? usable_cores() : 1;

  const std::vector<std::string> groups = cached_groups(groups_, missing);
  const auto supply = [&](const std::string& group) { return members(group, missing).size(); };
  while (!groups.empty() && !missing.empty()) {
    const std::string& best = *std::ranges::max_element(groups, {}, supply);
    if (supply(best) * kLeastShare * threads < wanted) break;
    adopt(best, build_program(context_, best));
  }

  if (!missing.empty())
    log_message(LogLevel::Info, "building {} of {} OpenCL kernels", missing.size(), wanted);
  std::vector<Kernels> shares(
      std::min(threads, (missing.size() + kKernelsPerThread - 1) / kKernelsPerThread));
  for (size_t i = 0; const auto& kernel : missing) shares[i++ % shares.size()].insert(kernel);
  std::mutex mutex;
  parallel_for(shares.size(), [&](size_t share) {
    const Kernels& fresh = shares[share];
    const auto build_group = [&](const std::string& text) {
      const cl::Program program = build_program(context_, text);
      const std::lock_guard lock(mutex);
      adopt(text, program);
    };
    std::string text;
    for (const auto& [kernel, source] : fresh) text += renamed(source->text, kernel);
    try {
      build_group(text);
      const std::string name = hash_text(text).hex();
      groups_.store(hash_text(name), text);
      for (const auto& [kernel, source] : fresh) groups_.store(kernel, name);
    } catch (const DeviceError&) {
      if (fresh.size() == 1) throw;
      // Alone, a kernel at fault is reported with its own line numbers.
      for (const auto& [kernel, source] : fresh) build_group(renamed(source->text, kernel));
    }
  });

  std::vector<Entry> entries;
  for (const Hash key : keys) entries.push_back({programs[key], entry_name(key)});
  return entries;
}

}  // namespace gingham::devices::opencl
