#include "frontend/onnx/tensors.h"

#include <charconv>

#include "frontend/onnx/types.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/sizes.h"

namespace gingham::frontend::onnx {
namespace {

using Bytes = std::span<const std::byte>;

Bytes as_bytes(protozero::data_view view) { return std::as_bytes(std::span(view.data(), view.size())); }

/// The bytes that a tensor needs. A damaged shape must not get as far as an allocation.
size_t checked_bytes(DType dtype, const Shape& shape) {
  check_shape(shape);
  return byte_count(dtype, shape);
}

size_t parse_size(const std::string& text) {
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size())
    fail("'{}' is not an offset or a length", text);
  return value;
}

}  // namespace

void read_integers(protozero::pbf_reader& message, std::vector<int64_t>& list) {
  if (message.wire_type() == protozero::pbf_wire_type::varint) {
    list.push_back(message.get_int64());
  } else {
    for (int64_t value : message.get_packed_int64()) list.push_back(value);
  }
}

struct TensorReader::Fields {
  Shape shape;
  /// Runs of little-endian elements: the raw data, or the floats.
  std::vector<Bytes> chunks;
  /// Bit patterns; two 4-bit elements make one.
  std::vector<int64_t> integers;
  std::map<std::string, std::string> external;
  bool is_external = false;
};

std::optional<DType> TensorReader::element_type(int64_t code) {
  const std::optional<DType> dtype = dtype_for(code);
  if (!dtype) unsupported_types_.insert(type_name(code));
  return dtype;
}

TensorReader::Named TensorReader::dense(protozero::pbf_reader message) {
  Named result;
  Fields fields;
  int64_t code = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case number_field(1):
      case bytes_field(1): read_integers(message, fields.shape); break;
      case number_field(2): code = message.get_int64(); break;
      case bytes_field(4):
      case bytes_field(9):
      case bytes_field(10): fields.chunks.push_back(as_bytes(message.get_view())); break;
      case float_field(4):
      case protozero::tag_and_type(10, protozero::pbf_wire_type::fixed64): {
        const Bytes rest = as_bytes(message.data());
        message.skip();
        fields.chunks.push_back(rest.first(rest.size() - message.length()));
        break;
      }
      case number_field(5):
      case bytes_field(5):
      case number_field(7):
      case bytes_field(7):
      case number_field(11):
      case bytes_field(11): read_integers(message, fields.integers); break;
      case bytes_field(8): result.name = message.get_string(); break;
      case bytes_field(13): {
        protozero::pbf_reader key = message.get_message(), value = key;
        constexpr auto kText = protozero::pbf_wire_type::length_delimited;
        if (key.next(1, kText) && value.next(2, kText))
          fields.external[key.get_string()] = value.get_string();
        break;
      }
      case number_field(14): fields.is_external = message.get_int64() == 1; break;
      default: message.skip();
    }
  }
  try {
    if (const auto dtype = element_type(code)) result.tensor = decode(fields, *dtype);
  } catch (const Error& error) {
    fail("tensor '{}': {}", result.name, error.what());
  }
  return result;
}

Tensor TensorReader::decode(const Fields& fields, DType dtype) {
  const size_t needed = checked_bytes(dtype, fields.shape);
  if (fields.is_external) {
    const SharedBytes stored = external_bytes(fields.external, needed);
    return Tensor::view(dtype, fields.shape, stored.bytes, stored.owner);
  }
  if (fields.chunks.size() == 1 && fields.integers.empty()) {
    return Tensor::view(dtype, fields.shape, fields.chunks[0], file_.owner);
  }
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  for (const Bytes chunk : fields.chunks) bytes->insert(bytes->end(), chunk.begin(), chunk.end());
  for (int64_t value : fields.integers) {
    if (dtype == DType::Bool) value = value != 0 ? 1 : 0;
    for (int shift = 0; shift < bits(dtype); shift += 8)
      bytes->push_back(static_cast<std::byte>(value >> shift));
  }
  return Tensor::view(dtype, fields.shape, *bytes, bytes);
}

SharedBytes TensorReader::external_bytes(const std::map<std::string, std::string>& entries, size_t needed) {
  const std::string location = lookup(entries, "location", "");
  if (!external_files_.contains(location)) external_files_[location] = external_(location);
  const SharedBytes& file = external_files_.at(location);
  const size_t offset = parse_size(lookup(entries, "offset", "0"));
  const size_t length = parse_size(lookup(entries, "length", std::to_string(needed)));
  if (offset > file.bytes.size() || length > file.bytes.size() - offset) {
    fail("'{}' has {} bytes, too few for {} at offset {}; it may be cut short", location, file.bytes.size(),
         length, offset);
  }
  return {file.bytes.subspan(offset, length), file.owner};
}

TensorReader::Named TensorReader::sparse(protozero::pbf_reader message) {
  Named values;
  Tensor indices;
  Shape shape;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_field(1): values = dense(message.get_message()); break;
      case bytes_field(2): indices = dense(message.get_message()).tensor; break;
      case number_field(3):
      case bytes_field(3): read_integers(message, shape); break;
      default: message.skip();
    }
  }
  allowance_.take(checked_bytes(values.tensor.dtype(), shape));
  Tensor result(values.tensor.dtype(), shape);
  // An index is a row-major position, or one coordinate for each axis.
  const Shape sizes = indices.shape().size() == 2 ? shape : Shape{result.size()};
  for (int64_t i = 0; i < values.tensor.size(); ++i) {
    int64_t position = 0;
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      const int64_t index = indices.integer(i * std::ssize(sizes) + axis);
      if (index < 0 || index >= sizes[axis])
        fail("the sparse tensor '{}' has an index out of range", values.name);
      position = position * sizes[axis] + index;
    }
    if (is_float(result.dtype())) {
      result.set_real(position, values.tensor.real(i));
    } else {
      result.set_integer(position, values.tensor.integer(i));
    }
  }
  return {values.name, result};
}

}  // namespace gingham::frontend::onnx
