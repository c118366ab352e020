#pragma once

#include <unordered_set>

#include "codegen/stage.h"

namespace gingham::codegen {

/// Formulas that can share a stage: a first one, and those that read it only at their own point. This class
/// knows what is legal; whether it pays is for fusion to say.
class Group {
 public:
  /// A formula in the group's own terms.
  struct Fit {
    /// Its axes, by the group's axes and `inner`.
    Dims position;
    /// Axes along which it reads the same element of the group, as a softmax reads its row's sum.
    Axes inner;
    Axes reduced;
    Expr body;
    /// The formula with the group's elementwise members written out.
    Compute formula;
  };

  Group(const Value& value, const Compute& formula);

  /// How `formula` fits, or why it does not.
  std::variant<Fit, std::string_view> fit(const Compute& formula) const;
  void add(const Value& value, const Fit& fit);

  /// The stage so far, storing every member.
  const Stage& stage() const { return stage_; }
  /// The stage that stores only the members in `wanted`.
  Stage finish(const std::unordered_set<Value>& wanted) const;

 private:
  /// A member that others read rather than recompute: the first, and each reduction.
  struct Anchor {
    Dims position;
    Expr element;
  };

  Stage stage_;
  std::unordered_map<Value, Anchor> anchors_;
  std::unordered_map<Value, Compute> followers_;
};

}  // namespace gingham::codegen
