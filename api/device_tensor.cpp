#include "api/device_tensor_state.h"

namespace gingham {

DeviceTensor::State::~State() {
  const auto lock = owner->claim();
  array.blocks.clear();
}

DeviceTensor::DeviceTensor(Device device, const Tensor& tensor)
    : state_(new State{std::move(device.state_)}, DeleteWhileDriversLast()) {
  write(tensor);
}

DType DeviceTensor::dtype() const {
  const auto lock = state_->owner->claim();
  return state_->array.dtype;
}

Shape DeviceTensor::shape() const {
  const auto lock = state_->owner->claim();
  return state_->array.shape;
}

Tensor DeviceTensor::read() const {
  const auto lock = state_->owner->claim();
  return runtime::TransferQueue(*state_->owner->device).fetch({.array = state_->array});
}

void DeviceTensor::write(const Tensor& tensor) const {
  const auto lock = state_->owner->claim();
  devices::Device& device = *state_->owner->device;
  const runtime::DeviceArray array =
      state_->array.resized(device, tensor.dtype(), tensor.dtype(), tensor.shape());
  runtime::TransferQueue queue(device);
  queue.upload({tensor}, array.transfer());
  device.wait();
  state_->array = array;
}

}  // namespace gingham
