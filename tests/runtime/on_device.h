#pragma once

#include <gtest/gtest.h>

#include <map>

#include "devices/description.h"
#include "frontend/ops/elementwise.h"
#include "ir/build.h"
#include "runtime/executor.h"
#include "testing/tensors.h"

namespace gingham::runtime {

using namespace frontend::ops;
using ir::Expr;
using testing::random_tensor;

struct Platform {
  std::string name, api, family;
};

/// The first device of an API, or the one that GINGHAM_TEST_DEVICES lists for it. Vulkan runs under its
/// validation layer, unless GINGHAM_VALIDATE is 0.
devices::Description describe_device(const std::string& api, devices::DriverOptions options = {});

inline void PrintTo(const Platform& platform, std::ostream* out) { *out << platform.name; }

/// Runs graphs on each API with CPU and with GPU schedules, and holds them to the reference evaluator.
class OnDevice : public ::testing::TestWithParam<Platform> {
 public:
  static void TearDownTestSuite() { open_devices.clear(); }

 protected:
  void SetUp() override;

  /// With activations poisoned before each run.
  Executor executor(const ir::Lowering& lowering, bool fuse = true) const;

  static void expect_reference(Executor& executor, const ir::Lowering& lowering,
                               const std::vector<Tensor>& inputs, double tolerance = 1e-5);
  void expect_reference(const ir::Lowering& lowering, const std::vector<Tensor>& inputs,
                        double tolerance = 1e-5) const;

  std::shared_ptr<devices::Device> device;
  /// A test may lower its limits and hide its features.
  ir::Target target;

 private:
  /// A driver loads its compiler anew for each device that is opened.
  static inline std::map<std::string, std::shared_ptr<devices::Device>> open_devices;
};

/// Seeded weights.
Value weights(const Shape& shape, unsigned seed = 7);

Value relu(const Value& x);

}  // namespace gingham::runtime
