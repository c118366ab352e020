// What only GPUs' schedules and drivers have, and every GPU target on whatever device is here.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <gmock/gmock.h>

#include "devices/open.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "on_device.h"

namespace {
size_t kernel_group_limit = SIZE_MAX;
}  // namespace

/// Stands between this program and OpenCL's loader, as a driver whose kernels have too few registers for
/// large groups.
extern "C" __attribute__((visibility("default"))) cl_int
clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info param_name,
                         size_t param_value_size, void* param_value, size_t* param_value_size_ret) {
  const auto real =
      reinterpret_cast<decltype(&clGetKernelWorkGroupInfo)>(dlsym(RTLD_NEXT, "clGetKernelWorkGroupInfo"));
  const cl_int status = real(kernel, device, param_name, param_value_size, param_value, param_value_size_ret);
  auto* answer = static_cast<size_t*>(param_value);
  if (param_name == CL_KERNEL_WORK_GROUP_SIZE && answer) *answer = std::min(*answer, kernel_group_limit);
  return status;
}

namespace gingham::runtime {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;

const Sliding kSame{.padding = Padding::SameUpper};

auto scheduled(const char* words) { return Field(&KernelReport::schedule, HasSubstr(words)); }

Values small_network(ir::Trace& trace) {
  const Value wide =
      relu(add_bias(convolve(trace.inputs()[0], weights({3, 3, 12, 48}), kSame), weights({48})));
  const Value mixed =
      add(matmul(convolve_depthwise(wide, weights({3, 3, 48, 1}), kSame), weights({48, 48})), wide);
  const Value features = mean(layer_norm(mixed, {-1}, {}, weights({48}), 1e-5), {1, 2});
  return {mixed, softmax(matmul(features, weights({48, 37})), {-1})};
}

class OnEachGpuTarget : public OnDevice {};

TEST_P(OnEachGpuTarget, NetworkWithTheDevicesLimits) {
  expect_reference(small_network, {random_tensor({1, 7, 8, 12}, 1)});
}

TEST_P(OnEachGpuTarget, NetworkWithTheLeastLimitsAndNoFeatures) {
  target.limits = {.loop_iterations = target.limits.loop_iterations};
  target.features = {};
  // One unit has enough to do with large tiles.
  target.family.compute_units = 1;
  expect_reference(small_network, {random_tensor({2, 7, 8, 12}, 1)});
}

std::vector<Platform> each_gpu_target() {
  std::vector<Platform> all;
  for (const std::string& family : ir::family_names()) {
    if (ir::find_family(family).cpu) continue;
    std::string name = family;
    std::ranges::replace(name, '-', '_');
    all.insert(all.end(), {{"OpenCl_" + name, "opencl", family}, {"Vulkan_" + name, "vulkan", family}});
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(, OnEachGpuTarget, ::testing::ValuesIn(each_gpu_target()),
                         [](const auto& test) { return test.param.name; });

class OnGpu : public OnDevice {
 protected:
  std::vector<KernelReport> check(const ir::Lowering& lowering, const std::vector<Tensor>& inputs) const {
    Executor fresh = executor(lowering);
    expect_reference(fresh, lowering, inputs);
    return fresh.prepare(inputs).kernels;
  }
};

TEST_P(OnGpu, LargeTilesWithFactorsInEitherOrder) {
  target.family.compute_units = 1;
  const ir::Lowering products = [](ir::Trace& trace) {
    const Value &a = trace.inputs()[0], &b = trace.inputs()[1];
    return Values{matmul(a, transpose(b, {1, 0})), matmul(transpose(relu(b), {1, 0}), b)};
  };
  EXPECT_THAT(check(products, {random_tensor({124, 60}, 1), random_tensor({120, 60}, 2)}),
              Contains(scheduled("unroll 2")));
  check(products, {random_tensor({61, 43}, 1), random_tensor({59, 43}, 2)});
}

TEST_P(OnGpu, DeepProductsOfFewRowsAreSplitAndShareTheirWeights) {
  const ir::Lowering layer = [](ir::Trace& trace) {
    return Values{relu(convolve(trace.inputs()[0], weights({3, 3, 172, 24}), kSame))};
  };
  const std::vector one{random_tensor({1, 2, 3, 172}, 1)};
  Executor running = executor(layer);
  expect_reference(running, layer, one);
  EXPECT_EQ(running.prepare(one).kernels.size(), 2);

  const auto beside_activations = [&](const std::vector<Tensor>& inputs) {
    const int64_t activations = running.prepare(inputs).activation_bytes;
    return device->memory_use().allocated - activations * 5 / 4;
  };
  const int64_t before = beside_activations(one) + running.prepare(one).weight_bytes / 2;
  EXPECT_LT(beside_activations({random_tensor({500, 2, 3, 172}, 1)}), before);
}

TEST_P(OnGpu, WinogradOnLargePictures) {
  const ir::Lowering layer = [](ir::Trace& trace) {
    return Values{relu(add_bias(convolve(trace.inputs()[0], weights({3, 3, 64, 64}), kSame), weights({64})))};
  };
  Tensor picture = random_tensor({1, 19, 23, 64}, 1);
  EXPECT_EQ(check(layer, {picture}).size(), 3);
  picture.set_real(5000, 1e9);
  EXPECT_EQ(check(layer, {picture}).size(), 1);
}

TEST_P(OnGpu, SlicesOfAGroupShareTheDepth) {
  const ir::Lowering layer = [](ir::Trace& trace) {
    return Values{relu(add_bias(matmul(trace.inputs()[0], weights({250, 70})), weights({70})))};
  };
  target.family.compute_units = 6;
  EXPECT_THAT(check(layer, {random_tensor({45, 250}, 1)}), Contains(scheduled("sweep[threads")));
}

TEST_P(OnGpu, DenseLayersOnOneInputShareAKernel) {
  for (const auto& [rows, units] : {std::pair<int64_t, int64_t>{1, 36}, {19, 37}}) {
    const ir::Lowering layers = [columns = units](ir::Trace& trace) {
      const auto dense = [&](unsigned seed) {
        return matmul(trace.inputs()[0], weights({40, columns}, seed));
      };
      return Values{relu(dense(1)), transpose(add_bias(dense(2), weights({columns})), {1, 0}), dense(3)};
    };
    EXPECT_EQ(check(layers, {random_tensor({rows, 40}, 1)}).size(), 1);
  }
}

TEST_P(OnGpu, ADenseLayerTooSmallForFloat16IsNoticedBesideOthers) {
  const ir::Lowering layers = [](ir::Trace& trace) {
    Tensor tiny = random_tensor({64, 256}, 2);
    for (float& value : tiny.mutable_values<float>()) value *= 1e-8F;
    const Value& x = trace.inputs()[0];
    return Values{matmul(x, weights({64, 256})), matmul(x, ir::constant(tiny))};
  };
  Executor narrow(device, layers, {.target = target, .floats = DType::Float16});
  expect_reference(narrow, layers, {random_tensor({5, 64}, 1)}, 2e-3);
}

TEST_P(OnGpu, ReductionsWithAndWithoutSubgroups) {
  const ir::Lowering reductions = [](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    return Values{layer_norm(x, {-1}, {}, {}, 1e-5), reduce(x, Reducer::ArgMax, {1}),
                  softmax(narrow(x, 1, 1, 197), {-1}), matmul(narrow(x, 0, 0, 1), weights({2500, 12}))};
  };
  check(reductions, {random_tensor({3, 2500}, 1)});
  if (!std::exchange(target.features.subgroups, false))
    GTEST_SKIP() << "the device has no subgroups; the rest passed";
  check(reductions, {random_tensor({3, 2500}, 1)});
}

TEST_P(OnGpu, MatrixUnitsTakeOnlyFloat16) {
  if (!target.features.matrix_units) GTEST_SKIP() << "the device or this build has no matrix units";
  target.family.compute_units = 1;
  target.family.unit.lanes = 8;
  const ir::Lowering products = [](ir::Trace& trace) {
    const Value &a = trace.inputs()[0], &b = trace.inputs()[1];
    const ir::Axis m{a.dim(0)}, n{b.dim(0)}, k{a.dim(1)}, j{a.dim(1)};
    const auto times = [](const Expr& x, const Expr& y) {
      return cast(DType::Float32, x) * cast(DType::Float32, y);
    };
    return Values{relu(ir::compute({m, n}, ir::sum({k}, times(a(m, k), b(n, k))))),
                  ir::compute({k, j}, ir::sum({n}, times(b(n, k), b(n, j))))};
  };
  for (const auto& [rows, depth] : {std::pair{124, 120}, {61, 115}}) {
    const auto inputs = [&](DType dtype) {
      return std::vector{random_tensor({rows, depth}, 1, dtype), random_tensor({rows - 4, depth}, 2, dtype)};
    };
    EXPECT_THAT(check(products, inputs(DType::Float16)), Each(scheduled("matrices")));
    EXPECT_THAT(check(products, inputs(DType::Float32)), Each(Not(scheduled("matrices"))));
  }

  // Windows, bias and saturation, with weights and activations stored in 16 bits.
  const std::vector picture{random_tensor({2, 7, 8, 12}, 1)};
  Executor narrow(device, small_network, {.target = target, .poison = true, .floats = DType::Float16});
  expect_reference(narrow, small_network, picture, 3e-3);
  EXPECT_THAT(narrow.prepare(picture).kernels, Contains(scheduled("matrices")));
}

TEST_P(OnGpu, LongKernelsAreSliced) {
  devices::Description impatient = describe_device(GetParam().api, {.as_discrete = true});
  impatient.target.limits.submission_work = 30'000;
  impatient.target.family.compute_units = 1;
  device = impatient.adapter->open(impatient);
  const std::vector inputs{random_tensor({1, 7, 8, 12}, 1)};
  EXPECT_EQ(executor(small_network).profile(inputs).size(), check(small_network, inputs).size());
  target.limits.groups[0] = 2;
  check(small_network, inputs);
}

TEST(OpenClGroups, ShrinkToWhatTheDriverCanRun) {
  const devices::Description description = describe_device("opencl", {.as_discrete = true});
  const ir::Lowering layer = [](ir::Trace& trace) { return Values{relu(trace.inputs()[0])}; };
  Executor executor(description.adapter->open(description), layer,
                    {.target = devices::retarget(description.target, "generic-gpu")});
  kernel_group_limit = 32;
  const std::vector inputs{Tensor({100'000}, std::vector<float>(100'000, 3))};
  EXPECT_THAT(executor.prepare(inputs).kernels, Each(scheduled("threads 32")));
  EXPECT_EQ(executor.run(inputs)[0].real(99'999), 3);
  kernel_group_limit = SIZE_MAX;
}

INSTANTIATE_TEST_SUITE_P(, OnGpu,
                         ::testing::Values(Platform{"OpenClGpu", "opencl", "amd-rdna2"},
                                           Platform{"VulkanGpu", "vulkan", "nvidia-ampere"}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace gingham::runtime
