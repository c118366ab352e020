#include "codegen/algorithms/toom_cook.h"

#include <algorithm>
#include <cmath>

namespace gingham::codegen {

using ir::Expr;

namespace {

using Terms = std::vector<std::pair<double, Expr>>;

Expr weighted_sum(const Terms& terms) {
  // Starting from a term with no factor saves a multiplication.
  const auto plain = std::ranges::find(terms, 1.0, &Terms::value_type::first);
  const auto first = plain == terms.end() ? terms.begin() : plain;
  Expr sum = first->second * first->first;
  for (auto term = terms.begin(); term != terms.end(); ++term) {
    if (term == first) continue;
    sum = term->first == 1    ? sum + term->second
          : term->first == -1 ? sum - term->second
                              : fma(term->second, term->first, sum);
  }
  return sum;
}

}  // namespace

ToomCook::ToomCook(int64_t outputs, int64_t taps) : outputs_(outputs), taps_(taps), points_{0, 1, -1, 0.5} {
  // These round about a third as much as the customary ±1 and ±2, and are as exact in binary.
  if (outputs + taps - 1 == kMostPoints) points_ = {0, 0.625, -0.625, 1.5, -1.5};
  points_.resize(outputs + taps - 2);
}

double ToomCook::weight_factor(int64_t component, int64_t tap) const {
  if (component + 1 == size()) return tap + 1 == taps_ ? 1 : 0;
  double factor = std::pow(points_[component], tap);
  for (const double other : points_) {
    if (other != points_[component]) factor /= points_[component] - other;
  }
  return factor;
}

std::vector<Expr> ToomCook::transform_inputs(const std::vector<Expr>& inputs) const {
  std::vector<Expr> components;
  for (size_t component = 0; component < inputs.size(); ++component) {
    // The factors are the coefficients of the product of (x - p) over all other finite points.
    std::vector<double> factors{1};
    for (size_t other = 0; other < points_.size(); ++other) {
      if (other == component) continue;
      factors.insert(factors.begin(), 0);
      for (size_t i = 0; i + 1 < factors.size(); ++i) factors[i] -= points_[other] * factors[i + 1];
    }
    // The even and the odd terms, each scaled to lead with 1, are the same for a point and its negative.
    Terms halves;
    for (int64_t last = std::ssize(factors) - 1; last >= std::max<int64_t>(std::ssize(factors) - 2, 0);
         --last) {
      Terms half;
      double lead = 0;
      for (int64_t i = last; i >= 0; i -= 2) {
        if (factors[i] == 0) continue;
        if (half.empty()) lead = factors[i];
        half.emplace_back(factors[i] / lead, inputs[i]);
      }
      if (!half.empty()) halves.emplace_back(lead, weighted_sum(half));
    }
    components.push_back(weighted_sum(halves));
  }
  return components;
}

std::vector<Expr> ToomCook::transform_products(const std::vector<Expr>& products) const {
  std::vector<Expr> outputs;
  for (int64_t output = 0; output < outputs_; ++output) {
    Terms terms;
    for (size_t i = 0; i < points_.size(); ++i) {
      const double power = std::pow(points_[i], output);
      if (i + 1 < points_.size() && points_[i + 1] == -points_[i]) {
        terms.emplace_back(power, output % 2 ? products[i] - products[i + 1] : products[i] + products[i + 1]);
        ++i;
      } else if (power != 0) {
        terms.emplace_back(power, products[i]);
      }
    }
    if (output + 1 == outputs_) terms.emplace_back(1, products.back());
    outputs.push_back(weighted_sum(terms));
  }
  return outputs;
}

}  // namespace gingham::codegen
