#pragma once

#include <gingham/device.h>
#include <gingham/tensor.h>

namespace gingham {

/// A tensor that stays in a device's memory between runs: a KV cache, a recurrent state, or what one model
/// hands to the next. It is a handle, so copies are the same tensor. See Session::run_on_device().
class GINGHAM_API DeviceTensor {
 public:
  /// Without `tensor`, it is empty until a run or write() fills it.
  explicit DeviceTensor(Device device, const Tensor& tensor = {});

  DType dtype() const;
  Shape shape() const;

  /// Copies to the host, and from it. The tensor takes the type and the shape of what is written.
  Tensor read() const;
  void write(const Tensor& tensor) const;

  struct State;

 private:
  friend class Session;
  std::shared_ptr<State> state_;
};

}  // namespace gingham
