#include <fmt/ranges.h>

#include <algorithm>

#include "devices/open.h"
#include "devices/vulkan/vk.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/os/quotas.h"

namespace gingham::devices::vulkan {
namespace {

bool lists(const std::vector<vk::ExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions,
                             [&](const auto& listed) { return name == listed.extensionName.data(); });
}

/// The parameters are C types in older headers, and C++ types in newer ones.
template <typename Severity, typename Kinds, typename Message>
VkBool32 on_validation_message(Severity /*severity*/, Kinds /*kinds*/, const Message* message, void* user) {
  Instance& instance = *static_cast<Instance*>(user);
  log_message(LogLevel::Warning, "Vulkan validation: {}", message->pMessage);
  const std::lock_guard lock(instance.mutex);
  instance.messages.append("\n").append(message->pMessage);
  return VK_FALSE;
}

template <typename T>
T properties(const vk::raii::PhysicalDevice& device) {
  return device.getProperties2<vk::PhysicalDeviceProperties2, T>().template get<T>();
}

template <typename T>
T features(const vk::raii::PhysicalDevice& device) {
  return device.getFeatures2<vk::PhysicalDeviceFeatures2, T>().template get<T>();
}

/// The largest heap on the device.
uint32_t main_heap(const vk::PhysicalDeviceMemoryProperties& memory) {
  const auto heaps = std::span(memory.memoryHeaps).first(memory.memoryHeapCount);
  const auto merit = [](const vk::MemoryHeap& heap) {
    return heap.flags & vk::MemoryHeapFlagBits::eDeviceLocal ? heap.size : 0;
  };
  return std::ranges::max_element(heaps, {}, merit) - heaps.begin();
}

class VulkanAdapter final : public Adapter {
 public:
  VulkanAdapter(std::shared_ptr<Instance> instance, vk::raii::PhysicalDevice device)
      : instance_(std::move(instance)), device_(std::move(device)) {}

  std::shared_ptr<Device> open(const Description& description) const override {
    return vulkan::open(instance_, device_, description);
  }

  std::optional<Capacity> capacity() const override {
    using Memory = vk::PhysicalDeviceMemoryProperties2;
    using Budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT;
    if (!has_extension(device_, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) return std::nullopt;
    const auto answer = device_.getMemoryProperties2<Memory, Budget>();
    const vk::PhysicalDeviceMemoryProperties& memory = answer.get<Memory>().memoryProperties;
    const uint32_t heap = main_heap(memory);
    const auto free =
        static_cast<int64_t>(answer.get<Budget>().heapBudget[heap] - answer.get<Budget>().heapUsage[heap]);
    return Capacity{std::max<int64_t>(free, 0), static_cast<int64_t>(memory.memoryHeaps[heap].size)};
  }

 private:
  std::shared_ptr<Instance> instance_;
  vk::raii::PhysicalDevice device_;
};

/// 0 if the driver does not say.
uint32_t compute_units(const vk::raii::PhysicalDevice& device, Type type) {
  if (type == Type::Cpu) return usable_cores();
  if (has_extension(device, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    return properties<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>(device).shaderSMCount;
  }
  if (has_extension(device, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    return properties<vk::PhysicalDeviceShaderCoreProperties2AMD>(device).activeComputeUnitCount;
  }
  return 0;
}

/// Of full subgroups that can shuffle; 0 if the driver cannot promise one.
int find_subgroup_size(const vk::raii::PhysicalDevice& device, std::string_view vendor) {
  constexpr uint32_t kLargestGroup = 256;
  const auto subgroup = properties<vk::PhysicalDeviceSubgroupProperties>(device);
  if (!(subgroup.supportedStages & vk::ShaderStageFlagBits::eCompute) ||
      !(subgroup.supportedOperations & vk::SubgroupFeatureFlagBits::eShuffle) ||
      !has_extension(device, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME))
    return 0;
  const auto control = features<vk::PhysicalDeviceSubgroupSizeControlFeatures>(device);
  if (!control.subgroupSizeControl || !control.computeFullSubgroups) return 0;
  const auto sizes = properties<vk::PhysicalDeviceSubgroupSizeControlProperties>(device);
  if (!can_choose_subgroup_size(device))
    return sizes.minSubgroupSize == sizes.maxSubgroupSize ? static_cast<int>(subgroup.subgroupSize) : 0;
  const uint32_t size =
      std::clamp(vendor == "Intel" ? 16u : 32u, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  return sizes.maxComputeWorkgroupSubgroups >= kLargestGroup / size ? static_cast<int>(size) : 0;
}

/// The largest product of float16 factors with float32 sums; zeros if there is none.
std::array<int, 3> find_matrix_shape([[maybe_unused]] const vk::raii::PhysicalDevice& device) {
  std::array<int, 3> best{};
#ifdef GINGHAM_COOPERATIVE_MATRIX
  if (!has_extension(device, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) ||
      !has_extension(device, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME) ||
      !has_extension(device, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME) ||
      !features<vk::PhysicalDeviceShaderFloat16Int8Features>(device).shaderFloat16 ||
      !features<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>(device).cooperativeMatrix)
    return best;
  using Component = vk::ComponentTypeKHR;
  for (const vk::CooperativeMatrixPropertiesKHR& kind : device.getCooperativeMatrixPropertiesKHR()) {
    const std::array shape{static_cast<int>(kind.MSize), static_cast<int>(kind.NSize),
                           static_cast<int>(kind.KSize)};
    if (kind.AType == Component::eFloat16 && kind.BType == Component::eFloat16 &&
        kind.CType == Component::eFloat32 && kind.ResultType == Component::eFloat32 &&
        kind.scope == vk::ScopeKHR::eSubgroup &&
        std::ranges::all_of(shape, [](int size) { return size == 8 || size == 16; }))
      best = std::max(best, shape);
  }
#endif
  return best;
}

ir::Target find_target(const vk::raii::PhysicalDevice& device, const Description& description) {
  const auto subgroup = properties<vk::PhysicalDeviceSubgroupProperties>(device);
  ir::Target target{ir::Language::Glsl, unknown_family()};
  target.family.compute_units = static_cast<int>(compute_units(device, description.type));
  target.family.subgroup_size = static_cast<int>(subgroup.subgroupSize);

  const vk::PhysicalDeviceLimits given = device.getProperties().limits;
  ir::Limits& limits = target.limits;
  limits.group_size =
      static_cast<int>(std::min(given.maxComputeWorkGroupInvocations, given.maxComputeWorkGroupSize[0]));
  limits.local_memory_bytes = given.maxComputeSharedMemorySize;
  for (size_t axis = 0; axis < 3; ++axis) {
    limits.groups[axis] = std::min<int64_t>(given.maxComputeWorkGroupCount[axis], INT32_MAX);
  }
  limits.bindings = static_cast<int>(std::min<uint32_t>(
      {given.maxPerStageDescriptorStorageBuffers, given.maxDescriptorSetStorageBuffers, INT32_MAX}));
  limits.allocation_bytes = static_cast<int64_t>(
      std::min<uint64_t>(properties<vk::PhysicalDeviceMaintenance3Properties>(device).maxMemoryAllocationSize,
                         description.memory_bytes));
  limits.binding_bytes = std::min<int64_t>(given.maxStorageBufferRange, limits.allocation_bytes);
  limits.binding_alignment =
      std::max<int64_t>(16, static_cast<int64_t>(given.minStorageBufferOffsetAlignment));

  limits.allocations = static_cast<int>(std::min<uint32_t>(given.maxMemoryAllocationCount, INT32_MAX));
  limits.scalars = static_cast<int>(given.maxPushConstantsSize / sizeof(int32_t));
  limits.subgroup_size = find_subgroup_size(device, description.vendor);

  const vk::PhysicalDeviceFeatures core = device.getFeatures();
  target.features = {
      // Kernels compute in float32, and only store 16 bits.
      .fp16 = features<vk::PhysicalDevice16BitStorageFeatures>(device).storageBuffer16BitAccess != 0,
      .fp64 = core.shaderFloat64 != 0,
      .int64 = core.shaderInt64 != 0,
      .subgroups = limits.subgroup_size > 0,
      .float_controls =
          has_extension(device, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME) &&
          properties<vk::PhysicalDeviceFloatControlsProperties>(device).shaderSignedZeroInfNanPreserveFloat32,
  };
  if (target.features.fp16 && target.features.subgroups)
    target.features.matrix_shape = find_matrix_shape(device);
  target.features.matrix_units = target.features.matrix_shape[0] > 0;
  return target;
}

Description describe(const vk::raii::PhysicalDevice& device) {
  const vk::PhysicalDeviceProperties basic = device.getProperties();
  Description d;
  d.api = Api::Vulkan;
  d.name = basic.deviceName.data();
  d.type = basic.deviceType == vk::PhysicalDeviceType::eDiscreteGpu ? Type::Discrete
           : basic.deviceType == vk::PhysicalDeviceType::eCpu       ? Type::Cpu
                                                                    : Type::Integrated;
  d.vendor = basic.vendorID == VK_VENDOR_ID_MESA ? "Mesa" : vendor_name(basic.vendorID);
  if (d.vendor.empty()) d.vendor = fmt::format("{:#06x}", basic.vendorID);
  d.driver = "unknown";
  d.driver_version = std::to_string(basic.driverVersion);
  const vk::PhysicalDeviceMemoryProperties memory = device.getMemoryProperties();
  d.memory_bytes = static_cast<int64_t>(memory.memoryHeaps[main_heap(memory)].size);
  if (basic.apiVersion < VK_API_VERSION_1_1) {
    d.target = {ir::Language::Glsl, unknown_family()};
    d.obstacle = "Vulkan 1.1 is needed, and the driver has 1.0";
    return d;
  }
  if (has_extension(device, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) {
    const auto driver = properties<vk::PhysicalDeviceDriverProperties>(device);
    d.driver = driver.driverName.data();
    if (driver.driverInfo[0] != 0) d.driver_version = driver.driverInfo.data();
  }
  if (has_extension(device, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) {
    const auto bus = properties<vk::PhysicalDevicePCIBusInfoPropertiesEXT>(device);
    d.pci = pci_address(bus.pciDomain, bus.pciBus, bus.pciDevice, bus.pciFunction);
  }
  const auto ids = properties<vk::PhysicalDeviceIDProperties>(device);
  d.uuid = fmt::format("{:02x}", fmt::join(ids.deviceUUID, ""));
  d.target = find_target(device, d);
  if (!compute_family(device)) d.obstacle = "it has no queue for compute work";
  return d;
}

}  // namespace

Instance::Instance(const DriverOptions& driver_options) : options(driver_options) {
  const vk::ApplicationInfo application("gingham", 0, "gingham", 0, VK_API_VERSION_1_1);
  vk::InstanceCreateFlags flags;
  std::vector<const char*> layers, extensions;
  if (lists(loader.enumerateInstanceExtensionProperties(), VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    flags = vk::InstanceCreateFlagBits::eEnumeratePortabilityKHR;
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
  }
  const auto synchronization = vk::ValidationFeatureEnableEXT::eSynchronizationValidation;
  const vk::ValidationFeaturesEXT validation(synchronization);
  if (options.validate) {
    layers.push_back("VK_LAYER_KHRONOS_validation");
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    extensions.push_back(VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME);
  }
  handle = vk::raii::Instance(
      loader, {flags, &application, layers, extensions, options.validate ? &validation : nullptr});
  if (options.validate) {
    using Severity = vk::DebugUtilsMessageSeverityFlagBitsEXT;
    vk::DebugUtilsMessengerCreateInfoEXT listener({}, Severity::eWarning | Severity::eError,
                                                  vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation);
    listener.pfnUserCallback = on_validation_message;
    listener.pUserData = this;
    messenger = vk::raii::DebugUtilsMessengerEXT(handle, listener);
  }
}

void Instance::check_validation() {
  if (!options.validate) return;
  const std::lock_guard lock(mutex);
  if (!messages.empty()) fail<DeviceError>("the validation layer objects:{}", std::exchange(messages, {}));
}

bool has_extension(const vk::raii::PhysicalDevice& device, std::string_view extension) {
  return lists(device.enumerateDeviceExtensionProperties(), extension);
}

bool can_choose_subgroup_size(const vk::raii::PhysicalDevice& device) {
  return has_extension(device, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME) &&
         (properties<vk::PhysicalDeviceSubgroupSizeControlProperties>(device).requiredSubgroupSizeStages &
          vk::ShaderStageFlagBits::eCompute);
}

std::optional<uint32_t> compute_family(const vk::raii::PhysicalDevice& device) {
  const std::vector<vk::QueueFamilyProperties> families = device.getQueueFamilyProperties();
  for (const vk::QueueFlags avoided : {vk::QueueFlags(vk::QueueFlagBits::eGraphics), vk::QueueFlags()}) {
    for (uint32_t i = 0; i < families.size(); ++i) {
      if ((families[i].queueFlags & vk::QueueFlagBits::eCompute) && !(families[i].queueFlags & avoided))
        return i;
    }
  }
  return std::nullopt;
}

Discovery discover(const DriverOptions& options) {
  Discovery found;
  try {
    const auto instance = std::make_shared<Instance>(options);
    for (vk::raii::PhysicalDevice& device : instance->handle.enumeratePhysicalDevices()) {
      Description description = describe(device);
      description.index = static_cast<int>(found.devices.size());
      description.adapter = std::make_shared<VulkanAdapter>(instance, std::move(device));
      found.devices.push_back(std::move(description));
    }
  } catch (const vk::IncompatibleDriverError&) {
    found.problems.emplace_back("no Vulkan driver could be loaded");
  } catch (const std::runtime_error& error) {
    found.problems.push_back(fmt::format("Vulkan did not start: {}", error.what()));
  }
  return found;
}

}  // namespace gingham::devices::vulkan
