// Sizes that change between runs.

#include <algorithm>

#include "frontend/ops/attention.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

TEST_P(OnDevice, ManyLengthsTakeThreeCompilationsAndOneCopyOfTheWeights) {
  const Value projection = weights({16, 512});
  const ir::Lowering network = [&](ir::Trace& trace) {
    const Value heads = split_heads(narrow(matmul(trace.inputs()[0], projection), 2, 0, 16), 2);
    return Values{merge_heads(attend(heads, heads, heads, {}).output)};
  };
  Executor changing = executor(network);
  for (const int64_t length : {9, 12, 1, 2, 3, 5, 16, 17, 33, 9, 47}) {
    SCOPED_TRACE(length);
    expect_reference(changing, network, {random_tensor({1, length, 16}, 1)});
  }
  const PlanReport report = changing.prepare(std::vector{random_tensor({1, 47, 16}, 1)});
  EXPECT_EQ(report.compilations, 3);
  EXPECT_EQ(report.weight_bytes, 16 * 512 * 4);
  EXPECT_LT(device->memory_use().allocated, report.weight_bytes * 3 / 2 + report.activation_bytes * 5 / 4);
}

TEST_P(OnDevice, PicturesOfAnySizeShareAPlan) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value x = relu(convolve(trace.inputs()[0], weights({3, 3, 3, 17}),
                                  {.strides = {2, 2}, .padding = Padding::SameUpper}));
    return Values{x, mean(x, {1, 2})};
  };
  Executor changing = executor(network);
  for (const Shape& shape : {Shape{2, 8, 8, 3}, {3, 11, 14, 3}, {5, 7, 19, 3}, {2, 6, 5, 3}}) {
    SCOPED_TRACE(to_string(shape));
    expect_reference(changing, network, {random_tensor(shape, 1)});
  }
  EXPECT_EQ(changing.prepare(std::vector{random_tensor({4, 9, 9, 3}, 1)}).compilations, 2);
}

TEST_P(OnDevice, AnEncoderAndDecoderTakeSmallerAndLargerPictures) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value skip =
        relu(convolve(trace.inputs()[0], weights({3, 3, 16, 19}), {.padding = Padding::SameUpper}));
    const Value coarse = max_pool(skip, {2, 2}, {.strides = {2, 2}});
    const Value fine = convolve_transposed(coarse, weights({2, 2, 5, 19}), {.strides = {2, 2}});
    return Values{softmax(convolve(concat({fine, skip}, 3), weights({1, 1, 24, 7}), {}), {3})};
  };
  Executor changing = executor(network);
  for (const Shape& shape : {Shape{1, 2, 2, 16}, {1, 18, 20, 16}, {1, 4, 6, 16}, {1, 34, 10, 16}}) {
    SCOPED_TRACE(to_string(shape));
    expect_reference(changing, network, {random_tensor(shape, 1)}, 1e-4);
  }
  EXPECT_EQ(changing.prepare(std::vector{random_tensor({1, 8, 12, 16}, 1)}).compilations, 2);
}

TEST_P(OnDevice, AnInputThatDecidesAShapeIsPartOfThePlan) {
  const ir::Lowering network = [](ir::Trace& trace) {
    return Values{reshape(trace.inputs()[0], trace.elements(trace.inputs()[1]))};
  };
  Executor reshaping = executor(network);
  for (const int64_t rows : {2, 3, 2}) {
    const std::vector inputs{random_tensor({12}, 1), Tensor({2}, std::vector{rows, 12 / rows})};
    EXPECT_EQ(reshaping.run(inputs)[0].shape(), (Shape{rows, 12 / rows}));
  }
}

TEST_P(OnDevice, OutputsGoStraightIntoTheCallersMemory) {
  Executor rectifying = executor([](ir::Trace& trace) { return Values{relu(trace.inputs()[0])}; });
  const std::vector inputs{random_tensor({1 << 15}, 1)};
  const Tensor want = rectifying.run(inputs)[0];
  // At every alignment, with a margin on both sides.
  for (size_t first = 4; first <= 64; first += 4) {
    struct alignas(64) {
      std::array<std::byte, (4 << 15) + 128> bytes{};
    } memory;
    const std::span into = std::span<std::byte>(memory.bytes).subspan(first, want.bytes().size());
    EXPECT_EQ(rectifying.run(on_host(inputs), {{{.buffer = into}}})[0].bytes().data(), into.data());
    EXPECT_TRUE(std::ranges::equal(into, want.bytes()));
    std::ranges::fill(into, std::byte{});
    EXPECT_EQ(std::ranges::count(memory.bytes, std::byte{}), memory.bytes.size());
  }
}

TEST_P(OnDevice, ReplayAllocatesNothingAndRepeatsExactly) {
  Executor replaying = executor(
      [](ir::Trace& trace) { return Values{softmax(matmul(trace.inputs()[0], weights({7, 9})), {-1})}; });
  const std::vector inputs{random_tensor({3, 7}, 1)};
  const Tensor first = replaying.run(inputs)[0];
  device->reset_peak();
  const int64_t held = device->memory_use().allocated;
  EXPECT_EQ(testing::relative_error(replaying.run(inputs)[0], first), 0);
  EXPECT_EQ(device->memory_use().peak, held);
}

}  // namespace
}  // namespace gingham::runtime
