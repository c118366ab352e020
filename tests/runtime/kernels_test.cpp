// Sizes that no tile divides, through each kind of kernel.

#include <cmath>

#include "codegen/cpu/cost_model.h"
#include "frontend/ops/attention.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/resize.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

const Sliding kSame{.padding = Padding::SameUpper};
const Sliding kHalving{.strides = {2, 2}, .padding = Padding::SameUpper};

TEST_P(OnDevice, MatrixProducts) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value &a = trace.inputs()[0], &b = trace.inputs()[1];
        return Values{matmul(a, b), matmul(a, transpose(a, {1, 0})),
                      map(add_bias(matmul(a, weights({29, 131})), weights({131})), ir::tanh),
                      matmul(narrow(a, 0, 3, 1), weights({29, 71})), matmul(a, weights({29, 3}))};
      },
      {random_tensor({37, 29}, 1), random_tensor({29, 67}, 2)});
}

TEST_P(OnDevice, ConvolutionalNetworkAtBatchOneAndFive) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value stem = convolve(trace.inputs()[0], weights({3, 3, 3, 19}), kHalving);
    const Value variance = map(weights({19}, 1), [](const Expr& e) { return e * e + 0.5; });
    const Value x =
        relu(batch_norm(stem, {weights({19}, 2), variance}, weights({19}, 3), weights({19}, 4), 1e-3));
    const Value mixed =
        convolve(relu(convolve_depthwise(x, weights({3, 3, 19, 1}), kSame)), weights({3, 3, 19, 19}), kSame);
    const Value pooled = max_pool(relu(add(mixed, x)), {3, 3}, kHalving);
    return Values{pooled, mean(pooled, {1, 2})};
  };
  expect_reference(network, {random_tensor({1, 13, 17, 3}, 1)});
  expect_reference(network, {random_tensor({5, 7, 11, 3}, 2)});
}

TEST_P(OnDevice, WinogradTakesFewerProducts) {
  if (!codegen::is_native_cpu(target)) GTEST_SKIP() << "layers this small are summed directly here";
  const auto check = [&](const Shape& input, const Shape& kernel, const Sliding& sliding) {
    const ir::Lowering layer = [&](ir::Trace& trace) {
      return Values{
          relu(add_bias(convolve(trace.inputs()[0], weights(kernel), sliding), weights({kernel.back()})))};
    };
    const std::vector inputs{random_tensor(input, 1)};
    Executor tiled = executor(layer);
    expect_reference(tiled, layer, inputs);
    const std::vector<KernelReport> kernels = tiled.prepare(inputs).kernels;
    EXPECT_EQ(kernels.size(), kernels[0].kind == "tile-fusion" ? 1 : 3);
    return kernels[0].kind;
  };

  EXPECT_EQ(check({1, 13, 15, 17}, {3, 3, 17, 71}, kSame), "tile-fusion");
  EXPECT_EQ(check({1, 15, 17, 37}, {5, 2, 37, 32}, {}), "tile-fusion");
  EXPECT_EQ(check({1, 201, 64}, {3, 64, 48}, kSame), "tile-fusion");
  target.family.l2_bytes = 1 << 10;
  EXPECT_EQ(check({3, 19, 17, 16}, {3, 3, 16, 19}, kSame), "pointwise");
}

TEST_P(OnDevice, GroupedAndTransposedConvolutionsOfChannelsFirst) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value x = to_channels_last(trace.inputs()[0]);
        return Values{to_channels_first(convolve(x, weights({3, 3, 4, 22}), {.dilations = {2, 1}}, 2)),
                      convolve_transposed(x, weights({3, 3, 5, 8}), {.strides = {2, 2}})};
      },
      {random_tensor({2, 8, 7, 5}, 1)});
}

TEST_P(OnDevice, NarrowGroupsShareAVectorButNotTheirNaNs) {
  for (const auto& [size, groups] : {std::pair{4, 8}, {4, 7}, {8, 3}, {8, 6}}) {
    const ir::Lowering network = [size = size, groups = groups](ir::Trace& trace) {
      const Value& x = trace.inputs()[0];
      const Value w = weights({3, 3, size, size * groups});
      return Values{convolve(x, w, kSame, groups), convolve(x, w, {.strides = {2, 2}}, groups)};
    };
    Tensor x = random_tensor({2, 7, 11, size * groups}, 1);
    x.set_real(size + 1, NAN);
    Executor grouped = executor(network);
    expect_reference(grouped, network, {x});
    if (codegen::is_native_cpu(target) && size < target.family.vector_width) {
      for (const auto& kernel : grouped.prepare(std::vector{x}).kernels) EXPECT_EQ(kernel.kind, "reduction");
    }
  }
}

TEST_P(OnDevice, LargeInputsMayLieAnywhereAndEarlierOutputsStayWhole) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    return Values{relu(x), x, reduce(relu(x), Reducer::Sum, {1})};
  };
  Executor replayed = executor(network);
  const Tensor first = random_tensor({160, 128}, 1), kept = replayed.run(std::vector{first})[1];
  const Tensor source = random_tensor({161, 128}, 2);
  for (const size_t skipped : {0, 16, 4, 48}) {
    const auto bytes = source.bytes().subspan(skipped, first.bytes().size());
    expect_reference(replayed, network, {Tensor::view(DType::Float32, first.shape(), bytes)});
  }
  EXPECT_EQ(testing::relative_error(kept, first), 0);
}

TEST_P(OnDevice, RowsAndColumns) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value& x = trace.inputs()[0];
        return Values{softmax(x, {-1}),
                      softmax(x, {1}),
                      layer_norm(x, {-1}, weights({53}), weights({53}, 1), 1e-5),
                      reduce(x, Reducer::ArgMax, {2}),
                      reduce(x, Reducer::Min, {0, 2}),
                      reduce(x, Reducer::ArgMin, {1})};
      },
      {random_tensor({3, 23, 53}, 1)});
}

TEST_P(OnDevice, ANormalisedRowHoldsItsOwnMaximum) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value x = layer_norm(trace.inputs()[0], {1}, {}, {}, 0.1);
        const Value y = layer_norm(trace.inputs()[0], {1}, weights({3}), weights({3}, 2), 0.2);
        return Values{zip(x, reduce(x, Reducer::Max, {1}, true), ir::eq), log_softmax(y, {1})};
      },
      {random_tensor({31, 3}, 1)});
}

TEST_P(OnDevice, LongReductionsAreSplit) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value& x = trace.inputs()[0];
        return Values{reduce(multiply(x, x), Reducer::Sum, {0}), reduce(x, Reducer::ArgMax, {0})};
      },
      {random_tensor({200003}, 1)});
}

TEST_P(OnDevice, Attention) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value& x = trace.inputs()[0];
        const auto heads = [&](unsigned seed) { return split_heads(matmul(x, weights({24, 24}, seed)), 3); };
        const Value mixed = attend(heads(1), heads(2), heads(3), {.mask = causal_mask(19, 19, 0)}).output;
        return Values{matmul(merge_heads(mixed), weights({24, 11}))};
      },
      {random_tensor({2, 19, 24}, 1)});
}

TEST_P(OnDevice, NestedConcatenations) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value& x = trace.inputs()[0];
        const Value first = concat({x, relu(matmul(x, weights({7, 9})))}, 1);
        const Value second = concat({first, matmul(relu(first), weights({16, 5})), x}, 1);
        return Values{matmul(second, weights({28, 6})), first, transpose(second, {1, 0})};
      },
      {random_tensor({41, 7}, 1)});
}

TEST_P(OnDevice, OutputsThatAreInputsConstantsTwinsOrEmpty) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value& x = trace.inputs()[0];
        return Values{x,
                      weights({5}),
                      relu(x),
                      relu(x),
                      relu(trace.inputs()[1]),
                      reduce(trace.inputs()[1], Reducer::Sum, {0})};
      },
      {random_tensor({5}, 1), random_tensor({0, 3}, 1)});
}

TEST_P(OnDevice, FusionCanBeTurnedOff) {
  const ir::Lowering network = [](ir::Trace& trace) {
    return Values{relu(add_bias(matmul(trace.inputs()[0], weights({7, 9})), weights({9})))};
  };
  const std::vector inputs{random_tensor({3, 7}, 1)};
  Executor apart = executor(network, false);
  expect_reference(apart, network, inputs);
  EXPECT_EQ(apart.prepare(inputs).kernels.size(), 3);
  EXPECT_EQ(executor(network).prepare(inputs).kernels.size(), 1);
}

TEST_P(OnDevice, FormulasWithMoreOperandsThanBindingsAreSplit) {
  target.limits.bindings = 4;
  expect_reference(
      [](ir::Trace& trace) {
        const Values& x = trace.inputs();
        return Values{
            elementwise(x, [](const std::vector<Expr>& e) { return e[0] * e[1] + e[2] * e[3] - e[4]; }),
            resize(x[0], {{0, 7}}, {.interpolation = Interpolation::Cubic})};
      },
      {random_tensor({5}, 1), random_tensor({5}, 2), random_tensor({5}, 3), random_tensor({5}, 4),
       random_tensor({5}, 5)});
}

TEST_P(OnDevice, TensorsLargerThanABindingOrAGridAreSplit) {
  target.limits.binding_bytes = target.limits.allocation_bytes = 4096;
  target.limits.groups = {3, 65535, 65535};
  expect_reference(
      [](ir::Trace& trace) {
        const Value& x = trace.inputs()[0];
        return Values{relu(matmul(x, weights({43, 47}))), gather(weights({10, 211}), trace.inputs()[1], 0)};
      },
      {random_tensor({31, 43}, 1), random_tensor({7}, 2, DType::Int32)});
}

}  // namespace
}  // namespace gingham::runtime
