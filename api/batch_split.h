#pragma once

#include <gingham/model.h>

#include <mutex>

#include "codegen/partition/batch.h"
#include "ir/index/symbols.h"

// Runs a batch in parts, where that gives the results of the whole.

namespace gingham {

/// Rows [first, first + count) of each tensor. They share its elements.
std::vector<Tensor> take_rows(std::span<const Tensor> tensors, int64_t first, int64_t count);

/// Which inputs have the rows of a batch along their first axis. The others go to each part as they are.
struct BatchInputs {
  /// If there are no such inputs, there are no rows.
  BatchInputs(const ModelInfo& info, std::span<const Tensor> inputs);

  /// Rows [first, first + count) of those inputs, with the last one repeated up to `size`.
  std::vector<Tensor> take(std::span<const Tensor> inputs, int64_t first, int64_t count, int64_t size) const;

  std::vector<bool> has_rows;
  int64_t rows = 0;
  /// The number of rows that the model takes, if it is fixed and the inputs have another.
  std::optional<int64_t> fixed;
};

/// Whether a model treats the rows of a batch independently, and where its outputs have them.
struct RowUse {
  /// Whether a part may have that many rows.
  bool admits(int64_t rows) const { return obstacle.empty() && guards.admits({&rows, 1}); }

  /// Why the batch cannot be run in parts; empty if it can.
  std::string obstacle;
  std::vector<std::optional<codegen::RowPlace>> outputs;
  /// The model takes one row at a time, and each output is expected to have a first size of 1.
  bool one_row = false;
  /// Conditions on the number of rows, under which all the above holds.
  ir::Symbols guards;
};

/// Caches the RowUse of a model for each shape of a row. Threads may share it.
class RowUses {
 public:
  std::shared_ptr<const RowUse> find(const Model& model, std::span<const Tensor> inputs,
                                     const BatchInputs& batch);

 private:
  std::mutex mutex_;
  std::map<std::vector<Shape>, std::shared_ptr<const RowUse>> known_;
};

/// Collects the outputs of a batch that was run in parts.
class RowCollector {
 public:
  RowCollector(const ModelInfo& info, const RowUse& use, int64_t rows)
      : info_(info), use_(use), rows_(rows) {}

  /// Adds the outputs of a part of `size` rows. Those after the first `count` are padding, and are dropped.
  void add(std::span<const Tensor> part, int64_t count, int64_t size);
  std::vector<Tensor> take() { return std::move(joined_); }

 private:
  const ModelInfo& info_;
  const RowUse& use_;
  int64_t rows_, done_ = 0;
  std::vector<Tensor> joined_;
};

}  // namespace gingham
