#pragma once

#include <gingham/dtype.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gingham {

using Shape = std::vector<int64_t>;

/// "1x224x224x3"; "?" for a negative size and "scalar" for no axes.
GINGHAM_API std::string to_string(const Shape& shape);

/// A dense row-major array in host memory. Copies share their elements until one of them is written to.
class GINGHAM_API Tensor {
 public:
  /// An empty float32 vector.
  Tensor() = default;

  /// Zeros.
  Tensor(DType dtype, Shape shape);

  /// A copy of `values`, which must fill `shape`.
  template <typename T>
  Tensor(Shape shape, const std::vector<T>& values) : Tensor(dtype_of<T>(), std::move(shape)) {
    require_size(values.size());
    std::copy(values.begin(), values.end(), mutable_values<T>().begin());
  }

  /// Elements that are unspecified until written.
  static Tensor uninitialized(DType dtype, Shape shape);

  /// Borrows `bytes`, which need not be aligned, and keeps `owner` alive for them. They are never written to.
  static Tensor view(DType dtype, Shape shape, std::span<const std::byte> bytes,
                     std::shared_ptr<const void> owner = {});

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  int64_t size() const { return size_; }

  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<std::byte> mutable_bytes();

  /// Throws unless T is the tensor's type and the elements are aligned for it.
  template <typename T>
  std::span<const T> values() const {
    require_type(dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes_.data()), static_cast<size_t>(size_)};
  }
  template <typename T>
  std::span<T> mutable_values() {
    T* first = reinterpret_cast<T*>(mutable_bytes().data());
    return {first, values<T>().size()};
  }

  /// One element by its row-major position, converted from or to the tensor's type.
  double real(int64_t position) const;
  int64_t integer(int64_t position) const;
  void set_real(int64_t position, double value);
  void set_integer(int64_t position, int64_t value);

  /// The same elements under another shape of the same size.
  Tensor reshaped(Shape shape) const;
  /// Converted as by NumPy's `astype`.
  Tensor cast(DType dtype) const;

 private:
  /// Sets the type and the shape, and returns the bytes that they need.
  size_t describe(DType dtype, Shape shape);
  void require_size(size_t count) const;
  void require_type(DType dtype) const;
  void require_position(int64_t position) const;

  DType dtype_ = DType::Float32;
  Shape shape_{0};
  int64_t size_ = 0;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  bool borrowed_ = false;
};

}  // namespace gingham
