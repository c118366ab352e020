// What graphs compile to, with no device: a lost fusion or fold fails here.

#include "codegen/compile.h"

#include <gingham/error.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "codegen/algorithms/toom_cook.h"
#include "codegen/lower/kernel.h"
#include "devices/discovery/catalog.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "ir/reference.h"
#include "ir/transforms/fold.h"
#include "testing/tensors.h"

namespace gingham::codegen {
namespace {

using namespace frontend::ops;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Value activations(const Dims& shape) { return ir::input("x", {DType::Float32, shape}); }
Value weights(const Shape& shape, unsigned seed = 1) {
  return ir::constant(testing::random_tensor(shape, seed));
}
Value relu(const Value& x) {
  return map(x, [](const Expr& e) { return max(e, 0); });
}

Value normalised(const Value& x) {
  const Shape channels{ir::size_hint(x.dim(-1))};
  return batch_norm(x, {weights(channels, 2), weights(channels, 3)}, weights(channels, 4),
                    weights(channels, 5), 2);
}

Program compiled(const Value& input, const Value& output, std::string_view family = "cpu-avx512") {
  return compile({{input}, {output}}, devices::typical_target(ir::Language::OpenCL, family), {.list = true});
}

std::vector<std::string> kinds(const Program& program) {
  std::vector<std::string> all;
  for (const KernelReport& report : program.reports) all.push_back(report.kind);
  return all;
}

TEST(Fusion, AResidualBlockIsItsConvolutions) {
  const Value x = activations({1, 56, 56, 256});
  const Value narrow = relu(normalised(convolve(x, weights({1, 1, 256, 64}), {})));
  const Value mixed =
      relu(normalised(convolve(pad(narrow, {0, 1, 1, 0}, {0, 1, 1, 0}), weights({3, 3, 64, 64}), {})));
  const Value block = relu(add(x, normalised(convolve(mixed, weights({1, 1, 64, 256}), {}))));
  EXPECT_THAT(kinds(compiled(x, block)), ElementsAre("contraction", "tile-fusion", "contraction"));
  // Winograd's transforms are kernels of their own there.
  EXPECT_THAT(kinds(compiled(x, block, "amd-gcn")),
              ElementsAre("contraction", "pointwise", "contraction", "pointwise", "contraction"));
}

TEST(Fusion, BatchNormFoldsIntoTheWeightsAndOneBias) {
  const Value x = activations({8, 32});
  const Program program = compiled(x, normalised(add_bias(matmul(x, weights({32, 64})), weights({64}))));
  std::vector<int64_t> constants;
  for (const Program::Memory& memory : program.memories) {
    if (memory.constant) constants.push_back(ir::size_hint(memory.bytes) / 4);
  }
  EXPECT_THAT(constants, ElementsAre(32 * 64, 64));
}

TEST(Fusion, NormsAndSoftmaxAreOneKernelEach) {
  const Value x = activations({64, 100});
  for (const char* family : {"cpu-avx2", "nvidia-ampere"}) {
    EXPECT_THAT(kinds(compiled(x, softmax(x, {-1}), family)), ElementsAre("reduction"));
    EXPECT_THAT(kinds(compiled(x, layer_norm(x, {-1}, weights({100}), weights({100}), 1e-5), family)),
                ElementsAre("reduction"));
  }
}

TEST(Fusion, ViewsAndCheapProloguesCostNoKernel) {
  const Value x = activations({4, 8, 6, 32});
  const Value rows = reshape(transpose(relu(normalised(x)), {0, 2, 1, 3}), {192, 32});
  const Value result = transpose(reshape(matmul(rows, weights({32, 48})), {24, 8, 48}), {1, 0, 2});
  EXPECT_THAT(kinds(compiled(x, relu(result))), ElementsAre("contraction"));
}

TEST(Fusion, AConcatenationIsItsProducers) {
  const Value x = activations({50, 16});
  const Value both = concat({relu(matmul(x, weights({16, 32}))), matmul(x, weights({16, 24}))}, 1);
  EXPECT_THAT(kinds(compiled(x, matmul(both, weights({56, 8})))),
              ElementsAre("contraction", "contraction", "contraction"));
}

TEST(Fusion, ADenseBlockGrowsOneTensor) {
  const Value x = activations({50, 16});
  Values features{relu(matmul(x, weights({16, 16})))};
  for (int64_t layer = 1; layer < 6; ++layer)
    features.push_back(matmul(relu(concat(features, 1)), weights({16 * layer, 16})));
  const Program program = compiled(x, concat(features, 1));
  EXPECT_EQ(program.reports.size(), 6);
  // The input, the output, and the first layer's activation.
  EXPECT_EQ(
      std::ranges::count_if(program.memories, [](const Program::Memory& memory) { return !memory.constant; }),
      3);
}

TEST(Compile, LikeLayersShareAKernel) {
  const Value input = activations({16, 64});
  Value x = input;
  for (unsigned layer = 0; layer < 10; ++layer) x = relu(matmul(x, weights({64, 64}, layer)));
  const Program program = compiled(input, x);
  EXPECT_EQ(program.reports.size(), 10);
  EXPECT_EQ(program.kernels.size(), 1);
}

TEST(Compile, ALaunchKnowsThatItsWorkGrowsWithASum) {
  const Value x = activations({64, std::make_shared<ir::Symbols>()->add(100, 2)});
  const Program program = compiled(x, matmul(x, transpose(x, {1, 0})), "amd-rdna2");
  const Expr rounds = std::get<Program::Launch>(program.steps.at(0).kind).rounds;
  EXPECT_GE(evaluate_size(rounds, std::vector<int64_t>{10'000}), 50 * size_hint(rounds));
}

TEST(Compile, NamesFromAModelStayOutOfKernels) {
  const Value x = activations({5}), y = relu(x);
  ir::label({y}, "*/ evil\n#error");
  const Program program = compiled(x, y);
  EXPECT_THAT(program.reports[0].layers, ElementsAre("*/ evil\n#error"));
  EXPECT_THAT(program.kernels[0].source, Not(HasSubstr("evil")));
  for (const Listing& listing : program.listings) EXPECT_THAT(listing.text, Not(HasSubstr("\n#error")));
}

TEST(Compile, ATensorBeyondThirtyTwoBitOffsetsIsRefused) {
  const Value x = activations({1 << 16, 1 << 15});
  EXPECT_THAT([&] { compiled(x, relu(x)); }, ::testing::ThrowsMessage<Error>(HasSubstr("2^31")));
}

TEST(Compile, AnIndexThatWouldOverflowIsRefused) {
  const Value x = activations({100003});
  const Axis i(200003);
  EXPECT_THAT([&] { compiled(x, ir::compute({i}, x(i * 100003 / 200003))); },
              ::testing::ThrowsMessage<Error>(HasSubstr("32 bits")));
}

TEST(KernelVerifier, FindsAVariableOutOfScopeAndALoopOverTheLimit) {
  const Axis counter(5, 70000);
  Kernel kernel{.arrays = {{Array::Space::Global, DType::Float32, 0, true}},
                .body = {{Write{0, counter, 1.0, true}}}};
  EXPECT_THROW(verify(kernel, {}), InternalError);
  kernel.body = {{For{counter, 0, 70000, 70000, kernel.body}}};
  EXPECT_NO_THROW(verify(kernel, {}));
  EXPECT_THROW(verify(kernel, {.loop_iterations = 65535}), Error);
}

TEST(Fold, MakesAnySliceOfAConstant) {
  const Value scaled = multiply(transpose(weights({300, 700}), {1, 0}), map(weights({300}), ir::exp));
  const Tensor want = ir::evaluate({{}, {narrow(reshape(scaled, {210000}), 0, 1234, 5000)}}, {})[0];
  Tensor got(DType::Float32, {5000});
  ir::fold_into(scaled, DType::Float32, 1234, got.mutable_bytes());
  EXPECT_LT(testing::relative_error(got, want), 1e-7);
}

TEST(Fold, BlocksGiveWhatTheReferenceDoes) {
  // A transform of transposed weights, which blocks share; and padding, which masks some of each block.
  const Value taps = weights({67, 53, 3}), table = weights({5, 3});
  const Axis point{5}, row{53}, column{67}, padded{71};
  const auto term = [&](int tap) { return taps(column, row, tap) * table(point, tap); };
  for (const Value& value : {ir::compute({point, row, column}, term(0) + term(1) + term(2)),
                             ir::compute({point, row, padded}, taps(padded - 2, row, point / 2))}) {
    const Tensor want = ir::evaluate({{}, {value}}, {})[0];
    Tensor got(DType::Float32, want.shape());
    ir::fold_into(value, DType::Float32, 0, got.mutable_bytes());
    EXPECT_LT(testing::relative_error(got, want), 1e-7);
    std::vector<std::byte> slice(size_t{4} * 7001);
    ir::fold_into(value, DType::Float32, 3499, slice);
    EXPECT_TRUE(std::ranges::equal(slice, got.bytes().subspan(size_t{4} * 3499, slice.size())));
  }
}

TEST(ToomCook, SlidesAWindow) {
  const std::vector<double> data{0.3, -1, 2, 0.7, -0.2, 1.5}, taps{0.5, -2, 1.25, 3, -1};
  for (int64_t size = 2; size < ToomCook::kMostPoints; ++size) {
    for (int64_t outputs = 2; outputs + size - 1 <= ToomCook::kMostPoints; ++outputs) {
      const ToomCook method(outputs, size);
      std::vector<Expr> products = method.transform_inputs({data.begin(), data.begin() + method.size()});
      for (int64_t i = 0; i < method.size(); ++i) {
        double weight = 0;
        for (int64_t tap = 0; tap < size; ++tap) weight += method.weight_factor(i, tap) * taps[tap];
        products[i] = products[i] * weight;
      }
      const std::vector<Expr> got = method.transform_products(products);
      for (int64_t i = 0; i < outputs; ++i) {
        double want = 0;
        for (int64_t tap = 0; tap < size; ++tap) want += data[i + tap] * taps[tap];
        EXPECT_NEAR(got[i]->value.real, want, 1e-12) << outputs << " outputs of " << size << " taps";
      }
    }
  }
}

}  // namespace
}  // namespace gingham::codegen
