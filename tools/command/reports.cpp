#include "reports.h"

namespace gingham::command {

Json to_json(const KernelReport& kernel) {
  return {{"kind", kernel.kind},
          {"layers", kernel.layers},
          {"schedule", kernel.schedule},
          {"operations", kernel.operations},
          {"bytes_moved", kernel.bytes_moved}};
}

std::string layer_list(const KernelReport& kernel) {
  const std::vector<std::string>& layers = kernel.layers;
  if (layers.size() <= 4) return fmt::to_string(fmt::join(layers, ", "));
  return fmt::format("{}, {} more, {}", layers.front(), layers.size() - 2, layers.back());
}

}  // namespace gingham::command
