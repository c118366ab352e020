#include "ir/library_gemm.h"

#include <gmock/gmock.h>

#include "codegen/schedule/ranking.h"
#include "devices/open.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/shape.h"
#include "ir/reference.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

TEST(LibraryGemm, IsOfferedForBareProductsAndComputesThem) {
  const ir::Lowering products = [](ir::Trace& trace) {
    const Value &a = trace.inputs()[0], &b = trace.inputs()[1];
    const Value turned = transpose(narrow(a, 1, 2, 17), {1, 0});
    return Values{matmul(a, b), transpose(matmul(turned, narrow(a, 1, 1, 20)), {1, 0}),
                  relu(matmul(b, transpose(b, {1, 0})))};
  };
  const std::vector inputs{random_tensor({37, 23}, 1), random_tensor({23, 19}, 2)};
  const auto device = devices::open_device("opencl:0");
  const auto choices = std::make_shared<codegen::ScheduleChoices>();
  choices->launches.emplace();
  Executor(device, products, {.choices = choices}).prepare(inputs);
  for (const auto& launch : *choices->launches) {
    for (const auto& offer : launch) choices->wanted[offer.key] = ir::kLibraryGemm;
  }

  Executor executor(device, products, {.poison = true, .choices = choices});
  EXPECT_EQ(std::ranges::count(executor.prepare(inputs).kernels, ir::kLibraryGemm, &KernelReport::schedule),
            2);
  ir::Trace trace(inputs);
  const std::vector<Tensor> got = executor.run(inputs),
                            want = ir::evaluate(trace.graph(products(trace)), inputs);
  for (size_t i = 0; i < want.size(); ++i) EXPECT_LT(testing::relative_error(got[i], want[i]), 1e-6) << i;
  EXPECT_THAT(executor.profile(inputs), ::testing::Each(::testing::Gt(0)));
}

}  // namespace
}  // namespace gingham::runtime
