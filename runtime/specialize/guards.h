#pragma once

#include <map>

#include "ir/graph.h"
#include "ir/index/symbols.h"
#include "runtime/execute/transfer_queue.h"

namespace gingham::runtime {

/// The properties of some of a run's tensors that a lowering depends on, as numbers for a Guard to test.
struct GuardKey {
  /// The tensors' types and shapes.
  static GuardKey of_shapes(std::span<const Operand> operands);
  /// One tensor's elements.
  static GuardKey of_elements(const Tensor& tensor);

  /// These must be exactly those that a plan was compiled for.
  std::vector<int64_t> form;
  /// These are sizes, which a plan may take as arguments at run time.
  std::vector<int64_t> numbers;
};

/// Accepts the keys that one lowering of a model is valid for.
class Guard {
 public:
  /// Accepts `key`, and others like it. The numbers marked as `changing` become symbols, of at least `least`.
  /// Equal ones share a symbol, as the lengths of tokens and of their mask do.
  Guard(const GuardKey& key, const std::vector<bool>& changing, ir::Symbols& symbols, int64_t least);

  /// A literal or a symbol for each number.
  const ir::Dims& numbers() const { return numbers_; }

  /// Whether it accepts the key; Symbols::admits() has the further conditions. Appends its symbols' values to
  /// `symbols`, which holds those of all earlier symbols.
  bool match(const GuardKey& key, std::vector<int64_t>& symbols) const;

 private:
  std::vector<int64_t> form_;
  ir::Dims numbers_;
};

/// Remembers which numbers have changed between lowerings of a model.
class SizeHistory {
 public:
  /// Returns which of the key's numbers have ever changed. `place` is 0 for the inputs, and n for graph break
  /// n.
  const std::vector<bool>& note(size_t place, const GuardKey& key);

 private:
  struct Entry {
    std::vector<int64_t> last;
    std::vector<bool> changing;
  };

  std::map<size_t, Entry> entries_;
};

}  // namespace gingham::runtime
