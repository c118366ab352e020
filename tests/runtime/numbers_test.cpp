// Types and scalar operations.

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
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

/// Arguments of every size and sign, with the special ones.
Tensor arguments(DType type) {
  std::vector<double> values{0,   1,    -1,    2,     -3,        1e-20,      88.5,
                             -80, 1000, -1000, 1.7e9, kInfinity, -kInfinity, NAN};
  for (int i = -500; i < 500; ++i) values.push_back(i * 0.02371);
  // Phases grow large in long sequences, in synthesised sound and from timestamps.
  for (double size = 10; size < (type == DType::Float64 ? 1e308 : 3e38); size *= size < 1e10 ? 1.13 : 3.7)
    values.push_back(values.size() % 2 ? size : -size);
  if (type == DType::Float64) values.insert(values.end(), {1e-50, 1e50, 1 + 1e-12, 1e-300, 700, -700});
  return Tensor({std::ssize(values)}, values).cast(type);
}

void expect_accurate_functions(const std::function<Executor(const ir::Lowering&)>& executor, DType type,
                               double unit) {
  const std::vector inputs{arguments(type)};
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
    const int64_t function = i / inputs[0].size();
    // Near the zeros of sine and cosine the error is absolute; a power inherits its logarithm's. Devices may
    // flush denormal results to zero.
    const double least = type == DType::Float64 ? 1e-307 : 1e-37;
    const double bound = function < 7   ? unit * std::abs(want.real(i)) + (function == 0 ? least : 0)
                         : function < 9 ? unit
                                        : 4 * unit * std::abs(want.real(i)) + least;
    const bool same = got.real(i) == want.real(i) || (std::isnan(got.real(i)) && std::isnan(want.real(i)));
    ASSERT_TRUE(same || std::abs(got.real(i) - want.real(i)) <= bound)
        << "function " << function << " of " << inputs[0].real(i % inputs[0].size()) << " is " << got.real(i)
        << ", not " << want.real(i);
  }
}

TEST_P(OnDevice, ElementaryFunctionsAreAccurateEverywhere) {
  expect_accurate_functions([&](const ir::Lowering& lowering) { return executor(lowering); }, DType::Float32,
                            1e-6);
}

TEST_P(OnDevice, ElementaryFunctionsKeepTheDigitsOfFloat64) {
  expect_accurate_functions([&](const ir::Lowering& lowering) { return executor(lowering); }, DType::Float64,
                            1e-14);
}

TEST_P(OnDevice, Float64IsExactWithOrWithoutTheHardware) {
  std::vector<double> numbers{0,           1,           -1,    2.5,    -3.5,  1 + 1e-12, 1e-50,      1e50,
                              1.7e9 + 0.3, -1e15 - 0.5, 1e308, 3e-308, 1e-39, kInfinity, -kInfinity, NAN};
  for (int i = 1; i < 30; ++i) numbers.push_back(std::tan(i) * std::pow(1.7, i % 7 * 9 - 20));
  std::vector<double> left, right;
  for (const double a : numbers) {
    left.insert(left.end(), numbers.size(), a);
    right.insert(right.end(), numbers.begin(), numbers.end());
  }
  const std::vector inputs{Tensor({std::ssize(left)}, left), Tensor({std::ssize(right)}, right)};
  const ir::Lowering formulas = each_of([](const std::vector<Expr>& x) {
    const Expr &a = x[0], &b = x[1], whole = cast(DType::Int64, select(abs(a) < 1e18, a, 0.0));
    return std::vector{a + b,
                       a - b,
                       a * b,
                       a / b,
                       sqrt(a),
                       max(a, b),
                       floor(a),
                       trunc(a),
                       round_even(a),
                       cast(DType::Float64, cast(DType::Float32, max(a, 1e-30))),
                       cast(DType::Float64, whole * 1001),
                       select(a <= b, a, -b)};
  });
  ir::Trace trace(inputs);
  const Tensor want = ir::evaluate(trace.graph(formulas(trace)), inputs)[0];
  for (const bool hardware : {target.features.fp64, false}) {
    target.features.fp64 = hardware;
    const Tensor got = executor(formulas).run(inputs)[0];
    for (int64_t i = 0; i < want.size(); ++i) {
      // Hardware may flush denormal results, and a GPU's quotient may be a place off.
      const double slack =
          hardware ? 1e-307 + (i / std::ssize(left) == 3 ? 3e-16 * std::abs(want.real(i)) : 0) : 0;
      ASSERT_TRUE(got.real(i) == want.real(i) || std::abs(got.real(i) - want.real(i)) <= slack ||
                  (std::isnan(got.real(i)) && std::isnan(want.real(i))))
          << "formula " << i / std::ssize(left) << " of " << left[i % left.size()] << " and "
          << right[i % left.size()] << " is " << got.real(i) << (hardware ? "" : " without float64");
    }
  }
  const ir::Lowering logarithms = [](ir::Trace& trace) {
    const Axis i(3);
    const Value each = map(trace.inputs()[0], ir::log);
    return Values{each, ir::compute({}, ir::sum({i}, each(i)))};
  };
  expect_reference(logarithms, {Tensor({3}, std::vector{1e-50, 1e40, 1 + 1e-12})}, 1e-14);
}

TEST_P(OnDevice, PowersAndRemaindersThatTheTypeHoldsAreExact) {
  const std::vector<double> bases{2, 2, 10, 3, -3, 2, 4, 81, 16, 0.5, 7, 0, 0, -2, 1, 10},
      exponents{21, 23, 7, 15, 15, -20, 1.5, 0.25, 0.75, 100, 0, 3, -1, 127, 1e30, -2};
  const std::vector<double> dividends{1e10, 1.7e9,    -7.5, 1e20, 2e38, 5,  6, 0.3,
                                      1e-3, 16777215, 1,    1,    NAN,  -9, 2, kInfinity},
      divisors{3, 86400, 2, 7, 11, -5, 0.1, 0.1, 1e-9, 2, 0, kInfinity, 1, 3, 1e38, 2};
  for (const DType type : {DType::Float32, DType::Float64}) {
    std::vector<Tensor> inputs;
    for (const auto& values : {bases, exponents, dividends, divisors})
      inputs.push_back(Tensor({16}, values).cast(type));
    expect_reference(each_of([](const std::vector<Expr>& x) {
                       return std::vector{pow(x[0], x[1]), x[2] % x[3], x[2] % 0.75};
                     }),
                     inputs, 0);
  }
}

TEST_P(OnDevice, ProductsAreRoundedBeforeTheModelAddsThem) {
  const ir::Lowering differences = each_of([](const std::vector<Expr>& x) {
    const Expr &a = x[0], &b = x[1], c = 1 / 255.;
    return std::vector{a * c - b * c, sqrt(a * a - b * b), -(a * c) + b * c,
                       select(eq(a * a - b * b, 0), 0.0, a)};
  });
  Tensor a = random_tensor({67}, 1);
  a.set_real(0, 200);
  EXPECT_EQ(testing::relative_error(executor(differences).run(std::vector{a, a})[0],
                                    Tensor(DType::Float32, {4, 67})),
            0);
}

TEST_P(OnDevice, ArithmeticOnScalarConstantsRoundsAsKernelsDo) {
  const ir::Lowering scaled = [](ir::Trace& trace) {
    const auto scalar = [](float x) { return ir::constant(Tensor({}, std::vector{x})); };
    return Values{add(trace.inputs()[0], map(multiply(scalar(0.7F), scalar(10)), ir::floor))};
  };
  EXPECT_EQ(executor(scaled).run(std::vector{Tensor(DType::Float32, {1})})[0].real(0), 7);
}

TEST_P(OnDevice, SignedIntegersWrapAround) {
  const ir::Lowering hashes = each_of([](const std::vector<Expr>& x) {
    const Expr wide = cast(DType::Int64, x[0]), half = cast(DType::UInt16, x[0]), positive = max(x[0], 1);
    return std::vector{x[0] * 92821 % 1000,
                       positive * positive % 1000,
                       select(x[0] + 2147483000 < x[0], x[0], -x[0]),
                       abs(x[0]) % 7,
                       half * half,
                       wide * 6364136223846793005 % 1000003};
  });
  const std::vector inputs{Tensor({5}, std::vector<int32_t>{40000, 65535, INT32_MAX, INT32_MIN, -77777})};
  expect_reference(hashes, inputs);
  EXPECT_EQ(executor(hashes).run(inputs)[1].integer(0), 704);
}

TEST_P(OnDevice, ArithmeticOnSizesWrapsAlikeInEveryPlan) {
  const ir::Lowering hashed = [](ir::Trace& trace) {
    const Expr size = trace.inputs()[0].dim(0);
    return Values{ir::compute({}, cast(DType::Int32, size) * 92821 % 1000),
                  ir::compute({}, cast(DType::Int64, size) * 92821 % 1000)};
  };
  Executor reused = executor(hashed);
  for (const int64_t size : {2, 3}) reused.run(std::vector{Tensor(DType::Float32, {size})});
  const std::vector<Tensor> got = reused.run(std::vector{Tensor(DType::Float32, {40000})});
  EXPECT_EQ(got[0].integer(0), 704);
  EXPECT_EQ(got[1].integer(0), 0);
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

TEST_P(OnDevice, ADeviceWithout64BitsIsRightOrRefuses) {
  using ::testing::HasSubstr, ::testing::ThrowsMessage;
  target.features.fp64 = target.features.int64 = false;
  const ir::Lowering integers = [](ir::Trace& trace) {
    const Value scaled = map(trace.inputs()[0], [](const Expr& x) { return max(x * 1000, 7); });
    return Values{scaled, reduce(scaled, Reducer::Sum, {0})};
  };
  Executor narrow = executor(integers);
  expect_reference(narrow, integers, {random_tensor({21}, 2, DType::Int64)});
  for (const int64_t large : {int64_t{900'000}, int64_t{5'000'000}, int64_t{1} << 32}) {
    EXPECT_THAT([&] { narrow.run(std::vector{Tensor({5}, std::vector(5, large))}); },
                ThrowsMessage<Error>(HasSubstr("the device has no 64-bit integers")));
  }
  Executor reals = executor([](ir::Trace& trace) { return Values{map(trace.inputs()[0], ir::log)}; });
  EXPECT_THAT([&] { reals.run(std::vector{Tensor(DType::Float64, {3})}); },
              ThrowsMessage<Error>(HasSubstr("computes in float64")));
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
