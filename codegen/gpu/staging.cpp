#include "codegen/gpu/staging.h"

#include <algorithm>

#include "codegen/contraction.h"
#include "codegen/schedule/axis_order.h"
#include "ir/index/algebra.h"
#include "ir/index/index_map.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

/// The banks of local memory, each one float wide, on NVIDIA's and AMD's cards.
constexpr int64_t kBanks = 32;
/// After each row of a float16 tile: 16 bytes, so that eight rows of a matrix lie in different banks.
constexpr int64_t kMatrixPadding = 8;

/// The outermost loads that differ for each element of a tile.
std::vector<Expr> streamed_loads(const Expr& factor, const Axes& own, const Axes& depth) {
  std::vector<Expr> loads;
  visit(factor, [&](const Expr& part) {
    if (part.op() != Op::Load) return part->has_loads;
    if (!used_axes(part, own).empty() && !used_axes(part, depth).empty()) loads.push_back(part);
    return false;
  });
  return loads;
}

bool reads_aligned(const Expr& factor, const Expr& main, const Axes& run, int64_t lanes, Layouts& layouts) {
  if (run.empty() || !divisible(points(run), lanes) || !loads_whole_vectors(factor, run, lanes, layouts))
    return false;
  const Stage copy = copy_stage({}, factor);
  if (!std::ranges::all_of(run, [&](const Axis& axis) { return can_vectorize(copy, axis); })) return false;
  const Axis vector(points(run) / lanes), lane(lanes);
  const Expr load = substitute(main, run, point_at(vector * lanes + lane, run));
  return load.op() == Op::Load && divisible(layouts.offset_of(load) - lane, lanes) &&
         !uses(in_bounds(load), lane);
}

/// Threads that follow the depth store a subgroup's elements four rows apart, which would be in the same
/// banks. So each four rows are shifted by as many places as the subgroup fills in one row.
int64_t skew(int64_t chunk) { return round_up(ceil_div(4 * kBanks, chunk), 4); }

Value make_tile(DType type, const Staging::Shape& shape, const AccessPattern& reading, Layouts& layouts) {
  const auto [width, chunk, buffers, for_matrices] = shape;
  if (!for_matrices)
    return layouts.add_tile(type, {buffers, chunk / 4, 4, width}, 1,
                            reading.threads_along_depth ? skew(chunk) : 0);
  return layouts.add_half_tile(
      reading.four_along_depth ? Dims{buffers, width, chunk} : Dims{buffers, chunk, width}, 1,
      kMatrixPadding);
}

}  // namespace

AccessPattern access_pattern(const Expr& factor, const Axes& own, const Axes& depth, const Context& context) {
  const std::vector<Expr> loads = streamed_loads(factor, own, depth);
  if (loads.empty()) return {true, false, false};
  const Expr main = std::ranges::max(loads, {}, [](const Expr& load) { return count_hint(loaded(load)); });
  if (reads_aligned(factor, main, own, 4, context.layouts)) return {false, false, true};
  if (reads_aligned(factor, main, depth, 4, context.layouts)) return {true, true, true};
  // Threads that differ only in their own place share the work of finding a place along the depth. That pays
  // while their elements are at most this many apart, which is an estimate.
  constexpr double kNearby = 8;
  const Expr offset = context.layouts.offset_of(main);
  const double apart = stride_along(offset, own.back());
  return {true, apart > kNearby && stride_along(offset, depth.back()) < apart, false};
}

int64_t Staging::bytes(const Shape& shape) {
  const auto [width, chunk, buffers, for_matrices] = shape;
  const int64_t padding = for_matrices ? kMatrixPadding * std::max(width, chunk) : chunk / 4 * skew(chunk);
  return round_up(buffers * (width * chunk + padding) * (for_matrices ? 2 : 4), 64);
}

Staging::Staging(KernelBuilder& builder, Expr factor, Axes own, Axes depth, Expr first, const Shape& shape)
    : builder_(builder),
      factor_(std::move(factor)),
      own_(std::move(own)),
      depth_(std::move(depth)),
      first_(std::move(first)),
      shape_(shape),
      pattern_(access_pattern(factor_, own_, depth_, builder.context())),
      tile_(make_tile(factor_.type(), shape, pattern_, builder.context().layouts)) {
  // Arithmetic on a load would wait for it, so that is left until the chunk is published.
  const std::vector<Expr> loads = streamed_loads(factor_, own_, depth_);
  streamed_ = loads.size() == 1 ? loads[0] : factor_;

  // Eight float16 elements make a load of 128 bits. GLSL has no vector for them.
  const Context& context = builder.context();
  const bool eights =
      shape.for_matrices && pattern_.whole && loads.size() == 1 &&
      context.target.language == Language::OpenCL &&
      reads_aligned(factor_, streamed_, pattern_.four_along_depth ? depth_ : own_, 8, context.layouts);
  run_ = eights ? 8 : 4;

  const int64_t steps = shape.chunk / (pattern_.four_along_depth ? run_ : 1),
                elements = shape.width / (pattern_.four_along_depth ? 1 : run_), count = steps * elements;
  for (int64_t start = 0; start < count; start += builder.threads()) {
    const Expr ordinal = builder.thread() + start, number = ordinal % count;
    const Expr step = pattern_.threads_along_depth ? number % steps : number / elements,
               element = pattern_.threads_along_depth ? number / steps : number % elements;
    for (const Expr& lane : pattern_.whole ? Dims{lane_axis(run_)} : Dims{0, 1, 2, 3}) {
      accesses_.push_back(pattern_.four_along_depth ? Access{step * run_ + lane, element, ordinal < count}
                                                    : Access{step, element * run_ + lane, ordinal < count});
    }
  }
}

Expr Staging::for_access(const Expr& value, const Access& access, const Expr& chunk) const {
  // Past the edge, the last element is read again.
  const Expr place = first_ + access.element, size = points(own_);
  const Expr within = divisible(size, shape_.width) ? place
                      : pattern_.four_along_depth   ? min(place, size - 1)
                                                  : min(place / run_, size / run_ - 1) * run_ + place % run_;
  const Dims values = point_at(within, own_) + point_at(chunk * shape_.chunk + access.step, depth_);
  return substitute(value, own_ + depth_, values);
}

void Staging::fetch(const Expr& chunk) {
  for (Access& access : accesses_) {
    const Expr value = for_access(streamed_, access, chunk);
    const int64_t lanes = pattern_.whole ? run_ : 1;
    if (streamed_.op() == Op::Load) {
      access.held = builder_.fetch(value, lanes, access.held);
    } else if (access.held) {
      builder_.assign(*access.held, value);
    } else {
      access.held = builder_.declare(value, lanes);
    }
  }
}

void Staging::publish(const Expr& chunk) const {
  for (const Access& access : accesses_) {
    const Expr held = streamed_.op() == Op::Load
                          ? builder_.landed(for_access(streamed_, access, chunk), *access.held)
                          : *access.held;
    const Expr value = replaced(factor_, streamed_, held);
    const Expr exists = chunk * shape_.chunk + access.step < points(depth_);
    builder_.store(tile_, index(chunk, access.step, access.element),
                   select(exists, for_access(value, access, chunk), Expr::integer(value.type(), 0)),
                   access.wanted);
  }
}

Dims Staging::index(const Expr& chunk, const Expr& step, const Expr& element) const {
  const Expr buffer = chunk % shape_.buffers;
  if (!shape_.for_matrices) return {buffer, step / 4, step % 4, element};
  return pattern_.four_along_depth ? Dims{buffer, element, step} : Dims{buffer, step, element};
}

std::vector<Expr> Staging::vectors(const Expr& chunk, const Expr& step, const Dims& starts,
                                   int64_t lanes) const {
  std::vector<Expr> all;
  for (const Expr& start : starts) all.push_back(tile_.at(index(chunk, step, start + lane_axis(lanes))));
  return all;
}

void Staging::load(int matrix, Matrix use, const Expr& chunk, const Expr& step, const Expr& element) const {
  builder_.move_matrix(matrix, tile_, index(chunk, step, element),
                       pattern_.four_along_depth == (use == Matrix::Right));
}

Value Staging::reuse(const Dims& shape) const {
  Layouts& layouts = builder_.context().layouts;
  if (size_hint(product(shape)) > elements()) return layouts.add_tile(tile_.dtype(), shape);
  const Value other = temporary(tile_.dtype(), shape);
  layouts.pin(other, Layout::row_major(layouts[tile_].buffer, shape));
  return other;
}

void for_each_chunk(KernelBuilder& builder, const std::vector<Staging*>& factors,
                    const std::function<void(const Expr& chunk)>& multiply) {
  const Expr count = factors[0]->chunks();
  for (Staging* factor : factors) factor->fetch(0);
  builder.loop(count, [&](const Expr& chunk) {
    for (const Staging* factor : factors) factor->publish(chunk);
    builder.barrier();
    const auto fetch = [&](const Expr& number) {
      const Expr next = builder.let(number, count);
      for (Staging* factor : factors) factor->fetch(next);
    };
    // Without a condition, LLVM and NVIDIA's compilers put these loads just before their stores. With one,
    // Mesa waits for them inside it, so there the last chunk is fetched twice.
    const Target& target = builder.context().target;
    if (target.language == Language::OpenCL || target.family.name.starts_with("nvidia") || count.is(1)) {
      builder.when(chunk + 1 < count, [&] { fetch(chunk + 1); });
    } else {
      fetch(min(chunk + 1, count - 1));
    }
    multiply(chunk);
    // With two buffers, the barrier above already lies between a buffer's reads and its next writes.
    if (factors[0]->shape().buffers == 1 && !count.is(1)) builder.barrier();
  });
  if (builder.in_loop()) builder.barrier();
}

}  // namespace gingham::codegen
