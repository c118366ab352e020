// Operations whose plain formula would cost too much on a long axis, against that formula.

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "frontend/ops/fourier.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "ir/reference.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

std::vector<Tensor> evaluate(const ir::Lowering& lowering, const std::vector<Tensor>& inputs) {
  ir::Trace trace(inputs);
  return ir::evaluate(trace.graph(lowering(trace)), inputs);
}

/// Has many equal elements, zeros of both signs, infinities and NaN.
Tensor awkward_keys(const Shape& shape, DType dtype = DType::Float32) {
  Tensor keys = random_tensor(shape, 1, dtype);
  for (int64_t i = 0; is_float(dtype) && i < keys.size(); ++i) {
    const double level = std::round(keys.real(i) * 300);
    keys.set_real(i, level == 7 ? NAN : std::abs(level) == 9 ? level * INFINITY : level);
  }
  return keys;
}

/// The best k at each end of axis 0, by selection or from a whole sort.
ir::Lowering extremes(int64_t k, bool by_sorting) {
  return [=](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    Values places;
    for (const bool largest : {true, false})
      places.push_back(by_sorting ? narrow(ir::argsort(x, 0, largest), 0, 0, k)
                                  : top_k(x, k, 0, largest).indices);
    return places;
  };
}

void expect_near(const std::vector<Tensor>& got, const std::vector<Tensor>& want, double tolerance = 0) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < want.size(); ++i)
    EXPECT_LE(testing::relative_error(got[i], want[i]), tolerance) << i;
}

TEST(Selection, AgreesWithASortForEachTypeAndSize) {
  for (const DType dtype : {DType::Float32, DType::Float64, DType::Float16, DType::UInt8, DType::Int64}) {
    for (const int64_t k : {0, 1, 2, 9, 70, 1201}) {
      SCOPED_TRACE(std::string(name(dtype)) + " " + std::to_string(k));
      const std::vector inputs{awkward_keys({1201, 2}, dtype)};
      expect_near(evaluate(extremes(k, false), inputs), evaluate(extremes(k, true), inputs));
    }
  }
}

TEST(Selection, SortsOnlyAFewOfManyElements) {
  const Value indices = top_k(ir::input("x", {DType::Float32, {150000}}), 50, 0).indices;
  int64_t sorted = 0;
  for (const auto& node : ir::topological_order({indices}))
    sorted += Value(node).as<ir::Sort>() ? ir::fixed(Value(node).dim(0)) : 0;
  EXPECT_LT(sorted, 3000);
}

TEST_P(OnDevice, SelectsAmongAnyNumberOfElements) {
  for (const int64_t k : {1, 11}) {
    Executor selecting = executor(extremes(k, false));
    for (const int64_t size : {701, 5003, 11, 1999}) {
      SCOPED_TRACE(size);
      const std::vector inputs{awkward_keys({size, 3})};
      expect_near(selecting.run(inputs), evaluate(extremes(k, true), inputs));
    }
  }
}

TEST_P(OnDevice, SortsAndScansLongAxesOfAnyLength) {
  const ir::Lowering both = [](ir::Trace& trace) {
    const Values& x = trace.inputs();
    return Values{ir::argsort(x[0], 1, true), ir::scan(x[0], 1, Reducer::Min),
                  ir::scan(x[1], 0, Reducer::Sum)};
  };
  Executor changing = executor(both);
  for (const int64_t size : {4099, 1031, 5, 2048})
    expect_reference(changing, both, {awkward_keys({2, size}), random_tensor({size, 3}, 2, DType::Int32)});
}

/// The sum that defines the transform of (rows, length, parts), for the first `count` frequencies.
Tensor plain_transform(const Tensor& x, int64_t count, bool inverse) {
  const int64_t rows = x.shape()[0], length = x.shape()[1], parts = x.shape()[2];
  Tensor y(DType::Float64, {rows, count, 2});
  for (int64_t i = 0; i < rows * count; ++i) {
    std::complex<double> sum;
    for (int64_t n = 0; n < length; ++n) {
      const int64_t at = (i / count * length + n) * parts;
      const double angle = 2 * std::numbers::pi * static_cast<double>(i % count * n % length) / length;
      sum += std::complex(x.real(at), parts == 2 ? x.real(at + 1) : 0) *
             (inverse ? std::polar(1.0 / length, angle) : std::polar(1.0, -angle));
    }
    y.set_real(2 * i, sum.real());
    y.set_real(2 * i + 1, sum.imag());
  }
  return y;
}

ir::Lowering transforming(const FourierOptions& options) {
  return [=](ir::Trace& trace) {
    return Values{fourier(trace.inputs()[0], 1, trace.inputs()[0].dim(1), options)};
  };
}

TEST(Fourier, AgreesWithItsDefinition) {
  for (const int64_t length : {1, 2, 15, 131, 262, 400}) {
    SCOPED_TRACE(length);
    const Tensor complex = random_tensor({1, length, 2}, 1, DType::Float64),
                 real = random_tensor({1, length, 1}, 2, DType::Float64);
    expect_near(evaluate(transforming({.inverse = true}), {complex}),
                {plain_transform(complex, length, true)}, 1e-13);
    const Tensor half = plain_transform(real, length / 2 + 1, false);
    expect_near(evaluate(transforming({.one_sided = true}), {real}), {half}, 1e-13);
    const auto restore = [&](ir::Trace& trace) {
      return Values{fourier(trace.inputs()[0], 1, length, {true, true})};
    };
    expect_near(evaluate(restore, {half}), {real}, 1e-13);
  }
}

TEST(Fourier, TakesFarFewerTermsThanItsMatrixHas) {
  for (const int64_t length : {4096, 100003}) {
    int64_t terms = 0;
    for (const auto& node :
         ir::topological_order({fourier(ir::input("x", {DType::Float32, {length, 2}}), 0, length)})) {
      if (const auto* formula = Value(node).as<ir::Compute>())
        terms += ir::fixed(points(formula->axes + formula->reduced));
    }
    EXPECT_LT(terms / length, length == 4096 ? 600 : 7000);
  }
}

TEST_P(OnDevice, TransformsSignalsOfAnyLength) {
  Executor changing = executor(transforming({.one_sided = true}));
  for (const int64_t length : {1200, 331, 500, 18}) {
    SCOPED_TRACE(length);
    const Tensor x = random_tensor({3, length, 1}, 1);
    const std::vector<Tensor> got = changing.run(std::vector{x});
    expect_near(got, {plain_transform(x, length / 2 + 1, false)}, 2e-6);
    EXPECT_EQ(got[0].real(1), 0);
  }
  EXPECT_EQ(changing.prepare(std::vector{random_tensor({3, 77, 1}, 1)}).compilations, 2);
}

TEST_P(OnDevice, LongWindowsPoolAsTheirFormulaSays) {
  const Sliding sliding{.strides = {2, 1}, .dilations = {1, 2}, .before = {40, 1}, .after = {3, 0}};
  const Value x = weights({1, 700, 7, 2});
  const Axis row(73), column(4), channel(2), i(599), j(3);
  const Dims index{0, row * 2 + i - 40, column + j * 2 - 1, channel};
  const auto plain = [&](Reducer reducer) {
    const Expr term = select(ir::inside(index, x.shape()), x.at(index), ir::identity(reducer, x.dtype())[0]);
    return ir::compute({Axis(1), row, column, channel}, {reducer, {i, j}, term});
  };
  const ir::Lowering pooling = [&](ir::Trace& trace) {
    return Values{max_pool(trace.inputs()[0], {599, 3}, sliding),
                  sum_pool(trace.inputs()[0], {599, 3}, sliding)};
  };
  expect_near(executor(pooling).run(std::vector{x.as<ir::Constant>()->tensor}),
              ir::evaluate({{}, {plain(Reducer::Max), plain(Reducer::Sum)}}, {}), 1e-6);
}

TEST_P(OnDevice, ATransposedConvolutionSpreadsANanOnlyOverItsKernel) {
  Tensor x = random_tensor({1, 5, 5, 4}, 1);
  x.set_real((2 * 5 + 2) * 4, NAN);
  const ir::Lowering spreading = [](ir::Trace& trace) {
    return Values{convolve_transposed(trace.inputs()[0], weights({3, 5, 8, 4}),
                                      {.strides = {2, 4}, .dilations = {1, 6}})};
  };
  const Tensor y = executor(spreading).run(std::vector{x})[0];
  EXPECT_EQ(std::ranges::count_if(y.values<float>(), [](float value) { return std::isnan(value); }),
            3 * 5 * 8);
}

}  // namespace
}  // namespace gingham::runtime
