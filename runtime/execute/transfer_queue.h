#pragma once

#include <gingham/tensor.h>

#include <exception>
#include <optional>

#include "devices/device.h"
#include "support/tensor_pool.h"

namespace gingham::runtime {

/// A row-major tensor's pieces in device memory, which holds its elements as `stored`.
struct Transfer {
  DType dtype = DType::Float32, stored = DType::Float32;
  Shape shape;
  std::vector<devices::Binding> pieces;
};

/// A tensor in device memory of its own, which outlasts a run. Copies share the memory.
struct DeviceArray {
  /// For another type and shape, with no elements yet. The memory is this array's if it has room.
  DeviceArray resized(devices::Device& device, DType new_dtype, DType new_stored, Shape new_shape) const;
  /// The bytes that resized() allocates.
  size_t growth(DType new_stored, const Shape& new_shape) const;
  Transfer transfer() const;

  DType dtype = DType::Float32, stored = DType::Float32;
  Shape shape{0};
  std::vector<std::shared_ptr<devices::Buffer>> blocks;
};

/// A tensor on the host, or else on the device.
struct Operand {
  DType dtype() const { return array ? array->dtype : tensor.dtype(); }
  DType stored() const { return array ? array->stored : tensor.dtype(); }
  const Shape& shape() const { return array ? array->shape : tensor.shape(); }

  Tensor tensor;
  std::optional<DeviceArray> array;
};

std::vector<Operand> on_host(std::span<const Tensor> tensors);

/// Queues copies, and keeps the host memory that they use until they are done.
class TransferQueue {
 public:
  /// Downloads go into tensors from `pool`, if there is one.
  explicit TransferQueue(devices::Device& device, TensorPool* pool = nullptr)
      : device_(device), pool_(pool) {}
  TransferQueue(const TransferQueue&) = delete;
  TransferQueue& operator=(const TransferQueue&) = delete;
  /// After a failure, waits for what was queued.
  ~TransferQueue();

  void upload(const Operand& from, const Transfer& to);
  /// Both must store one type.
  void copy(const Transfer& from, const Transfer& to);
  /// `bytes` gets the elements as they are stored, by the end of the next download().
  void read(const Transfer& from, std::span<std::byte> bytes);
  /// Also waits for everything that was queued before.
  std::vector<Tensor> download(std::span<const Transfer> transfers);
  Tensor fetch(const Operand& operand);

 private:
  devices::Device& device_;
  TensorPool* pool_;
  const int exceptions_ = std::uncaught_exceptions();
  std::vector<Tensor> in_flight_;
};

}  // namespace gingham::runtime
