#pragma once

#include <gingham/dtype.h>

#include <cstdint>
#include <vector>

namespace gingham::ir {

/// An output of a model that is one of its inputs in the next run, as a key-value cache is.
struct Carry {
  /// How the input's size along one axis is found before the first run.
  struct Size {
    enum class Kind {
      Fixed,
      /// The batch: the first size of the caller's input number `value`.
      Batch,
      /// The model does not say whether the axis is a length or the batch. It is 0 if the model accepts that,
      /// and otherwise Batch.
      Unknown,
    };
    Kind kind = Kind::Fixed;
    int64_t value = 0;
  };

  /// Positions among all of the model's inputs and outputs.
  size_t input = 0, output = 0;
  /// The input starts as zeros of this type and shape.
  DType dtype = DType::Float32;
  std::vector<Size> shape;
};

}  // namespace gingham::ir
