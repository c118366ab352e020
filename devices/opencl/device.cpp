#include <chrono>
#include <thread>
#include <utility>

#include "devices/backend.h"
#include "devices/opencl/cl.h"
#include "support/fail.h"
#include "support/system.h"

namespace gingham::devices::opencl {
namespace {

struct ClBlock final : Block {
  std::shared_ptr<std::byte> pages;
  cl::Buffer buffer;
};

struct ClProgram final : Program {
  Entry entry;
  size_t group_size = 1;
};

/// Has a kernel object of its own, so that the arguments are set only once.
struct Launch {
  cl::Kernel kernel;
  cl::NDRange global, local;
};

struct ClCommands final : Commands {
  std::vector<Launch> launches;
};

const cl::Buffer& buffer_of(const Block& block) { return static_cast<const ClBlock&>(block).buffer; }

bool out_of_memory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
}

class ClDevice final : public Backend {
 public:
  ClDevice(const cl::Device& device, const Description& description, bool native)
      : Backend(description),
        device_(device),
        context_(device),
        queue_(context_, device),
        builder_(context_, device, description, !native),
        native_(native) {}
  ~ClDevice() override { clFinish(queue_()); }

 private:
  std::unique_ptr<Block> allocate_block(size_t bytes) override {
    auto block = std::make_unique<ClBlock>();
    block->size = bytes;
    if (native_) {
      block->pages = allocate_pages(bytes);
      block->host = block->pages.get();
      if (!block->host) return nullptr;
    }
    try {
      block->buffer =
          cl::Buffer(context_, CL_MEM_READ_WRITE | (native_ ? CL_MEM_USE_HOST_PTR : 0), bytes, block->host);
    } catch (const cl::Error& error) {
      if (out_of_memory(error.err()) || error.err() == CL_OUT_OF_RESOURCES) return nullptr;
      throw;
    }
    return block;
  }

  void queue_write(const Block& block, size_t offset, std::span<const std::byte> bytes) override {
    queue_.enqueueWriteBuffer(buffer_of(block), CL_FALSE, offset, bytes.size(), bytes.data());
  }

  void queue_read(const Block& block, size_t offset, std::span<std::byte> bytes) override {
    queue_.enqueueReadBuffer(buffer_of(block), CL_FALSE, offset, bytes.size(), bytes.data());
  }

  std::vector<std::unique_ptr<Program>> build(std::span<const KernelSource> sources) override {
    std::vector<std::unique_ptr<Program>> programs;
    for (Entry& entry : builder_.build(sources)) {
      auto program = std::make_unique<ClProgram>();
      program->group_size = sources[programs.size()].group_size;
      const cl::Kernel kernel(entry.program, entry.name.c_str());
      const size_t most = kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device_);
      if (program->group_size > most) {
        fail<DeviceError>("a kernel needs groups of {} work-items, but the driver can run it with only {}",
                          program->group_size, most);
      }
      program->entry = std::move(entry);
      programs.push_back(std::move(program));
    }
    return programs;
  }

  static Launch bind(const Dispatch& dispatch) {
    const auto& program = static_cast<const ClProgram&>(*dispatch.program);
    Launch launch{cl::Kernel(program.entry.program, program.entry.name.c_str()),
                  {dispatch.groups[0] * program.group_size, dispatch.groups[1], dispatch.groups[2]},
                  {program.group_size, 1, 1}};
    cl_uint argument = 0;
    for (const Binding& binding : dispatch.bindings) {
      launch.kernel.setArg(argument++, buffer_of(block_of(*binding.buffer)));
      launch.kernel.setArg(argument++, cl_ulong{binding.offset});
    }
    for (const cl_int scalar : dispatch.scalars) launch.kernel.setArg(argument++, scalar);
    return launch;
  }

  std::unique_ptr<Commands> prepare(std::span<const Dispatch> dispatches) override {
    auto commands = std::make_unique<ClCommands>();
    for (const Dispatch& dispatch : dispatches) commands->launches.push_back(bind(dispatch));
    return commands;
  }

  static void enqueue(const cl::CommandQueue& queue, const Launch& launch, cl::Event* event) {
    queue.enqueueNDRangeKernel(launch.kernel, cl::NullRange, launch.global, launch.local, nullptr, event);
  }

  void queue_commands(Commands& commands) override {
    const std::vector<Launch>& launches = static_cast<ClCommands&>(commands).launches;
    for (const Launch& launch : launches)
      enqueue(queue_, launch, &launch == &launches.back() ? &last_ : nullptr);
  }

  void finish() override {
    const cl::Event last = std::exchange(last_, {});
    if (last() && native_) {
      // Falling asleep and waking costs more than a small model does.
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
      while (status(last) > CL_COMPLETE && std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
    }
    queue_.finish();
    if (last() && status(last) < 0) throw cl::Error(status(last), "a kernel");
  }

  static cl_int status(const cl::Event& event) { return event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(); }

  std::vector<double> profile(std::span<const Dispatch> dispatches) override {
    const cl::CommandQueue queue(context_, device_, CL_QUEUE_PROFILING_ENABLE);
    const std::unique_ptr<Commands> commands = prepare(dispatches);
    std::vector<cl::Event> events;
    for (const Launch& launch : static_cast<ClCommands&>(*commands).launches) {
      enqueue(queue, launch, &events.emplace_back());
    }
    queue.finish();
    std::vector<double> seconds;
    for (const cl::Event& event : events) {
      const cl_ulong start = event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
      seconds.push_back(1e-9 *
                        static_cast<double>(event.getProfilingInfo<CL_PROFILING_COMMAND_END>() - start));
    }
    return seconds;
  }

  std::string explain(const std::exception& error) const override {
    const auto* status = dynamic_cast<const cl::Error*>(&error);
    return status ? opencl::explain(*status) : error.what();
  }

  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  Builder builder_;
  bool native_;
  /// The last kernel that was queued since finish().
  cl::Event last_;
};

}  // namespace

std::string explain(const cl::Error& error) {
  const char* meaning = out_of_memory(error.err()) ? " (out of memory)"
                        : error.err() == CL_OUT_OF_RESOURCES
                            ? " (the device is out of resources, or was reset)"
                            : "";
  return fmt::format("{} failed with OpenCL status {}{}", error.what(), error.err(), meaning);
}

std::shared_ptr<Device> open(const cl::Device& device, const Description& description, bool native) {
  try {
    return std::make_shared<ClDevice>(device, description, native);
  } catch (const cl::Error& error) {
    fail<DeviceError>("{} ({}) cannot be opened: {}", description.id(), description.name, explain(error));
  }
}

}  // namespace gingham::devices::opencl
