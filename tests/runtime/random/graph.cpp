#include "graph.h"

#include <fmt/format.h>
#include <gingham/error.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/os/system.h"
#include "testing/tensors.h"

namespace gingham::runtime {
namespace {

/// Multiples of 1/64, which every float type holds.
Tensor exact_tensor(const Shape& shape, unsigned seed, DType dtype) {
  Tensor tensor = testing::random_tensor(shape, seed);
  for (float& element : tensor.mutable_values<float>()) element = std::round(element * 64) / 64;
  return tensor.cast(dtype);
}

Shape random_shape(Dice& dice, bool wide, bool large) {
  if (large) return {dice.among({1, 2, 7}), dice.among({17, 24, 31}), 19, dice.among({1, 3})};
  if (wide) {
    return dice.among<Shape>({{1, 13, 15, dice.among({16, 17, 32})},
                              {2, 19, 23, dice.among({3, 16})},
                              {1, 1, dice.among({43, 64, 131}), dice.among({32, 64, 331})},
                              {1, 2, dice.among({1, 3}), dice.among({1024, 9001})},
                              {1, dice.among({64, 97}), 31, 3}});
  }
  Shape shape{dice.among({1, 1, 2, 3}), dice.among({1, 2, 5, 7, 8, 13}), dice.among({1, 3, 8, 11}),
              dice.size()};
  if (dice.one_in(16)) shape[dice.below(4)] = 0;
  return shape;
}

/// What the reference evaluator has to do, and the largest tensor on its way.
struct Effort {
  int64_t terms = 0, largest = 0;

  void add(const ir::Values& values, int64_t times) {
    for (const auto& node : ir::topological_order(values)) {
      const ir::Value value(node);
      const int64_t size = ir::size_hint(ir::product(value.shape()));
      const auto* formula = value.as<ir::Compute>();
      terms += times * size * (formula ? ir::size_hint(ir::points(formula->reduced)) : 1);
      largest = std::max(largest, size);
      if (const auto* loop = value.as<ir::Loop>())
        add(loop->body.outputs, times * ir::size_hint(loop->step.extent()));
      if (const auto* branch = value.as<ir::If>()) {
        add(branch->yes.outputs, times);
        add(branch->no.outputs, times);
      }
    }
  }
};

}  // namespace

std::vector<unsigned> random_seeds(unsigned first, unsigned otherwise) {
  const auto setting = [](const char* name, unsigned number) {
    return std::stoul(environment(name).value_or(std::to_string(number)));
  };
  std::vector<unsigned> seeds(setting("GINGHAM_RANDOM_CASES", otherwise));
  std::iota(seeds.begin(), seeds.end(), setting("GINGHAM_RANDOM_SEED", first));
  return seeds;
}

RandomGraph::RandomGraph(unsigned seed, bool large) {
  Dice dice(seed);
  real_ =
      dice.one_in(5) ? dice.among<DType>({DType::Float16, DType::BFloat16, DType::Float64}) : DType::Float32;
  wide_ = !large && dice.one_in(7);
  const DType given = dice.one_in(6) ? DType::Float16 : real_;
  const auto whole = dice.among<DType>({DType::Int32, DType::Int64, DType::UInt8, DType::Int16, DType::Bool});
  story_ = fmt::format("{} from {} and {} of", name(real_), name(given), name(whole));
  Shape shape = random_shape(dice, wide_, large);
  const int changing = dice.among<int>({0, 1, 1, 2, 2, 3}), also = dice.one_in(3) ? dice.below(3) : changing;
  // The second size makes a plan with symbols, and later ones run it at sizes that it has not seen.
  for (int count = !large && dice.one_in(4) ? 4 : 1; count > 0; --count) {
    runs_.push_back(
        {exact_tensor(shape, dice.seed(), given), testing::random_tensor(shape, dice.seed(), whole)});
    story_ += ' ' + to_string(shape);
    for (const int axis : {changing, also})
      shape[axis] = dice.one_in(12) ? dice.below(2) : 2 + dice.below(wide_ ? shape[axis] + 3 : 18);
  }
  // Sums that were short when the plan was made may be long later.
  if (runs_.size() > 1 && dice.one_in(4)) {
    wide_ = true;
    shape = runs_[1][0].shape();
    shape[changing] *= 150'000 / std::max<int64_t>(runs_[1][0].size(), 1);
    runs_.back() = {exact_tensor(shape, dice.seed(), given),
                    testing::random_tensor(shape, dice.seed(), whole)};
    story_ += ", the last being " + to_string(shape);
  }
  const size_t length = 2 + dice.below(large ? 6 : 3);
  for (int tries = 0; steps_.size() < length && tries < 100; ++tries) {
    steps_.push_back(dice.seed());
    if (!suits_all_runs()) steps_.pop_back();
  }
  outputs_ = {steps_.size() + 1};
  if (dice.one_in(2)) outputs_.push_back(dice.below(std::ssize(steps_) + 2));
  ir::Trace trace(runs_[0]);
  story_ += ": " + grow(trace).story;
}

Pool RandomGraph::grow(ir::Trace& trace) const {
  const ir::Values& inputs = trace.inputs();
  Pool pool{trace, real_, wide_, {{frontend::ops::cast(inputs[0], real_), true}, {inputs[1], true}}};
  for (const unsigned seed : steps_) pool.tensors.push_back(random_step(pool, seed));
  return pool;
}

bool RandomGraph::suits_all_runs() const {
  const int64_t most_terms = (wide_ ? 8'000'000 : 1'000'000) / std::ssize(runs_);
  const auto suits = [&](const std::vector<Tensor>& inputs) {
    ir::Trace trace(inputs);
    Effort effort;
    effort.add({grow(trace).tensors.back().value}, 1);
    return effort.terms <= most_terms && effort.largest <= (wide_ ? 200'000 : 30'000);
  };
  try {
    return std::ranges::all_of(runs_, suits);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

ir::Values RandomGraph::operator()(ir::Trace& trace) const {
  const Pool pool = grow(trace);
  ir::Values outputs;
  for (const size_t place : outputs_) outputs.push_back(pool.tensors[place].value);
  return outputs;
}

double scaled_error(const Tensor& got, const Tensor& want) {
  if (got.shape() != want.shape() || got.dtype() != want.dtype()) return HUGE_VAL;
  double difference = 0, norm = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    const double a = got.real(i), b = want.real(i);
    if (a != b && !(std::isnan(a) && std::isnan(b))) {
      if (!is_float(want.dtype()) || !std::isfinite(a - b)) return HUGE_VAL;
      difference += (a - b) * (a - b);
    }
    norm += 0.01 + (std::isfinite(b) ? b * b : 0);
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

double tolerance(DType floats) {
  return floats == DType::BFloat16 ? 4e-2 : floats == DType::Float16 ? 5e-3 : 1e-4;
}

}  // namespace gingham::runtime
