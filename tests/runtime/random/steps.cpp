#include "steps.h"

#include <cmath>

#include "frontend/ops/attention.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/recurrent.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/resize.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "testing/tensors.h"

namespace gingham::runtime {
namespace {

using namespace frontend::ops;
using ir::fixed;

Value scaled(const Value& x, double factor) {
  return map(x, [&](const Expr& e) { return e * factor; });
}

/// Cut, or padded with zeros.
Value fitted(const Value& x, const Dims& shape) {
  const Axes axes = ir::axes_for(shape);
  return ir::compute(axes, x.at(ir::position(axes)));
}

class Step {
 public:
  Step(Pool& pool, unsigned seed, int depth) : pool_(pool), dice_(seed), depth_(depth) {}

  Drawn from_last_or_any() { return on(dice_.one_in(4) ? any() : pool_.tensors.back()); }

  Drawn on(const Drawn& x) {
    struct Kind {
      const char* name;
      int weight;
      Drawn (Step::*make)(const Drawn&);
    };
    static constexpr Kind kKinds[] = {{"activation", 5, &Step::activation},
                                      {"combination", 6, &Step::combination},
                                      {"integers", 4, &Step::integers},
                                      {"product", 10, &Step::product},
                                      {"convolution", 12, &Step::convolution},
                                      {"counting", 5, &Step::counting},
                                      {"spoiling", 4, &Step::spoiling},
                                      {"hashing", 2, &Step::hashing},
                                      {"pooling", 3, &Step::pooling},
                                      {"attention", 4, &Step::attention},
                                      {"norm", 7, &Step::norm},
                                      {"reduction", 5, &Step::reduction},
                                      {"rearrangement", 7, &Step::rearrangement},
                                      {"window", 7, &Step::window},
                                      {"resampling", 2, &Step::resampling},
                                      {"concatenation", 5, &Step::concatenation},
                                      {"gather", 4, &Step::gathering},
                                      {"scatter", 3, &Step::scattering},
                                      {"scan", 1, &Step::scanning},
                                      {"sort", 1, &Step::sorting},
                                      {"recurrence", 1, &Step::recurrence},
                                      {"loop", 2, &Step::looping},
                                      {"branch", 1, &Step::branching},
                                      {"host", 2, &Step::hosting}};
    int total = 0;
    for (const Kind& kind : kKinds) total += kind.weight;
    const Kind* kind = kKinds;
    for (int lot = dice_.below(total); lot >= kind->weight; ++kind) lot -= kind->weight;
    pool_.story += std::string(depth_, '>') + kind->name + ' ';
    return (this->*kind->make)(x);
  }

 private:
  Drawn any() { return pool_.tensors[dice_.below(std::ssize(pool_.tensors))]; }
  Drawn exact(Drawn x) {
    while (!x.exact) x = any();
    return x;
  }
  int axis() { return dice_.among<int>({0, 1, 1, 2, 2, 3, 3, 3}); }
  std::vector<int> axes() {
    return dice_.among<std::vector<int>>({{3}, {3}, {3}, {2}, {1}, {0}, {1, 2}, {2, 3}, {0, 2}, {1, 2, 3}});
  }
  int64_t width() { return pool_.wide ? dice_.among({16, 19, 32, 48, 64, 71, 131, 400}) : dice_.size(); }

  Value floats(const Drawn& x) const {
    if (is_float(x.value.dtype())) return x.value;
    return map(x.value, [&](const Expr& e) {
      return ir::cast(pool_.real, ir::cast(DType::Int32, e) % 32 - 16) * 0.0625;
    });
  }

  /// Int32 in [0, 64).
  Value counts(const Drawn& x) {
    return map(exact(x).value,
               [](const Expr& e) { return ir::cast(DType::Int32, is_float(e.type()) ? e * 32.0 : e) % 64; });
  }

  /// Another tensor, of the type of `x` and of that shape.
  Drawn partner(const Drawn& x, const Dims& shape) {
    const Drawn other = any();
    if (is_float(x.value.dtype())) return {fitted(floats(other), shape), other.exact};
    return {cast(fitted(counts(other), shape), x.value.dtype()), true};
  }
  Value float_partner(const Dims& shape) { return fitted(floats(any()), shape); }

  /// Stored as floats, narrow floats or quantised, and scaled so that a sum over `terms` stays near 1.
  Value weights(const Shape& shape, int64_t terms = 1) {
    const auto stored = dice_.among<DType>({pool_.real, pool_.real, pool_.real, pool_.real, pool_.real,
                                            DType::Float16, DType::Int8, DType::UInt4});
    const double scale = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(terms, 1)));
    return map(ir::constant(testing::random_tensor(shape, dice_.seed(), stored)), [&](const Expr& e) {
      return (is_float(stored) ? ir::cast(pool_.real, e) : (ir::cast(pool_.real, e) - 4.5) * 0.25) * scale;
    });
  }
  Value per_channel(const Value& x) { return weights({fixed(x.dim(3))}); }

  Drawn activation(const Drawn& x) {
    const Value value = floats(x);
    if (dice_.one_in(4)) return {map(value, relu), x.exact};
    const auto function = dice_.among<Activation>(
        {relu, ir::tanh, sigmoid, gelu, swish, hard_swish, softplus, ir::sin, ir::atan, ir::abs,
         [](const Expr& e) { return sqrt(e * e + 1.0); }, [](const Expr& e) { return elu(e); }});
    return {map(dice_.one_in(2) ? add_bias(value, per_channel(value)) : value, function)};
  }

  Drawn combination(const Drawn& x) {
    const Value value = floats(x);
    Dims shape = value.shape();
    if (dice_.one_in(3)) shape[axis()] = 1;
    const Value other = float_partner(shape);
    switch (dice_.below(6)) {
      case 0: return {multiply(value, map(other, ir::tanh))};
      case 1: return {zip(value, other, [](const Expr& a, const Expr& b) { return a / (b * b + 1.0); })};
      case 2: return {zip(value, other, ir::max)};
      case 3: {
        const Value chosen = map(fitted(counts(any()), shape), [](const Expr& e) { return e % 3 < 1; });
        return {where(chosen, value, other)};
      }
      default: return {add(value, other)};
    }
  }

  Drawn integers(const Drawn& x) {
    const auto type = dice_.among<DType>(
        {DType::Int8, DType::UInt8, DType::Int16, DType::UInt16, DType::Int32, DType::UInt32, DType::Int64});
    const Value a = cast(counts(x), type), b = cast(fitted(counts(any()), a.shape()), type);
    const Axes own = ir::axes_for(a.shape());
    const Expr left = a.at(ir::position(own)), right = b.at(ir::position(own)), place = own[axis()];
    const Expr result =
        dice_.among<Expr>({left * right, left - right, (left - 20) / right, (left - 20) % right, left ^ right,
                           left << right % 7, (left - 20) >> right % 7, truncated_div(left - 20, right + 1),
                           max(left, right), left + ir::cast(type, place / 2 % 5), left < right});
    return {ir::compute(own, result), true};
  }

  Drawn product(const Drawn& x) {
    const Value value = floats(x);
    const int64_t columns = width();
    switch (dice_.below(8)) {
      case 0: {
        const Value other = float_partner({value.dim(0), value.dim(1), columns, value.dim(3)});
        return {map(scaled(matmul(value, transpose(other, {0, 1, 3, 2})), 0.125), ir::tanh)};
      }
      case 1: return {map(scaled(einsum("abcd,abce->abde", {value, value}), 0.125), ir::tanh)};
      case 2: {
        const int64_t depth = fixed(value.dim(1));
        return {einsum("eb,abcd->aecd", {weights({columns, depth}, depth), value})};
      }
      case 3: {
        const Shape shape{fixed(value.dim(2)), fixed(value.dim(3)), 2, columns};
        return {einsum("abcd,cdef->abef", {value, weights(shape, shape[0] * shape[1])})};
      }
      case 4: {
        const Tensor table =
            testing::random_tensor({fixed(value.dim(3)), columns}, dice_.seed(), DType::Int8);
        return {matmul(counts(x), cast(ir::constant(table), DType::Int32)), true};
      }
      default: {
        const int64_t depth = fixed(value.dim(3));
        return {matmul(value, weights({depth, columns}, depth))};
      }
    }
  }

  Sliding sliding(int axes) {
    Sliding sliding{.padding =
                        dice_.among<Padding>({Padding::SameUpper, Padding::SameLower, Padding::Explicit})};
    const bool plain = dice_.one_in(pool_.wide ? 1 + dice_.below(2) : 3);
    for (int i = 0; i < axes; ++i) {
      sliding.strides.push_back(plain ? 1 : dice_.among({1, 1, 2, 2, 3}));
      sliding.dilations.push_back(plain ? 1 : dice_.among({1, 1, 1, 2, 3}));
      sliding.before.emplace_back(dice_.below(3));
      sliding.after.emplace_back(dice_.below(3));
    }
    return sliding;
  }
  int64_t taps() { return dice_.among({1, 2, 3, 3, 3, 3, 5}); }

  Drawn convolution(const Drawn& x) {
    const Value value = floats(x);
    const int64_t channels = fixed(value.dim(3)), rows = taps(), columns = dice_.one_in(3) ? taps() : rows;
    const int64_t groups = dice_.among({1, 1, 1, 1, 2, 3}), filters = width(), own = channels / groups;
    const int kind = dice_.below(9);
    const Sliding slide = sliding(kind == 0 ? 1 : kind == 1 ? 3 : 2);
    const auto kernel = [&](const Shape& shape, int64_t depth) {
      return weights(shape, rows * columns * depth);
    };
    Value result;
    if (kind == 0) {
      const Value lines = reshape(value, {value.dim(0) * value.dim(1), value.dim(2), channels});
      result = unsqueeze(convolve(lines, kernel({rows, own, filters * groups}, own), slide, groups), {0});
    } else if (kind == 1) {
      const Value volume = unsqueeze(value, {0});
      result = take(convolve(volume, kernel({2, rows, columns, channels, filters}, channels), slide), 0, 0);
    } else if (kind == 2) {
      result = convolve_transposed(value, kernel({rows, columns, filters, channels}, own), slide, groups);
    } else if (kind <= 4) {
      result = convolve_depthwise(value, kernel({rows, columns, channels, dice_.among({1, 1, 2})}, 1), slide);
    } else if (kind == 5) {
      const int64_t size = dice_.among({2, 4, 8}), count = 2 + dice_.below(8);
      const Value spread = matmul(value, weights({channels, size * count}, channels));
      result = convolve(spread, kernel({rows, columns, size, size * count}, size), slide, count);
    } else {
      result = convolve(value, kernel({rows, columns, own, filters * groups}, own), slide, groups);
    }
    if (dice_.one_in(2)) return {result};
    const Value scale = per_channel(result), shift = per_channel(result);
    return {map(affine(result, scale, shift), relu)};
  }

  /// A convolution, or a product if its kernel is 1x1.
  Shape kernel_for(const Value& x) {
    const int64_t side = dice_.among({1, 3, 3});
    return {side, side, fixed(x.dim(3)), width()};
  }

  /// A comparison, a cast or a division after sums of sparse whole numbers, which must therefore be exact.
  Drawn counting(const Drawn& x) {
    const Value marks = map(counts(x), [&](const Expr& e) { return ir::cast(pool_.real, eq(e % 16, 1)); });
    Tensor table = testing::random_tensor(kernel_for(marks), dice_.seed());
    const int kind = dice_.below(3);
    for (float& weight : table.mutable_values<float>())
      weight = kind == 0 ? 1 : kind == 1 ? std::round(weight) : weight;
    const Value sums =
        convolve(marks, cast(ir::constant(table), pool_.real), {.padding = Padding::SameUpper});
    // Sums of arbitrary weights are exact only where they have no terms.
    const int use = kind == 2 ? 0 : dice_.below(4);
    const auto decide = [&](const Expr& sum) {
      const Expr few = clamp(sum, -8.0, 8.0);
      const Expr decision = use == 0   ? eq(sum, 0)
                            : use == 1 ? eq(sum, 3)
                            : use == 2 ? ir::cast(DType::Int32, few)
                                       : floor(6 / (abs(few) + 1));
      return ir::cast(DType::Int32, decision);
    };
    if (kind < 2) return {map(sums, decide), true};
    // A sum that has terms may still be too small for 16 bits, so only the empty ones are judged.
    const Value terms =
        convolve(marks, full(pool_.real, ir::to_dims(table.shape()), 1), {.padding = Padding::SameUpper});
    return {zip(sums, terms,
                [&](const Expr& sum, const Expr& count) { return select(eq(count, 0), decide(sum), 2); }),
            true};
  }

  /// NaN or infinity in a few places, which must reach the results that read them and no others.
  Drawn spoiling(const Drawn& x) {
    const Value value = floats(x);
    const Axes own = ir::axes_for(value.shape());
    const Expr place = flatten_index(ir::position(own), value.shape());
    const Value spoiled =
        ir::compute(own, select(eq(place % 997, 5), dice_.among<double>({NAN, HUGE_VAL, -HUGE_VAL}),
                                value.at(ir::position(own))));
    const Shape shape = kernel_for(value);
    const Value sums =
        convolve(spoiled, weights(shape, shape[0] * shape[1] * shape[2]), {.padding = Padding::SameUpper});
    // The test has a node of its own, behind a product, so that it does not decide how the sums are formed.
    const Value mixed = matmul(add_bias(sums, per_channel(sums)), weights({shape[3], 3}, shape[3]));
    return {map(mixed, [](const Expr& e) { return select(is_nan(e) | is_inf(e), 2.0, e); })};
  }

  /// Integers that wrap around.
  Drawn hashing(const Drawn& x) {
    const int64_t factor = dice_.among({92821, 1103515245, -1640531535}),
                  offset = dice_.among({40000, INT32_MAX - 9});
    return {map(counts(x), [&](const Expr& e) { return (e + offset) * factor % 61; }), true};
  }

  Drawn pooling(const Drawn& x) {
    const Dims sizes{taps(), taps()};
    Sliding slide = sliding(2);
    slide.ceil_mode = dice_.one_in(3);
    if (dice_.one_in(2)) return {average_pool(floats(x), sizes, slide, dice_.one_in(2))};
    // A window may lie wholly in the padding.
    return {map(max_pool(floats(x), sizes, slide), [](const Expr& e) { return max(e, -2.0); }), x.exact};
  }

  Drawn attention(const Drawn& x) {
    const Value query = floats(x);
    Dims shape = query.shape();
    if (dice_.one_in(3)) shape[1] = 1;
    if (dice_.one_in(2)) shape[2] = width();
    const Value key = float_partner(shape);
    if (dice_.one_in(2)) shape[3] = dice_.size();
    const Value value = float_partner(shape);
    AttentionOptions options{.softcap = dice_.one_in(5) ? 2.0 : 0};
    if (dice_.one_in(4)) options.bias = float_partner({1, query.dim(1), query.dim(2), shape[2]});
    if (dice_.one_in(2)) {
      options.mask = causal_mask(query.dim(2), shape[2], dice_.below(3) - 1);
      options.masked = -HUGE_VAL;
      options.zero_masked_rows = true;
    }
    return {attend(query, key, value, options).output};
  }

  Drawn norm(const Drawn& x) {
    const Value value = floats(x);
    const std::vector<int> over = axes();
    const Value scale = dice_.one_in(2) ? per_channel(value) : Value();
    switch (dice_.below(7)) {
      case 0: return {rms_norm(value, over, scale, 0.1)};
      case 1: return {group_norm(value, 3, dice_.among({1, 2, 4}), scale, {}, 0.1)};
      case 2: return {scaled(log_softmax(value, over), 0.25)};
      case 3:
      case 4: return {softmax(value, over)};
      default: return {layer_norm(value, over, scale, per_channel(value), 0.1)};
    }
  }

  Drawn reduction(const Drawn& x) {
    const std::vector<int> over = dice_.one_in(6) ? axis_range(0, 4) : axes();
    const bool first = dice_.one_in(2);
    switch (dice_.below(5)) {
      case 0: return {reduce(exact(x).value, first ? Reducer::ArgMax : Reducer::ArgMin, over, true), true};
      case 1: return {reduce(counts(x), Reducer::Sum, over, true), true};
      case 2: {
        // There may be no terms.
        const Value extreme = reduce(x.value, first ? Reducer::Max : Reducer::Min, over, true);
        if (!is_float(extreme.dtype())) return {extreme.dtype() == DType::Int64 ? counts(x) : extreme, true};
        return {map(extreme, [](const Expr& e) { return clamp(e, -2.0, 2.0); }), x.exact};
      }
      default:
        return {map(mean(floats(x), over, true), [](const Expr& e) { return select(is_nan(e), 0.0, e); })};
    }
  }

  Drawn rearrangement(const Drawn& x) {
    const Dims& d = x.value.shape();
    const int from = axis(), to = axis();
    if (dice_.one_in(2)) return {move_axis(x.value, from, to), x.exact};
    const auto shape = dice_.among<Dims>({{d[0], d[2], d[3], d[1]},
                                          {d[0], 1, d[1], d[2] * d[3]},
                                          {1, d[0], d[1] * d[2], d[3]},
                                          {1, 1, d[0] * d[1] * d[2], d[3]},
                                          {d[0], 1, 1, d[1] * d[2] * d[3]},
                                          {d[0], d[1], d[2] * 2, d[3] / 2},
                                          {d[3], d[2], d[1], d[0]}});
    return {reshape(x.value, shape), x.exact};
  }

  Drawn window(const Drawn& x) {
    const int along = axis();
    const int64_t step = dice_.among({1, 1, 2, 3, -1, -2}), first = dice_.below(5) - 1;
    Dims before(4), after(4), repeats(4, 1);
    before[along] = dice_.below(4) - 1;
    after[axis()] = dice_.below(4);
    repeats[along] = 2;
    const auto mode = dice_.among<PadMode>({PadMode::Constant, PadMode::Constant, PadMode::Edge,
                                            PadMode::Reflect, PadMode::Symmetric, PadMode::Wrap});
    switch (dice_.below(7)) {
      case 0: return {tile(x.value, repeats), x.exact};
      case 1: return {repeat(x.value, along, 2), x.exact};
      case 2: return {flip(x.value, along), x.exact};
      case 3:
      case 4: return {slice(x.value, along, first, {}, step), x.exact};
      default: return {pad(x.value, before, after, mode, dice_.below(2)), x.exact};
    }
  }

  Drawn resampling(const Drawn& x) {
    const Value value = floats(x);
    const auto how =
        dice_.among<Interpolation>({Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic});
    const Expr columns = how == Interpolation::Nearest ? value.dim(2) * 3 : Expr(dice_.size());
    return {resize(value, {{1, value.dim(1) * 2}, {2, columns}}, {.interpolation = how})};
  }

  Drawn concatenation(const Drawn& x) {
    const int along = axis();
    Values parts{x.value};
    bool exact = x.exact;
    for (int more = 1 + dice_.below(3); more > 0; --more) {
      Dims shape = x.value.shape();
      if (!dice_.one_in(3)) shape[along] = dice_.among({0, 1, 3, 8});
      const Drawn part = partner(x, shape);
      parts.insert(parts.begin() + dice_.below(std::ssize(parts) + 1), part.value);
      exact &= part.exact;
    }
    return {concat(parts, along), exact};
  }

  /// Some are negative, and some beyond any axis.
  Value positions(const Dims& shape) {
    const int64_t range = dice_.among({3, 9, 24});
    return map(fitted(counts(any()), shape), [&](const Expr& e) { return e % range - 2; });
  }

  Drawn gathering(const Drawn& x) {
    const int along = axis();
    Dims shape = x.value.shape();
    shape[along] = dice_.size();
    switch (dice_.below(4)) {
      case 0: return {gather_elements(x.value, positions(shape), along), x.exact};
      case 1: return {gather(weights({19, width()}), take(positions(shape), 3, 0), 0)};
      case 2: {
        const Tensor table = testing::random_tensor({dice_.size()}, dice_.seed(), DType::Int64);
        return {gather(x.value, ir::constant(table), along), x.exact};
      }
      default: return {gather(x.value, reshape(positions({1, 1, 2, 3}), {6}), along), x.exact};
    }
  }

  Drawn scattering(const Drawn& x) {
    const int along = axis();
    Dims shape = x.value.shape();
    shape[along] = dice_.size();
    const Drawn base = x.value.dtype() == DType::Bool ? Drawn{counts(x), true} : x,
                updates = partner(base, shape);
    const Axes own = ir::axes_for(shape);
    Dims index = ir::position(own);
    const Value where = positions(shape);
    index[along] =
        dice_.among<Expr>({where.at(index), where(0, 0, 0, own[along]), own[along] * 2 + 1, own[along] / 2});
    const auto reducer = dice_.among<std::optional<Reducer>>({std::nullopt, Reducer::Sum, Reducer::Max});
    const bool rounds = reducer == Reducer::Sum && is_float(base.value.dtype());
    return {ir::scatter(base.value, own, index, updates.value.at(ir::position(own)), reducer),
            base.exact && updates.exact && !rounds};
  }

  Drawn scanning(const Drawn& x) {
    const int along = axis();
    const bool reverse = dice_.one_in(2), exclusive = dice_.one_in(2);
    switch (dice_.below(3)) {
      case 0: return {cumulative(counts(x), Reducer::Sum, along, exclusive, reverse), true};
      case 1: return {cumulative(floats(x), Reducer::Max, along, false, reverse), x.exact};
      default:
        return {map(scaled(cumulative(floats(x), Reducer::Sum, along, exclusive, reverse), 0.125), ir::tanh)};
    }
  }

  Drawn sorting(const Drawn& x) {
    const int along = axis();
    const Value keys = exact(x).value;
    const Ranked best = top_k(keys, (keys.dim(along) + 1) / 2, along, dice_.one_in(2));
    return {dice_.one_in(2) ? best.values : best.indices, true};
  }

  Drawn recurrence(const Drawn& x) {
    const Value value = floats(x), state = zeros(pool_.real, {value.dim(0), value.dim(2), 3});
    const int64_t depth = fixed(value.dim(3)), gates = dice_.among({1, 3, 4});
    const Value kernel = weights({3, 3 * gates}, 3),
                given = matmul(value, weights({depth, 3 * gates}, depth));
    RecurrenceOptions options{.reverse = dice_.one_in(2)};
    if (dice_.one_in(3)) options.mask = cast(take(take(positions(value.shape()), 3, 0), 2, 0), DType::Bool);
    const Cell cell = gates == 1   ? simple_cell(kernel, ir::tanh)
                      : gates == 3 ? gru_cell(kernel, {}, dice_.one_in(2))
                                   : lstm_cell([&](const Value& output) { return matmul(output, kernel); });
    return {recur(given, Values(gates == 4 ? 2 : 1, state), cell, options).outputs};
  }

  /// A step that keeps the type and the shape, for a body.
  Value inner(const Value& x) {
    if (depth_ > 1) return map(x, ir::sin);
    return fitted(floats(Step(pool_, dice_.seed(), depth_ + 1).on({x})), x.shape());
  }
  Value flag(const Expr& place) { return ir::compute({}, counts(any())(0, 0, 0, place) % 4 > 0); }

  Drawn looping(const Drawn& x) {
    const bool conditional = dice_.one_in(3), stacks = dice_.one_in(3);
    Values start{floats(x)};
    if (conditional) start.insert(start.begin(), flag(0));
    const Expr trips = dice_.among<Expr>({0, 1, 2, 3, 3, min(x.value.dim(1), 4)});
    const auto body = [&](const Expr& step, const Values& carried) {
      const Value last = carried.back();
      Value next = inner(last);
      if (dice_.one_in(2)) next = add(next, narrow(float_partner(last.shape()), 1, step, 1));
      Values results{map(next, ir::tanh)};
      if (conditional) results.insert(results.begin(), flag(step + 1));
      if (stacks) results.push_back(take(next, 1, 0));
      return results;
    };
    const Value result = ir::loop(trips, start, body, conditional).back();
    return {stacks ? move_axis(result, 0, 1) : result};
  }

  Drawn branching(const Drawn& x) {
    const auto changed = [&](const Values& operands) { return Values{inner(operands[0])}; };
    const auto either = [&](const Values& operands) {
      return dice_.one_in(2) ? operands : changed(operands);
    };
    return {ir::branch(flag(1), {floats(x)}, changed, either)[0]};
  }

  /// A function on the host, or a size that the data decides.
  Drawn hosting(const Drawn& x) {
    if (depth_ > 0 || dice_.one_in(2)) {
      const auto echo = [](std::span<const Tensor> tensors) { return std::vector{tensors[0]}; };
      return {ir::host("echo", echo, {x.value}, {x.value.type()})[0], x.exact};
    }
    const Value count =
        map(reduce(counts(x), Reducer::Sum, axis_range(0, 4)), [](const Expr& e) { return e % 6; });
    return {narrow(x.value, axis(), 0, pool_.trace.elements(count)[0]), x.exact};
  }

  Pool& pool_;
  Dice dice_;
  int depth_;
};

}  // namespace

Drawn random_step(Pool& pool, unsigned seed) { return Step(pool, seed, 0).from_last_or_any(); }

}  // namespace gingham::runtime
