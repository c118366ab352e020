#include "api/rows.h"

#include <algorithm>

#include "support/fail.h"

namespace gingham {
namespace {

Shape with_rows(Shape shape, int64_t rows) {
  shape[0] = rows;
  return shape;
}

size_t row_bytes(const Tensor& tensor) {
  return tensor.bytes().size() / std::max<int64_t>(tensor.shape()[0], 1);
}

}  // namespace

std::optional<int64_t> common_rows(std::span<const Tensor> tensors) {
  std::optional<int64_t> rows;
  for (const Tensor& tensor : tensors) {
    if (tensor.shape().empty() || bits(tensor.dtype()) < 8 || (rows && *rows != tensor.shape()[0]))
      return std::nullopt;
    rows = tensor.shape()[0];
  }
  return rows;
}

std::vector<Tensor> take_rows(std::span<const Tensor> tensors, int64_t first, int64_t count) {
  std::vector<Tensor> parts;
  for (const Tensor& tensor : tensors) {
    const size_t stride = row_bytes(tensor);
    parts.push_back(Tensor::view(tensor.dtype(), with_rows(tensor.shape(), count),
                                 tensor.bytes().subspan(first * stride, count * stride),
                                 std::make_shared<Tensor>(tensor)));
  }
  return parts;
}

void RowCollector::add(std::span<const Tensor> part, int64_t count) {
  for (size_t i = 0; i < part.size(); ++i) {
    const Tensor& tensor = part[i];
    if (common_rows(part.subspan(i, 1)) != count ||
        (done_ > 0 && with_rows(tensor.shape(), rows_) != joined_[i].shape())) {
      fail("the batch cannot be run in parts: output '{}' has the shape {} for {} rows of input",
           outputs_[i].name, to_string(tensor.shape()), count);
    }
    if (done_ == 0)
      joined_.push_back(Tensor::uninitialized(tensor.dtype(), with_rows(tensor.shape(), rows_)));
    const size_t stride = row_bytes(tensor);
    std::ranges::copy(tensor.bytes().first(std::min(count, rows_ - done_) * stride),
                      joined_[i].mutable_bytes().data() + done_ * stride);
  }
  done_ += count;
}

}  // namespace gingham
