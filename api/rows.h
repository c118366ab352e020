#pragma once

#include <gingham/signature.h>

// Cuts tensors along their first axis and joins them again.

namespace gingham {

/// The first size that all the tensors have; absent if they differ, or if one cannot be cut.
std::optional<int64_t> common_rows(std::span<const Tensor> tensors);

/// Rows [first, first + count) of each tensor. They share its elements.
std::vector<Tensor> take_rows(std::span<const Tensor> tensors, int64_t first, int64_t count);

/// Collects the outputs of a batch that was run in parts.
class RowCollector {
 public:
  RowCollector(std::span<const TensorInfo> outputs, int64_t rows) : outputs_(outputs), rows_(rows) {}

  /// Adds the outputs for the next `count` rows. Rows past the end are padding, and are dropped.
  void add(std::span<const Tensor> part, int64_t count);
  std::vector<Tensor> take() { return std::move(joined_); }

 private:
  std::span<const TensorInfo> outputs_;
  int64_t rows_, done_ = 0;
  std::vector<Tensor> joined_;
};

}  // namespace gingham
