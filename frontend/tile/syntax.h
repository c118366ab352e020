#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/reducer.h"
#include "support/fail.h"

// A function in the Tile language, as its text and the C++ interface both build it.

namespace gingham::frontend::tile {

struct Node;
using Term = std::shared_ptr<const Node>;
using Terms = std::vector<Term>;

/// A place in a text. A function built in C++ has line 0.
struct Position {
  int line = 0, column = 0;
};

/// `0 <= index < bound`.
struct Constraint {
  Term index, bound;
};

/// result[indices : sizes] = reducer(term), over all values of the indices that keep everything in range.
struct Contraction {
  Terms indices, sizes;
  /// None for an assignment.
  std::optional<ir::Reducer> reducer;
  Term term;
  std::vector<Constraint> constraints;
  /// What an element holds that no term reaches, if not zero.
  Term otherwise;
};

/// Sizes, indices and inputs are told apart by their nodes. Their names are only for messages.
struct Node {
  enum class Kind {
    Number,
    Size,
    Index,
    /// Its operands are its sizes, if it is `shaped`.
    Input,
    /// The operator or function `name`.
    Apply,
    /// An element of operand 0, at the other operands.
    Load,
    Contraction,
  };

  Kind kind = Kind::Number;
  std::string name;
  Terms operands;
  Position position;
  double number = 0;
  bool shaped = false;
  tile::Contraction contraction;
  /// The longest way down from here.
  int depth = 1;
};

/// Refuses a term so deep that walking it could overflow the stack.
Term make_term(Node node);

struct Function {
  Terms inputs, outputs;
  std::vector<std::string> output_names;
};

/// Throws an Error that starts with the line and the column, if there are any.
template <typename... Args>
[[noreturn]] void fail_at(const Position& position, fmt::format_string<Args...> format, Args&&... args) {
  const std::string message = fmt::format(format, std::forward<Args>(args)...);
  if (position.line == 0) fail("{}", message);
  fail("line {}, column {}: {}", position.line, position.column, message);
}

}  // namespace gingham::frontend::tile
