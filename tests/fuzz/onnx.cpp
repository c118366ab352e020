// An input is an ONNX file, which is also its own external data.

#include "frontend/onnx/load.h"
#include "harness.h"

namespace gingham::fuzz {

void try_input(std::string_view input) {
  const SharedBytes bytes{std::as_bytes(std::span(input))};
  lower(frontend::onnx::load(bytes, [&](const std::string&) { return bytes; }, {}));
}

std::string mutate(std::string input, Random& random) { return mutate_message(std::move(input), random); }

}  // namespace gingham::fuzz
