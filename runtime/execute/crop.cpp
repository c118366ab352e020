#include "runtime/execute/crop.h"

#include <algorithm>
#include <cstring>

namespace gingham::runtime {
namespace {

/// Elements that follow each other both in a tensor and in a tile of it.
struct Run {
  int64_t in_whole = 0, in_tile = 0, length = 0;
};

std::vector<Run> common_runs(const Shape& shape, const codegen::Box& box, const codegen::PerGridAxis& tile) {
  std::vector<Run> runs{{0, 0, 1}};
  int64_t whole_stride = 1, tile_stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    const int64_t start = box[i].start_at(tile), first = std::max<int64_t>(start, 0),
                  end = std::min(start + box[i].size, shape[i]);
    if (first >= end) return {};
    if (runs[0].length == whole_stride && whole_stride == tile_stride) {
      runs = {{first * whole_stride, (first - start) * tile_stride, (end - first) * whole_stride}};
    } else {
      std::vector<Run> repeated;
      for (int64_t at = first; at < end; ++at) {
        for (const Run& run : runs)
          repeated.push_back(
              {run.in_whole + at * whole_stride, run.in_tile + (at - start) * tile_stride, run.length});
      }
      runs = std::move(repeated);
    }
    whole_stride *= shape[i];
    tile_stride *= box[i].size;
  }
  return runs;
}

void copy(const Tensor& from, int64_t source, Tensor& to, int64_t target, int64_t length) {
  const int64_t size = bits(from.dtype()) / 8;
  if (size > 0) {
    std::memcpy(to.mutable_bytes().data() + target * size, from.bytes().data() + source * size,
                length * size);
  } else {
    for (int64_t i = 0; i < length; ++i) to.set_integer(target + i, from.integer(source + i));
  }
}

}  // namespace

Tensor crop(const Tensor& whole, const codegen::Box& box, const codegen::PerGridAxis& tile,
            TensorPool& pool) {
  if (box == codegen::whole_box(whole.shape())) return whole;
  Shape shape;
  int64_t count = 1, covered = 0;
  for (const codegen::Span& span : box) count *= shape.emplace_back(span.size);
  const std::vector<Run> runs = common_runs(whole.shape(), box, tile);
  for (const Run& run : runs) covered += run.length;
  if (const int64_t size = bits(whole.dtype()) / 8; size > 0 && runs.size() == 1 && covered == count)
    return Tensor::view(whole.dtype(), shape, whole.bytes().subspan(runs[0].in_whole * size, count * size));
  Tensor part = pool.uninitialized(whole.dtype(), shape);
  if (covered < count) std::ranges::fill(part.mutable_bytes(), std::byte{0});
  for (const Run& run : runs) copy(whole, run.in_whole, part, run.in_tile, run.length);
  return part;
}

void paste(Tensor& whole, const codegen::Box& box, const codegen::PerGridAxis& tile, const Tensor& part) {
  for (const Run& run : common_runs(whole.shape(), box, tile))
    copy(part, run.in_tile, whole, run.in_whole, run.length);
}

}  // namespace gingham::runtime
