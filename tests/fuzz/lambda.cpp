// An input is the marshalled code of a Lambda's function.

#include "frontend/keras/lambda.h"

#include "frontend/layers/catalog.h"
#include "harness.h"

namespace gingham::fuzz {

namespace layers = frontend::layers;
using layers::Datum;

void try_input(std::string_view input) {
  const frontend::keras::Code code = frontend::keras::read_code(input);
  const frontend::keras::Bindings bindings{Datum::List(code.parameters / 2, 0.5),
                                           Datum::List(code.closure_size, 2)};
  const auto layer = std::make_shared<layers::Layer>(layers::Layer{
      .name = "lambda", .config = read_expression(code, bindings, {}), .kind = layers::find_kind("Lambda")});
  // The function is given one tensor if its parameter is called x, and else a list of two.
  const Datum first = layers::Link{0}, given = code.locals[0] == "x" ? first : Datum(Datum::List(2, first));
  const auto root = std::make_shared<layers::Layer>();
  root->network = std::make_shared<layers::Network>(layers::Network{
      {{"x", DType::Float32, Shape{-1, 4, 6}}}, {{}, {layer, Datum::List(1, given)}}, {{1}}, {"y"}});
  lower(make_model(root, {}));
}

std::string mutate(std::string input, Random&) { return mutate_bytes(std::move(input)); }

}  // namespace gingham::fuzz
