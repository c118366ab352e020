// What changing shapes cost: one session that meets a hundred lengths, against a session for each length
// alone. Usage: lengths_bench MODEL, for a model whose inputs are all (batch, length).

#include <fmt/core.h>
#include <gingham/gingham.h>

#include "timing.h"

namespace {

using gingham::median;
using gingham::milliseconds;

std::vector<gingham::Tensor> inputs_for(const gingham::Model& model, int64_t length) {
  std::vector<gingham::Tensor> inputs;
  while (inputs.size() < model.info().inputs.size()) {
    inputs.push_back(model.sample_input(inputs.size(), gingham::Shape{1, length}));
  }
  return inputs;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) {
    fmt::print(stderr, "usage: lengths_bench MODEL\n");
    return 2;
  }
  const gingham::Model model = gingham::load(arguments[1]);
  const gingham::Session changing(model);
  for (int64_t i = 0; i < 100; ++i) changing.run(inputs_for(model, 30 + (i * 37 + 20) % 100));
  fmt::print("100 lengths took {} compilations\n", changing.prepare(inputs_for(model, 50)).compilations);
  for (const int64_t length : {33, 77, 128}) {
    const gingham::Session specialised(model, changing.devices());
    const std::vector<gingham::Tensor> inputs = inputs_for(model, length);
    std::vector<double> free, fixed;
    for (int run = 0; run < 41; ++run) {
      free.push_back(milliseconds([&] { changing.run(inputs); }));
      fixed.push_back(milliseconds([&] { specialised.run(inputs); }));
    }
    fmt::print("length {}: {:.2f} ms, specialised {:.2f} ms, ratio {:.2f}\n", length, median(free),
               median(fixed), median(free) / median(fixed));
  }
} catch (const gingham::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
