#pragma once

#include <unordered_map>

#include "ir/graph.h"

// Finds how a graph scales the pixels of its input, and the range of its outputs, as far as its constants
// show. This is how a model's preprocessing is guessed.

namespace gingham {

struct Interval {
  double low = 0, high = 0;
};

/// A tensor that equals gain · base + offset, apart from any rearranging or resampling. With no base it is a
/// constant. If the channels have slightly different numbers, these are their means.
struct Scaling {
  ir::Value base;
  double gain = 0, offset = 0;

  Interval of(Interval range) const;
};

class RangeAnalysis {
 public:
  RangeAnalysis(const ir::Value& picture, const ir::Values& outputs);

  /// A tensor that is no such function of another is its own base.
  Scaling scaling(const ir::Value& value) const;
  /// Bounds on its elements for all inputs. Either end may be infinite.
  Interval bounds(const ir::Value& value) const;
  /// The scaling of the picture at each place where it enters the first real layer, or is an output.
  const std::vector<Scaling>& entries() const { return entries_; }

 private:
  void add_constant(const ir::Value& value);
  void add_compute(const ir::Value& value);
  std::optional<Scaling> scaling_of(const ir::Expr& expr);
  Interval bounds_of(const ir::Expr& expr);
  std::optional<Scaling> derive_scaling(const ir::Expr& expr);
  Interval derive_bounds(const ir::Expr& expr);
  bool is_normalized(const ir::Expr& quotient) const;

  ir::Value picture_;
  std::unordered_map<ir::Value, Scaling> scalings_;
  std::unordered_map<ir::Value, Interval> bounds_;
  /// Whether it follows from positions alone, as the weights of a resampling do.
  std::unordered_map<ir::Value, bool> positional_;
  std::unordered_map<ir::Expr, std::optional<Scaling>> expression_scalings_;
  std::unordered_map<ir::Expr, Interval> expression_bounds_;
  std::vector<Scaling> entries_;
};

}  // namespace gingham
