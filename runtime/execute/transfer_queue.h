#pragma once

#include <exception>

#include "runtime/memory/device_array.h"
#include "support/tensor_pool.h"

namespace gingham::runtime {

/// Queues copies between the host and a device, and keeps their host memory alive until they are done.
class TransferQueue {
 public:
  /// Downloads go into tensors from `pool`, if there is one.
  explicit TransferQueue(devices::Device& device, TensorPool* pool = nullptr)
      : device_(device), pool_(pool) {}
  TransferQueue(const TransferQueue&) = delete;
  TransferQueue& operator=(const TransferQueue&) = delete;
  /// After a failure, waits for what was queued.
  ~TransferQueue();

  void upload(const Operand& from, const DeviceView& to);
  /// The memory behind `to`, which may be a view, gets the elements as they are stored by the end of the next
  /// download().
  void read(const DeviceView& from, const Tensor& to);
  /// Also waits for everything that was queued before.
  std::vector<Tensor> download(std::span<const DeviceView> views);
  /// Gives a variable a new value on the device, in its present memory if that is large enough.
  void write(const Tensor& tensor, Variable& to);
  /// The operand as a tensor on the host.
  Tensor fetch(const Operand& operand);

 private:
  void copy(const DeviceView& from, const DeviceView& to);

  devices::Device& device_;
  TensorPool* pool_;
  const int exceptions_ = std::uncaught_exceptions();
  std::vector<Tensor> in_flight_;
};

}  // namespace gingham::runtime
