#pragma once

#include "frontend/keras/marshal.h"

// The bytecode of Python 2.7 and 3.5 to 3.13, as one small set of instructions for a stack machine. It has
// no jumps, so each instruction is met once.

namespace gingham::frontend::keras {

struct Instruction {
  enum class Kind {
    /// `argument` is a position among the code's constants, locals or names.
    Constant,
    Load,
    Store,
    Global,
    Attribute,
    /// Applies the step `name` to the top `argument` values.
    Operator,
    /// These join the top `argument` values.
    List,
    Slice,
    /// Indexes by a slice whose start (1) and stop (2) are on the stack if `argument` has that bit.
    SubscriptSlice,
    /// Appends the top list's items to the list below it.
    Extend,
    /// Replaces a list by its `argument` items, the first on top.
    Unpack,
    /// Swaps the top value with the one at depth `argument`, where the top is 1.
    Swap,
    /// Pops a tuple of names for the last arguments of the next call.
    Keywords,
    /// Calls with `argument` values.
    Call,
    /// Calls with `argument % 256` values, and then `argument / 256` pairs of a name and a value.
    CallWithPairs,
    Return,
  };

  Kind kind;
  size_t argument = 0;
  std::string_view name;
};

/// The instructions up to the first Return. Throws for one that a plain expression does not need.
std::vector<Instruction> decode(const Code& code);

}  // namespace gingham::frontend::keras
