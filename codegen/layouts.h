#pragma once

#include "codegen/fuse.h"
#include "codegen/precision.h"

namespace gingham::codegen {

/// A stretch of memory that holds elements of one type.
struct Buffer {
  enum class Kind {
    Activation,
    /// Written by the host or the weights' loader, never by a kernel.
    Input,
    Constant,
    /// A tile in one work-group's local memory.
    Local,
  };

  Kind kind;
  DType stored;
  Expr elements;
  /// A constant's elements, in row-major order.
  Value recipe;
  /// A buffer too large for one binding is split into banks of this many elements, each bound on its own.
  int64_t bank_elements = 0;
  int banks = 1;
  /// For float16 activations: the flag that a kernel raises when a value is too large for them.
  std::optional<int> flag;
};

/// The type that kernels compute a tensor's elements in: 32 bits at least, and 64 only if the device has
/// them.
DType computed_type(DType dtype, const Target& target);

/// All the buffers of a program.
class Buffers {
 public:
  Buffers(const Target& target, Storage storage) : target_(target), narrowing_(std::move(storage)) {}

  /// Each graph is studied before its tensors get buffers.
  void study(const Values& values) { narrowing_.study(values); }
  const Storage& storage() const { return narrowing_.storage(); }

  int add(Buffer::Kind kind, DType dtype, const Expr& elements);
  int add_stored(Buffer::Kind kind, DType stored, const Expr& elements);
  /// A new buffer for a tensor that passes between kernels, of 16 bits if the storage says so.
  int activation(const Value& value);
  /// The buffer of a constant, made at its first use.
  int constant(const Value& value);

  const Buffer& operator[](int id) const { return all_[id]; }
  const std::vector<Buffer>& all() const { return all_; }

  /// The layers whose results are stored as float16. Layer i has the flag i % kFlags in the buffer flags().
  const std::vector<std::string>& watched() const { return watched_; }
  int flags() const { return flags_; }
  static constexpr int kFlags = 1024;

 private:
  const Target& target_;
  Narrowing narrowing_;
  std::vector<std::string> watched_;
  int flags_ = 0;
  std::vector<Buffer> all_;
  std::unordered_map<Value, int> constants_;
};

/// Where a tensor's elements are: at offset + Σ index · stride of a buffer.
struct Layout {
  int buffer = 0;
  Expr offset;
  Dims strides;

  static Layout row_major(int buffer, const Dims& shape, const Expr& offset = 0);
  Expr offset_of(const Dims& index) const;
};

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
  const Buffers& buffers() const { return buffers_; }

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
