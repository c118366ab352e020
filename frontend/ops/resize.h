#pragma once

#include "frontend/ops/elementwise.h"

namespace gingham::frontend::ops {

enum class Interpolation {
  Nearest,
  Linear,
  Cubic,
  // As in TensorFlow's image.resize; they always exclude what is outside.
  Lanczos3,
  Lanczos5,
  Gaussian,
  MitchellCubic,
  /// The mean over the cell's footprint. It has its own coordinates.
  Area,
};

/// Where an output position lies in the input, under ONNX's names. TensorFlow 2 is HalfPixel, and 1
/// Asymmetric.
enum class Coordinates {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  /// (position + 0.5) / scale. With Rounding::Floor, TensorFlow 2's "nearest".
  HalfPixelForNearest,
  CropAndResize,
};

enum class Rounding { HalfDown, HalfUp, Floor, Ceil };

struct Resizing {
  Interpolation interpolation = Interpolation::Nearest;
  Coordinates coordinates = Coordinates::HalfPixel;
  Rounding rounding = Rounding::HalfDown;
  /// TensorFlow 2's "bicubic" has -0.5, and excludes what is outside.
  double cubic_coefficient = -0.75;
  /// Taps outside the input are dropped and the others scaled up, instead of reading the edge.
  bool exclude_outside = false;
  /// Widens the filter when shrinking.
  bool antialias = false;
  /// CropAndResize: the result where the crop leaves the input.
  double extrapolation = 0;
  /// If it is not 0, a position is rounded to a multiple of 1 / position_steps of a cell.
  int position_steps = 0;
};

struct ResizedAxis {
  int axis = 0;
  Expr size;
  /// Output over input, if it is not just the ratio of the sizes.
  std::optional<double> scale;
  /// CropAndResize: the part that is kept, as fractions.
  double start = 0, end = 1;
};

/// The weight of a cell at that distance, for cubic interpolation with the coefficient `a`.
Expr cubic_weight(const Expr& distance, double a);

/// Keeps the type of `x`: integers are interpolated as floats, and rounded.
Value resize(const Value& x, const std::vector<ResizedAxis>& axes, const Resizing& resizing);

}  // namespace gingham::frontend::ops
