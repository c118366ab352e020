// An input is the text of a Tile function.

#include "frontend/tile/lower.h"
#include "frontend/tile/parse.h"
#include "harness.h"

namespace gingham::fuzz {

void try_input(std::string_view input) {
  if (frontend::tile::recognises(input)) lower(frontend::tile::make_model(frontend::tile::parse(input)));
}

std::string mutate(std::string input, Random& random) {
  return random() % 2 == 0 ? mutate_text(std::move(input), random) : mutate_bytes(std::move(input));
}

}  // namespace gingham::fuzz
