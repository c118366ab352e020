#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace gingham::codegen {

/// Values whose size kernels report, because the plan is right only while they stay in a range. The reports
/// are 32-bit words that the host clears before a run and judges after it.
struct RangeCheck {
  enum class Kind {
    /// A tensor that is stored as float16. One word has the bits of its greatest finite magnitude.
    Float16,
    /// The transformed input of Winograd's algorithm. `slots` words have the bits of the greatest magnitude,
    /// as many have a sum of exponents, and as many count the terms of that sum.
    Winograd,
  };

  Kind kind;
  std::string layer;
  /// The place of its first word.
  int first = 0;
  /// A GPU's threads report to different words, so that a subgroup's atomic operations do not wait for each
  /// other.
  int slots = 1;

  int end() const { return first + (kind == Kind::Float16 ? 1 : 3 * slots); }
  /// Whether the run's results cannot be trusted. `reports` has the words of all range checks.
  bool is_violated(std::span<const int32_t> reports) const;
};

}  // namespace gingham::codegen
