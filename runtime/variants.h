#pragma once

#include "ir/symbols.h"
#include "ir/trace.h"

namespace gingham::runtime {

/// The inputs that one lowering of a model serves.
class ShapeClass {
 public:
  /// The class of the inputs at hand. `changing` marks, for each input, the sizes to leave symbolic.
  /// Changing sizes that are equal share a symbol, as the lengths of tokens and of their mask do.
  ShapeClass(std::span<const Tensor> inputs, const std::vector<std::vector<bool>>& changing);

  /// Input nodes of these shapes.
  ir::Values placeholders() const;
  /// Notes which inputs' elements the lowering has depended on.
  void note_content(const ir::Trace& trace, std::span<const Tensor> inputs);

  /// The symbols' values, if these inputs belong to the class.
  std::optional<std::vector<int64_t>> match(std::span<const Tensor> inputs) const;

 private:
  std::shared_ptr<ir::Symbols> symbols_ = std::make_shared<ir::Symbols>();
  std::vector<ir::TensorType> types_;
  std::vector<std::optional<Hash>> contents_;
};

/// Remembers which sizes of a model's inputs have changed between runs.
class ShapeHistory {
 public:
  const std::vector<std::vector<bool>>& note(std::span<const Tensor> inputs);

 private:
  std::vector<Shape> last_;
  std::vector<std::vector<bool>> changing_;
};

}  // namespace gingham::runtime
