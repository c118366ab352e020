// Cuts out a photo's subject with a U-2-Net-style model, whose first output is a mask from 0 to 1.

#include <gingham/gingham.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 4 || argc > 6) {
    std::cerr << "usage: remove_background MODEL PHOTO OUT.png [PRECISION [MEMORY-BUDGET]]\n";
    return 2;
  }
  gingham::SessionOptions options;
  if (argc > 4) options.precision = argv[4];
  if (argc > 5) options.memory_budget = gingham::parse_size(argv[5]);
  const gingham::Session session{gingham::load(argv[1]), options};
  const gingham::TensorInfo& input = session.model().info().inputs.at(0);
  const gingham::Tensor small_mask =
      session.run({gingham::read_picture(argv[2], input, gingham::Preprocess::Torch)}).at(0);

  gingham::Tensor photo = gingham::read_picture(argv[2], {"photo", gingham::DType::Float32, {{1, -1, -1, 4}}},
                                                gingham::Preprocess::Unit);
  const gingham::Tensor mask = gingham::resize_picture(small_mask, photo.shape()[1], photo.shape()[2]);
  if (4 * mask.size() != photo.size())
    throw gingham::Error("the model's first output has several channels, so it is no mask");
  const std::span<float> rgba = photo.mutable_values<float>();
  const std::span<const float> alpha = mask.values<float>();
  for (size_t i = 0; i < alpha.size(); ++i) rgba[4 * i + 3] *= std::clamp(alpha[i], 0.F, 1.F);
  gingham::write_picture(argv[3], photo, gingham::Preprocess::Unit);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
