#include "api/batch_split.h"

#include <algorithm>
#include <numeric>

#include "frontend/model.h"
#include "frontend/shape_inference.h"
#include "ir/build.h"

namespace gingham {
namespace {

Shape with_size(Shape shape, int dim, int64_t size) {
  shape[dim] = size;
  return shape;
}

size_t row_bytes(const Tensor& tensor) {
  return tensor.bytes().size() / std::max<int64_t>(tensor.shape()[0], 1);
}

/// Repeats the last row, as a row of zeros might be one that the model refuses.
Tensor padded(const Tensor& tensor, int64_t rows) {
  Tensor result = Tensor::uninitialized(tensor.dtype(), with_size(tensor.shape(), 0, rows));
  std::byte* end = std::ranges::copy(tensor.bytes(), result.mutable_bytes().data()).out;
  for (int64_t row = tensor.shape()[0]; row < rows; ++row)
    end = std::ranges::copy(tensor.bytes().last(row_bytes(tensor)), end).out;
  return result;
}

/// Lowers the model with a symbol for a free number of rows, and follows the rows through its graph.
std::vector<std::optional<codegen::RowPlace>> follow(const Model& model, std::span<const Tensor> tensors,
                                                     const BatchInputs& given, const ir::Expr& rows) {
  codegen::Batch batch{rows};
  ir::Values inputs;
  for (size_t i = 0; i < tensors.size(); ++i) {
    ir::Dims shape = ir::to_dims(tensors[i].shape());
    if (given.has_rows[i]) shape[0] = rows;
    const TensorInfo& input = model.info().inputs[i];
    inputs.push_back(ir::input(input.name, {input.dtype, shape}));
    if (given.has_rows[i]) batch.inputs.push_back(inputs[i]);
  }
  frontend::ShapeTrace trace(inputs);
  ir::Values outputs = model.definition().lower(trace);
  const size_t count = outputs.size();
  for (const ir::Trace::StateVariable& state : trace.states()) {
    if (state.before.rank() == 0 && !is_float(state.before.dtype())) {
      batch.counters.push_back(state.before);
      continue;
    }
    // Each batch of a stateful model goes on from the one before it, row by row.
    if (!given.fixed || given.rows % *given.fixed != 0)
      fail("the model keeps a state for each row, so it takes only whole batches");
    if (state.before.rank() > 0 && state.before.dim(0) == rows) batch.inputs.push_back(state.before);
    outputs.push_back(state.after);
  }
  auto places = codegen::follow_rows(outputs, batch);
  places.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (places[i] && bits(outputs[i].dtype()) < 8) fail("an output packs several elements into a byte");
  }
  return places;
}

RowUse examine(const Model& model, std::span<const Tensor> inputs, const BatchInputs& batch) {
  // A model that takes a single row has no others to mix it with.
  if (batch.fixed == 1)
    return {.outputs = {model.info().outputs.size(), codegen::RowPlace{}}, .one_row = true};
  const auto symbols = std::make_shared<ir::Symbols>();
  RowUse use;
  try {
    use.outputs = follow(model, inputs, batch, batch.fixed ? *batch.fixed : symbols->add(batch.rows, 1));
  } catch (const Error& error) {
    use.obstacle = error.what();  // If it is the inputs that are at fault, running them whole says so.
  }
  use.guards = *symbols;
  return use;
}

}  // namespace

std::vector<Tensor> take_rows(std::span<const Tensor> tensors, int64_t first, int64_t count) {
  std::vector<Tensor> parts;
  for (const Tensor& tensor : tensors) {
    const size_t stride = row_bytes(tensor);
    parts.push_back(Tensor::view(tensor.dtype(), with_size(tensor.shape(), 0, count),
                                 tensor.bytes().subspan(first * stride, count * stride),
                                 std::make_shared<Tensor>(tensor)));
  }
  return parts;
}

BatchInputs::BatchInputs(const ModelInfo& info, std::span<const Tensor> inputs) : has_rows(inputs.size()) {
  if (inputs.size() != info.inputs.size()) return;
  // The first size that the model declares, or -1; absent for an input that cannot be cut.
  const auto declared = [&](size_t i) -> std::optional<int64_t> {
    const std::optional<Shape>& shape = info.inputs[i].shape;
    const size_t rank = inputs[i].shape().size();
    if (rank == 0 || (shape && shape->size() != rank) || bits(inputs[i].dtype()) < 8) return {};
    return shape ? shape->front() : -1;
  };
  for (size_t i = 0; i < inputs.size() && !fixed; ++i) {
    const std::optional<int64_t> size = declared(i);
    if (size > 0 && size != inputs[i].shape()[0]) fixed = size;
    if (fixed || (size == -1 && rows <= 1)) rows = inputs[i].shape()[0];
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    has_rows[i] = (declared(i) == -1 || declared(i) == fixed.value_or(-1)) && inputs[i].shape()[0] == rows;
}

std::vector<Tensor> BatchInputs::take(std::span<const Tensor> inputs, int64_t first, int64_t count,
                                      int64_t size) const {
  std::vector<Tensor> parts(inputs.begin(), inputs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!has_rows[i]) continue;
    parts[i] = take_rows(inputs.subspan(i, 1), first, count)[0];
    if (count < size) parts[i] = padded(parts[i], size);
  }
  return parts;
}

std::shared_ptr<const RowUse> RowUses::find(const Model& model, std::span<const Tensor> inputs,
                                            const BatchInputs& batch) {
  constexpr size_t kMostKept = 1024;
  // A fixed batch asks no more of the number of rows than whether its last part is whole.
  const int64_t mark = batch.fixed && batch.rows % *batch.fixed != 0 ? -2 : -1;
  std::vector<Shape> shapes;
  for (size_t i = 0; i < inputs.size(); ++i)
    shapes.push_back(batch.has_rows[i] ? with_size(inputs[i].shape(), 0, mark) : inputs[i].shape());
  const std::lock_guard lock(mutex_);
  if (known_.size() >= kMostKept) known_.clear();
  std::shared_ptr<const RowUse>& use = known_[shapes];
  if (!use || (!batch.fixed && !use->guards.admits({&batch.rows, 1})))
    use = std::make_shared<const RowUse>(examine(model, inputs, batch));
  return use;
}

void RowCollector::add(std::span<const Tensor> part, int64_t count, int64_t size) {
  for (size_t i = 0; i < part.size(); ++i) {
    const Tensor& tensor = part[i];
    if (!use_.outputs[i]) {
      if (done_ == 0) joined_.push_back(tensor);
      continue;
    }
    const auto [dim, stride] = *use_.outputs[i];
    const Shape& shape = tensor.shape();
    if (shape.empty() || bits(tensor.dtype()) < 8 || (use_.one_row && shape[0] != 1) ||
        (done_ > 0 && with_size(shape, dim, shape[dim] / size * rows_) != joined_[i].shape())) {
      fail("the batch cannot be run in parts: output '{}' has the shape {} for {} rows of input",
           info_.outputs[i].name, to_string(shape), size);
    }
    if (done_ == 0)
      joined_.push_back(
          Tensor::uninitialized(tensor.dtype(), with_size(shape, dim, shape[dim] / size * rows_)));
    const int64_t row = std::accumulate(shape.begin() + dim + 1, shape.end(),
                                        stride * bits(tensor.dtype()) / 8, std::multiplies());
    std::byte* to = joined_[i].mutable_bytes().data() + done_ * row;
    for (size_t at = 0; at < tensor.bytes().size(); at += size * row, to += rows_ * row)
      std::ranges::copy(tensor.bytes().subspan(at, count * row), to);
  }
  done_ += count;
}

}  // namespace gingham
