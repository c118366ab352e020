#include "devices/discovery/ranking.h"

#include <algorithm>
#include <tuple>

#include "support/containers.h"

namespace gingham::devices {
namespace {

bool same_hardware(const Candidate& a, const Candidate& b) {
  if (a.type == Type::Cpu || b.type == Type::Cpu) return a.type == b.type;
  if (!a.pci.empty() && !b.pci.empty()) return a.pci == b.pci;
  return a.uuid == b.uuid && a.uuid.find_first_not_of('0') != std::string::npos;
}

/// NVIDIA's two drivers tie on the self-test's product, but whole networks are faster under OpenCL.
double expected_speed(const Candidate& device) {
  return device.gflops * (device.target.features.ptx ? 1.2 : 1);
}

}  // namespace

std::vector<size_t> find_cards(std::span<const Candidate> devices) {
  auto cards = iota_vector<size_t>(devices.size());
  for (size_t i = 0; i < devices.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const size_t first = std::min(cards[i], cards[j]), second = std::max(cards[i], cards[j]);
      if (same_hardware(devices[i], devices[j])) std::ranges::replace(cards, second, first);
    }
  }
  return cards;
}

std::vector<size_t> rank(std::span<const Candidate> devices) {
  // Drivers disagree about one card: each reports its own memory, and some OpenCL ones take any GPU for
  // discrete.
  const std::vector<size_t> cards = find_cards(devices);
  std::vector<Type> types(devices.size(), Type::Discrete);
  std::vector<int64_t> memories(devices.size(), 0);
  for (size_t i = 0; i < devices.size(); ++i) {
    types[cards[i]] = std::max(types[cards[i]], devices[i].type);
    memories[cards[i]] = std::max(memories[cards[i]], devices[i].memory_bytes);
  }
  auto order = iota_vector<size_t>(devices.size());
  std::ranges::sort(order, {}, [&](size_t i) {
    const Candidate& device = devices[i];
    const bool cpu = device.type == Type::Cpu;
    return std::tuple(device.tier == Tier::Unusable, cpu, cpu ? Tier::Supported : device.tier,
                      types[cards[i]], -memories[cards[i]], cards[i], -expected_speed(device), i);
  });
  return order;
}

}  // namespace gingham::devices
