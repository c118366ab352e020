#include "runtime/execute/transfer_queue.h"

#include <gingham/error.h>

#include <algorithm>
#include <array>

#include "support/fail.h"

namespace gingham::runtime {
namespace {

devices::Buffer& writable(const devices::Binding& piece) {
  return const_cast<devices::Buffer&>(*piece.buffer);
}

}  // namespace

TransferQueue::~TransferQueue() {
  if (std::uncaught_exceptions() == exceptions_) return;
  try {
    device_.wait();
  } catch (const DeviceError&) {  // The first failure is the one to report.
  }
}

void TransferQueue::upload(const Operand& from, const DeviceView& to) {
  if (from.array && from.stored() == to.stored) return copy(from.array->view(), to);
  const Tensor given = fetch(from), tensor = given.cast(to.stored);
  const bool narrowed = !is_float(given.dtype()) && bits(given.dtype()) == 64 && bits(to.stored) == 32;
  for (int64_t i = 0; narrowed && i < given.size(); ++i) {
    if (tensor.integer(i) != given.integer(i))
      fail("an input holds {}, and the device has no 64-bit integers; choose another", given.integer(i));
  }
  std::span<const std::byte> bytes = in_flight_.emplace_back(tensor).bytes();
  for (const devices::Binding& piece : to.pieces) {
    device_.write(writable(piece), piece.offset, bytes.first(piece.length));
    bytes = bytes.subspan(piece.length);
  }
}

void TransferQueue::copy(const DeviceView& from, const DeviceView& to) {
  auto target = to.pieces.begin();
  size_t filled = 0;
  for (const devices::Binding& source : from.pieces) {
    for (size_t taken = 0; taken < source.length;) {
      const size_t length = std::min(source.length - taken, target->length - filled);
      device_.copy(*source.buffer, source.offset + taken, writable(*target), target->offset + filled, length);
      taken += length;
      filled += length;
      if (filled < target->length) continue;
      ++target;
      filled = 0;
    }
  }
}

void TransferQueue::read(const DeviceView& from, const Tensor& to) {
  std::span bytes(const_cast<std::byte*>(in_flight_.emplace_back(to).bytes().data()), to.bytes().size());
  for (const devices::Binding& piece : from.pieces) {
    device_.read(*piece.buffer, piece.offset, bytes.first(piece.length));
    bytes = bytes.subspan(piece.length);
  }
}

std::vector<Tensor> TransferQueue::download(std::span<const DeviceView> views) {
  std::vector<Tensor> tensors;
  for (const DeviceView& view : views) {
    tensors.push_back(pool_ ? pool_->uninitialized(view.stored, view.shape)
                            : Tensor::uninitialized(view.stored, view.shape));
    read(view, tensors.back());
  }
  device_.wait();
  in_flight_.clear();
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = tensors[i].cast(views[i].dtype);
  return tensors;
}

void TransferQueue::write(const Tensor& tensor, Variable& to) {
  ++to.version;
  DeviceArray array = to.value.array.value_or(DeviceArray());
  array.resize(device_, tensor.dtype(), tensor.dtype(), tensor.shape());
  upload({tensor}, array.view());
  device_.wait();
  to.value.array = std::move(array);
}

Tensor TransferQueue::fetch(const Operand& operand) {
  return operand.array ? download(std::array{operand.array->view()})[0] : operand.tensor;
}

}  // namespace gingham::runtime
