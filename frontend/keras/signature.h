#pragma once

#include "frontend/layers/expression.h"

namespace gingham::frontend::keras {

/// Python functions that one operation computes.
struct Signature {
  /// Separated by spaces.
  std::string_view names;
  std::string_view operation;
  /// In Python's order, separated by spaces. "theirs:ours" renames one, and a last "*" takes any number of
  /// operands.
  std::string_view parameters = "x";
  /// The function's defaults where they are not the operation's, as JSON.
  std::string_view defaults = "{}";
};

/// Null if no row has the name.
const Signature* find_signature(std::span<const Signature> table, std::string_view name);

/// The keywords under the operation's names, with the defaults. Python's None selects the default.
layers::Datum::Dict translate_keywords(const Signature& signature, const layers::Datum::Dict& keywords);

/// Binds a call's arguments to the parameters as Python would, and gives the step of an expression for it.
layers::ExpressionStep bind_arguments(const Signature& signature, layers::Datum::List arguments,
                                      layers::Datum::Dict keywords);

}  // namespace gingham::frontend::keras
