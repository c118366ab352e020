#include "api/device_tensor_state.h"
#include "runtime/execute/transfer_queue.h"

namespace gingham {

DeviceTensor::DeviceTensor(Device device, const Tensor& tensor)
    : state_(new State{std::move(device.state_)}, DeleteWhileDriversLast()) {
  write(tensor);
}

DType DeviceTensor::dtype() const {
  const auto lock = state_->owner->claim();
  return state_->variable.value.dtype();
}

Shape DeviceTensor::shape() const {
  const auto lock = state_->owner->claim();
  return state_->variable.value.shape();
}

Tensor DeviceTensor::read() const {
  const auto lock = state_->owner->claim();
  return runtime::TransferQueue(*state_->owner->device).fetch(state_->variable.value);
}

void DeviceTensor::write(const Tensor& tensor) const {
  const auto lock = state_->owner->claim();
  runtime::TransferQueue(*state_->owner->device).write(tensor, state_->variable);
}

}  // namespace gingham
