// Types and scalar operations.

#include <cmath>
#include <limits>

#include "frontend/ops/matmul.h"
#include "frontend/ops/shape.h"
#include "ir/reference.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// One output for each expression of the inputs' elements.
ir::Lowering each_of(const std::function<std::vector<Expr>(const std::vector<Expr>&)>& formulas) {
  return [=](ir::Trace& trace) {
    const Axis i(trace.inputs()[0].dim(0));
    std::vector<Expr> elements;
    for (const Value& input : trace.inputs()) elements.push_back(input(i));
    // Formulas of one type share an output, and so a kernel.
    std::map<DType, std::vector<Expr>> by_type;
    for (const Expr& formula : formulas(elements)) by_type[formula.type()].push_back(formula);
    Values outputs;
    for (const auto& [type, list] : by_type) {
      const Axis which(std::ssize(list));
      Expr chosen = list[0];
      for (size_t k = 1; k < list.size(); ++k) chosen = select(eq(which, k), list[k], chosen);
      outputs.push_back(ir::compute({which, i}, chosen));
    }
    return outputs;
  };
}

TEST_P(OnDevice, ElementaryFunctionsAreAccurateEverywhere) {
  std::vector<float> values{0, 1, -1, 2, -3, 1e-20F, 88.5F, -80, 1000, -1000, kInfinity, -kInfinity, NAN};
  for (int i = -500; i < 500; ++i) values.push_back(static_cast<float>(i) * 0.02371F);
  // Phases grow this large in long sequences and in synthesised sound.
  for (int i = 0; i < 200; ++i) values.push_back(4e8F * std::pow(-0.94F, static_cast<float>(i)));
  const std::vector inputs{Tensor({std::ssize(values)}, values)};
  const ir::Lowering functions = each_of([](const std::vector<Expr>& x) {
    return std::vector{exp(x[0]),
                       log(x[0]),
                       tanh(x[0]),
                       erf(x[0]),
                       atan(x[0]),
                       max(x[0], 0),
                       min(x[0] * 2, x[0]),
                       sin(x[0]),
                       cos(x[0]),
                       pow(clamp(x[0], -4, 4), 5),
                       pow(clamp(x[0], -4, 4), 0.3)};
  });
  ir::Trace trace(inputs);
  const Tensor want = ir::evaluate(trace.graph(functions(trace)), inputs)[0],
               got = executor(functions).run(inputs)[0];
  for (int64_t i = 0; i < want.size(); ++i) {
    const int64_t function = i / std::ssize(values);
    // Near the zeros of sine and cosine the error is absolute; a power inherits its logarithm's.
    const double bound = function < 7   ? 1e-6 * std::abs(want.real(i))
                         : function < 9 ? 1e-6
                                        : 4e-6 * std::abs(want.real(i)) + 1e-37;
    const bool same = got.real(i) == want.real(i) || (std::isnan(got.real(i)) && std::isnan(want.real(i)));
    ASSERT_TRUE(same || std::abs(got.real(i) - want.real(i)) <= bound)
        << "function " << function << " of " << values[i % values.size()] << " is " << got.real(i) << ", not "
        << want.real(i);
  }
}

TEST_P(OnDevice, AFactorOfZeroKeepsNaN) {
  const ir::Lowering total = [](ir::Trace& trace) {
    const Axis k(2);
    return Values{ir::compute({}, ir::sum({k}, trace.inputs()[0](k) * 0.0))};
  };
  EXPECT_TRUE(std::isnan(executor(total).run(std::vector{Tensor({2}, std::vector{1.F, NAN})})[0].real(0)));
}

TEST_P(OnDevice, ExactQuotientsAndRootsStayExact) {
  std::vector<float> products, factors;
  for (int a = 1; a < 60; ++a) {
    for (int b = 1; b < 200; ++b) {
      products.push_back(static_cast<float>(a * b));
      factors.push_back(static_cast<float>(b));
    }
  }
  const Shape shape{std::ssize(factors)};
  const ir::Lowering whole = each_of([](const std::vector<Expr>& x) {
    return std::vector{floor(x[0] / x[1]), floor(-x[0] / x[1]), round_even((x[0] + x[1] * 0.5) / x[1]),
                       floor(x[0] / 49.0), floor(sqrt(x[0])),   floor(-sqrt(x[0] * x[1]))};
  });
  expect_reference(whole, {Tensor(shape, products), Tensor(shape, factors)}, 0);
}

TEST_P(OnDevice, IntegersWrapFloorAndNeverTrap) {
  const std::vector<int32_t> a{7, -7, 7, -7, 5, INT32_MIN, 100, -128, 6}, b{2, 2, -2, -2, 0, -1, 100, 3, -3};
  expect_reference(each_of([](const std::vector<Expr>& x) {
                     const Expr small = cast(DType::Int8, x[0]), wide = cast(DType::Int64, x[0]);
                     return std::vector{x[0] / x[1],
                                        x[0] % x[1],
                                        small * cast(DType::Int8, x[1]),
                                        abs(small),
                                        cast(DType::UInt16, x[0]) >> 2,
                                        wide * 100003 % cast(DType::Int64, x[1] + 1000),
                                        cast(DType::UInt32, x[0]) / 3,
                                        (x[0] < x[1]) | eq(x[1], 0)};
                   }),
                   {Tensor({9}, a), Tensor({9}, b)});
}

TEST_P(OnDevice, NarrowTypesAreReadAsStored) {
  std::vector<Tensor> inputs;
  for (const DType type : {DType::Float16, DType::BFloat16, DType::Int8, DType::UInt16, DType::Int4,
                           DType::Bool, DType::Float32}) {
    inputs.push_back(random_tensor({37}, 3, type));
  }
  expect_reference(each_of([](const std::vector<Expr>& x) {
                     std::vector<Expr> all{cast(DType::Float16, x.back() * 65536),
                                           cast(DType::BFloat16, x.back())};
                     for (const Expr& element : x) all.push_back(cast(DType::Float32, element));
                     all.push_back(cast(DType::Float32, cast(DType::Float16, x.back() * 0x1p-12)));
                     return all;
                   }),
                   inputs, 1e-7);
}

TEST_P(OnDevice, QuantisedWeightsStaySmall) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value levels = cast(ir::constant(random_tensor({128, 96}, 1, DType::Int8)), DType::Float32);
    return Values{matmul(trace.inputs()[0], multiply(levels, weights({96})))};
  };
  const std::vector inputs{random_tensor({9, 128}, 2)};
  Executor quantised = executor(network);
  expect_reference(quantised, network, inputs);
  EXPECT_LT(quantised.prepare(inputs).weight_bytes, 128 * 96 * 3 / 2);
}

TEST_P(OnDevice, WideTypesAreNarrowedWhereTheDeviceLacksThem) {
  const ir::Lowering formulas =
      each_of([](const std::vector<Expr>& x) { return std::vector{x[0] * x[0] + 0.1, max(x[1] * 3, 7)}; });
  const std::vector inputs{random_tensor({21}, 1, DType::Float64), random_tensor({21}, 2, DType::Int64)};
  expect_reference(formulas, inputs, 1e-14);
  target.features.fp64 = target.features.int64 = false;
  expect_reference(formulas, inputs);
}

TEST_P(OnDevice, AWildIndexReadsZero) {
  const std::vector<int64_t> where{0, 4, 5, -1, INT64_MAX, INT64_MIN, int64_t{1} << 32};
  expect_reference(
      [](ir::Trace& trace) {
        const Axis i(7), j(19);
        return Values{ir::compute({i, j}, weights({5, 19})(trace.inputs()[0](i), j))};
      },
      {Tensor({7}, where)});
}

TEST_P(OnDevice, WidenedIntegersCompareWithLiterals) {
  const ir::Lowering lowering = [](ir::Trace& trace) {
    return Values{map(cast(trace.inputs()[0], DType::Int64), [](const Expr& x) {
      return select(0 < x, 1, 0) + select(x <= 0, 2, 0) + select(x < int64_t{1} << 40, 4, 0);
    })};
  };
  const std::vector<Tensor> got =
      executor(lowering).run(std::vector{Tensor({3}, std::vector<int32_t>{-1, 0, 1})});
  EXPECT_EQ(testing::relative_error(got[0], Tensor({3}, std::vector<int64_t>{6, 6, 5})), 0);
}

}  // namespace
}  // namespace gingham::runtime
