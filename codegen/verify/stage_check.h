#pragma once

#include <gingham/check.h>

#include <map>

#include "codegen/memory/layouts.h"

namespace gingham::codegen {

/// A fused stage as formulas over the raw buffers that it reads and writes, for the reference evaluator. It
/// is made from the stage as fusion left it, so it shares no algorithm, packing or schedule with the kernels.
class StageCheck {
 public:
  /// The stage's targets must have been laid out.
  StageCheck(const Stage& stage, const Context& context);

  /// Each buffer that it touches, but for constants, with the Input that stands for its elements.
  const std::map<int, Value>& buffers() const { return buffers_; }
  /// The steps of the enclosing loops that it depends on.
  const std::vector<Expr>& steps() const { return steps_; }

  using Memory = std::unordered_map<Value, Tensor>;
  using Trips = std::unordered_map<int64_t, int64_t>;

  struct Element {
    Scalar value;
    /// float32 would round nothing on the way to it.
    bool exact;
  };
  /// By place in the buffer.
  using Elements = std::map<int64_t, Element>;

  /// Compares samples of what the kernels left in `after` with what follows from `before`. The two need
  /// differ only for an ordered stage. Adds to the samples of `check`, and replaces its error by a larger
  /// one.
  void compare(const Memory& before, const Memory& after, const Trips& trips, const VerifyOptions& options,
               KernelCheck& check) const;

 private:
  /// A store, over the stage's axes and then its own.
  struct Result {
    Value buffer;
    /// Where in the buffer each point's value goes; negative for nowhere.
    Value places;
    Value values;
    Shape inner;
  };

  /// The same tensor, as a formula over the buffers.
  Value restate(const Value& value, const Context& context);
  Value buffer_of(const Layout& layout, DType dtype, const Context& context);
  /// For each result, what it should have written at the points that `options` draws.
  std::vector<Elements> expect(Memory memory, const Trips& trips, const VerifyOptions& options) const;

  std::map<int, Value> buffers_;
  std::unordered_map<Value, Value> restated_;
  std::vector<Expr> steps_;
  std::vector<Result> results_;
  Shape outer_;
  bool ordered_;
};

}  // namespace gingham::codegen
