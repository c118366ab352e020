#include "codegen/verify/stage_check.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

/// Every kernel of the plan must be in one check, which took samples and passed.
void expect_verified(Executor& executor, const std::vector<Tensor>& inputs) {
  int next = 0;
  for (const KernelCheck& check : executor.verify(inputs, {})) {
    EXPECT_EQ(check.first_kernel, next);
    EXPECT_GT(check.samples, 0) << "kernel " << next;
    EXPECT_TRUE(check.passed()) << "kernel " << next << " gave " << check.got << " for " << check.want;
    next = check.last_kernel + 1;
  }
  EXPECT_EQ(next, executor.prepare(inputs).kernels.size());
}

TEST_P(OnDevice, VerifyFollowsLoopsScattersAndPositions) {
  Executor mixed = executor([](ir::Trace& trace) {
    const Value &x = trace.inputs()[0], &where = trace.inputs()[1];
    const Value last =
        ir::loop(5, {zeros(DType::Float32, {7, 13})}, [&](const Expr& step, const Values& state) {
          return Values{relu(add(matmul(state[0], weights({13, 13})), take(x, 0, step)))};
        })[0];
    const Axis i(7), j(13);
    const Value sums = ir::scatter(last, {i, j}, {where(i), j}, x(0, i, j), Reducer::Sum);
    return Values{ir::compute({i}, ir::Reduction{Reducer::ArgMax, {j}, sums(i, j)})};
  });
  expect_verified(mixed,
                  {random_tensor({5, 7, 13}, 1), Tensor({7}, std::vector<int32_t>{2, 2, 0, 6, 99, 2, 6})});
}

TEST_P(OnDevice, VerifySeesThroughAttention) {
  Executor attending = executor([](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    return Values{matmul(softmax(matmul(x, transpose(x, {0, 2, 1})), {-1}), x)};
  });
  expect_verified(attending, {random_tensor({3, 43, 17}, 1)});
}

TEST(Verify, ExcusesNoWrongComparisonOfAnExactSum) {
  using namespace codegen;
  const Value cells = temporary(DType::Float32, {64, 9}), alive = temporary(DType::Float32, {64});
  const Axis cell(64), neighbour(9);
  Stage stage{.axes = {cell},
              .reductions = {make_reduction(Reducer::Sum, {neighbour}, {cells(cell, neighbour)})}};
  stage.stores = {{alive, {cell}, ir::cast(DType::Float32, eq(stage.reductions[0].result()[0], 3))}};
  const Target cpu;
  Buffers buffers(cpu, {});
  Constants constants;
  Layouts layouts(buffers, constants, {});
  const StageCheck check(stage, {cpu, constants, layouts});

  const auto passes = [&](float answer) {
    Tensor neighbours(DType::Float32, {int64_t{64} * 9});
    for (int64_t i = 0; i < neighbours.size(); i += 3) neighbours.set_real(i, 1);
    const StageCheck::Memory memory{
        {check.buffers().at(layouts[cells].buffer), neighbours},
        {check.buffers().at(layouts[alive].buffer), Tensor({64}, std::vector(64, answer))}};
    const VerifyOptions options;
    KernelCheck verdict{.tolerance = options.tolerance};
    check.compare(memory, memory, {}, options, verdict);
    return verdict.passed();
  };
  EXPECT_TRUE(passes(1));
  EXPECT_FALSE(passes(0));
}

TEST_P(OnDevice, VerifyAllowsForSumsThatCancel) {
  std::vector<float> terms(1001);
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = 0.1F * (static_cast<float>(i) - 500);
  terms[0] += 1e-5F;
  Executor summing = executor([](ir::Trace& trace) {
    const Axis i(1001);
    return Values{ir::compute({}, ir::sum({i}, trace.inputs()[0](i)))};
  });
  expect_verified(summing, {Tensor({1001}, terms)});
}

}  // namespace
}  // namespace gingham::runtime
