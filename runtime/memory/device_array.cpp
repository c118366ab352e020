#include "runtime/memory/device_array.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace gingham::runtime {

void DeviceArray::resize(devices::Device& device, DType new_dtype, DType new_stored, Shape new_shape) {
  const size_t needed = growth(new_stored, new_shape),
               most = std::bit_floor<size_t>(device.target().limits.allocation_bytes);
  auto kept = std::exchange(*this, {}).blocks;
  if (needed > 0) kept.clear();
  for (size_t left = needed; left > 0; left -= std::min(left, most))
    kept.push_back(device.allocate(std::min(left, most)));
  *this = {new_dtype, new_stored, std::move(new_shape), std::move(kept)};
}

int64_t DeviceArray::growth(DType new_stored, const Shape& new_shape) const {
  // Kernels read and write whole vectors, and no binding may be empty.
  constexpr int64_t kVectorBytes = 64;
  int64_t room = 0;
  for (const auto& block : blocks) room += static_cast<int64_t>(block->size());
  const int64_t needed = std::max<int64_t>(byte_count(new_stored, new_shape), 1);
  // A size that has grown once tends to grow again, as a key-value cache does.
  return needed <= room ? 0 : round_up(needed + (room > 0 ? needed / 4 : 0), kVectorBytes);
}

devices::Binding DeviceArray::at(size_t offset) const {
  const devices::Buffer& block = *blocks[offset / blocks[0]->size()];
  offset %= blocks[0]->size();
  return {&block, offset, block.size() - offset};
}

DeviceView DeviceArray::view() const {
  DeviceView view{dtype, stored, shape};
  const size_t bytes = byte_count(stored, shape), row = pitch == 0 ? bytes : row_bytes;
  for (size_t done = 0; done < bytes;) {
    devices::Binding& piece = view.pieces.emplace_back(at(done / row * pitch + done % row));
    done += piece.length = std::min(piece.length, row - done % row);
  }
  return view;
}

std::vector<Operand> on_host(std::span<const Tensor> tensors) {
  std::vector<Operand> operands;
  for (const Tensor& tensor : tensors) operands.push_back({tensor});
  return operands;
}

void Variable::assign(Operand output) {
  // After an append, the old value is a part of the new one.
  const bool appended = output.array && output.array->pitch != 0;
  spare = value.array && !appended ? std::move(*value.array) : DeviceArray();
  value = std::move(output);
  ++version;
}

}  // namespace gingham::runtime
