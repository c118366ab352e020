#include "runtime/execute/transfer_queue.h"

#include <gingham/error.h>

#include <algorithm>
#include <array>

#include "support/fail.h"
#include "support/sizes.h"

namespace gingham::runtime {
namespace {

devices::Buffer& writable(const devices::Binding& piece) {
  return const_cast<devices::Buffer&>(*piece.buffer);
}

}  // namespace

DeviceArray DeviceArray::resized(devices::Device& device, DType new_dtype, DType new_stored,
                                 Shape new_shape) const {
  DeviceArray result{new_dtype, new_stored, std::move(new_shape), blocks};
  const size_t needed = growth(new_stored, result.shape), most = device.target().limits.allocation_bytes;
  if (needed > 0) result.blocks.clear();
  for (size_t left = needed; left > 0; left -= std::min(left, most)) {
    result.blocks.push_back(device.allocate(std::min(left, most)));
  }
  return result;
}

size_t DeviceArray::growth(DType new_stored, const Shape& new_shape) const {
  size_t room = 0;
  for (const auto& block : blocks) room += block->size();
  const size_t needed = byte_count(new_stored, new_shape);
  // A size that has grown once tends to grow again, as a cache of keys does.
  return needed <= room ? 0 : needed + (room > 0 ? needed / 4 : 0);
}

Transfer DeviceArray::transfer() const {
  Transfer result{dtype, stored, shape};
  size_t left = byte_count(stored, shape);
  for (const auto& block : blocks) {
    if (left == 0) break;
    left -=
        result.pieces.emplace_back(devices::Binding{block.get(), 0, std::min(left, block->size())}).length;
  }
  return result;
}

std::vector<Operand> on_host(std::span<const Tensor> tensors) {
  std::vector<Operand> operands;
  for (const Tensor& tensor : tensors) operands.push_back({tensor});
  return operands;
}

TransferQueue::~TransferQueue() {
  if (std::uncaught_exceptions() == exceptions_) return;
  try {
    device_.wait();
  } catch (const DeviceError&) {  // The first failure is the one to report.
  }
}

void TransferQueue::upload(const Operand& from, const Transfer& to) {
  if (from.array && from.stored() == to.stored) return copy(from.array->transfer(), to);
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

void TransferQueue::copy(const Transfer& from, const Transfer& to) {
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

void TransferQueue::read(const Transfer& from, std::span<std::byte> bytes) {
  for (const devices::Binding& piece : from.pieces) {
    device_.read(*piece.buffer, piece.offset, bytes.first(piece.length));
    bytes = bytes.subspan(piece.length);
  }
}

std::vector<Tensor> TransferQueue::download(std::span<const Transfer> transfers) {
  std::vector<Tensor> tensors;
  for (const Transfer& transfer : transfers) {
    tensors.push_back(pool_ ? pool_->uninitialized(transfer.stored, transfer.shape)
                            : Tensor::uninitialized(transfer.stored, transfer.shape));
    const std::span<std::byte> bytes = tensors.back().mutable_bytes();
    in_flight_.push_back(tensors.back());
    read(transfer, bytes);
  }
  device_.wait();
  in_flight_.clear();
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = tensors[i].cast(transfers[i].dtype);
  return tensors;
}

Tensor TransferQueue::fetch(const Operand& operand) {
  return operand.array ? download(std::array{operand.array->transfer()})[0] : operand.tensor;
}

}  // namespace gingham::runtime
