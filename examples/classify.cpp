// Prints the class of each picture, with a model that shows how its pixels are scaled.
// Usage: classify MODEL LABELS PICTURE...

#include <gingham/gingham.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 4) {
    std::cerr << "usage: classify MODEL LABELS PICTURE...\n";
    return 2;
  }
  const gingham::Session session{gingham::load(argv[1])};
  const std::vector<std::string> labels = gingham::read_labels(argv[2]);
  const gingham::TensorInfo& input = session.model().info().inputs.at(0);
  const gingham::Preprocess preset = gingham::find_preprocess(session.model());
  for (int i = 3; i < argc; ++i) {
    const std::vector<gingham::Tensor> outputs = session.run({gingham::read_picture(argv[i], input, preset)});
    const std::span<const float> scores = outputs.at(0).values<float>();
    std::cout << argv[i] << ": " << labels.at(std::ranges::max_element(scores) - scores.begin()) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
