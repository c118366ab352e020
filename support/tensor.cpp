#include <gingham/tensor.h>

#include <algorithm>
#include <cstring>

#include "support/fail.h"
#include "support/limits.h"
#include "support/numbers.h"
#include "support/tensor_pool.h"

namespace gingham {
namespace {

template <typename T>
T read(std::span<const std::byte> bytes, int64_t position) {
  T value;
  std::memcpy(&value, bytes.data() + position * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void write(std::span<std::byte> bytes, int64_t position, T value) {
  std::memcpy(bytes.data() + position * sizeof(T), &value, sizeof(T));
}

}  // namespace

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) {
    if (!text.empty()) text += 'x';
    text += size < 0 ? "?" : std::to_string(size);
  }
  return shape.empty() ? "scalar" : text;
}

size_t Tensor::describe(DType dtype, Shape shape) {
  dtype_ = dtype;
  shape_ = std::move(shape);
  size_ = 1;
  for (const int64_t size : shape_) {
    if (size < 0) fail("a tensor cannot have the negative size {}", size);
    if (__builtin_mul_overflow(size_, size, &size_) || size_ > kMostElements) {
      fail("a tensor of shape {} is too large", to_string(shape_));
    }
  }
  return ceil_div(size_ * bits(dtype), 8);
}

Tensor::Tensor(DType dtype, Shape shape) : Tensor(uninitialized(dtype, std::move(shape))) {
  std::ranges::fill(mutable_bytes(), std::byte{0});
}

Tensor Tensor::uninitialized(DType dtype, Shape shape) {
  Tensor tensor;
  const size_t count = tensor.describe(dtype, std::move(shape));
  const std::shared_ptr<std::byte[]> storage(new std::byte[count]);
  tensor.bytes_ = {storage.get(), count};
  tensor.owner_ = storage;
  return tensor;
}

Tensor Tensor::view(DType dtype, Shape shape, std::span<const std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  Tensor tensor;
  const size_t count = tensor.describe(dtype, std::move(shape));
  if (count != bytes.size()) {
    fail("a {} tensor of shape {} needs {} bytes, but there are {}", name(dtype), to_string(tensor.shape_),
         count, bytes.size());
  }
  tensor.bytes_ = bytes;
  tensor.owner_ = std::move(owner);
  tensor.borrowed_ = !TensorPool::lent(tensor.owner_);
  return tensor;
}

std::span<std::byte> Tensor::mutable_bytes() {
  if (borrowed_ || owner_.use_count() > 1) {
    Tensor copy = uninitialized(dtype_, shape_);
    std::ranges::copy(bytes_, const_cast<std::byte*>(copy.bytes_.data()));
    *this = std::move(copy);
  }
  return {const_cast<std::byte*>(bytes_.data()), bytes_.size()};
}

double Tensor::real(int64_t position) const {
  require_position(position);
  switch (dtype_) {
    case DType::Float32: return read<float>(bytes_, position);
    case DType::Float64: return read<double>(bytes_, position);
    case DType::Float16:
    case DType::BFloat16: return decode_16_bits(dtype_, read<uint16_t>(bytes_, position));
    case DType::UInt64: return static_cast<double>(read<uint64_t>(bytes_, position));
    default: return static_cast<double>(integer(position));
  }
}

int64_t Tensor::integer(int64_t position) const {
  require_position(position);
  if (is_float(dtype_)) return truncate_real(DType::Int64, real(position));
  switch (bits(dtype_)) {
    case 4: return wrap_integer(dtype_, read<uint8_t>(bytes_, position / 2) >> position % 2 * 4);
    case 8: return wrap_integer(dtype_, read<uint8_t>(bytes_, position));
    case 16: return wrap_integer(dtype_, read<uint16_t>(bytes_, position));
    case 32: return wrap_integer(dtype_, read<uint32_t>(bytes_, position));
    default: return read<int64_t>(bytes_, position);
  }
}

void Tensor::set_real(int64_t position, double value) {
  require_position(position);
  switch (dtype_) {
    case DType::Float32: return write(mutable_bytes(), position, static_cast<float>(value));
    case DType::Float64: return write(mutable_bytes(), position, value);
    case DType::Float16:
    case DType::BFloat16: return write(mutable_bytes(), position, encode_16_bits(dtype_, value));
    default: return set_integer(position, truncate_real(dtype_, value));
  }
}

void Tensor::set_integer(int64_t position, int64_t value) {
  require_position(position);
  if (is_float(dtype_)) return set_real(position, static_cast<double>(value));
  value = wrap_integer(dtype_, value);
  switch (bits(dtype_)) {
    case 4: {
      const int shift = static_cast<int>(position % 2 * 4);
      const int other_half = read<uint8_t>(bytes_, position / 2) & 0xf0 >> shift;
      return write(mutable_bytes(), position / 2, static_cast<uint8_t>(other_half | (value & 15) << shift));
    }
    case 8: return write(mutable_bytes(), position, static_cast<uint8_t>(value));
    case 16: return write(mutable_bytes(), position, static_cast<uint16_t>(value));
    case 32: return write(mutable_bytes(), position, static_cast<uint32_t>(value));
    default: return write(mutable_bytes(), position, value);
  }
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor result = *this;
  result.describe(dtype_, std::move(shape));
  result.require_size(size_);
  return result;
}

Tensor Tensor::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  Tensor result(dtype, shape_);
  const bool through_real = is_float(dtype_) || is_float(dtype);
  for (int64_t i = 0; i < size_; ++i) {
    if (through_real) {
      result.set_real(i, real(i));
    } else {
      result.set_integer(i, integer(i));
    }
  }
  return result;
}

void Tensor::require_size(size_t count) const {
  if (count != size_)
    fail("the shape {} has {} elements, but {} were given", to_string(shape_), size_, count);
}

void Tensor::require_type(DType dtype) const {
  if (dtype != dtype_) fail("the tensor holds {}, not {}; cast() converts it", name(dtype_), name(dtype));
  if (reinterpret_cast<uintptr_t>(bytes_.data()) % (bits(dtype) / 8) != 0) {
    fail("the tensor borrows bytes that are not aligned for {}; read them through bytes()", name(dtype));
  }
}

void Tensor::require_position(int64_t position) const {
  if (position < 0 || position >= size_)
    fail("position {} is outside a tensor of {} elements", position, size_);
}

}  // namespace gingham
