#pragma once

#include <gingham/tensor.h>

#include <algorithm>
#include <optional>

#include "devices/device.h"
#include "support/sizes.h"

namespace gingham::runtime {

/// Where a row-major tensor lies in device memory: `pieces`, laid end to end, hold its elements as `stored`.
struct DeviceView {
  DType dtype = DType::Float32, stored = DType::Float32;
  Shape shape;
  std::vector<devices::Binding> pieces;
};

/// A tensor in device memory of its own, outside the arena, so it outlasts a run. Copies share the memory.
struct DeviceArray {
  /// Gives the array another type and shape, with unspecified elements. It keeps its memory if that is large
  /// enough.
  void resize(devices::Device& device, DType new_dtype, DType new_stored, Shape new_shape);
  /// The bytes that resize() would allocate.
  int64_t growth(DType new_stored, const Shape& new_shape) const;
  /// The block that holds byte `offset`, from there to its end.
  devices::Binding at(size_t offset) const;
  DeviceView view() const;
  /// Whether there are no gaps between the elements, so that any kernel can read them where they are.
  bool is_dense() const { return pitch == 0 || byte_count(stored, shape) <= row_bytes; }

  DType dtype = DType::Float32, stored = DType::Float32;
  Shape shape{0};
  /// All but the last have one size, a power of two, so no bank of a kernel's tensor straddles two.
  std::vector<std::shared_ptr<devices::Buffer>> blocks;
  /// An array that runs append to has room to grow: its elements lie in rows of `row_bytes`, which start
  /// `pitch` bytes apart. Both are 0 for any other.
  int64_t row_bytes = 0, pitch = 0;
};

/// Fills the blocks with NaN, so that a test sees an element that no kernel wrote.
template <typename Blocks>
void poison(devices::Device& device, const Blocks& blocks) {
  for (const auto& block : blocks) {
    if (!block) continue;
    device.fill(*block, 0, block->size(),
                [](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{0xff}); });
  }
}

/// An input or an output of a run: a tensor on the host, or else an array on the device.
struct Operand {
  DType dtype() const { return array ? array->dtype : tensor.dtype(); }
  DType stored() const { return array ? array->stored : tensor.dtype(); }
  const Shape& shape() const { return array ? array->shape : tensor.shape(); }

  Tensor tensor;
  std::optional<DeviceArray> array;
};

std::vector<Operand> on_host(std::span<const Tensor> tensors);

/// A value that runs read and replace, such as a layer's state or a DeviceTensor. A run writes into `spare`,
/// so one that fails leaves `value` as it was.
struct Variable {
  /// Takes the output of a run that has succeeded. The old value's memory becomes the spare.
  void assign(Operand output);

  Operand value;
  DeviceArray spare;
  /// Counts the changes of the value.
  uint64_t version = 0;
};

}  // namespace gingham::runtime
