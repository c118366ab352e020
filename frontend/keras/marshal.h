#pragma once

#include "frontend/layers/datum.h"

// Python's `marshal` format, in which Keras saves the code of a function. It is only ever read as data.

namespace gingham::frontend::keras {

/// The parts of a code object that tell what it computes.
struct Code {
  /// The fields of a code object changed with these releases of Python. The file does not name its release.
  enum class Layout { Python2, Python3, Python3_11 };

  Layout layout = Layout::Python3;
  /// The first `parameters` locals can be given by position, and the next `keyword_parameters` only by name.
  size_t parameters = 0, keyword_parameters = 0;
  std::string name, bytecode;
  /// Tuples are lists.
  layers::Datum::List constants;
  /// Globals and attributes.
  std::vector<std::string> names;
  /// The variables of a closure come last.
  std::vector<std::string> locals;
  size_t closure_size = 0;
};

/// Reads the code of a plain function: one with no generator, inner function or starred parameter.
Code read_code(std::string_view bytes);

}  // namespace gingham::frontend::keras
