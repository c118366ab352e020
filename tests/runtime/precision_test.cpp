#include "frontend/ops/matmul.h"
#include "frontend/ops/window.h"
#include "ir/reference.h"
#include "on_device.h"
#include "runtime/plan.h"

namespace gingham::runtime {
namespace {

TEST_P(OnDevice, StoresSixteenBits) {
  for (const auto& [type, feature] :
       {std::pair{DType::Float16, true}, {DType::Float16, false}, {DType::BFloat16, false}}) {
    if (!feature) target.features.fp16 = false;
    const std::vector<Tensor> inputs{random_tensor({1, 7, 5, 3}, 1)};
    ir::Trace trace(inputs);
    const Value hidden = relu(convolve(trace.inputs()[0], weights({3, 3, 3, 40}), {}, 1));
    const ir::Graph graph = trace.graph({matmul(relu(matmul(hidden, weights({40, 37}))), weights({37, 29}))});
    Weights all(*device);
    Arena arena;
    const Plan plan(codegen::compile(graph, target, {.storage = {type}}), *device, all, target.limits);
    Replay replay(plan, {}, *device, arena);
    const double error =
        testing::relative_error(replay.run(on_host(inputs), {})[0].tensor, ir::evaluate(graph, inputs)[0]);
    EXPECT_LT(error, type == DType::Float16 ? 1e-3 : 8e-3);
    EXPECT_GT(error, 1e-5);
    if (type != DType::Float16) continue;
    Tensor large = inputs[0];
    large.set_real(50, 1e6);
    EXPECT_THROW(replay.run(on_host(std::array{large}), {}), Overflow);
  }
}

}  // namespace
}  // namespace gingham::runtime
