#pragma once

#include "devices/discovery/catalog.h"

namespace gingham::devices {

/// For each device, the position of the first one that is the same hardware. Cards are matched by PCI
/// address, or failing that by UUID, never by name. All CPU devices are one.
std::vector<size_t> find_cards(std::span<const Candidate> devices);

/// The positions of the devices, the best first: GPUs before CPUs, supported before experimental, discrete
/// before integrated, the most memory, the first listed. Drivers of one card, and CPU devices, go by their
/// measured speed. Unusable devices come last.
std::vector<size_t> rank(std::span<const Candidate> devices);

}  // namespace gingham::devices
