#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "devices/backend.h"
#include "devices/opencl/builder.h"
#include "devices/opencl/clblast.h"
#include "devices/pocl/sequencer.h"
#include "devices/pocl/setup.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/numbers.h"
#include "support/os/system.h"

namespace gingham::devices::opencl {
namespace {

/// Where commands run: on the device proper, or on PoCL's serial device.
enum StreamId { kMain, kSerial };

/// An OpenCL device with its in-order queue.
struct Stream {
  Stream(const cl::Device& on, const Description& description, const Handle& handle)
      : device(on),
        context(handle.native ? pocl_context(on) : cl::Context(on)),
        queue(context, on),
        builder(context, on, handle, description) {}

  cl::Device device;
  cl::Context context;
  cl::CommandQueue queue;
  Builder builder;
};

struct ClBlock final : Block {
  std::shared_ptr<std::byte> pages;
  /// For each stream, over the same pages.
  std::vector<cl::Buffer> buffers;
};

/// OpenCL has no call that pins memory. Drivers pin a buffer that they allocate on the host, and copy
/// straight from and to its mapping.
struct PinnedBlock final : Block {
  PinnedBlock(const Stream& stream, size_t bytes)
      : queue(stream.queue), buffer(stream.context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes) {
    size = bytes;
    host = static_cast<std::byte*>(
        queue.enqueueMapBuffer(buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes));
  }
  ~PinnedBlock() override {
    clEnqueueUnmapMemObject(queue(), buffer(), host, 0, nullptr, nullptr);
    clFinish(queue());
  }

  cl::CommandQueue queue;
  cl::Buffer buffer;
};

/// The kernels of one call of compile(), built for a stream when it first needs them.
struct Batch {
  std::vector<KernelSource> sources;
  /// Whether a sequencer calls them.
  bool sequenced = false;
  /// It has no sources, and stands for CLBlast.
  bool library = false;
  std::array<std::vector<Entry>, 2> entries;
  std::array<std::optional<Sequencer>, 2> sequencers;
};

struct ClProgram final : Program {
  bool reaches_host() const override { return batch->sequenced; }

  std::shared_ptr<Batch> batch;
  size_t position = 0;
};

/// What a launch of a sequencer works on.
struct Sequence {
  /// Before a launch: writes the current address of each binding that has a host pointer.
  void place_host_pointers() const {
    for (const auto& [word, host_pointer] : host_pointers)
      table()[word] = *host_pointer ? reinterpret_cast<uintptr_t>(*host_pointer) : steps.words()[word];
  }
  uint64_t* table() const { return reinterpret_cast<uint64_t*>(pages.get()); }

  SequenceTable steps;
  /// The words of the table that hold the address of a binding with a host pointer.
  std::vector<std::pair<size_t, const std::byte* const*>> host_pointers;
  /// The copy of the steps that the kernel gets.
  std::shared_ptr<std::byte> pages;
  cl::Buffer buffer;
  PoclChecksum* checksum = nullptr;
};

/// Has a kernel object of its own, so that the arguments are set only once.
struct Launch {
  cl::CommandQueue queue;
  cl::Kernel kernel;
  cl::NDRange global, local, offset;
  std::optional<Sequence> sequence;
  /// In place of a kernel.
  std::optional<LibraryGemm> gemm;
};

void enqueue(const cl::CommandQueue& queue, const Launch& launch, cl::Event* event = nullptr) {
  if (launch.gemm) return launch.gemm->enqueue(queue, event);
  if (launch.sequence) launch.sequence->place_host_pointers();
  PoclChecksum* checksum = launch.sequence ? launch.sequence->checksum : nullptr;
  const bool makes_code = checksum && !checksum->complete();
  if (makes_code) checksum->cache().maintain();
  queue.enqueueNDRangeKernel(launch.kernel, launch.offset, launch.global, launch.local, nullptr, event);
  if (!makes_code) return;
  queue.finish();
  checksum->update();
}

struct ClCommands final : Commands {
  StreamId stream = kMain;
  std::vector<Launch> launches;
};

const cl::Buffer& buffer_of(const Block& block, StreamId stream) {
  return static_cast<const ClBlock&>(block).buffers[stream];
}

bool out_of_memory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
}

const ClProgram& program_of(const Dispatch& dispatch) {
  return static_cast<const ClProgram&>(*dispatch.program);
}

/// Whether one core is done sooner than several, which must be woken for each launch and meet after each
/// step.
bool is_light(std::span<const Dispatch> dispatches) {
  // What several cores cost, in the units of Dispatch::work: for each run, for each launch, and for each step
  // of a sequencer. All are estimates, set after waking PoCL's workers for two tiny kernels was measured at
  // 75 microseconds.
  constexpr int64_t kWorkOfRun = 6'000'000, kWorkOfLaunch = 700'000, kWorkOfStep = 20'000;
  int64_t spare = kWorkOfRun;
  for (const Dispatch& dispatch : dispatches) {
    if (dispatch.work == 0) return false;
    spare += (program_of(dispatch).batch->sequenced ? kWorkOfStep : kWorkOfLaunch) - dispatch.work;
  }
  return spare >= 0;
}

/// Used by two threads at once, the serial device may run a command on the other's thread, and not wait for
/// it.
std::unique_lock<std::mutex> lock_if_serial(StreamId stream) {
  static std::mutex serial_device;
  return stream == kSerial ? std::unique_lock(serial_device) : std::unique_lock<std::mutex>();
}

class ClDevice final : public Backend {
 public:
  ClDevice(const Handle& handle, const Description& description)
      : Backend(description), native_(handle.native), pinned_(handle.pinned), pocl_cache_(handle.pocl_cache) {
    streams_.emplace_back(handle.device, description, handle);
    if (handle.serial) streams_.emplace_back(*handle.serial, description, handle);
    if (target().limits.local_memory_bytes <= handle.device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()) return;
    scratch_ = allocate_pages(target().family.compute_units * scratch_bytes());
    if (!scratch_) fail<OutOfMemory>("there is no memory left for the work-groups of {}", description.id());
  }
  ~ClDevice() override {
    if (pending_()) clFinish(pending_());
    if (uses_library_) clear_library_programs();
  }

 private:
  /// Of each of the sequencer's workers.
  int64_t scratch_bytes() const { return round_up(target().limits.local_memory_bytes, 4096); }

  std::unique_ptr<Block> allocate_block(size_t bytes) override {
    auto block = std::make_unique<ClBlock>();
    block->size = bytes;
    if (native_) {
      block->pages = allocate_pages(bytes);
      block->host = block->pages.get();
      if (!block->host) return nullptr;
    }
    const cl_mem_flags flags = CL_MEM_READ_WRITE | (native_ ? CL_MEM_USE_HOST_PTR : 0);
    try {
      for (const Stream& stream : streams_)
        block->buffers.emplace_back(stream.context, flags, bytes, block->host);
    } catch (const cl::Error& error) {
      if (out_of_memory(error.err()) || error.err() == CL_OUT_OF_RESOURCES) return nullptr;
      throw;
    }
    return block;
  }

  std::unique_ptr<Block> allocate_staging(size_t bytes) override {
    return pinned_ ? std::make_unique<PinnedBlock>(streams_[kMain], bytes) : nullptr;
  }

  /// Nothing orders the work of two queues, so only one has any at a time.
  const cl::CommandQueue& switch_to(const cl::CommandQueue& queue) {
    if (pending_() == queue()) return queue;
    finish();
    return pending_ = queue;
  }

  void queue_write(const Block& block, size_t offset, std::span<const std::byte> bytes) override {
    if (block.host && !pending_()) return void(std::memcpy(block.host + offset, bytes.data(), bytes.size()));
    switch_to(streams_[kMain].queue)
        .enqueueWriteBuffer(buffer_of(block, kMain), CL_FALSE, offset, bytes.size(), bytes.data());
    if (pinned_) pending_.flush();
  }

  void queue_read(const Block& block, size_t offset, std::span<std::byte> bytes) override {
    if (block.host && !pending_()) return void(std::memcpy(bytes.data(), block.host + offset, bytes.size()));
    switch_to(streams_[kMain].queue)
        .enqueueReadBuffer(buffer_of(block, kMain), CL_FALSE, offset, bytes.size(), bytes.data());
  }

  void queue_copy(const Block& from, size_t from_offset, const Block& to, size_t to_offset,
                  size_t length) override {
    if (from.host && to.host && !pending_())
      return void(std::memcpy(to.host + to_offset, from.host + from_offset, length));
    switch_to(streams_[kMain].queue)
        .enqueueCopyBuffer(buffer_of(from, kMain), buffer_of(to, kMain), from_offset, to_offset, length);
  }

  const std::vector<Entry>& entries(Batch& batch, StreamId stream) const {
    if (!batch.entries[stream].empty()) return batch.entries[stream];
    const std::vector<Entry> built = streams_[stream].builder.build(batch.sources);
    for (size_t i = 0; i < built.size(); ++i) {
      const cl::Kernel kernel(built[i].program, built[i].name.c_str());
      const int wanted = batch.sources[i].group_size,
                most = static_cast<int>(
                    kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(streams_[stream].device));
      if (wanted > most)
        throw GroupTooLarge(
            fmt::format("a kernel needs groups of {} work-items, but the driver can run it with only {}",
                        wanted, most),
            most);
    }
    return batch.entries[stream] = built;
  }

  std::vector<std::unique_ptr<Program>> build(std::span<const KernelSource> sources) override {
    const auto batch = std::make_shared<Batch>();
    std::vector<std::unique_ptr<Program>> programs;
    for (const KernelSource& source : sources) {
      auto program = std::make_unique<ClProgram>();
      const bool library = source.library_gemm;
      program->batch = library ? std::make_shared<Batch>(Batch{.library = true}) : batch;
      program->position = batch->sources.size();
      programs.push_back(std::move(program));
      if (!library) batch->sources.push_back(source);
      uses_library_ |= library;
      if (library && pocl_cache_) pocl_cache_->maintain();
    }
    batch->sequenced =
        native_ && kHasSequencer && std::ranges::all_of(batch->sources, [](const KernelSource& source) {
          return source.scratch_bytes.has_value();
        });
    if (streams_.size() == 1 && !batch->sequenced && !batch->sources.empty()) entries(*batch, kMain);
    return programs;
  }

  Launch bind(const Dispatch& dispatch, StreamId stream) const {
    const ClProgram& program = program_of(dispatch);
    if (program.batch->library) {
      LibraryGemm gemm{.scalars = dispatch.scalars};
      for (const Binding& binding : dispatch.bindings) {
        gemm.buffers.push_back(buffer_of(block_of(*binding.buffer), stream));
        gemm.offsets.push_back(binding.offset);
      }
      return {.queue = streams_[stream].queue, .gemm = std::move(gemm)};
    }
    const Entry& entry = entries(*program.batch, stream)[program.position];
    const size_t group_size = program.batch->sources[program.position].group_size;
    Launch launch{streams_[stream].queue,
                  cl::Kernel(entry.program, entry.name.c_str()),
                  {dispatch.groups[0] * group_size, dispatch.groups[1], dispatch.groups[2]},
                  {group_size, 1, 1}};
    if (const auto& [x, y, z] = dispatch.first_group; x + y + z > 0) launch.offset = {x * group_size, y, z};
    cl_uint argument = 0;
    for (const Binding& binding : dispatch.bindings) {
      launch.kernel.setArg(argument++, buffer_of(block_of(*binding.buffer), stream));
      launch.kernel.setArg(argument++, cl_ulong{binding.offset});
    }
    for (const cl_int scalar : dispatch.scalars) launch.kernel.setArg(argument++, scalar);
    return launch;
  }

  Sequence list_steps(std::span<const Dispatch> dispatches, int workers) const {
    Sequence sequence{SequenceTable(workers, scratch_.get(), scratch_bytes())};
    std::vector<uint64_t> arguments;
    for (const Dispatch& dispatch : dispatches) {
      invariant(dispatch.first_group == std::array<uint32_t, 3>{}, "the sequencer takes whole dispatches");
      arguments.clear();
      for (const Binding& binding : dispatch.bindings)
        arguments.push_back(reinterpret_cast<uintptr_t>(block_of(*binding.buffer).host + binding.offset));
      append(arguments, dispatch.scalars);
      sequence.steps.add(program_of(dispatch).position,
                         uint64_t{dispatch.groups[0]} * dispatch.groups[1] * dispatch.groups[2], arguments);
      size_t word = sequence.steps.words().size() - arguments.size();
      for (const Binding& binding : dispatch.bindings) {
        if (binding.host_pointer) sequence.host_pointers.emplace_back(word, binding.host_pointer);
        ++word;
      }
    }
    return sequence;
  }

  /// One launch for dispatches of one sequenced batch. It reaches memory by host addresses, so its context
  /// need not be that of the blocks.
  Launch bind_sequence(std::span<const Dispatch> dispatches, StreamId id) const {
    const Stream& stream = streams_[id];
    Batch& batch = *program_of(dispatches[0]).batch;
    if (!batch.sequencers[id]) batch.sequencers[id].emplace(stream.builder.build_sequencer(batch.sources));
    auto& [entry, checksum] = *batch.sequencers[id];
    const cl::Context context = entry.program.getInfo<CL_PROGRAM_CONTEXT>();
    const int workers = id == kSerial ? 1 : target().family.compute_units;

    Sequence sequence = list_steps(dispatches, workers);
    const std::span<const std::byte> bytes = std::as_bytes(sequence.steps.words());
    sequence.pages = allocate_pages(bytes.size());
    if (!sequence.pages) fail<DeviceError>("out of memory for a list of {} kernels", dispatches.size());
    std::ranges::copy(bytes, sequence.pages.get());
    sequence.buffer = {context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes.size(), sequence.pages.get()};
    sequence.checksum = checksum ? &*checksum : nullptr;
    cl::Kernel kernel(entry.program, entry.name.c_str());
    kernel.setArg(0, sequence.buffer);
    return {.queue = context() == stream.context() ? stream.queue : cl::CommandQueue(context, stream.device),
            .kernel = std::move(kernel),
            .global = {static_cast<size_t>(workers)},
            .local = {1},
            .sequence = std::move(sequence)};
  }

  std::unique_ptr<Commands> prepare(std::span<const Dispatch> dispatches) override {
    auto commands = std::make_unique<ClCommands>();
    commands->stream = streams_.size() > kSerial && is_light(dispatches) ? kSerial : kMain;
    while (!dispatches.empty()) {
      const auto& batch = program_of(dispatches[0]).batch;
      size_t count = 1;
      while (batch->sequenced && count < dispatches.size() && program_of(dispatches[count]).batch == batch)
        ++count;
      commands->launches.push_back(batch->sequenced ? bind_sequence(dispatches.first(count), commands->stream)
                                                    : bind(dispatches[0], commands->stream));
      dispatches = dispatches.subspan(count);
    }
    return commands;
  }

  void queue_commands(Commands& recorded) override {
    const auto& commands = static_cast<const ClCommands&>(recorded);
    if (commands.stream == kSerial) finish();
    const auto lock = lock_if_serial(commands.stream);
    for (const Launch& launch : commands.launches) enqueue(switch_to(launch.queue), launch);
    if (commands.stream == kSerial) finish();
    // A driver would otherwise gather all that is queued into one submission.
    if (!native_) streams_[kMain].queue.flush();
  }

  void finish() override {
    if (pending_()) std::exchange(pending_, cl::CommandQueue()).finish();
  }

  std::vector<double> profile(std::span<const Dispatch> dispatches) override {
    const std::unique_ptr<Commands> recorded = prepare(dispatches);
    const auto& commands = static_cast<const ClCommands&>(*recorded);
    const auto lock = lock_if_serial(commands.stream);
    // For each of the launches' queues, one that keeps times.
    std::map<cl_command_queue, cl::CommandQueue> timed;
    std::vector<cl::Event> events;
    // CLBlast tells of its last kernel alone, so it is timed from a marker before it.
    std::vector<cl::Event> markers(commands.launches.size());
    for (const Launch& launch : commands.launches) {
      cl::CommandQueue& queue = timed[launch.queue()];
      if (!queue()) {
        queue = cl::CommandQueue(launch.queue.getInfo<CL_QUEUE_CONTEXT>(), streams_[commands.stream].device,
                                 CL_QUEUE_PROFILING_ENABLE);
      }
      switch_to(queue);
      if (launch.gemm) queue.enqueueMarkerWithWaitList(nullptr, &markers[events.size()]);
      enqueue(queue, launch, &events.emplace_back());
    }
    finish();
    std::vector<double> seconds;
    for (size_t i = 0; i < events.size(); ++i) {
      const Launch& launch = commands.launches[i];
      const cl_ulong nanoseconds = events[i].getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                   (launch.gemm ? markers[i].getProfilingInfo<CL_PROFILING_COMMAND_END>()
                                                : events[i].getProfilingInfo<CL_PROFILING_COMMAND_START>());
      for (const double share :
           launch.sequence ? launch.sequence->steps.shares(launch.sequence->table()) : std::vector{1.0}) {
        seconds.push_back(1e-9 * static_cast<double>(nanoseconds) * share);
      }
    }
    return seconds;
  }

  std::string explain(const std::exception& error) const override {
    const auto* status = dynamic_cast<const cl::Error*>(&error);
    return status ? opencl::explain(*status) : error.what();
  }

  /// OpenCL has no status for it. Drivers answer a wait after a reset with one of many, their own included.
  bool is_device_lost(const std::exception& error) const override {
    const auto* status = dynamic_cast<const cl::Error*>(&error);
    if (!status || out_of_memory(status->err())) return false;
    return error.what() == std::string_view("clFinish") || status->err() == CL_DEVICE_NOT_AVAILABLE ||
           status->err() == CL_INVALID_COMMAND_QUEUE;
  }

  bool is_out_of_memory(const std::exception& error) const override {
    const auto* status = dynamic_cast<const cl::Error*>(&error);
    return status && out_of_memory(status->err());
  }

  bool native_, pinned_;
  PoclCache* pocl_cache_;
  std::vector<Stream> streams_;
  /// Replaces local memory where the driver has less of that than the target; else null.
  std::shared_ptr<std::byte> scratch_;
  /// The queue that may have work, or null. The serial stream never has any between calls.
  cl::CommandQueue pending_;
  bool uses_library_ = false;
};

}  // namespace

std::string explain(const cl::Error& error) {
  const char* meaning = out_of_memory(error.err()) ? " (out of memory)"
                        : error.err() == CL_OUT_OF_RESOURCES
                            ? " (the device is out of resources, or was reset)"
                            : "";
  return fmt::format("{} failed with OpenCL status {}{}", error.what(), error.err(), meaning);
}

std::shared_ptr<Device> open(const Handle& handle, const Description& description) {
  try {
    return std::make_shared<ClDevice>(handle, description);
  } catch (const cl::Error& error) {
    fail<DeviceError>("{} ({}) cannot be opened: {}", description.id(), description.name, explain(error));
  }
}

}  // namespace gingham::devices::opencl
