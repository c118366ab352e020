#include "devices/memory_provider.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/fail.h"
#include "support/log.h"
#include "support/os/system.h"

namespace gingham::devices {
namespace {

std::optional<Capacity> ask_sysfs(const std::filesystem::path& card, int64_t memory_bytes) {
  const auto total = read_line(card / "mem_info_vram_total"), used = read_line(card / "mem_info_vram_used");
  if (!total || !used) return std::nullopt;
  const int64_t bytes = std::atoll(total->c_str());
  // An integrated GPU has only a little set aside there, and its driver takes the rest from the system.
  if (bytes < memory_bytes / 2) return std::nullopt;
  return Capacity{bytes - std::atoll(used->c_str()), bytes};
}

std::optional<Capacity> ask_nvml(const std::string& library, const std::string& pci) {
  struct Memory {
    uint64_t total, free, used;
  };
  const auto start = reinterpret_cast<int (*)()>(find_symbol(library, "nvmlInit_v2"));
  const auto find = reinterpret_cast<int (*)(const char*, void**)>(
      find_symbol(library, "nvmlDeviceGetHandleByPciBusId_v2"));
  const auto measure =
      reinterpret_cast<int (*)(void*, Memory*)>(find_symbol(library, "nvmlDeviceGetMemoryInfo"));
  const auto stop = reinterpret_cast<int (*)()>(find_symbol(library, "nvmlShutdown"));
  if (!start || !find || !measure || !stop || start() != 0) return std::nullopt;
  void* card = nullptr;
  Memory memory{};
  const bool answered = find(pci.c_str(), &card) == 0 && measure(card, &memory) == 0;
  stop();
  if (!answered) return std::nullopt;
  return Capacity{static_cast<int64_t>(memory.free), static_cast<int64_t>(memory.total)};
}

}  // namespace

MemoryProvider::MemoryProvider(Description device, std::string_view wanted, Machine machine)
    : device_(std::move(device)), machine_(std::move(machine)), name_(wanted) {
  if (!wanted.empty() && std::ranges::count(kMemoryProviders, wanted) == 0) {
    fail("unknown memory provider '{}'; the providers are {}", wanted,
         fmt::join(std::span(kMemoryProviders), ", "));
  }
  const auto fits = [&](std::string_view provider) { return ask(provider, 0).has_value(); };
  if (!wanted.empty() && fits(wanted)) return;
  name_ = *std::ranges::find_if(kMemoryProviders, fits);
  if (!wanted.empty()) {
    log_once(LogLevel::Warning,
             fmt::format("the memory provider {} does not fit {}; using {}", wanted, device_.id(), name_));
  }
}

Capacity MemoryProvider::capacity(int64_t reserved) const {
  const std::optional<Capacity> answer = ask(name_, reserved);
  return answer ? *answer : *ask("ledger", reserved);
}

std::optional<Capacity> MemoryProvider::ask(std::string_view provider, int64_t reserved) const {
  if (provider == "ledger") return Capacity{device_.memory_bytes - reserved, device_.memory_bytes};
  if (provider == (device_.api == Api::Vulkan ? "vulkan-budget" : "amd-opencl") && device_.adapter) {
    return device_.adapter->capacity();
  }
  if (device_.pci.empty()) return std::nullopt;
  if (provider == "amdgpu-sysfs")
    return ask_sysfs(machine_.pci_devices() / device_.pci, device_.memory_bytes);
  if (provider == "nvml" && device_.vendor == "NVIDIA") return ask_nvml(machine_.nvml_library, device_.pci);
  return std::nullopt;
}

}  // namespace gingham::devices
