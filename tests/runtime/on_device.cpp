#include "on_device.h"

#include "devices/open.h"
#include "ir/reference.h"
#include "support/os/system.h"
#include "support/text.h"

namespace gingham::runtime {

devices::Description describe_device(const std::string& api, devices::DriverOptions options) {
  const std::string listed = environment("GINGHAM_TEST_DEVICES").value_or("");
  std::string id = api + ":0";
  for (const std::string_view each : split(listed, ',')) {
    if (each.starts_with(api)) id = each;
  }
  options.validate = environment("GINGHAM_VALIDATE") != "0";
  return devices::find_device(id, options);
}

void OnDevice::SetUp() {
  std::shared_ptr<devices::Device>& shared = open_devices[GetParam().api];
  if (!shared) {
    const devices::Description description = describe_device(GetParam().api);
    shared = description.adapter->open(description);
  }
  device = shared;
  target = devices::retarget(device->target(), GetParam().family);
}

Executor OnDevice::executor(const ir::Lowering& lowering, bool fuse) const {
  return {device, lowering, {.target = target, .fuse = fuse, .poison = true}};
}

void OnDevice::expect_reference(Executor& executor, const ir::Lowering& lowering,
                                const std::vector<Tensor>& inputs, double tolerance) {
  ir::Trace trace(inputs);
  const std::vector<Tensor> want = ir::evaluate(trace.graph(lowering(trace)), inputs),
                            got = executor.run(inputs);
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < want.size(); ++i) {
    EXPECT_EQ(got[i].dtype(), want[i].dtype()) << "output " << i;
    EXPECT_LE(testing::relative_error(got[i], want[i]), is_float(want[i].dtype()) ? tolerance : 0)
        << "output " << i;
  }
}

void OnDevice::expect_reference(const ir::Lowering& lowering, const std::vector<Tensor>& inputs,
                                double tolerance) const {
  Executor fresh = executor(lowering);
  expect_reference(fresh, lowering, inputs, tolerance);
}

Value weights(const Shape& shape, unsigned seed) { return ir::constant(random_tensor(shape, seed)); }

Value relu(const Value& x) {
  return map(x, [](const Expr& e) { return max(e, 0); });
}

INSTANTIATE_TEST_SUITE_P(, OnDevice,
                         ::testing::Values(Platform{"OpenClCpu", "opencl", "cpu-avx512"},
                                           Platform{"OpenClGpu", "opencl", "amd-rdna2"},
                                           Platform{"VulkanCpu", "vulkan", "cpu-avx2"},
                                           Platform{"VulkanGpu", "vulkan", "nvidia-ampere"}),
                         [](const auto& test) { return test.param.name; });

}  // namespace gingham::runtime
