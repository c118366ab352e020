#pragma once

#define VK_NO_PROTOTYPES
#define VULKAN_HPP_NO_SETTERS
#define VULKAN_HPP_NO_SMART_HANDLE
#define VULKAN_HPP_NO_SPACESHIP_OPERATOR
#include <glslang/build_info.h>

#include <mutex>
#include <vulkan/vulkan_raii.hpp>

#include "devices/description.h"

#if defined(VK_KHR_cooperative_matrix) && GLSLANG_VERSION_MAJOR >= 14
#define GINGHAM_COOPERATIVE_MATRIX
#endif

// What the files of this folder share.

namespace gingham::devices::vulkan {

/// The loader is opened at run time, so a machine without one still has OpenCL.
struct Instance {
  explicit Instance(const DriverOptions& options);

  /// Throws a DeviceError if the validation layer has said anything since the last call.
  void check_validation();

  DriverOptions options;
  std::mutex mutex;
  std::string messages;
  vk::raii::Context loader;
  vk::raii::Instance handle = nullptr;
  vk::raii::DebugUtilsMessengerEXT messenger = nullptr;
};

bool has_extension(const vk::raii::PhysicalDevice& device, std::string_view extension);

/// Whether a pipeline may ask for a size of subgroup.
bool can_choose_subgroup_size(const vk::raii::PhysicalDevice& device);

/// A queue family that runs kernels, and if possible no graphics: beside those, NVIDIA's compute units keep
/// most of their local memory back.
std::optional<uint32_t> compute_family(const vk::raii::PhysicalDevice& device);

std::shared_ptr<Device> open(std::shared_ptr<Instance> instance, const vk::raii::PhysicalDevice& physical,
                             const Description& description);

}  // namespace gingham::devices::vulkan
