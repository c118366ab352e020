#include "codegen/memory/layouts.h"

#include <algorithm>

#include "support/containers.h"

namespace gingham::codegen {
namespace {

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
    for (const Expr& division : find_all(index, Op::Div)) unit = std::max(unit, size_hint(division.arg(1)));
    depths.emplace_back(used.empty() ? -1 : index_in(axes, used.back()), -unit);
  }
  auto order = iota_vector<size_t>(store.target.rank());
  std::ranges::stable_sort(order, {}, [&](size_t dimension) { return depths[dimension]; });
  resolve(store.target, order);
}

const Layout& Layouts::resolve(const Value& value, const std::vector<size_t>& order) {
  // Concatenations nest as deep as a dense block is long, so go up to the first tensor with a layout, then
  // down.
  Values nested{value};
  while (!layouts_.contains(nested.back()) && placements_.contains(nested.back()))
    nested.push_back(placements_.at(nested.back()).whole);
  if (const Value& root = nested.back(); !layouts_.contains(root)) {
    Layout layout{buffers_.activation(root), 0, Dims(order.size())};
    Expr stride = 1;
    for (size_t i = order.size(); i-- > 0;) {
      layout.strides[order[i]] = stride;
      stride = stride * root.shape()[order[i]];
    }
    pin(root, layout);
  }
  for (size_t i = nested.size() - 1; i-- > 0;) {
    Layout part = layouts_.at(nested[i + 1]);
    part.offset = part.offset_of(placements_.at(nested[i]).origin);
    pin(nested[i], part);
  }
  return layouts_.at(value);
}

const Layout& Layouts::operator[](const Value& value) {
  if (const auto found = layouts_.find(value); found != layouts_.end()) return found->second;
  if (!constants_.contains(value)) return resolve(value, iota_vector<size_t>(value.rank()));
  return layouts_[value] = Layout::row_major(buffers_.constant(value), value.shape());
}

}  // namespace gingham::codegen
