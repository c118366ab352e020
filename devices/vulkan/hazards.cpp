#include "devices/vulkan/hazards.h"

#include <algorithm>

#include "support/containers.h"

namespace gingham::devices::vulkan {
namespace {

bool conflict(const Binding& a, const Binding& b) {
  return a.buffer == b.buffer && (a.written || b.written) && a.offset < b.offset + b.length &&
         b.offset < a.offset + a.length;
}

}  // namespace

std::vector<bool> place_barriers(std::span<const Dispatch> dispatches) {
  std::vector<bool> barriers;
  std::vector<Binding> in_flight;
  for (const Dispatch& dispatch : dispatches) {
    barriers.push_back(std::ranges::find_first_of(in_flight, dispatch.bindings, conflict) != in_flight.end());
    if (barriers.back()) in_flight.clear();
    append(in_flight, dispatch.bindings);
  }
  return barriers;
}

}  // namespace gingham::devices::vulkan
