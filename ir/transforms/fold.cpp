#include "ir/transforms/fold.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/build.h"
#include "ir/reference.h"
#include "ir/transforms/block_evaluator.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"
#include "support/float16.h"
#include "support/numbers.h"
#include "support/os/system.h"
#include "support/parallel.h"

namespace gingham::ir {
namespace {

constexpr int64_t kLargestBlock = 2048;
/// An operand up to this size is computed once. Any other is computed where it is read, so that no copy of it
/// is held.
constexpr int64_t kLargestCopy = 1 << 16;
/// The least float16 with all its digits.
constexpr float kLeastHalf = 0x1p-14F;

/// Cuts a formula's elements into blocks that are each a run of the result: the last axes whole, and a piece
/// of the axis before them.
class Blocks {
 public:
  /// With `any_order`, blocks that read the same part of the largest operand follow each other.
  Blocks(const Compute& formula, bool any_order) {
    const Axes axes = formula.axes.empty() ? Axes{Axis(0, 1)} : formula.axes;
    const Shape shape = size_hint(extents(axes));
    size_t cut = axes.size() - 1;
    for (; cut > 0 && row_ * shape[cut] <= kLargestBlock; --cut) row_ *= shape[cut];
    rows_ = std::min(shape[cut], kLargestBlock / row_);
    const Axis start(axes[cut].identity(), shape[cut] - rows_ + 1), row(std::ssize(axes), rows_);
    outer = Axes(axes.begin(), axes.begin() + static_cast<int64_t>(cut)) + Axes{start};
    inner = Axes{row} + Axes(axes.begin() + static_cast<int64_t>(cut) + 1, axes.end());
    body = substitute(formula.body, {axes[cut]}, {start + row});
    sizes_ = {shape.begin(), shape.begin() + std::ssize(outer)};

    order_ = iota_vector<size_t>(outer.size());
    const std::vector<Expr> loads = find_all(body, Op::Load);
    if (!any_order || loads.empty()) return;
    const Expr largest = std::ranges::max(
        loads, {}, [](const Expr& load) { return size_hint(product(loaded(load).shape())); });
    std::ranges::stable_partition(order_, [&](size_t i) { return uses(largest, outer[i]); });
  }

  int64_t size() const { return rows_ * row_; }

  /// The number of the block that has an element. In any order, that is right for the first and the last
  /// alone.
  int64_t number_of(int64_t position) const {
    const int64_t row = position / row_;
    return row / sizes_.back() * steps(sizes_.size() - 1) + row % sizes_.back() / rows_;
  }

  struct Block {
    Shape point;
    /// The position of its first element, and of the first that no other block has.
    int64_t first = 0, first_own = 0;
  };

  void find(int64_t number, Block& block) const {
    block.point.resize(sizes_.size());
    for (size_t k = order_.size(); k-- > 0;) {
      block.point[order_[k]] = number % steps(order_[k]);
      number /= steps(order_[k]);
    }
    int64_t& start = block.point.back() *= rows_;
    int64_t row = 0;
    for (size_t i = 0; i < sizes_.size(); ++i) row = row * sizes_[i] + block.point[i];
    // The last block along the axis that is cut is moved back to fit.
    const int64_t back = std::max<int64_t>(start + rows_ - sizes_.back(), 0);
    start -= back;
    block.first_own = row * row_;
    block.first = (row - back) * row_;
  }

  Axes outer, inner;
  Expr body;

 private:
  int64_t steps(size_t axis) const {
    return axis + 1 < sizes_.size() ? sizes_[axis] : gingham::ceil_div(sizes_[axis], rows_);
  }

  /// A block has `rows_` rows of `row_` elements.
  int64_t row_ = 1, rows_ = 1;
  Shape sizes_;
  std::vector<size_t> order_;
};

template <typename T>
void store_as(std::byte* out, const Scalar* row, int64_t length, const auto& convert) {
  for (int64_t i = 0; i < length; ++i) {
    const auto element = static_cast<T>(convert(row[i]));
    std::memcpy(out + i * sizeof(T), &element, sizeof(T));
  }
}

void store(DType from, DType to, std::span<std::byte> out, int64_t position, const Scalar* row,
           int64_t length) {
  std::byte* first = out.data() + position * bits(to) / 8;
  const auto integer = [](Scalar x) { return x.integer; };
  const auto real = [](Scalar x) { return x.real; };
  if (to == DType::Float32) return store_as<float>(first, row, length, real);
  if (to == DType::Float64) return store_as<double>(first, row, length, real);
  if (is_float(to)) {
    std::array<float, kLargestBlock> singles;
    for (int64_t i = 0; i < length; ++i) singles[i] = static_cast<float>(row[i].real);
    return encode_16_bits(to, std::span(singles).first(length), first);
  }
  if (bits(to) == 64) return store_as<int64_t>(first, row, length, integer);
  if (bits(to) == 32 && from == DType::Int64) {
    return store_as<int32_t>(first, row, length,
                             [](Scalar x) { return std::clamp<int64_t>(x.integer, INT32_MIN, INT32_MAX); });
  }
  if (bits(to) == 32) return store_as<int32_t>(first, row, length, integer);
  if (bits(to) == 16) return store_as<int16_t>(first, row, length, integer);
  if (bits(to) == 8) return store_as<int8_t>(first, row, length, integer);
  for (int64_t i = position; i < position + length; ++i) {
    const auto half = static_cast<std::byte>(row[i - position].integer & 15);
    out[i / 2] = i % 2 ? out[i / 2] | half << 4 : half;
  }
}

/// The bits of the greatest finite magnitude, which order as the numbers do.
int32_t greatest_magnitude(const Scalar* row, int64_t length) {
  int32_t greatest = 0;
  for (int64_t i = 0; i < length; ++i) {
    const int32_t magnitude = std::bit_cast<int32_t>(static_cast<float>(row[i].real)) & 0x7fffffff;
    greatest = std::max(greatest, magnitude < 0x7f800000 ? magnitude : 0);
  }
  return greatest;
}

/// Says whether the stored type suits the range of the elements.
bool write_formula(const Compute& formula, const KnownTensors& tensors, DType stored, int64_t first,
                   std::span<std::byte> out) {
  constexpr int64_t kLeastTask = 1 << 17;
  const int64_t all = size_hint(points(formula.axes)),
                count = std::min(std::ssize(out) * 8 / bits(stored), all - first);
  if (count <= 0) return true;
  // Two blocks may share a byte of 4-bit elements.
  const bool in_order = bits(stored) < 8;
  const Blocks blocks(formula, count == all && !in_order);
  const int64_t begin = blocks.number_of(first), total = blocks.number_of(first + count - 1) + 1 - begin;
  const int64_t tasks =
      in_order ? 1
               : std::clamp<int64_t>(count / kLeastTask, 1, std::min(2 * std::ssize(allowed_cpus()), total));
  const bool narrowed = is_float(stored) && bits(stored) == 16 && stored != formula.body.type();
  std::vector<int32_t> greatest(tasks);
  parallel_for(tasks, [&](int64_t task) {
    BlockEvaluator program(blocks.outer, blocks.inner, blocks.body, tensors);
    Blocks::Block block;
    for (int64_t i = total * task / tasks; i < total * (task + 1) / tasks; ++i) {
      blocks.find(begin + i, block);
      const int64_t start = std::max(block.first_own, first);
      const int64_t length = std::min(block.first + blocks.size(), first + count) - start;
      const Scalar* row = program.run(block.point) + (start - block.first);
      store(formula.body.type(), stored, out, start - first, row, length);
      if (narrowed) greatest[task] = std::max(greatest[task], greatest_magnitude(row, length));
    }
  });
  const auto size = std::bit_cast<float>(std::ranges::max(greatest));
  return size == 0 ||
         (std::isfinite(round_real(stored, size)) && (stored != DType::Float16 || size >= kLeastHalf));
}

/// Whether float16 would lose a whole matrix of weights, which the range of several side by side does not
/// show.
bool is_tiny_matrix(const Tensor& tensor) {
  if (tensor.shape().size() < 2 || tensor.dtype() != DType::Float32) return false;
  double greatest = 0;
  for (int64_t i = 0; i < tensor.size() && greatest < kLeastHalf; ++i)
    greatest = std::max(greatest, std::abs(tensor.real(i)));
  return greatest > 0 && greatest < kLeastHalf;
}

}  // namespace

void fold_into(const Value& value, DType stored, int64_t first, std::span<std::byte> out) {
  if (const Constant* constant = value.as<Constant>(); constant && stored == value.dtype()) {
    std::ranges::copy(constant->tensor.bytes().subspan(first * bits(stored) / 8, out.size()), out.begin());
    return;
  }
  KnownTensors tensors;
  std::unordered_map<Value, Compute> formulas;
  Rewriter expand = load_replacement([&](const Value& source, const Dims& index) {
    return formulas.contains(source) ? inlined(formulas.at(source), index) : source.at(index);
  });
  for (const auto& node : topological_order({value})) {
    const Value next(node);
    const Compute* compute = next.as<Compute>();
    if (!compute || compute->reducer) {
      tensors[next] = compute ? evaluate({{}, {next}}, {})[0] : next.as<Constant>()->tensor;
      if (stored == DType::Float16 && value.dtype() != stored && is_tiny_matrix(tensors[next]))
        throw OutOfRange(value);
    } else if (next == value || size_hint(points(compute->axes)) > kLargestCopy) {
      formulas[next] = {.axes = compute->axes, .body = expand(compute->body)};
    } else {
      Tensor tensor = Tensor::uninitialized(next.dtype(), size_hint(next.shape()));
      write_formula({.axes = compute->axes, .body = expand(compute->body)}, tensors, next.dtype(), 0,
                    tensor.mutable_bytes());
      tensors[next] = std::move(tensor);
    }
  }
  Compute whole;
  for (const Expr& size : value.shape()) whole.axes.emplace_back(std::ssize(whole.axes), size);
  whole.body = expand(value.at(position(whole.axes)));
  if (!write_formula(whole, tensors, stored, first, out)) throw OutOfRange(value);
}

}  // namespace gingham::ir
