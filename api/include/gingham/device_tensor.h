#pragma once

#include <gingham/device.h>
#include <gingham/tensor.h>

namespace gingham {

/// A tensor that stays in a device's memory between runs: a key-value cache, a parameter, or what one model
/// hands to the next. Kernels read and write it where it is. It is a handle, so copies are the same tensor.
/// See Session::run_on_device().
class GINGHAM_API DeviceTensor {
 public:
  /// Without `tensor`, it is empty until a run or write() fills it.
  explicit DeviceTensor(Device device, const Tensor& tensor = {});

  /// The type of its elements. A run or write() may change it.
  DType dtype() const;
  /// Its present shape.
  Shape shape() const;

  /// Copies the elements to the host.
  Tensor read() const;
  /// Copies `tensor` to the device, and takes its type and shape.
  void write(const Tensor& tensor) const;

  struct State;

 private:
  friend class Session;
  std::shared_ptr<State> state_;
};

}  // namespace gingham
