#pragma once

#include "codegen/fusion/fuse.h"
#include "codegen/memory/buffers.h"

namespace gingham::codegen {

/// Where a tensor's elements are: at offset + Σ index · stride of a buffer.
struct Layout {
  int buffer = 0;
  Expr offset;
  Dims strides;

  static Layout row_major(int buffer, const Dims& shape, const Expr& offset = 0);
  Expr offset_of(const Dims& index) const;
};

/// Adds a buffer for `copies` tensors of a type, and returns the row-major layout of the first.
inline Layout new_layout(Buffers& buffers, const TensorType& type,
                         Buffer::Kind kind = Buffer::Kind::Activation, int copies = 1) {
  return Layout::row_major(buffers.add(kind, type.dtype, product(type.shape) * copies), type.shape);
}

/// The layouts of one graph's tensors.
class Layouts {
 public:
  Layouts(Buffers& buffers, const Constants& constants, std::unordered_map<Value, Placement> placements)
      : buffers_(buffers), constants_(constants), placements_(std::move(placements)) {}

  void pin(const Value& value, Layout layout) { layouts_[value] = std::move(layout); }
  /// A new tensor in local memory, row-major, with `padding` elements after each index of dimension `padded`.
  Value add_tile(DType dtype, const Dims& shape, size_t padded = 0, int64_t padding = 0);

  /// The same for float32 values that are all exact in float16, and are stored so.
  Value add_half_tile(const Dims& shape, size_t padded, int64_t padding);

  /// Lays out a store's target, if it has no layout yet, so that its memory runs in the order of `axes`.
  void choose(const Stage::Store& store, const Axes& axes);

  bool has_layout(const Value& value) const { return layouts_.contains(value); }
  const Layout& operator[](const Value& value);
  Expr offset_of(const Expr& load) { return (*this)[loaded(load)].offset_of(load.args()); }
  const Buffer& buffer_of(const Value& value) { return buffers_[(*this)[value].buffer]; }
  Buffers& buffers() const { return buffers_; }

 private:
  /// `order` lists the tensor's dimensions, outermost first.
  const Layout& resolve(const Value& value, const std::vector<size_t>& order);

  Buffers& buffers_;
  const Constants& constants_;
  std::unordered_map<Value, Placement> placements_;
  std::unordered_map<Value, Layout> layouts_;
};

/// What the passes after fusion work with.
struct Context {
  const Target& target;
  Constants& constants;
  Layouts& layouts;
};

}  // namespace gingham::codegen
