// The Tile language, as text and in C++.

#include <fmt/format.h>
#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "cases.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view kConvolution = R"(
function (I[N, L, C], W[R, C, K]) -> (Y) {
  O[n, x, k : N, (L + 1) / 2, K] = +(I[n, 2*x + i - 1, c] * W[i, c, k]);
  Y = relu(O);
})";

/// The output O of statements on A[N], which holds 3, -1, -4, 2, 5.
std::vector<float> on_five(const std::string& statements) {
  const Model model = tile::parse("function (A[N]) -> (O) {" + statements + "}");
  const Tensor result = evaluate(model, {Tensor({5}, std::vector<float>{3, -1, -4, 2, 5})})[0];
  return {result.values<float>().begin(), result.values<float>().end()};
}

TEST(Tile, CombinesTermsInEachWay) {
  EXPECT_THAT(on_five("O[] = +(A[i]);"), ElementsAre(5));
  EXPECT_THAT(on_five("O[] = *(A[i]);"), ElementsAre(120));
  EXPECT_THAT(on_five("O[] = >(A[i]);"), ElementsAre(5));
  EXPECT_THAT(on_five("O[] = <(A[i]);"), ElementsAre(-4));
  EXPECT_THAT(on_five("O[N - 1 - i : N] = =(A[i]);"), ElementsAre(5, 2, -4, -1, 3));
}

TEST(Tile, SkipsTermsOutOfRange) {
  EXPECT_THAT(on_five("O[i : N] = >(-abs(A[i + j - 1])), j < 3;"), ElementsAre(-1, -1, -1, -2, -2));
  EXPECT_THAT(on_five("O[i : N] = *(A[i + j]), j < 2;"), ElementsAre(-3, 4, -8, 10, 5));
  EXPECT_THAT(on_five("O[i : N] = +(A[i] + A[i + 1]);"), ElementsAre(2, -5, -2, 7, 0));
  EXPECT_THAT(on_five("O[i : 2] = +(A[i - 1] * (1 / i));"), ElementsAre(0, 3));
  EXPECT_THAT(on_five("O[i + 1 : N + 2] = >(A[i]);"), ElementsAre(0, 3, -1, -4, 2, 5, 0));
  EXPECT_THAT(on_five("O[2 * i : N] ==(A[i]) default 9;"), ElementsAre(3, 9, -1, 9, -4));
}

TEST(Tile, SkipsTermsOutOfRangeBesideAnInfinity) {
  Tensor kernel = random_tensor({3, 2, 8}, 1);
  const Tensor x(Shape{1, 5, 2}, std::vector<float>(10, 1));
  for (const char* statement : {"O[n, x, k : N, L, K] = +(I[n, x + i - 1, c] * W[i, c, k]);",
                                "O[n, x, k : N, L, K] = +(I[n, 0, c] * W[i, c, k]), x + i - 1 < L;"}) {
    const Model model =
        tile::parse(fmt::format("function (I[N, L, C], W[R, C, K]) -> (O) {{ {} }}", statement));
    for (const char* device : {"opencl", "vulkan"}) {
      const Session session(model, {.device = device});
      for (const float first : {0.5F, INFINITY}) {
        kernel.set_real(0, first);
        const Tensor got = session.run({x, kernel})[0];
        EXPECT_NEAR(got.real(0), kernel.real(16) + kernel.real(24) + kernel.real(32) + kernel.real(40), 1e-6);
        EXPECT_EQ(std::isinf(got.real(8)), std::isinf(first));
      }
    }
  }
  EXPECT_THAT(on_five("B = exp(A * 1000); O[i : 1] = +(A[i - 1] * B[i]);"), ElementsAre(0));
}

TEST(Tile, SolvesForIndices) {
  EXPECT_THAT(on_five("O[i : N] = +(A[k]), i - k < N;"), ElementsAre(3, 2, -2, 0, 5));
  EXPECT_THAT(on_five("O[i : 3] = +(A[2 * i + j]), j < 2;"), ElementsAre(2, -2, 5));
  EXPECT_THAT(on_five("O[i : 4] = +(A[(i + 1) / 2]);"), ElementsAre(0, -1, 0, -4));
  EXPECT_THAT(on_five("O[i, i : 2, 2] = =(A[i]);"), ElementsAre(3, 0, 0, -1));
  EXPECT_THAT(on_five("O[i * 2 + j : 5] = =(A[i]), j < 2;"), ElementsAre(3, 3, -1, -1, -4));
  EXPECT_THAT(on_five("O[i * 2 + j * 3 : 6] = =(A[i]), i < 2, j < 3;"), ElementsAre(3, 0, -1, 3, 0, -1));
  EXPECT_THAT(on_five("O[i * 2 + j * 3 : 6] = =(A[i]), j < 3;"), ElementsAre(3, 0, -1, 3, -4, -1));
  EXPECT_THAT(on_five("O[] = +(A[i + 2]), i + 2 < 2;"), ElementsAre(2));
}

TEST(Tile, HasElementwiseStatements) {
  EXPECT_THAT(on_five("S[] = +(A[i]); O = A - S / N;"), ElementsAre(2, -2, -5, 1, 4));
  EXPECT_THAT(on_five("O = A < 0 ? -A * 2 : pow(A, 2) + (A == 3)"), ElementsAre(10, 2, 8, 4, 25));
  EXPECT_THAT(on_five("M[] = >(A[i]); O[] = +(A[i] == M ? i);"), ElementsAre(4));
  EXPECT_THAT(on_five("B = reshape(A, N, 1); P = B * A; O[i : 2] = =(P[i, 4]);"), ElementsAre(15, -5));
}

/// Random contractions with two indices, against loops over a box that holds every valid point.
TEST(Tile, AgreesWithPlainLoops) {
  std::mt19937 random(3);
  const Tensor a = random_tensor({5}, 1), b = random_tensor({4}, 2);
  for (int trial = 0; trial < 200; ++trial) {
    std::array<int, 9> c{};
    for (int& coefficient : c) coefficient = static_cast<int>(random() % 7) - 3;
    const auto form = [&](int first) {
      return fmt::format("{}*i + {}*j + {}", c[first], c[first + 1], c[first + 2]);
    };
    const char how = "+*><"[trial % 4];
    const std::string text =
        fmt::format("function (A[N], B[M]) -> (O) {{ O[{}, {} : 6, 3] = {}(A[{}] * B[j + 1]), i + 2 < 7; }}",
                    form(0), form(3), how, form(6));
    std::array<std::optional<double>, 18> cells;
    for (int i = -2; i < 5; ++i) {
      for (int j = -1; j < 3; ++j) {
        const int row = c[0] * i + c[1] * j + c[2], column = c[3] * i + c[4] * j + c[5],
                  at = c[6] * i + c[7] * j + c[8];
        if (row < 0 || row >= 6 || column < 0 || column >= 3 || at < 0 || at >= 5) continue;
        const double term = a.real(at) * b.real(j + 1);
        std::optional<double>& cell = cells[row * 3 + column];
        cell = !cell        ? term
               : how == '+' ? *cell + term
               : how == '*' ? *cell * term
               : how == '>' ? std::max(*cell, term)
                            : std::min(*cell, term);
      }
    }
    const Tensor got = evaluate(tile::parse(text), {a, b})[0];
    for (int cell = 0; cell < 18; ++cell) ASSERT_NEAR(got.real(cell), cells[cell].value_or(0), 1e-5) << text;
  }
}

TEST(Tile, MeansTheSameInCpp) {
  using namespace tile;
  const Size N("N"), L("L"), C("C"), R("R"), K("K");
  const Index n, x, k, i, c;
  const Term I = input("I", Terms{N, L, C}), W = input("W", Terms{R, C, K});
  const Term Y = relu(sum({n, x, k}, {N, (L + 1) / 2, K}, I(n, 2 * x + i - 1, c) * W(i, c, k)));
  const Term P = maximum({x}, {9}, I(0, 2 * x + i, 0), {.where = {i < 2}, .otherwise = -7});
  const std::vector<Tensor> inputs{random_tensor({2, 7, 3}, 1), random_tensor({3, 3, 5}, 2)};
  const std::vector<Tensor> got = evaluate(function({I, W}, {{"Y", Y}, {"P", P}}), inputs);
  EXPECT_EQ(relative_error(got[0], evaluate(parse(kConvolution), inputs)[0]), 0);
  EXPECT_EQ(got[1].real(0), std::max(inputs[0].real(0), inputs[0].real(3)));
  EXPECT_EQ(got[1].real(8), -7);
  EXPECT_THAT(error_of([&] { evaluate(function({I}, {{"Y", Y}}), {inputs[0]}); }),
              HasSubstr("no input gives the size 'K'"));
}

TEST(Tile, CompilesLikeTheBuiltInLayer) {
  using namespace layers;
  const Sequential built_in{Input({31, 16}), Conv1D({.filters = 24,
                                                     .kernel = 3,
                                                     .strides = 2,
                                                     .padding = same,
                                                     .activation = relu,
                                                     .use_bias = false})};
  const Sequential written{Input({31, 16}), Custom(tile::parse(kConvolution), {{{3, 16, 24}}})};
  written.set_weights(built_in.get_weights());
  const std::vector<Tensor> inputs{random_tensor({1, 31, 16}, 1)};
  for (const char* device : {"opencl", "vulkan"}) {
    const Session ours(written, {.device = device}), theirs(built_in, {.device = device});
    EXPECT_LE(relative_error(ours.run(inputs)[0], evaluate(built_in, inputs)[0]), 1e-5);
    const std::vector<KernelReport> kernels = ours.prepare(inputs).kernels;
    ASSERT_EQ(kernels.size(), 1);
    EXPECT_EQ(kernels[0].kind, "contraction");
    EXPECT_EQ(kernels[0].schedule, theirs.prepare(inputs).kernels.at(0).schedule);
  }
}

TEST(Tile, IsAModelFile) {
  const ScratchFolder scratch;
  const Model model =
      load(scratch.write("product",
                         "\xef\xbb\xbf# A product.\r\nfunction matmul(A[M, K], B[K, 3]) -> (C) {\r\n"
                         "  C[m, n : M, 3] = +(A[m, k] * B[k, n]);  // Größe\r\n} /* end */"));
  EXPECT_EQ(model.info().format, "Tile");
  EXPECT_EQ(model.info().inputs.at(1).shape, (Shape{-1, 3}));
  EXPECT_EQ(evaluate(model, {model.sample_input(0), model.sample_input(1)})[0].shape(), (Shape{1, 3}));
  EXPECT_THAT(error_of([&] { evaluate(model, {random_tensor({2, 4}, 1), random_tensor({5, 3}, 1)}); }),
              HasSubstr("axis 0 of 'B' must have the size K = 4, but its shape is 5x3"));
  EXPECT_THAT(error_of([&] { load(scratch.write("bare.tile", "O[i : N] = +(A[i]);")); }),
              HasSubstr("bare.tile: line 1, column 1: expected a header"));
}

TEST(Tile, ReplacesCustomLayers) {
  const std::filesystem::path folder = keras_3_case("python_code");
  const Model doubling = tile::parse("function (X) -> (Y) { Y = X + X; }");
  LoadOptions options{
      .replacements = {{"Affine", tile::parse("function (X, S, B) -> (Y) { Y = X * S + B; }")},
                       {"Lambda", doubling}}};
  const Tensor got = evaluate(load(folder / "model.keras", options), read_numbered(folder, "input"))[0];
  EXPECT_LE(relative_error(got, read_numbered(folder, "expected")[0]), 1e-4);

  options.replacements.emplace("inner", doubling);
  EXPECT_THAT(error_of([&] { load(folder / "model.h5", options); }),
              HasSubstr("layer 'inner' (Affine): the replacement takes 1 tensors, but the layer has 1 inputs "
                        "and 2 weights"));
  options.replacements.emplace("iner", doubling);
  EXPECT_THAT(error_of([&] { load(folder / "model.h5", options); }),
              HasSubstr("'iner', but no layer has that name"));
}

TEST(Tile, GivesTheLineAndColumnOfAFault) {
  const std::pair<std::string, const char*> faults[] = {
      {"O[i : N] = +(A[i] * );", "column 21: expected a name, a number or '(', but found ')'"},
      {"O[i : N] = (A[i]);", "column 12: expected one of + * > < ="},
      {"O[i] = +(A[i]);", "column 4: expected ',' or ':', but found ']'"},
      {"O = A × 2;", "column 7: expected ';', but found '×'"},
      {"O = B;", "column 5: 'B' is not defined"},
      {"A = 1;", "column 1: 'A' is defined already"},
      {"O = A[0];", "column 5: elements can be read only in a contraction"},
      {"O = sinus(A);", "column 5: there is no function 'sinus'"},
      {"O = pow(A);", "column 5: 'pow' takes 2 operands, but is given 1"},
      {"O[i : N] = +(A[i, j]);", "column 14: 'A' has 1 axes, but is given 2 indices"},
      {"O[i : N] = +(A[i * j]);", "column 18: an index can only be added"},
      {"O[i : N] = +(A[i] * j);", "column 21: nothing bounds the index 'j'"},
      {"O[i : N] = =(A[j]);", "column 16: '=' would assign an element once for each value of 'j'"},
      {"O[i + j : N] = =(A[i]), j < 2;", "column 1: '=' would assign an element 2 times"},
      {"O[2*i + 3*j : 6] = =(A[3]), j < 1073741823;", "column 1: '=' may assign an element twice"},
      {"O[i : N - 9] = +(A[i]);", "column 9: this size comes to -4"},
      {"O[i : N / 0] = +(A[i]);", "column 9: the divisor must be positive"},
      {"B[i : 2] = +(A[i]); O = A + B;", "column 27: "},
      {"O = " + std::string(5000, '('), "column 205: this is nested too deeply"},
      {"/* O = A;", "column 1: this comment is never closed"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT(error_of([&] { on_five("\n" + fault.first); }),
                StartsWith(std::string("line 2, ") + fault.second));
  }
  EXPECT_THAT(error_of([] { on_five(""); }), HasSubstr("the output 'O' is never computed"));
}

}  // namespace
}  // namespace gingham::testing
