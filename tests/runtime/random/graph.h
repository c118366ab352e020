#pragma once

#include "steps.h"

namespace gingham::runtime {

/// The seeds to try: GINGHAM_RANDOM_CASES of them, or `otherwise`, from GINGHAM_RANDOM_SEED or `first` on.
std::vector<unsigned> random_seeds(unsigned first, unsigned otherwise);

/// A seeded graph, and inputs of one or more sizes that suit it.
class RandomGraph {
 public:
  /// With `large`, the first three axes have room for several tiles.
  explicit RandomGraph(unsigned seed, bool large = false);

  ir::Values operator()(ir::Trace& trace) const;

  const std::vector<std::vector<Tensor>>& runs() const { return runs_; }
  DType real() const { return real_; }
  /// Its types, shapes and steps.
  const std::string& story() const { return story_; }

 private:
  Pool grow(ir::Trace& trace) const;
  bool suits_all_runs() const;

  DType real_;
  bool wide_;
  std::vector<std::vector<Tensor>> runs_;
  std::vector<unsigned> steps_;
  /// Places in the pool.
  std::vector<size_t> outputs_;
  std::string story_;
};

/// ‖got − want‖ / ‖want‖, but as if the elements of `want` were at least of the order of 0.1, since the terms
/// of a random graph may cancel.
double scaled_error(const Tensor& got, const Tensor& want);
/// The most that it may be where results are rounded to this type.
double tolerance(DType floats);

}  // namespace gingham::runtime
