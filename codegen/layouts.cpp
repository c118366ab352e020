#include "codegen/layouts.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "support/fail.h"
#include "support/log.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

std::vector<size_t> natural_order(const Value& value) {
  std::vector<size_t> order(value.shape().size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// With the size that they span.
std::pair<Dims, Expr> padded_strides(const Dims& shape, size_t padded, int64_t padding) {
  Dims strides(shape.size());
  Expr size = 1;
  for (size_t i = strides.size(); i-- > 0;) {
    strides[i] = size + (i == padded ? padding : 0);
    size = strides[i] * shape[i];
  }
  return {strides, size};
}

}  // namespace

DType computed_type(DType dtype, const Target& target) {
  if (dtype == DType::Float64 && !target.features.fp64) {
    log_once(LogLevel::Warning, "the device has no float64, so it is computed as float32");
    return DType::Float32;
  }
  if ((dtype == DType::Int64 || dtype == DType::UInt64) && !target.features.int64) {
    log_once(LogLevel::Warning, "the device has no 64-bit integers, so they are computed in 32 bits");
    return dtype == DType::Int64 ? DType::Int32 : DType::UInt32;
  }
  if (dtype == DType::Bool || bits(dtype) >= 32) return dtype;
  return is_float(dtype) ? DType::Float32 : DType::Int32;
}

int Buffers::add(Buffer::Kind kind, DType dtype, const Expr& elements) {
  // Kernels store these as whole words, but read narrow types as they are.
  const bool read_only = kind == Buffer::Kind::Input || kind == Buffer::Kind::Constant;
  DType stored = read_only && bits(dtype) < 32 ? dtype : computed_type(dtype, target_);
  if (stored == DType::Bool && !read_only) stored = DType::Int32;
  return add_stored(kind, stored, elements);
}

int Buffers::activation(const Value& value) {
  // The flags take a binding, which fusion leaves spare only where there are a few.
  constexpr int kFewestBindings = 8;
  const Expr elements = product(value.shape());
  if (!narrowing_.narrows_result(value) || target_.limits.bindings < kFewestBindings)
    return add(Buffer::Kind::Activation, value.dtype(), elements);
  const int id = add_stored(Buffer::Kind::Activation, storage().floats, elements);
  if (storage().floats != DType::Float16) return id;
  if (watched_.empty()) flags_ = add(Buffer::Kind::Activation, DType::Int32, kFlags);
  const auto place = std::ranges::find(watched_, value.node().origin) - watched_.begin();
  if (place == std::ssize(watched_)) watched_.push_back(value.node().origin);
  all_[id].flag = place % kFlags;
  return id;
}

int Buffers::add_stored(Buffer::Kind kind, DType stored, const Expr& elements) {
  Buffer buffer{kind, stored, elements};
  const uint64_t most_bytes =
      std::min({target_.limits.binding_bytes, target_.limits.allocation_bytes, int64_t{1} << 33});
  buffer.bank_elements =
      std::min(static_cast<int64_t>(std::bit_floor(most_bytes)) * 8 / bits(stored), int64_t{1} << 30);
  if (kind != Buffer::Kind::Local && !holds(elements <= buffer.bank_elements)) {
    if (!holds(elements < int64_t{1} << 31))
      fail("a tensor has {} elements, and a device addresses fewer than 2^31", typical(elements));
    buffer.banks = static_cast<int>(fixed(ceil_div(elements, buffer.bank_elements)));
  }
  all_.push_back(std::move(buffer));
  return static_cast<int>(all_.size()) - 1;
}

int Buffers::constant(const Value& value) {
  if (const auto found = constants_.find(value); found != constants_.end()) return found->second;
  const int id =
      add(Buffer::Kind::Constant, narrowing_.narrows_constant(value) ? storage().floats : value.dtype(),
          product(value.shape()));
  all_[id].recipe = value;
  return constants_[value] = id;
}

Layout Layout::row_major(int buffer, const Dims& shape, const Expr& offset) {
  Layout layout{buffer, offset, Dims(shape.size(), 1)};
  for (size_t i = shape.size(); i-- > 1;) layout.strides[i - 1] = layout.strides[i] * shape[i];
  return layout;
}

Expr Layout::offset_of(const Dims& index) const {
  Expr sum = offset;
  for (size_t i = index.size(); i-- > 0;) sum = sum + index[i] * strides[i];
  return sum;
}

Value Layouts::add_tile(DType dtype, const Dims& shape, size_t padded, int64_t padding) {
  const Value value = temporary(dtype, shape);
  const auto [strides, size] = padded_strides(value.shape(), padded, padding);
  pin(value, {buffers_.add(Buffer::Kind::Local, value.dtype(), size), 0, strides});
  return value;
}

Value Layouts::add_half_tile(const Dims& shape, size_t padded, int64_t padding) {
  const Value value = temporary(DType::Float32, shape);
  const auto [strides, size] = padded_strides(shape, padded, padding);
  pin(value, {buffers_.add_stored(Buffer::Kind::Local, DType::Float16, size), 0, strides});
  return value;
}

void Layouts::choose(const Stage::Store& store, const Axes& axes) {
  if (layouts_.contains(store.target)) return;
  // A dimension sits where its innermost axis does; among the digits of one axis, the lowest is innermost.
  std::vector<std::pair<int64_t, int64_t>> depths;
  for (const Expr& index : store.index) {
    const Axes used = used_axes(index, axes);
    if (index->variables == 0) {
      depths.push_back(depths.empty() ? std::pair<int64_t, int64_t>{-1, 0} : depths.back());
      continue;
    }
    int64_t unit = 1;
    for (const Expr& division : find_all(index, Op::Div)) unit = std::max(unit, typical(division.arg(1)));
    depths.emplace_back(used.empty() ? -1 : std::ranges::find(axes, used.back()) - axes.begin(), -unit);
  }
  std::vector<size_t> order = natural_order(store.target);
  std::ranges::stable_sort(order, {}, [&](size_t dimension) { return depths[dimension]; });
  resolve(store.target, order);
}

const Layout& Layouts::resolve(const Value& value, const std::vector<size_t>& order) {
  // Concatenations nest as deep as a dense block is long, so go up to the first tensor with a layout, then
  // down.
  Values chain{value};
  while (!layouts_.contains(chain.back()) && placements_.contains(chain.back()))
    chain.push_back(placements_.at(chain.back()).whole);
  if (const Value& root = chain.back(); !layouts_.contains(root)) {
    Layout layout{buffers_.activation(root), 0, Dims(order.size())};
    Expr stride = 1;
    for (size_t i = order.size(); i-- > 0;) {
      layout.strides[order[i]] = stride;
      stride = stride * root.shape()[order[i]];
    }
    pin(root, layout);
  }
  for (size_t i = chain.size() - 1; i-- > 0;) {
    Layout part = layouts_.at(chain[i + 1]);
    part.offset = part.offset_of(placements_.at(chain[i]).origin);
    pin(chain[i], part);
  }
  return layouts_.at(value);
}

const Layout& Layouts::operator[](const Value& value) {
  if (const auto found = layouts_.find(value); found != layouts_.end()) return found->second;
  if (!constants_.contains(value)) return resolve(value, natural_order(value));
  return layouts_[value] = Layout::row_major(buffers_.constant(value), value.shape());
}

}  // namespace gingham::codegen
