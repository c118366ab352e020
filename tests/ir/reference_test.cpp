#include "ir/reference.h"

#include <gingham/error.h>
#include <gmock/gmock.h>

#include <cmath>

#include "ir/build.h"
#include "ir/trace.h"

namespace gingham::ir {
namespace {

using ::testing::ElementsAre;

Value floats(Shape shape, const std::vector<float>& values) {
  return constant(Tensor(std::move(shape), values));
}

std::vector<double> numbers(const Value& value) {
  verify({{}, {value}});
  const Tensor tensor = evaluate({{}, {value}}, {})[0];
  std::vector<double> all;
  for (int64_t i = 0; i < tensor.size(); ++i) all.push_back(tensor.real(i));
  return all;
}

TEST(Reference, MultipliesMatrices) {
  const Value a = floats({2, 2}, {1, 2, 3, 4}), b = floats({2, 2}, {5, 6, 7, 8});
  const Axis m(2), n(2), k(2);
  EXPECT_THAT(numbers(compute({m, n}, sum({k}, a(m, k) * b(k, n)))), ElementsAre(19, 22, 43, 50));
}

TEST(Reference, ReadsZeroOutsideATensor) {
  const Axis i(4);
  EXPECT_THAT(numbers(compute({i}, floats({2}, {1, 2})(i - 1))), ElementsAre(0, 1, 2, 0));
}

TEST(Reference, ArgMaxTakesTheFirstOfEquals) {
  const Axis k(4);
  EXPECT_THAT(numbers(compute({}, Reduction{Reducer::ArgMax, {k}, floats({4}, {1, 7, 7, 2})(k)})),
              ElementsAre(1));
}

TEST(Reference, MaxKeepsNaN) {
  const Axis i(2);
  EXPECT_TRUE(std::isnan(numbers(compute({i}, max(floats({2}, {NAN, 1})(i), 0)))[0]));
}

TEST(Reference, ScattersScansAndSorts) {
  const Value x = floats({3}, {3, 1, 2}), where = from_elements(DType::Int64, {2, 2, 9});
  const Axis i(3);
  EXPECT_THAT(numbers(scatter(x, {i}, {where(i)}, x(i), Reducer::Sum)), ElementsAre(3, 1, 6));
  EXPECT_THAT(numbers(scan(x, 0, Reducer::Sum)), ElementsAre(3, 4, 6));
  EXPECT_THAT(numbers(argsort(x, 0, true)), ElementsAre(0, 2, 1));
}

TEST(Reference, LoopsCarryStackAndCapture) {
  const Value x = input("x", {DType::Float32, {3}});
  const Values results = loop(3, {floats({}, {1})}, [&](const Expr& step, const Values& carried) {
    const Value next = compute({}, carried[0]() * x(step));
    return Values{next, next};
  });
  const Graph graph{{x}, results};
  verify(graph);
  const auto outputs = evaluate(graph, std::vector{Tensor({3}, std::vector<float>{2, 3, 4})});
  EXPECT_THAT(outputs[0].values<float>(), ElementsAre(24));
  EXPECT_THAT(outputs[1].values<float>(), ElementsAre(2, 6, 24));
}

TEST(Graph, EqualFormulasAreOneValue) {
  const Value x = input("x", {DType::Float32, {3}});
  const Axis i(3), j(3);
  EXPECT_EQ(compute({i}, exp(x(i))), compute({j}, exp(x(j))));
  EXPECT_EQ(compute({i}, x(i)), x);
}

TEST(Graph, Prints) {
  const Value x = input("a\"b", {DType::Float32, {3}});
  const Axis k(3);
  EXPECT_EQ(to_string(Graph{{x}, {compute({}, sum({k}, x(k) * 2))}}),
            "%0: float32 3 = input \"a\\\"b\"\n%1: float32 scalar = sum(i0 < 3) (%0[i0] * 2.0)\nreturn %1\n");
}

TEST(Graph, VerifierFindsAStrayAxis) {
  const Value x = input("x", {DType::Float32, {3}});
  EXPECT_THROW(verify({{x}, {compute({Axis(3)}, x(Axis(3)))}}), InternalError);
}

TEST(Graph, ALongChainIsDestroyedWithoutRecursion) {
  Value x = input("x", {DType::Float32, {2}});
  const Axis i(2);
  for (int depth = 0; depth < 50000; ++depth) x = compute({i}, x(i) + 1);
  EXPECT_EQ(topological_order({x}).size(), 50001);
}

TEST(Trace, ShapeArithmeticStaysSymbolic) {
  const auto symbols = std::make_shared<Symbols>();
  const Expr length = symbols->add(5, 2);
  Trace trace({}, {});
  const Value shape = from_elements(DType::Int64, {length, 12});
  const Axis k(2);
  EXPECT_EQ(trace.elements(compute({}, Reduction{Reducer::Product, {k}, shape(k)})), Dims{length * 12});
  EXPECT_TRUE(symbols->admits(std::vector<int64_t>{9}));
}

TEST(Trace, ObservesInputsThatDecideShapes) {
  Trace trace({Tensor({1}, std::vector<int64_t>{7}), Tensor({1}, std::vector<int64_t>{8})});
  EXPECT_FALSE(trace.known_elements(trace.inputs()[0]));
  EXPECT_EQ(trace.elements(trace.inputs()[1]), Dims{8});
}

}  // namespace
}  // namespace gingham::ir
