#include "classes.h"

#include <algorithm>
#include <cmath>

namespace gingham::command {

Classes::Classes(const Arguments& arguments) : file_(arguments.labels) {
  if (!file_.empty()) labels_ = read_labels(file_);
}

std::string Classes::label(int64_t index) const {
  return labelled() ? labels_[index] : fmt::format("class {}", index);
}

bool Classes::fit(const Tensor& output) const {
  const Shape& shape = output.shape();
  if (shape.empty() || output.size() == 0) return false;
  return labelled() ? shape.back() == labels_.size()
                    : is_float(output.dtype()) && shape.size() == 2 && shape[1] > 1;
}

std::optional<size_t> Classes::find(const std::vector<Tensor>& outputs) const {
  std::vector<std::string> shapes;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (fit(outputs[i])) return i;
    shapes.push_back(to_string(outputs[i].shape()));
  }
  if (!labelled()) return std::nullopt;
  fail("{}: there are {} labels, but no output has that many classes (the model gives {})", file_,
       labels_.size(), fmt::join(shapes, ", "));
}

std::vector<std::pair<int64_t, double>> Classes::best(const Tensor& output, int64_t row, int64_t count) {
  const int64_t classes = output.shape().back();
  std::vector<std::pair<int64_t, double>> scores;
  for (int64_t i = 0; i < classes; ++i) scores.emplace_back(i, output.real(row * classes + i));
  const auto end = scores.begin() + std::min(count, classes);
  std::ranges::partial_sort(scores, end, {}, [](const auto& score) {
    return std::pair(std::isnan(score.second) ? -INFINITY : -score.second, score.first);
  });
  scores.erase(end, scores.end());
  return scores;
}

}  // namespace gingham::command
