#pragma once

#include <map>

#include "ir/graph.h"
#include "ir/index/symbols.h"
#include "runtime/execute/transfer_queue.h"

namespace gingham::runtime {

/// What a lowering depends on, of some tensors of a run.
struct GuardKey {
  /// The tensors' types and shapes.
  static GuardKey of_shapes(std::span<const Operand> operands);
  /// One tensor's elements.
  static GuardKey of_elements(const Tensor& tensor);

  /// What a plan must have just so.
  std::vector<int64_t> form;
  /// What it may take as run-time arguments.
  std::vector<int64_t> numbers;
};

/// The facts that one lowering of a model serves.
class Guard {
 public:
  /// The class of the facts at hand. The numbers marked as `changing` become symbols, of at least `least`.
  /// Equal ones share a symbol, as the lengths of tokens and of their mask do.
  Guard(const GuardKey& facts, const std::vector<bool>& changing, ir::Symbols& symbols, int64_t least);

  /// A literal or a symbol for each number.
  const ir::Dims& numbers() const { return numbers_; }

  /// Whether the facts belong to the class, but for the guards. Appends its symbols' values to `symbols`,
  /// which holds those of all earlier symbols.
  bool match(const GuardKey& facts, std::vector<int64_t>& symbols) const;

 private:
  std::vector<int64_t> form_;
  ir::Dims numbers_;
};

/// Remembers which numbers have changed between lowerings of a model.
class SizeHistory {
 public:
  /// `place` counts the times that a lowering has taken in facts.
  const std::vector<bool>& note(size_t place, const GuardKey& facts);

 private:
  struct Entry {
    std::vector<int64_t> last;
    std::vector<bool> changing;
  };

  std::map<size_t, Entry> entries_;
};

}  // namespace gingham::runtime
