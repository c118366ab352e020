// One failure at each call to a device in turn. The run is right or throws, the next one is right, and all
// memory comes back. Without GINGHAM_LONG_TESTS, only some of the calls fail.

#include <dlfcn.h>
#include <gingham/error.h>
#include <gmock/gmock.h>

#include <atomic>

#include "faulty_device.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "ir/reference.h"
#include "on_device.h"
#include "runtime/execute/transfer_queue.h"
#include "support/os/system.h"
#include "testing/log_capture.h"

namespace {

/// The calls into OpenCL's driver before the one that fails, and its status.
std::atomic<int64_t> driver_countdown = -1;
int driver_status = 0;

template <typename... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  if (driver_countdown-- == 0) return driver_status;
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// These stand between this program and OpenCL's loader.
#pragma GCC visibility push(default)
extern "C" {
int clBuildProgram(void* program, unsigned count, void* devices, void* options, void* notify, void* data) {
  return call_driver(__func__, program, count, devices, options, notify, data);
}
int clEnqueueNDRangeKernel(void* queue, void* kernel, unsigned axes, void* offset, void* global, void* local,
                           unsigned count, void* events, void* event) {
  return call_driver(__func__, queue, kernel, axes, offset, global, local, count, events, event);
}
int clEnqueueReadBuffer(void* queue, void* buffer, unsigned blocks, size_t offset, size_t size, void* to,
                        unsigned count, void* events, void* event) {
  return call_driver(__func__, queue, buffer, blocks, offset, size, to, count, events, event);
}
int clEnqueueWriteBuffer(void* queue, void* buffer, unsigned blocks, size_t offset, size_t size, void* from,
                         unsigned count, void* events, void* event) {
  return call_driver(__func__, queue, buffer, blocks, offset, size, from, count, events, event);
}
int clEnqueueCopyBuffer(void* queue, void* from, void* to, size_t from_offset, size_t to_offset, size_t size,
                        unsigned count, void* events, void* event) {
  return call_driver(__func__, queue, from, to, from_offset, to_offset, size, count, events, event);
}
}
#pragma GCC visibility pop

namespace gingham::runtime {
namespace {

/// Runs a model on a device in some way. `attempt` calls a function until it succeeds.
using Attempt = std::function<void(const std::function<void()>&)>;
using Scenario =
    std::function<void(const std::shared_ptr<devices::Device>&, Options, const Attempt& attempt)>;

Values counting_network(ir::Trace& trace) {
  const Value runs = trace.read_state("runs", Tensor(DType::Float32, {}));
  trace.write_state("runs", map(runs, [](const Expr& e) { return e + 1; }));
  const Value x = add(matmul(trace.inputs()[0], weights({4, 4})), runs);
  const Expr rows = trace.elements(reduce(cast(take(x, 1, 0), DType::Bool), Reducer::ArgMax, {0}))[0] + 1;
  const auto echo = [](std::span<const Tensor> tensors) { return std::vector{tensors[0]}; };
  return ir::branch(
      ir::compute({}, runs() < 1), {narrow(x, 0, 0, ir::cast(DType::Index, rows))},
      [&](const Values& y) { return ir::host("echo", echo, y, {y[0].type()}); },
      [](const Values& y) { return y; });
}

/// State, two sections, a branch, a host call, and a size that changes.
void count_runs(const std::shared_ptr<devices::Device>& device, Options options, const Attempt& attempt) {
  Executor executor(device, counting_network, std::move(options));
  float runs = 0;
  for (const int64_t rows : {3, 3, 5}) {
    const Tensor x = random_tensor({rows, 4}, 1);
    Tensor got;
    attempt([&] { got = executor.run(std::array{x})[0]; });
    const Value want =
        add(matmul(narrow(ir::constant(x), 0, 0, 1), weights({4, 4})), full(DType::Float32, {}, runs++));
    EXPECT_LT(testing::relative_error(got, ir::evaluate({{}, {want}}, {})[0]), 1e-5);
  }
}

/// Tiles, and weights that are streamed.
void run_in_little_memory(const std::shared_ptr<devices::Device>& device, Options options,
                          const Attempt& attempt) {
  const ir::Lowering network = [](ir::Trace& trace) {
    return Values{matmul(matmul(trace.inputs()[0], weights({48, 48}, 1)), weights({48, 48}, 2))};
  };
  options.memory_budget = 20 << 10;
  Executor executor(device, network, options);
  const std::vector inputs{random_tensor({40, 48}, 1)};
  ir::Trace trace(inputs);
  Tensor got;
  attempt([&] { got = executor.run(inputs)[0]; });
  EXPECT_LT(testing::relative_error(got, ir::evaluate(trace.graph(network(trace)), inputs)[0]), 1e-5);
}

/// A variable that is both an input and an output changes once, however often the run fails.
void double_in_place(const std::shared_ptr<devices::Device>& device, Options options,
                     const Attempt& attempt) {
  const ir::Lowering network = [](ir::Trace& trace) {
    return Values(2, add(trace.inputs()[0], trace.inputs()[0]));
  };
  Executor executor(device, network, std::move(options));
  Variable variable;
  const std::array<Destination, 1> destinations{{{&variable}}};
  attempt([&] { executor.run({{{Tensor({2}, std::vector{1.F, 2.F})}}}, destinations); });
  attempt([&] { executor.run({&variable.value, 1}, destinations); });
  attempt([&] { EXPECT_EQ(TransferQueue(*device).fetch(variable.value).real(1), 8); });
}

class OnFaults : public OnDevice {
 protected:
  /// `countdown` is the number of calls before the one that fails.
  void fail_each_call(const std::shared_ptr<devices::Device>& faulty, std::atomic<int64_t>& countdown) const {
    const testing::LogCapture quiet;
    const int64_t stride = environment("GINGHAM_LONG_TESTS") ? 1 : 7;
    for (const auto& [scenario, step] : {std::pair<Scenario, int64_t>{count_runs, stride},
                                         {run_in_little_memory, stride},
                                         {double_in_place, 1}}) {
      int64_t point = 0;
      for (countdown = -1; countdown < 0 && !HasFailure(); point += step) {
        SCOPED_TRACE("call " + std::to_string(point));
        countdown = point;
        bool failed = false;
        scenario(faulty, {.target = target}, [&](const std::function<void()>& action) {
          try {
            return action();
          } catch (const Error& error) {
            EXPECT_EQ(dynamic_cast<const InternalError*>(&error), nullptr) << error.what();
            EXPECT_TRUE(countdown < 0 && !std::exchange(failed, true)) << error.what();
          }
          action();
        });
        EXPECT_EQ(faulty->memory_use().allocated, 0);
      }
      EXPECT_GT(point, step);
    }
    countdown = -1;
  }

  template <typename Failure>
  void fail_each_device_call() const {
    std::atomic<int64_t> countdown = -1;
    const auto hook = [&](size_t) {
      if (countdown-- == 0) throw Failure("injected");
    };
    fail_each_call(std::make_shared<FaultyDevice>(*device, hook), countdown);
  }
};

INSTANTIATE_TEST_SUITE_P(, OnFaults,
                         ::testing::Values(Platform{"OpenClCpu", "opencl", "cpu-avx512"},
                                           Platform{"VulkanGpu", "vulkan", "nvidia-ampere"}),
                         [](const auto& test) { return test.param.name; });

TEST_P(OnFaults, AnyCallMayFail) { fail_each_device_call<DeviceError>(); }

TEST_P(OnFaults, AnyCallMayRunOutOfMemory) { fail_each_device_call<devices::OutOfMemory>(); }

class OnDriverFaults : public OnFaults {};

INSTANTIATE_TEST_SUITE_P(, OnDriverFaults, ::testing::Values(Platform{"OpenClGpu", "opencl", "amd-rdna2"}),
                         [](const auto& test) { return test.param.name; });

TEST_P(OnDriverFaults, AnyBuildLaunchOrCopyMayFail) {
  constexpr int kAllocationFailure = -4, kOutOfResources = -5;
  const devices::Description discrete = describe_device("opencl", {.as_discrete = true});
  for (const int status : {kAllocationFailure, kOutOfResources}) {
    driver_status = status;
    fail_each_call(discrete.adapter->open(discrete), driver_countdown);
  }
}

}  // namespace
}  // namespace gingham::runtime
