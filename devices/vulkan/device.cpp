#include <algorithm>
#include <utility>

#include "devices/backend.h"
#include "devices/kernel_cache.h"
#include "devices/vulkan/hazards.h"
#include "devices/vulkan/spirv.h"
#include "devices/vulkan/vk.h"
#include "support/fail.h"
#include "support/parallel.h"
#include "support/text.h"

namespace gingham::devices::vulkan {
namespace {

using Access = vk::AccessFlagBits;
using Memory = vk::MemoryPropertyFlagBits;
using Stage = vk::PipelineStageFlagBits;

constexpr vk::MemoryPropertyFlags kMappable = Memory::eHostVisible | Memory::eHostCoherent;

/// The logical device, which every object made on it keeps alive.
struct Context {
  std::shared_ptr<Instance> instance;
  vk::raii::Device device;
};

struct VulkanBlock final : Block {
  std::shared_ptr<Context> context;
  vk::raii::DeviceMemory memory = nullptr;
  vk::raii::Buffer buffer = nullptr;
};

struct VulkanProgram final : Program {
  std::shared_ptr<Context> context;
  vk::raii::DescriptorSetLayout set_layout = nullptr;
  vk::raii::PipelineLayout layout = nullptr;
  vk::raii::Pipeline pipeline = nullptr;
};

struct VulkanCommands final : Commands {
  std::shared_ptr<Context> context;
  vk::raii::DescriptorPool descriptors = nullptr;
  vk::raii::CommandPool pool = nullptr;
  vk::raii::CommandBuffer buffer = nullptr;
};

vk::Buffer buffer_of(const Block& block) { return *static_cast<const VulkanBlock&>(block).buffer; }

void barrier_between_kernels(const vk::raii::CommandBuffer& commands) {
  const vk::MemoryBarrier memory(Access::eShaderWrite, Access::eShaderRead | Access::eShaderWrite);
  commands.pipelineBarrier(Stage::eComputeShader, Stage::eComputeShader, {}, memory, {}, {});
}

/// Ends each copy and each run of kernels, so that whatever comes next, the host included, sees it.
void barrier_for_all(const vk::raii::CommandBuffer& commands) {
  const vk::AccessFlags writes = Access::eShaderWrite | Access::eTransferWrite;
  const vk::MemoryBarrier memory(writes,
                                 writes | Access::eShaderRead | Access::eTransferRead | Access::eHostRead);
  const vk::PipelineStageFlags stages = Stage::eComputeShader | Stage::eTransfer;
  commands.pipelineBarrier(stages, stages | Stage::eHost, {}, memory, {}, {});
}

vk::raii::Device create_device(const vk::raii::PhysicalDevice& physical, uint32_t family,
                               const ir::Features& wanted) {
  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue({}, family, 1, &priority);
  vk::PhysicalDeviceFeatures core;
  core.shaderFloat64 = wanted.fp64;
  core.shaderInt64 = wanted.int64;
  vk::PhysicalDevice16BitStorageFeatures storage(/*storageBuffer16BitAccess=*/true);
  vk::PhysicalDeviceSubgroupSizeControlFeatures subgroups(/*subgroupSizeControl=*/true,
                                                          /*computeFullSubgroups=*/true);
  std::vector<const char*> extensions;
  if (wanted.float_controls) extensions.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  void* chain = nullptr;
  const auto enable = [&](bool on, auto& features, const char* extension) {
    if (on) features.pNext = std::exchange(chain, &features);
    if (on && extension) extensions.push_back(extension);
  };
  enable(wanted.fp16 || wanted.matrix_units, storage, nullptr);
  enable(wanted.subgroups, subgroups, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
#ifdef GINGHAM_COOPERATIVE_MATRIX
  vk::PhysicalDeviceVulkanMemoryModelFeatures memory_model(/*vulkanMemoryModel=*/true);
  vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrices(/*cooperativeMatrix=*/true);
  vk::PhysicalDeviceShaderFloat16Int8Features arithmetic(/*shaderFloat16=*/true);
  enable(wanted.matrix_units, arithmetic, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
  enable(wanted.matrix_units, memory_model, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME);
  enable(wanted.matrix_units, matrices, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
#endif
  if (const char* subset = "VK_KHR_portability_subset"; has_extension(physical, subset))
    extensions.push_back(subset);
  vk::DeviceCreateInfo info({}, queue, {}, extensions, &core);
  info.pNext = chain;
  return {physical, info};
}

class VulkanDevice final : public Backend {
 public:
  VulkanDevice(std::shared_ptr<Instance> instance, const vk::raii::PhysicalDevice& physical,
               const Description& description)
      : Backend(description),
        family_(compute_family(physical).value()),
        unified_(description.type != Type::Discrete && !instance->options.as_discrete),
        chooses_subgroups_(can_choose_subgroup_size(physical)),
        memory_types_(physical.getMemoryProperties()),
        timestamp_bits_(physical.getQueueFamilyProperties()[family_].timestampValidBits),
        timestamp_seconds_(1e-9 * physical.getProperties().limits.timestampPeriod),
        pipelines_("pipelines/" + description.compiler()),
        context_(
            new Context{std::move(instance), create_device(physical, family_, description.target.features)}),
        device_(context_->device),
        queue_(device_, family_, 0),
        fence_(device_, vk::FenceCreateInfo()),
        copy_pool_(device_, {vk::CommandPoolCreateFlagBits::eTransient, family_}) {}

  ~VulkanDevice() override { device_.getDispatcher()->vkDeviceWaitIdle(*device_); }

 private:
  /// Tries each set of properties in turn. Null if no such memory is left.
  std::unique_ptr<Block> create_block(size_t bytes,
                                      std::initializer_list<vk::MemoryPropertyFlags> choices) const {
    using Usage = vk::BufferUsageFlagBits;
    auto block = std::make_unique<VulkanBlock>();
    block->context = context_;
    block->size = bytes;
    block->buffer = {device_, {{}, bytes, Usage::eStorageBuffer | Usage::eTransferSrc | Usage::eTransferDst}};
    const vk::MemoryRequirements needs = block->buffer.getMemoryRequirements();
    for (const vk::MemoryPropertyFlags wanted : choices) {
      for (uint32_t type = 0; type < memory_types_.memoryTypeCount; ++type) {
        const bool fits = (memory_types_.memoryTypes[type].propertyFlags & wanted) == wanted;
        if (!fits || (needs.memoryTypeBits >> type & 1) == 0) continue;
        try {
          block->memory = {device_, {needs.size, type}};
        } catch (const vk::SystemError&) {
          break;
        }
        block->buffer.bindMemory(*block->memory, 0);
        if (wanted & Memory::eHostVisible)
          block->host = static_cast<std::byte*>(block->memory.mapMemory(0, bytes));
        return block;
      }
    }
    return nullptr;
  }

  std::unique_ptr<Block> allocate_block(size_t bytes) override {
    if (!unified_) return create_block(bytes, {Memory::eDeviceLocal});
    return create_block(bytes,
                        {Memory::eDeviceLocal | kMappable | Memory::eHostCached, Memory::eDeviceLocal});
  }

  vk::raii::CommandBuffer create_command_buffer(const vk::raii::CommandPool& pool) const {
    return std::move(device_.allocateCommandBuffers({*pool, vk::CommandBufferLevel::ePrimary, 1}).front());
  }

  std::unique_ptr<Block> allocate_staging(size_t bytes) override {
    std::unique_ptr<Block> block = create_block(bytes, {kMappable | Memory::eHostCached, kMappable});
    if (!block) fail<DeviceError>("there is no host memory left for transfers");
    return block;
  }

  void queue_copy(const Block& from, size_t from_offset, const Block& to, size_t to_offset,
                  size_t bytes) override {
    if (!copying_) {
      if (copies_sent_ == copies_.size()) copies_.push_back(create_command_buffer(copy_pool_));
      copies_[copies_sent_].begin({vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
      copying_ = true;
    }
    copies_[copies_sent_].copyBuffer(buffer_of(from), buffer_of(to),
                                     vk::BufferCopy(from_offset, to_offset, bytes));
    barrier_for_all(copies_[copies_sent_]);
  }

  void queue_write(const Block& block, size_t offset, std::span<const std::byte> bytes) override {
    queue_copy(staging(), bytes.data() - staging().host, block, offset, bytes.size());
    // The card takes a large chunk while the host stages the next.
    if (bytes.size() >= 1 << 20) send({}, {});
  }

  void queue_read(const Block& block, size_t offset, std::span<std::byte> bytes) override {
    queue_copy(block, offset, staging(), bytes.data() - staging().host, bytes.size());
  }

  /// Submits the copies recorded so far, then `kernels` if there are any.
  void send(vk::CommandBuffer kernels, vk::Fence fence) {
    std::array<vk::CommandBuffer, 2> buffers;
    uint32_t count = 0;
    if (std::exchange(copying_, false)) {
      copies_[copies_sent_].end();
      buffers[count++] = *copies_[copies_sent_++];
    }
    if (kernels) buffers[count++] = kernels;
    queue_.submit(vk::SubmitInfo(0, nullptr, nullptr, count, buffers.data()), fence);
  }

  void queue_commands(Commands& commands) override {
    send(*static_cast<VulkanCommands&>(commands).buffer, {});
  }

  void finish() override {
    send({}, *fence_);
    while (device_.waitForFences(*fence_, true, UINT64_MAX) == vk::Result::eTimeout) continue;
    device_.resetFences(*fence_);
    if (std::exchange(copies_sent_, 0) > 0) copy_pool_.reset();
    context_->instance->check_validation();
  }

  std::unique_ptr<Program> build_one(const KernelSource& source) const {
    auto program = std::make_unique<VulkanProgram>();
    program->context = context_;
    std::vector<vk::DescriptorSetLayoutBinding> bindings;
    for (int i = 0; i < source.bindings; ++i) {
      bindings.emplace_back(i, vk::DescriptorType::eStorageBuffer, 1, vk::ShaderStageFlagBits::eCompute);
    }
    program->set_layout = {device_, {{}, bindings}};
    const vk::PushConstantRange scalars(vk::ShaderStageFlagBits::eCompute, 0,
                                        source.scalars * sizeof(int32_t));
    program->layout = {device_, {{}, 1, &*program->set_layout, source.scalars > 0 ? 1u : 0u, &scalars}};

    const std::vector<uint32_t> spirv = to_spirv(source.text);
    const vk::raii::ShaderModule module(device_, {{}, spirv});
    const Hash key = hash_text(source.text);
    const std::string saved = pipelines_.load(key).value_or("");
    const vk::raii::PipelineCache cache(device_, {{}, saved.size(), saved.data()});
    vk::PipelineShaderStageCreateInfo stage({}, vk::ShaderStageFlagBits::eCompute, *module, "main");
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo size(target().limits.subgroup_size);
    if (source.text.find("KHR_shader_subgroup") != std::string::npos) {
      stage.flags = vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups;
      if (chooses_subgroups_) stage.pNext = &size;
    }
    program->pipeline = {
        device_, cache,
        vk::ComputePipelineCreateInfo(vk::PipelineCreateFlagBits::eDispatchBase, stage, *program->layout)};
    const std::vector<uint8_t> data = cache.getData();
    if (data.size() > std::max(saved.size(), sizeof(VkPipelineCacheHeaderVersionOne))) {
      pipelines_.store(key, as_text(std::as_bytes(std::span(data))));
    }
    return program;
  }

  std::vector<std::unique_ptr<Program>> build(std::span<const KernelSource> sources) override {
    std::vector<std::unique_ptr<Program>> programs(sources.size());
    parallel_for(sources.size(), [&](size_t i) { programs[i] = build_one(sources[i]); });
    context_->instance->check_validation();
    return programs;
  }

  void record_dispatch(const VulkanCommands& commands, const Dispatch& dispatch) const {
    const auto& program = static_cast<const VulkanProgram&>(*dispatch.program);
    // The set goes with its pool.
    const vk::DescriptorSet set =
        device_.allocateDescriptorSets({*commands.descriptors, *program.set_layout}).front().release();
    for (uint32_t i = 0; i < dispatch.bindings.size(); ++i) {
      const Binding& binding = dispatch.bindings[i];
      const vk::DescriptorBufferInfo range(buffer_of(block_of(*binding.buffer)), binding.offset,
                                           binding.length);
      device_.updateDescriptorSets(
          vk::WriteDescriptorSet(set, i, 0, vk::DescriptorType::eStorageBuffer, {}, range), {});
    }
    commands.buffer.bindPipeline(vk::PipelineBindPoint::eCompute, *program.pipeline);
    commands.buffer.bindDescriptorSets(vk::PipelineBindPoint::eCompute, *program.layout, 0, set, {});
    if (!dispatch.scalars.empty()) {
      commands.buffer.pushConstants<int32_t>(*program.layout, vk::ShaderStageFlagBits::eCompute, 0,
                                             dispatch.scalars);
    }
    const auto& [x, y, z] = dispatch.first_group;
    const auto& [width, height, depth] = dispatch.groups;
    // Validation checks the synchronization of only the plain call.
    if (x + y + z == 0) return commands.buffer.dispatch(width, height, depth);
    commands.buffer.dispatchBase(x, y, z, width, height, depth);
  }

  /// Commands that are open for recording, with descriptors enough for `dispatches`.
  std::unique_ptr<VulkanCommands> begin(std::span<const Dispatch> dispatches) const {
    auto commands = std::make_unique<VulkanCommands>();
    commands->context = context_;
    vk::DescriptorPoolSize size(vk::DescriptorType::eStorageBuffer, 1);
    for (const Dispatch& dispatch : dispatches) size.descriptorCount += dispatch.bindings.size();
    commands->descriptors = {device_, {{}, std::max<uint32_t>(dispatches.size(), 1), size}};
    commands->pool = {device_, {{}, family_}};
    commands->buffer = create_command_buffer(commands->pool);
    commands->buffer.begin({vk::CommandBufferUsageFlagBits::eSimultaneousUse});
    return commands;
  }

  std::unique_ptr<Commands> prepare(std::span<const Dispatch> dispatches) override {
    std::unique_ptr<VulkanCommands> commands = begin(dispatches);
    const std::vector<bool> barriers = place_barriers(dispatches);
    for (size_t i = 0; i < dispatches.size(); ++i) {
      if (barriers[i]) barrier_between_kernels(commands->buffer);
      record_dispatch(*commands, dispatches[i]);
    }
    barrier_for_all(commands->buffer);
    commands->buffer.end();
    context_->instance->check_validation();
    return commands;
  }

  std::vector<double> profile(std::span<const Dispatch> dispatches) override {
    if (timestamp_bits_ == 0) fail<DeviceError>("the driver cannot time kernels");
    const auto stamps = static_cast<uint32_t>(dispatches.size() + 1);
    const vk::raii::QueryPool clock(device_, {{}, vk::QueryType::eTimestamp, stamps});
    const std::unique_ptr<VulkanCommands> commands = begin(dispatches);
    commands->buffer.resetQueryPool(*clock, 0, stamps);
    for (uint32_t i = 0; i < stamps; ++i) {
      if (i > 0) record_dispatch(*commands, dispatches[i - 1]);
      barrier_for_all(commands->buffer);
      commands->buffer.writeTimestamp(Stage::eBottomOfPipe, *clock, i);
    }
    commands->buffer.end();
    queue_commands(*commands);
    finish();
    const auto [status, ticks] =
        clock.getResults<uint64_t>(0, stamps, stamps * sizeof(uint64_t), sizeof(uint64_t),
                                   vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait);
    std::vector<double> seconds;
    for (uint32_t i = 1; i < stamps; ++i) {
      const uint64_t elapsed = (ticks[i] - ticks[i - 1]) & (UINT64_MAX >> (64 - timestamp_bits_));
      seconds.push_back(timestamp_seconds_ * static_cast<double>(elapsed));
    }
    return seconds;
  }

  bool is_device_lost(const std::exception& error) const override {
    return dynamic_cast<const vk::DeviceLostError*>(&error) != nullptr;
  }

  bool is_out_of_memory(const std::exception& error) const override {
    return dynamic_cast<const vk::OutOfDeviceMemoryError*>(&error) != nullptr;
  }

  uint32_t family_;
  bool unified_, chooses_subgroups_;
  vk::PhysicalDeviceMemoryProperties memory_types_;
  uint32_t timestamp_bits_;
  double timestamp_seconds_;
  KernelCache pipelines_;
  std::shared_ptr<Context> context_;
  const vk::raii::Device& device_;
  vk::raii::Queue queue_;
  vk::raii::Fence fence_;

  // Copies before copies_sent_ are in flight; the next is open if copying_.
  vk::raii::CommandPool copy_pool_;
  std::vector<vk::raii::CommandBuffer> copies_;
  size_t copies_sent_ = 0;
  bool copying_ = false;
};

}  // namespace

std::shared_ptr<Device> open(std::shared_ptr<Instance> instance, const vk::raii::PhysicalDevice& physical,
                             const Description& description) {
  try {
    return std::make_shared<VulkanDevice>(std::move(instance), physical, description);
  } catch (const vk::SystemError& error) {
    fail<DeviceError>("{} ({}) cannot be opened: {}", description.id(), description.name, error.what());
  }
}

}  // namespace gingham::devices::vulkan
