// How compile time grows: each family of networks at a usual size and at ten times that. The time is that of
// Session::prepare(), from lowering to recorded commands. The driver's build is left to a first, untimed
// call; it grows with the number of distinct kernels, which repeated layers do not add to.

#include <benchmark/benchmark.h>
#include <gingham/gingham.h>

namespace {

using namespace gingham;
using namespace gingham::layers;

Symbol convolution(const Symbol& x, int64_t filters, int64_t kernel) {
  return ReLU()(BatchNormalization()(Conv2D({.filters = filters, .kernel = kernel, .padding = same})(x)));
}

Model residual_chain(int64_t blocks) {
  const Symbol input = Input({14, 14, 32});
  Symbol x = input;
  for (int64_t i = 0; i < blocks; ++i) x = Add()({x, convolution(convolution(x, 32, 3), 32, 1)});
  return Functional(input, x);
}

Model elementwise_chain(int64_t steps) {
  const Symbol input = Input({1024});
  Symbol x = input;
  for (int64_t i = 0; i < steps; ++i) x = Add()({x, Activation(layers::tanh)(Rescaling(0.5, 0.1)(x))});
  return Functional(input, x);
}

Model wide_concatenation(int64_t branches) {
  const Symbol input = Input({32});
  Symbols parts;
  for (int64_t i = 0; i < branches; ++i) parts.push_back(Dense({.units = 16, .activation = relu})(input));
  return Functional(input, Dense({.units = 16})(Concatenate()(parts)));
}

/// Blocks of twelve layers, each of which reads all the block's earlier ones.
Model dense_blocks(int64_t blocks) {
  const Symbol input = Input({7, 7, 16});
  Symbol x = input;
  for (int64_t i = 0; i < blocks; ++i) {
    Symbols features{x};
    for (int layer = 0; layer < 12; ++layer) {
      features.push_back(convolution(ReLU()(BatchNormalization()(x)), 16, 1));
      x = Concatenate()(features);
    }
    x = convolution(x, 16, 1);
  }
  return Functional(input, x);
}

Model transformer(int64_t blocks) {
  const Symbol input = Input({32, 64});
  Symbol x = input;
  for (int64_t i = 0; i < blocks; ++i) {
    x = LayerNormalization()(Add()({x, MultiHeadAttention({.num_heads = 4, .key_dim = 16})({x, x})}));
    x = LayerNormalization()(Add()({x, Dense({.units = 64})(Dense({.units = 128, .activation = gelu})(x))}));
  }
  return Functional(input, x);
}

void prepare(benchmark::State& state, Model (*make)(int64_t)) {
  // The plan cache stands aside when the compiler's reasons are asked for.
  set_log_level(LogLevel::Debug);
  set_log_callback([](LogLevel, std::string_view) {});
  const Device device{DeviceOptions{}};
  const Model model = make(state.range());
  const std::vector inputs{model.sample_input(0)};
  const size_t kernels = Session(model, {device}).prepare(inputs).kernels.size();
  while (state.KeepRunning()) benchmark::DoNotOptimize(Session(model, {device}).prepare(inputs));
  state.counters["kernels"] = static_cast<double>(kernels);
}

template <int64_t kUsual>
void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(kUsual)->Arg(10 * kUsual)->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(prepare, residual_chain, residual_chain)->Apply(sizes<25>);
BENCHMARK_CAPTURE(prepare, elementwise_chain, elementwise_chain)->Apply(sizes<100>);
BENCHMARK_CAPTURE(prepare, wide_concatenation, wide_concatenation)->Apply(sizes<100>);
BENCHMARK_CAPTURE(prepare, dense_blocks, dense_blocks)->Apply(sizes<4>);
BENCHMARK_CAPTURE(prepare, transformer, transformer)->Apply(sizes<12>);

}  // namespace

BENCHMARK_MAIN();
