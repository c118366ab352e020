#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gingham/model.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "frontend/carry.h"
#include "frontend/gingham_file/model_file.h"
#include "frontend/onnx/file.h"
#include "frontend/weight_files.h"
#include "support/error_context.h"
#include "support/limits.h"
#include "support/text.h"

namespace gingham {
namespace {

std::string input_names(const ModelInfo& info) {
  std::vector<std::string> names;
  for (const TensorInfo& input : info.inputs) names.push_back(fmt::format("'{}'", input.name));
  return names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "));
}

const TensorInfo& input_at(const ModelInfo& info, size_t position) {
  if (position >= info.inputs.size())
    fail("there is no input at position {}; the inputs are {}", position, input_names(info));
  return info.inputs[position];
}

bool fits(const Shape& shape, const Shape& declared) {
  return std::ranges::equal(shape, declared,
                            [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; });
}

/// The common conversions, at the speed of memory. Absent if a value would become infinite.
template <typename T>
std::optional<Tensor> quickly_to_float(const Tensor& given) {
  Tensor result = Tensor::uninitialized(DType::Float32, given.shape());
  const std::byte* from = given.bytes().data();
  bool finite = true;
  for (float& to : result.mutable_values<float>()) {
    T value;
    std::memcpy(&value, from, sizeof value);
    from += sizeof value;
    to = static_cast<float>(value);
    finite &= !std::isinf(to);
  }
  return finite ? std::optional(std::move(result)) : std::nullopt;
}

Tensor fit_type(const Tensor& given, const TensorInfo& input) {
  if (input.dtype == DType::Float32 && (given.dtype() == DType::Float64 || given.dtype() == DType::UInt8)) {
    auto result =
        is_float(given.dtype()) ? quickly_to_float<double>(given) : quickly_to_float<uint8_t>(given);
    if (result) return std::move(*result);
  }
  Tensor converted = given.cast(input.dtype);
  const bool rounds = is_float(given.dtype()) && is_float(input.dtype);
  for (int64_t i = 0; i < given.size(); ++i) {
    const double before = given.real(i), after = converted.real(i);
    // Past 2^53, an integer may have lost digits in `before` already.
    const bool has_all_digits = is_float(given.dtype()) || !is_float(input.dtype) ||
                                std::abs(before) < 0x1p53 ||
                                given.integer(i) % (int64_t{1} << (std::ilogb(before) - 52)) == 0;
    if (rounds ? std::isinf(before) == std::isinf(after) : before == after && has_all_digits) continue;
    fail("input '{}' expects {}, but got {} with the value {}, which {} cannot hold", input.name,
         name(input.dtype), name(given.dtype()), before, name(input.dtype));
  }
  return converted;
}

}  // namespace

Model::Model(std::shared_ptr<const frontend::Model> definition, std::string source)
    : definition_(std::move(definition)), source_(std::move(source)) {}

const ModelInfo& Model::info() const { return definition_->info; }

size_t Model::input_position(std::string_view name) const {
  const auto found = std::ranges::find(info().inputs, name, &TensorInfo::name);
  if (found == info().inputs.end())
    fail("{}: there is no input '{}'; the inputs are {}", source_, name, input_names(info()));
  return found - info().inputs.begin();
}

Shape Model::fit_shape(size_t position, const Shape& given) const {
  const TensorInfo& input = input_at(info(), position);
  if (!input.shape || fits(given, *input.shape)) return given;
  const Shape& declared = *input.shape;
  if (declared.empty() && given == Shape{1}) return {};
  const bool single_channel = !declared.empty() && declared.back() == 1;
  for (const auto& [batch, channel] : {std::pair{true, false}, {false, true}, {true, true}}) {
    Shape shape = given;
    if (batch) shape.insert(shape.begin(), 1);
    if (channel) shape.push_back(1);
    if ((single_channel || !channel) && fits(shape, declared)) return shape;
  }
  fail("input '{}' expects the shape {}, but got {}", input.name, to_string(declared), to_string(given));
}

Tensor Model::fit_input(size_t position, Tensor tensor) const {
  const TensorInfo& input = input_at(info(), position);
  if (input.shape && !fits(tensor.shape(), *input.shape))
    tensor = tensor.reshaped(fit_shape(position, tensor.shape()));
  return tensor.dtype() == input.dtype ? std::move(tensor) : fit_type(tensor, input);
}

std::vector<Tensor> Model::fit_inputs(std::vector<Tensor> tensors) const {
  naming(source_, [&] {
    if (const size_t count = info().inputs.size(); tensors.size() != count) {
      fail("the model takes {} input{} ({}), but got {}", count, count == 1 ? "" : "s", input_names(info()),
           tensors.size());
    }
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = fit_input(i, std::move(tensors[i]));
  });
  return tensors;
}

Tensor Model::sample_input(size_t position, const std::optional<Shape>& shape, uint64_t seed) const {
  constexpr int64_t kFreeSize = 64;
  const TensorInfo& input = input_at(info(), position);
  if (!shape && !input.shape)
    fail("{}: input '{}' may have any rank, so it needs a shape", source_, input.name);
  Shape sizes = shape ? *shape : *input.shape;
  // A first size that shares its name with a later axis anywhere is no batch.
  const auto has_it_later = [&](const TensorInfo& other) {
    return !input.size_names.empty() && other.size_names.size() > 1 &&
           std::count(other.size_names.begin() + 1, other.size_names.end(), input.size_names[0]) > 0;
  };
  const bool batched = std::ranges::none_of(info().inputs, has_it_later);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] < 0) sizes[axis] = axis == 0 && batched ? 1 : kFreeSize;
  }
  sizes = fit_shape(position, sizes);
  naming(fmt::format("{}: input '{}'", source_, input.name), [&] {
    check_shape(sizes);
    if (std::accumulate(sizes.begin(), sizes.end(), int64_t{bits(input.dtype)}, std::multiplies()) / 8 >
        kMostUnpackedBytes)
      fail("made-up values of shape {} would take more than the limit of {}", to_string(sizes),
           size_text(kMostUnpackedBytes));
  });
  Tensor tensor(input.dtype, sizes);
  std::mt19937_64 engine(seed + position);
  std::uniform_real_distribution<double> unit;
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, is_float(input.dtype) ? unit(engine) : 1);
  return tensor;
}

std::map<std::string, Tensor> Model::weights() const {
  std::map<std::string, Tensor> tensors;
  for (const frontend::NamedWeight& weight : definition().weights) tensors[weight.name] = weight.tensor;
  return tensors;
}

Model Model::with_weights(std::map<std::string, Tensor> replacements) const {
  if (replacements.empty()) return *this;
  return naming(source_, [&] {
    const std::map<std::string, Tensor> present = weights();
    for (auto& [key, tensor] : replacements) {
      if (!present.contains(key))
        fail("there is no weight '{}'; weights() lists the {} that there are", key, present.size());
      const Tensor& old = present.at(key);
      if (tensor.dtype() != old.dtype() || tensor.shape() != old.shape()) {
        fail("weight '{}' is {} {}, but is given {} {}", key, name(old.dtype()), to_string(old.shape()),
             name(tensor.dtype()), to_string(tensor.shape()));
      }
      tensor.mutable_bytes();  // Copies a view, whose memory may not last.
    }
    frontend::Model model =
        files_of(definition()).while_unchanged([&] { return definition().with_weights(replacements); });
    model.info = info();
    model.tuned = definition().tuned;
    if (definition().whole) {
      model.info = definition().whole->info;
      model =
          frontend::with_carry(std::make_shared<const frontend::Model>(watching_its_files(std::move(model))),
                               definition().carried_names);
    }
    return Model(std::make_shared<const frontend::Model>(watching_its_files(std::move(model))), source_);
  });
}

std::map<std::string, std::string> Model::usual_carry() const {
  return naming(source_, [&] { return frontend::usual_carried_names(info()); });
}

Model Model::with_carry(const std::map<std::string, std::string>& pairs) const {
  if (pairs.empty()) return *this;
  return naming(source_, [&] {
    return Model(std::make_shared<const frontend::Model>(frontend::with_carry(definition_, pairs)), source_);
  });
}

ModelMetadata Model::metadata() const {
  if (!definition_->onnx) return {};
  const frontend::onnx::File& file = *definition_->onnx;
  return {file.producer,          file.domain,  file.description,
          file.graph.description, file.version, file.properties};
}

void Model::save(const std::filesystem::path& path) const {
  frontend::gingham_file::save(definition(), definition().tuned, path);
}

}  // namespace gingham
