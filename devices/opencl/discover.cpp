#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "devices/open.h"
#include "devices/pocl/cache.h"
#include "devices/pocl/sequencer.h"
#include "devices/pocl/setup.h"
#include "support/containers.h"
#include "support/text.h"

namespace gingham::devices::opencl {
namespace {

/// A query of an extension: absent if the driver refuses it.
template <typename T>
std::optional<T> query(const cl::Device& device, cl_device_info what) {
  T value{};
  if (clGetDeviceInfo(device(), what, sizeof value, &value, nullptr) != CL_SUCCESS) return std::nullopt;
  return value;
}

bool has_extension(const cl::Device& device, std::string_view extension) {
  const std::string all = device.getInfo<CL_DEVICE_EXTENSIONS>();
  return contains(split(all, ' '), extension);
}

class ClAdapter final : public Adapter {
 public:
  explicit ClAdapter(Handle handle) : handle_(std::move(handle)) {}

  std::shared_ptr<Device> open(const Description& description) const override {
    return opencl::open(handle_, description);
  }

  std::optional<Capacity> capacity() const override {
    if (!has_extension(handle_.device, "cl_amd_device_attribute_query")) return std::nullopt;
    // The free total and the largest free block, in KiB.
    const auto free = query<std::array<size_t, 2>>(handle_.device, CL_DEVICE_GLOBAL_FREE_MEMORY_AMD);
    if (!free) return std::nullopt;
    return Capacity{static_cast<int64_t>(free->front()) << 10,
                    static_cast<int64_t>(handle_.device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>())};
  }

 private:
  Handle handle_;
};

std::string find_pci_address(const cl::Device& device) {
  if (has_extension(device, "cl_khr_pci_bus_info")) {
    if (const auto bus = query<cl_device_pci_bus_info_khr>(device, CL_DEVICE_PCI_BUS_INFO_KHR)) {
      return pci_address(bus->pci_domain, bus->pci_bus, bus->pci_device, bus->pci_function);
    }
  }
  if (has_extension(device, "cl_amd_device_attribute_query")) {
    constexpr cl_device_info kTopology = 0x4037;
    // A kind (1 is PCIe) in the first word, and bus, device and function in the last three bytes.
    if (const auto bytes = query<std::array<uint8_t, 24>>(device, kTopology); bytes && bytes->front() == 1) {
      return pci_address(0, (*bytes)[21], (*bytes)[22], (*bytes)[23]);
    }
  }
  if (has_extension(device, "cl_nv_device_attribute_query")) {
    constexpr cl_device_info kBus = 0x4008, kSlot = 0x4009, kDomain = 0x400a;
    const auto bus = query<cl_uint>(device, kBus), slot = query<cl_uint>(device, kSlot);
    if (bus && slot)
      return pci_address(query<cl_uint>(device, kDomain).value_or(0), *bus, *slot >> 3, *slot & 7);
  }
  return "";
}

/// Of subgroups that can shuffle; 0 if the driver cannot promise one.
int find_subgroup_size(const cl::Device& device, bool ptx) {
  constexpr size_t kIntelSize = 16;
  if (ptx) return static_cast<int>(query<cl_uint>(device, CL_DEVICE_WARP_SIZE_NV).value_or(0));
  if (!has_extension(device, "cl_intel_subgroups") ||
      !has_extension(device, "cl_intel_required_subgroup_size"))
    return 0;
  const auto sizes = query<std::array<size_t, 16>>(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL);
  return sizes && contains(*sizes, kIntelSize) ? kIntelSize : 0;
}

ir::Target find_target(const cl::Device& device, bool cpu) {
  ir::Target target{ir::Language::OpenCL, unknown_family()};
  target.family.compute_units = static_cast<int>(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
  target.family.cpu = cpu;
  if (cpu) {
    target.family.vector_width = static_cast<int>(device.getInfo<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>());
    target.family.unit.local_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>());
  }

  constexpr int64_t kScalarBytes = 128, kBindingBytes = 16;
  ir::Limits& limits = target.limits;
  limits.group_size = static_cast<int>(std::min(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                                device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>().at(0)));
  limits.local_memory_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>());
  // OpenCL has no query for the grid, but GPUs have these limits.
  limits.groups = {INT32_MAX, cpu ? INT32_MAX : 65535, cpu ? INT32_MAX : 65535};
  limits.bindings =
      static_cast<int>((device.getInfo<CL_DEVICE_MAX_PARAMETER_SIZE>() - kScalarBytes) / kBindingBytes);
  limits.scalars = kScalarBytes / sizeof(cl_int);
  limits.allocations = INT32_MAX;
  limits.allocation_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
  limits.binding_bytes = limits.allocation_bytes;
  limits.binding_alignment = std::max<int64_t>(64, device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8);

  // PTX needs NVIDIA's own compiler, not only its card.
  const cl_uint generation = has_extension(device, "cl_nv_compiler_options")
                                 ? query<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV).value_or(0)
                                 : 0;
  constexpr cl_uint kKepler = 3, kVolta = 7;
  const bool ptx = generation >= kKepler;
  // Up to compute capability 3.0, an instruction has six bits for a register's number.
  if (generation > 0 &&
      std::pair(generation, query<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV).value_or(0)) <=
          std::pair(kKepler, 0u))
    target.family.registers = 63;
  limits.subgroup_size = find_subgroup_size(device, ptx);
  target.features = {
      .fp16 = has_extension(device, "cl_khr_fp16"),
      .fp64 = has_extension(device, "cl_khr_fp64"),
      .int64 =
          device.getInfo<CL_DEVICE_PROFILE>() == "FULL_PROFILE" || has_extension(device, "cles_khr_int64"),
      .subgroups = limits.subgroup_size > 0,
      .matrix_units = generation >= kVolta,
      .ptx = ptx,
  };
  if (target.features.matrix_units) target.features.matrix_shape = {16, 16, 16};
  return target;
}

Description describe(const cl::Device& device, const std::string& platform) {
  Description d;
  d.api = Api::OpenCL;
  d.name = trim(device.getInfo<CL_DEVICE_NAME>());
  d.driver = platform;
  d.driver_version = device.getInfo<CL_DRIVER_VERSION>();
  // An emulator may claim every type at once.
  const bool cpu = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
  const bool unified = query<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == cl_bool{CL_TRUE};
  d.type = cpu ? Type::Cpu : unified ? Type::Integrated : Type::Discrete;
  if (!cpu) d.vendor = vendor_name(device.getInfo<CL_DEVICE_VENDOR_ID>());
  if (d.vendor.empty()) d.vendor = device.getInfo<CL_DEVICE_VENDOR>();
  d.memory_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>());
  d.pci = find_pci_address(device);
  if (has_extension(device, "cl_khr_device_uuid")) {
    if (const auto uuid = query<std::array<uint8_t, CL_UUID_SIZE_KHR>>(device, CL_DEVICE_UUID_KHR)) {
      d.uuid = fmt::format("{:02x}", fmt::join(*uuid, ""));
    }
  }
  d.target = find_target(device, cpu);

  const std::string version = device.getInfo<CL_DEVICE_VERSION>();
  if (version < "OpenCL 1.2")
    d.obstacle = fmt::format("OpenCL 1.2 is needed, and the driver has {}", version);
  if (!device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>()) d.obstacle = "the driver has no compiler";
  if (!device.getInfo<CL_DEVICE_AVAILABLE>()) d.obstacle = "the driver says that it is not available";
  return d;
}

}  // namespace

Discovery discover(const DriverOptions& options) {
  static std::mutex mutex;
  static bool started = false;
  static PoclCache* pocl_cache = nullptr;
  const std::lock_guard lock(mutex);
  // Only once, since no other thread can safely read the environment while it changes.
  std::optional<PoclSettings> settings;
  if (!std::exchange(started, true) && !settings.emplace().cache_folder().empty())
    pocl_cache = new PoclCache(settings->cache_folder());

  Discovery found;
  std::vector<cl::Platform> platforms;
  try {
    cl::Platform::get(&platforms);
  } catch (const cl::Error& error) {
    found.problems.push_back(error.err() == CL_PLATFORM_NOT_FOUND_KHR ? "no OpenCL driver could be loaded"
                                                                      : explain(error));
  }
  for (const cl::Platform& platform : platforms) {
    std::string platform_name = "an OpenCL driver";
    try {
      platform_name = platform.getInfo<CL_PLATFORM_NAME>();
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      const bool pocl = platform_name == "Portable Computing Language";
      const std::optional<cl::Device> serial = pocl ? take_serial_device(devices) : std::nullopt;
      for (const cl::Device& device : devices) {
        Description description = describe(device, platform_name);
        description.index = static_cast<int>(found.devices.size());
        const bool native = pocl && description.type == Type::Cpu && !options.as_discrete;
        // PoCL may report as little as L1, but the sequencer can bring memory of its own.
        if (int64_t& bytes = description.target.limits.local_memory_bytes; native && kHasSequencer)
          bytes = std::max(bytes, cpu_cache_bytes(2));
        description.adapter = std::make_shared<ClAdapter>(Handle{
            .device = device,
            .native = native,
            .serial = native ? serial : std::nullopt,
            .pinned = description.type == Type::Discrete || options.as_discrete,
            .parallel = description.type != Type::Cpu || (pocl && options.as_discrete),
            .pocl_cache = pocl ? pocl_cache : nullptr,
        });
        found.devices.push_back(std::move(description));
      }
    } catch (const cl::Error& error) {
      if (error.err() != CL_DEVICE_NOT_FOUND) found.problems.push_back(platform_name + ": " + explain(error));
    }
  }
  return found;
}

}  // namespace gingham::devices::opencl
