#include "codegen/algorithms/filters.h"

#include <algorithm>
#include <cmath>

#include "ir/build.h"
#include "ir/index/index_map.h"
#include "ir/reference.h"

namespace gingham::codegen {
namespace {

/// The elements of a constant expression, evaluated on demand, with the axes of `depth` innermost.
class Elements {
 public:
  Elements(const Expr& constant, const Axes& depth) {
    const Axes outer = other_axes(constant, depth), inner = used_axes(constant, depth);
    rows = count_hint(outer);
    length = count_hint(inner);
    value_ = compute(outer + inner, constant);
  }

  double at(int64_t row, int64_t i) { return sampler_.at(value_, row * length + i).real; }

  int64_t rows, length;

 private:
  Value value_;
  std::unordered_map<Value, Tensor> no_inputs_;
  Sampler sampler_{no_inputs_, {}};
};

/// `fits` gets each weight of a filter that is not zero, and the first such. A trained filter fails it within
/// a few weights, so few are read.
bool has_filter(const Expr& weights, const Axes& depth, bool (*fits)(double weight, double first)) {
  if (reads_parameters(weights)) return false;
  Elements elements(weights, depth);
  for (int64_t filter = 0; filter < elements.rows; ++filter) {
    double first = 0;
    int64_t i = 0;
    for (; i < elements.length; ++i) {
      const double weight = elements.at(filter, i);
      if (first == 0) first = weight;
      if (weight != 0 && !fits(weight, first)) break;
    }
    if (i == elements.length && first != 0) return true;
  }
  return false;
}

}  // namespace

bool has_whole_filter(const Expr& weights, const Axes& depth) {
  return has_filter(weights, depth, [](double weight, double) { return std::fmod(weight, 1. / 256) == 0; });
}

bool has_one_signed_filter(const Expr& weights, const Axes& depth) {
  return has_filter(weights, depth, [](double weight, double first) { return (weight < 0) == (first < 0); });
}

bool reads_parameters(const Expr& constant) {
  return std::ranges::any_of(find_all(constant, Op::Load), depends_on_parameters, loaded);
}

bool all_elements(const Expr& constant, const std::function<bool(double)>& test) {
  if (reads_parameters(constant)) return false;
  Elements elements(constant, {});
  for (int64_t i = 0; i < elements.rows; ++i) {
    if (!test(elements.at(i, 0))) return false;
  }
  return true;
}

}  // namespace gingham::codegen
