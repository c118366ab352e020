// A matrix product and a convolution written in Tile, beside the built-in layers. The two take turns, so that
// both meet the same load; `tile_over_built_in` is the ratio of their median times.

#include <benchmark/benchmark.h>
#include <gingham/gingham.h>

#include "timing.h"

namespace {

using namespace gingham;
using namespace gingham::layers;

void compare(benchmark::State& state, const Symbol& input, const Layer& layer, std::string_view text) {
  const Sequential built_in{input, layer};
  const Tensor kernel = built_in.get_weights()[0];
  const Sequential written{input, Custom(tile::parse(text), {{kernel.shape()}})};
  written.set_weights({kernel});

  const std::array sessions{Session(written), Session(built_in)};
  const Tensor x = sessions[0].model().sample_input(0);
  for (const Session& session : sessions) session.run({x});
  std::array<std::vector<double>, 2> times;
  for (auto _ : state) {
    for (size_t i = 0; i < sessions.size(); ++i)
      times[i].push_back(milliseconds([&] { sessions[i].run({x}); }));
  }
  state.counters["tile_ms"] = median(times[0]);
  state.counters["built_in_ms"] = median(times[1]);
  state.counters["tile_over_built_in"] = median(times[0]) / median(times[1]);
}

void matmul(benchmark::State& state) {
  compare(state, Input({1024}, {.batch_size = 1024}), Dense({.units = 1024, .use_bias = false}),
          "function (A[M, K], B[K, N]) -> (C) { C[m, n : M, N] = +(A[m, k] * B[k, n]); }");
}

void convolution(benchmark::State& state) {
  compare(state, Input({56, 56, 128}),
          Conv2D({.filters = 128, .kernel = 3, .padding = same, .use_bias = false}),
          R"(function (I[N, H, W, C], F[R, S, C, K]) -> (O) {
               O[n, y, x, k : N, H, W, K] = +(I[n, y + i - 1, x + j - 1, c] * F[i, j, c, k]);
             })");
}

BENCHMARK(matmul)->Unit(benchmark::kMillisecond)->Iterations(100);
BENCHMARK(convolution)->Unit(benchmark::kMillisecond)->Iterations(100);

}  // namespace

BENCHMARK_MAIN();
