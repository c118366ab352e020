#include "api/precision.h"

#include <fmt/ranges.h>
#include <gingham/session.h>

#include "support/fail.h"

namespace gingham {

std::vector<std::string> precision_names() { return {"fp32", "fp16", "bf16", "auto"}; }

DType storage_type(std::string_view precision, const ir::Target& device) {
  if (precision == "fp32") return DType::Float32;
  if (precision == "fp16") return DType::Float16;
  if (precision == "bf16") return DType::BFloat16;
  if (precision != "auto")
    fail("unknown precision '{}'; the precisions are {}", precision, fmt::join(precision_names(), ", "));
  // OpenCL always stores halves directly. Vulkan without the feature needs two atomic operations for each.
  const bool gains = !device.family.cpu && (device.language == ir::Language::OpenCL || device.features.fp16);
  return gains ? DType::Float16 : DType::Float32;
}

}  // namespace gingham
