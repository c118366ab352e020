#include "codegen/verify/stage_check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <set>

#include "ir/build.h"
#include "ir/elements.h"
#include "ir/reference.h"
#include "support/containers.h"
#include "support/sizes.h"

namespace gingham::codegen {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The row-major position of sample `number`: the first point, the last, and then random ones that favour the
/// edges, where tiles are cut short.
int64_t draw_point(const Shape& shape, int64_t number, std::mt19937_64& random) {
  int64_t position = 0;
  for (const int64_t size : shape) {
    const uint64_t kind = number < 2 ? number : random() % 8;
    position = position * size + (kind == 0   ? 0
                                  : kind == 1 ? size - 1
                                              : static_cast<int64_t>(random() % size));
  }
  return position;
}

double distance(DType dtype, Scalar a, Scalar b) {
  if (!is_float(dtype)) return a.integer == b.integer ? 0 : kInfinity;
  if (a.real == b.real || (std::isnan(a.real) && std::isnan(b.real))) return 0;
  if (std::isfinite(a.real) && std::isfinite(b.real)) return std::abs(a.real - b.real);
  // What is too large for float32 is rightly infinite there.
  constexpr double kLargest = std::numeric_limits<float>::max();
  const bool overflowed =
      (a.real > kLargest && b.real > kLargest) || (a.real < -kLargest && b.real < -kLargest);
  return overflowed ? 0 : kInfinity;
}

double as_real(DType dtype, Scalar scalar) {
  return is_float(dtype) ? scalar.real : static_cast<double>(scalar.integer);
}

/// With each float moved by up to `amount` of itself.
StageCheck::Memory shaken(StageCheck::Memory memory, double amount, std::mt19937_64& random) {
  std::uniform_real_distribution<double> factor(1 - amount, 1 + amount);
  for (auto& [buffer, tensor] : memory) {
    if (!is_float(tensor.dtype())) continue;
    tensor = tensor.cast(DType::Float64);
    for (double& element : tensor.mutable_values<double>()) element *= factor(random);
  }
  return memory;
}

/// The error of one result. `others` hold what else each element could rightly be. That excuses no exact
/// element, unless the kernel `narrows` its operands.
KernelCheck judge(DType dtype, const Tensor& written, const StageCheck::Elements& wanted,
                  const std::vector<StageCheck::Elements>& others, bool narrows) {
  // Devices may flush smaller numbers to zero.
  double norm = 1e-30, worst = -1;
  KernelCheck check;
  for (const auto& [place, element] : wanted) {
    const Scalar want = element.value, got = element_of(written, place);
    double slack = 0;
    for (const auto& other : std::span(others).first(element.exact && !narrows ? 0 : others.size())) {
      const auto found = other.find(place);
      slack = std::max(slack, found == other.end() ? kInfinity : distance(dtype, found->second.value, want));
    }
    const double apart = distance(dtype, got, want), excess = apart > slack ? apart - slack : 0;
    check.error = std::hypot(check.error, excess);
    if (std::isfinite(as_real(dtype, want))) norm = std::hypot(norm, as_real(dtype, want));
    if (excess <= worst) continue;
    worst = excess;
    check.got = as_real(dtype, got);
    check.want = as_real(dtype, want);
  }
  check.error /= norm;
  return check;
}

}  // namespace

StageCheck::StageCheck(const Stage& stage, const Context& context)
    : outer_(size_hint(extents(stage.axes))), ordered_(stage.ordered) {
  std::unordered_map<Value, Value> reduced;
  Rewriter from_buffers = load_replacement([&](const Value& source, const Dims& index) {
    return reduced.contains(source) ? reduced.at(source).at(position(stage.axes))
                                    : restate(source, context).at(index);
  });
  for (const Stage::Reduction& reduction : stage.reductions) {
    const auto reduce = [&](Reducer reducer) {
      return compute(stage.axes, ir::Reduction{reducer, reduction.axes, from_buffers(reduction.term[0])});
    };
    reduced[reduction.results.back()] = reduce(reduction.reducer);
    if (reduction.reducer == Reducer::ArgMax) reduced[reduction.results[0]] = reduce(Reducer::Max);
    if (reduction.reducer == Reducer::ArgMin) reduced[reduction.results[0]] = reduce(Reducer::Min);
  }
  Values formulas;
  for (const Stage::Store& store : stage.stores) {
    if (count_hint(stage.axes + store.inner) == 0 || count_hint(store.target) == 0) continue;
    const Layout layout = context.layouts[store.target];
    const Dims index = from_buffers(store.index);
    const Expr place = select(store.mask & inside(index, store.target.shape()), layout.offset_of(index), -1);
    const Axes axes = stage.axes + store.inner;
    results_.push_back({buffer_of(layout, store.target.dtype(), context), compute(axes, place),
                        compute(axes, from_buffers(store.value)), size_hint(extents(store.inner))});
    formulas.insert(formulas.end(), {results_.back().places, results_.back().values});
  }
  for (const auto& node : topological_order(formulas)) {
    for (const Expr& step : node->steps) append_unique(steps_, step);
  }
}

Value StageCheck::restate(const Value& value, const Context& context) {
  if (context.constants.contains(value) && !depends_on_parameters(value)) return value;
  if (const auto found = restated_.find(value); found != restated_.end()) return found->second;
  if (context.layouts.has_layout(value) || !value.as<Compute>()) {
    const Layout layout = context.layouts[value];
    const Axes axes = axes_for(value.shape());
    return restated_[value] =
               compute(axes, buffer_of(layout, value.dtype(), context)(layout.offset_of(position(axes))));
  }
  // It never leaves the kernel: it is an intermediate result of a tile fusion.
  Rewriter operands = load_replacement(
      [&](const Value& source, const Dims& index) { return restate(source, context).at(index); });
  return restated_[value] =
             make_node(with_expressions(value.node().operation, operands), {}, {value.type()})[0];
}

Value StageCheck::buffer_of(const Layout& layout, DType dtype, const Context& context) {
  Value& buffer = buffers_[layout.buffer];
  if (!buffer) buffer = temporary(dtype, {context.layouts.buffers()[layout.buffer].elements});
  return buffer;
}

std::vector<StageCheck::Elements> StageCheck::expect(Memory memory, const Trips& trips,
                                                     const VerifyOptions& options) const {
  constexpr int64_t kTermsPerSample = 1 << 16, kFewestSamples = 4;
  std::mt19937_64 random(options.seed);
  Sampler sampler(memory, trips);
  std::vector<Elements> all(results_.size());
  int64_t stores = 0;
  const auto store = [&](size_t i, int64_t position) {
    const Result& result = results_[i];
    const int64_t place = sampler.at(result.places, position).integer;
    ++stores;
    if (place < 0) return;
    const int64_t roundings = sampler.roundings();
    const Scalar value = sampler.at(result.values, position);
    all[i][place] = {value, !ordered_ && sampler.roundings() == roundings};
    if (ordered_) set_element(memory.at(result.buffer), place, value);
  };
  std::set<int64_t> points;
  for (int sample = 0; sample < options.samples && !results_.empty(); ++sample) {
    const int64_t point = draw_point(outer_, sample, random);
    const bool spent =
        sample >= kFewestSamples && sampler.terms() + stores > options.samples * kTermsPerSample;
    if (spent && !points.contains(point)) continue;
    const bool is_new = points.insert(point).second;
    for (size_t i = 0; i < results_.size(); ++i) {
      const Shape& inner = results_[i].inner;
      const int64_t count = element_count(inner);
      if (!ordered_) store(i, point * count + draw_point(inner, sample, random));
      for (int64_t k = 0; ordered_ && is_new && k < count; ++k) store(i, point * count + k);
    }
  }
  return all;
}

void StageCheck::compare(const Memory& before, const Memory& after, const Trips& trips,
                         const VerifyOptions& options, KernelCheck& check) const {
  constexpr int kShakes = 8;
  const std::vector<Elements> wanted = expect(before, trips, options);
  std::vector<std::vector<Elements>> others(results_.size());
  for (size_t i = 0; i < results_.size(); ++i) {
    const auto outcome = [&] {
      return judge(results_[i].values.dtype(), after.at(results_[i].buffer), wanted[i], others[i],
                   check.tolerance > options.tolerance);
    };
    // Rounding alone moves a sum that cancels, or a value on the edge of a step, by far more than the
    // tolerance. So does a slight change of the inputs, which tells these from faults.
    if (outcome().error > check.tolerance && others[i].empty()) {
      std::mt19937_64 random(options.seed);
      for (int shake = 0; shake < kShakes; ++shake) {
        std::vector<Elements> moved = expect(shaken(before, check.tolerance / 10, random), trips, options);
        for (size_t k = 0; k < moved.size(); ++k) others[k].push_back(std::move(moved[k]));
      }
    }
    if (const KernelCheck found = outcome(); check.samples == 0 || found.error > check.error) {
      check.error = found.error;
      check.got = found.got;
      check.want = found.want;
    }
    check.samples += std::ssize(wanted[i]);
  }
}

}  // namespace gingham::codegen
