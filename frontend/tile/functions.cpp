#include "frontend/tile/functions.h"

#include "frontend/ops/scalar.h"
#include "support/containers.h"

namespace gingham::frontend::tile {
namespace {

using ir::Expr;
using E = const Expr&;

struct Builtin {
  std::string_view name;
  Expr (*unary)(E) = nullptr;
  Expr (*binary)(E, E) = nullptr;
};

constexpr Builtin kBuiltins[] = {
    {"+", nullptr, [](E a, E b) { return a + b; }},
    {"-", nullptr, [](E a, E b) { return a - b; }},
    {"*", nullptr, [](E a, E b) { return a * b; }},
    {"/", nullptr, [](E a, E b) { return a / b; }},
    {"==", nullptr, ir::eq},
    {"!=", nullptr, ir::ne},
    {"<", nullptr, [](E a, E b) { return a < b; }},
    {"<=", nullptr, [](E a, E b) { return a <= b; }},
    {">", nullptr, [](E a, E b) { return a > b; }},
    {">=", nullptr, [](E a, E b) { return a >= b; }},
    {"max", nullptr, ir::max},
    {"min", nullptr, ir::min},
    {"pow", nullptr, ops::power},
    {"neg", [](E x) { return -x; }},
    {"abs", ir::abs},
    {"floor", ir::floor},
    {"ceil", ir::ceil},
    {"round", ir::round_even},
    {"sqrt", ir::sqrt},
    {"exp", ir::exp},
    {"log", ir::log},
    {"sin", ir::sin},
    {"cos", ir::cos},
    {"tan", ops::tan},
    {"atan", ir::atan},
    {"tanh", ir::tanh},
    {"erf", ir::erf},
    {"sigmoid", ops::sigmoid},
    {"relu", ops::relu},
    {"gelu", ops::gelu},
};

}  // namespace

void check_call(std::string_view name, size_t operands, const Position& position) {
  if (name == "reshape" && operands > 0) return;
  const auto* found = find_by(kBuiltins, name, &Builtin::name);
  if (!found && name != "cond") fail_at(position, "there is no function '{}'", name);
  const size_t wanted = name == "cond" ? 3 : found->unary ? 1 : 2;
  if (operands != wanted) {
    fail_at(position, "'{}' takes {} operand{}, but is given {}", name, wanted, wanted == 1 ? "" : "s",
            operands);
  }
}

Expr apply_function(std::string_view name, const std::vector<Expr>& x) {
  if (name == "cond") return ir::select(ir::ne(x[0], 0), x[1], x[2]);
  const auto* found = find_by(kBuiltins, name, &Builtin::name);
  invariant(found != nullptr, "calls are checked when they are built");
  return ir::cast(x[0].type(), found->unary ? found->unary(x[0]) : found->binary(x[0], x[1]));
}

}  // namespace gingham::frontend::tile
