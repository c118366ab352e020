#pragma once

#include "frontend/layers/datum.h"

// The configuration of a Lambda layer is an expression: a list of steps, each of which calls one function on
// constants and on earlier results. Link 0 stands for the layer's input, and link N for the result of step N.

namespace gingham::frontend::layers {

struct ExpressionStep {
  enum class Form {
    Operation,
    /// A stock layer that has no weights, with its settings as keywords.
    Layer,
    /// An operator or a built-in function: Python's own on numbers and lists, and the operation of that name
    /// on tensors.
    Python,
  };

  std::string name;
  Datum::List arguments;
  Datum::Dict keywords;
  Form form = Form::Operation;
  /// It is TensorFlow's function, and so follows Keras 2's rules in any release.
  bool tensorflow = false;
};

class Expression {
 public:
  static Datum input() { return Link{0}; }

  /// Gives the step's result.
  Datum add(ExpressionStep step);
  Datum python(std::string name, Datum::List arguments) {
    return add({std::move(name), std::move(arguments), {}, ExpressionStep::Form::Python});
  }

  /// The settings of a Lambda that gives `result`: a tensor or a list of them.
  Datum::Dict settings(Datum result) && {
    return {{"steps", std::move(steps_)}, {"result", std::move(result)}};
  }

 private:
  Datum::List steps_;
};

/// A slice and an ellipsis, as GetItem takes them.
Datum slice_key(Datum start, Datum stop, Datum step = {});
Datum ellipsis_key();

/// Bounds the work on one expression, in which a few steps could double a list again and again.
class CopyBudget {
 public:
  /// Counts a copy of the value, and throws if there have been too many or if it is nested too deep.
  const Datum& charge(const Datum& value, int depth = 0);

 private:
  int64_t left_ = 1 << 18;
};

}  // namespace gingham::frontend::layers
