#pragma once

#include "commands.h"

namespace gingham::command {

/// Reads an output as rows of scores along its last axis.
class Classes {
 public:
  /// Reads the file of --labels, if there is one.
  explicit Classes(const Arguments& arguments);

  bool labelled() const { return !labels_.empty(); }
  /// The class's label, or its number.
  std::string label(int64_t index) const;

  /// Whether there is a label for each score of a row. With no labels: whether it is a batch of float
  /// vectors.
  bool fit(const Tensor& output) const;
  /// The first output that fits. If there are labels and none does, throws an Error.
  std::optional<size_t> find(const std::vector<Tensor>& outputs) const;

  /// Up to `count` classes with their scores, the highest first.
  static std::vector<std::pair<int64_t, double>> best(const Tensor& output, int64_t row, int64_t count);

 private:
  std::string file_;
  std::vector<std::string> labels_;
};

}  // namespace gingham::command
