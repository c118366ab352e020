#pragma once

#include <unordered_map>

#include "ir/graph.h"

// What a graph does to the brightness of a picture, as far as its constants tell.

namespace gingham {

struct Interval {
  double low = 0, high = 0;
};

/// Elements that are those of `base`, moved about or resampled, times a gain plus an offset. With no base
/// they are a constant. Where channels differ a little, this is their mean.
struct Level {
  ir::Value base;
  double gain = 0, offset = 0;

  Interval of(Interval range) const;
};

class Levels {
 public:
  Levels(const ir::Value& picture, const ir::Values& outputs);

  /// A tensor that is no such function of another is its own base.
  Level level(const ir::Value& value) const;
  /// What its elements cannot leave, whatever the inputs are. Either end may be infinite.
  Interval bounds(const ir::Value& value) const;
  /// How the picture has been scaled wherever a layer that does more than that reads it, or an output is it.
  const std::vector<Level>& entries() const { return entries_; }

 private:
  void add_constant(const ir::Value& value);
  void add_compute(const ir::Value& value);
  std::optional<Level> level_of(const ir::Expr& expr);
  Interval bounds_of(const ir::Expr& expr);
  std::optional<Level> derive_level(const ir::Expr& expr);
  Interval derive_bounds(const ir::Expr& expr);
  bool is_share(const ir::Expr& quotient) const;

  ir::Value picture_;
  std::unordered_map<ir::Value, Level> levels_;
  std::unordered_map<ir::Value, Interval> bounds_;
  /// Whether it follows from positions alone, as the weights of a resampling do.
  std::unordered_map<ir::Value, bool> positional_;
  std::unordered_map<ir::Expr, std::optional<Level>> expression_levels_;
  std::unordered_map<ir::Expr, Interval> expression_bounds_;
  std::vector<Level> entries_;
};

}  // namespace gingham
