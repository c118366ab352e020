// An input is an architecture in JSON with two more keys: the release's three numbers, and the shapes of the
// weights by their layers' names.

#include "frontend/keras/architecture.h"
#include "frontend/keras/json.h"
#include "frontend/layers/lower.h"
#include "harness.h"
#include "ir/build.h"

namespace gingham::fuzz {

namespace layers = frontend::layers;

void try_input(std::string_view input) {
  constexpr double kMostElements = 10'000;
  const layers::Datum json = frontend::keras::parse_json(input, "the input");
  const layers::Setting record("model", json), number = record["release"];
  const layers::Release release{
      {number.at(0).integer(), number.at(1).integer(), number.at(2).integer()}, false, true};
  const std::shared_ptr<layers::Layer> root = frontend::keras::read_architecture(record, release, {});
  for (const layers::Layer::Child& child : root->children) {
    size_t position = 0;
    for (layers::Layer* layer : all_layers(*child.layer)) {
      for (layers::Weight& weight : layer->weights) {
        const std::vector<int> sizes = record["weights"][child.layer->name].at(position++).integers();
        if (std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies()) > kMostElements) return;
        weight.value = ir::constant(Tensor(DType::Float32, {sizes.begin(), sizes.end()}));
      }
    }
  }
  lower(make_model(root, release));
}

std::string mutate(std::string input, Random& random) { return mutate_text(std::move(input), random); }

}  // namespace gingham::fuzz
