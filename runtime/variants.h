#pragma once

#include <map>

#include "ir/graph.h"
#include "ir/symbols.h"
#include "runtime/transfer.h"

namespace gingham::runtime {

/// What a lowering depends on, of some tensors of a run.
struct Facts {
  /// The tensors' types and shapes.
  static Facts of_shapes(std::span<const Operand> operands);
  /// One tensor's elements.
  static Facts of_elements(const Tensor& tensor);

  /// What a plan must have just so.
  std::vector<int64_t> form;
  /// What it may take as run-time arguments.
  std::vector<int64_t> numbers;
};

/// The facts that one lowering of a model serves.
class FactClass {
 public:
  /// The class of the facts at hand. The numbers marked as `changing` become symbols, of at least `least`.
  /// Equal ones share a symbol, as the lengths of tokens and of their mask do.
  FactClass(const Facts& facts, const std::vector<bool>& changing, ir::Symbols& symbols, int64_t least);

  /// A literal or a symbol for each number.
  const ir::Dims& numbers() const { return numbers_; }

  /// Whether the facts belong to the class, but for the guards. Appends its symbols' values to `symbols`,
  /// which holds those of all earlier symbols.
  bool match(const Facts& facts, std::vector<int64_t>& symbols) const;

 private:
  std::vector<int64_t> form_;
  ir::Dims numbers_;
};

/// Remembers which numbers have changed between lowerings of a model.
class FactHistory {
 public:
  /// `place` counts the times that a lowering has taken in facts.
  const std::vector<bool>& note(size_t place, const Facts& facts);

 private:
  struct Entry {
    std::vector<int64_t> last;
    std::vector<bool> changing;
  };

  std::map<size_t, Entry> entries_;
};

}  // namespace gingham::runtime
