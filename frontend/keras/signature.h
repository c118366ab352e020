#pragma once

#include "frontend/layers/call.h"
#include "frontend/layers/expression.h"

namespace gingham::frontend::keras {

using layers::Datum;
using layers::Expression;
using layers::Setting;
using layers::words;

/// Python functions that one operation computes.
struct Signature {
  /// Separated by spaces.
  std::string_view names;
  /// Empty if each function computes the operation that is spelled like it, in camel case.
  std::string_view operation;
  /// In Python's order, separated by spaces. "theirs:ours" renames one, and a last "*" takes any number of
  /// operands.
  std::string_view parameters = "x";
  /// The function's defaults where they are not the operation's, as JSON.
  std::string_view defaults = "{}";
};

/// The operation that is spelled like a function; null if there is none.
const layers::Kind* spelled_like(std::string_view function);

/// The row that has the name, with its operation filled in.
std::optional<Signature> find_signature(std::span<const Signature> table, std::string_view name);

/// The keywords under the operation's names, with the defaults. Python's None selects the default.
Datum::Dict translate_keywords(const Signature& signature, const Datum::Dict& keywords);

/// Binds a call's arguments to the parameters as Python would, and gives the step of an expression for it.
layers::ExpressionStep bind_arguments(const Signature& signature, Datum::List arguments,
                                      Datum::Dict keywords);

}  // namespace gingham::frontend::keras
