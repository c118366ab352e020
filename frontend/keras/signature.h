#pragma once

#include "frontend/layers/expression.h"

namespace gingham::frontend::keras {

/// Python functions that one operation computes.
struct Signature {
  /// Between spaces.
  std::string_view names;
  std::string_view operation;
  /// In Python's order, between spaces. "theirs:ours" renames one, and a last "*" takes any number of
  /// operands.
  std::string_view parameters = "x";
  /// The function's defaults where they are not the operation's, as JSON.
  std::string_view defaults = "{}";
};

/// Null if no row has the name.
const Signature* find_signature(std::span<const Signature> table, std::string_view name);

/// The keywords under the operation's names, with the defaults. None stands for a default.
layers::Datum::Dict translate_keywords(const Signature& signature, const layers::Datum::Dict& keywords);

/// The step for a call of the function.
layers::ExpressionStep bind_arguments(const Signature& signature, layers::Datum::List arguments,
                                      layers::Datum::Dict keywords);

}  // namespace gingham::frontend::keras
