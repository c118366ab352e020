#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace gingham::ir {

using KnownTensors = std::unordered_map<Value, Tensor>;

/// Evaluates an expression on a block of elements at a time, floats in float64. The block spans the `inner`
/// axes, and moves along the `outer` ones.
///
/// An instruction runs again only when an axis that it depends on has moved, and on one element when it is
/// the same all over the block. So offsets within the block are computed once, and operands are read once for
/// all the blocks that share them.
class BlockEvaluator {
 public:
  BlockEvaluator(const Axes& outer, const Axes& inner, const Expr& body, const KnownTensors& tensors);

  /// The block at these values of the outer axes, in row-major order.
  const Scalar* run(const Shape& point);

 private:
  struct Instruction {
    enum class Kind : uint8_t {
      /// Its expression's own operation.
      Plain,
      /// From a tensor, at args[0], which is one number, plus args[1], where args[2] is true.
      Load,
      /// args[0] · args[1] + args[2] · args[3] + ..., in that order, with one number for each second factor.
      WeightedSum,
    };

    Expr expr;
    Kind kind = Kind::Plain;
    std::vector<size_t> args;
    /// Bit 0, and bit i + 1 for each outer axis i that it depends on.
    uint64_t axes = 1;
    bool varies = false;
    const Tensor* tensor = nullptr;
    /// A Load's step along the first inner axis, if it is shorter than along the last, as in a transpose.
    int64_t short_step = 0;
    /// The first Load from a tensor fetches ahead for all.
    bool fetches = false;
    /// One element, unless it varies or a reader needs the whole block.
    std::vector<Scalar> values{Scalar{}};
  };

  size_t add(const Expr& expr);
  void add_variable(Instruction& instruction) const;
  void add_load(Instruction& instruction);
  bool add_weighted_sum(Instruction& instruction);
  bool varies(const Expr& expr) const;
  void spread(size_t place) { instructions_[place].values.resize(size_); }

  const Scalar* arg(const Instruction& instruction, size_t i) const;
  void execute(Instruction& instruction) const;
  void load(Instruction& instruction) const;
  void sum(Instruction& instruction) const;

  const Axes outer_, inner_;
  const int64_t size_;
  const KnownTensors& tensors_;
  std::vector<Instruction> instructions_;
  std::unordered_map<Hash, size_t> places_;
  size_t result_ = 0;
  std::optional<Shape> point_;
};

}  // namespace gingham::ir
