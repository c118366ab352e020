#include "io/numpy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "io/zip.h"
#include "support/error_context.h"
#include "support/limits.h"
#include "support/names.h"
#include "support/text.h"

gingham::DType gingham::numpy_type(DType dtype) {
  if (bits(dtype) == 4) return is_signed(dtype) ? DType::Int8 : DType::UInt8;
  return dtype == DType::BFloat16 ? DType::Float32 : dtype;
}

namespace gingham::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::pair<std::string_view, DType> kTypes[] = {
    {"b1", DType::Bool},   {"i1", DType::Int8},    {"u1", DType::UInt8},   {"i2", DType::Int16},
    {"u2", DType::UInt16}, {"i4", DType::Int32},   {"u4", DType::UInt32},  {"i8", DType::Int64},
    {"u8", DType::UInt64}, {"f2", DType::Float16}, {"f4", DType::Float32}, {"f8", DType::Float64},
};

/// The header is a Python dictionary. Returns its text from the value of `key` on.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == header.npos) fail("the .npy header has no '{}'", key);
  return trim(header.substr(colon + 1));
}

std::string_view type_code(std::string_view header) {
  const std::string_view value = field(header, "descr");
  if (value.starts_with('[')) fail("the array holds records; save a plain array of numbers");
  return value.empty() ? value : value.substr(1, value.find(value[0], 1) - 1);
}

DType parse_type(std::string_view code) {
  const std::string_view bare = code.substr(std::min(code.find_first_not_of("<>|="), code.size()));
  for (const auto& [known, dtype] : kTypes) {
    if (bare == known) return dtype;
  }
  const char* what = bare.starts_with('O')                            ? "Python objects"
                     : bare.starts_with('U') || bare.starts_with('S') ? "text"
                     : bare.starts_with('c')                          ? "complex numbers"
                                                                      : "an unsupported type";
  fail("the array holds {} ('{}'); save it as floats, integers or booleans", what,
       printable(code.substr(0, 16)));
}

Shape parse_shape(std::string_view header) {
  const std::string_view value = field(header, "shape");
  const size_t end = value.find(')');
  if (!value.starts_with('(') || end == value.npos) fail("the .npy header has a damaged shape");
  Shape shape;
  for (std::string_view digits : split(value.substr(1, end - 1), ',')) {
    if ((digits = trim(digits)).empty()) continue;
    if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2 wrote long integers so.
    const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), shape.emplace_back());
    if (error != std::errc{} || stop != digits.end() || shape.back() < 0)
      fail("the .npy header has a damaged shape");
    if (shape.size() > kMostAxes) fail("the array has more than {} axes", kMostAxes);
  }
  return shape;
}

void copy_from_column_major(std::span<const std::byte> from, const Shape& shape, size_t width,
                            std::byte* to) {
  Shape strides(shape.size(), 1), index(shape.size(), 0);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  int64_t position = 0;
  for (size_t at = 0; at < from.size(); at += width) {
    std::copy_n(&from[at], width, to + position * width);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      position += strides[axis];
      if (++index[axis] < shape[axis]) break;
      position -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

Tensor decode_npy(std::span<const std::byte> bytes) {
  const std::string_view text = as_text(bytes);
  if (!text.starts_with(kMagic)) fail("not a .npy array");
  if (text.size() < 12) fail("the file is cut short in its header");
  if (text[6] < 1 || text[6] > 3) fail(".npy format version {} is not supported", static_cast<int>(text[6]));
  const size_t start = text[6] == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t at = start; at > 8; --at) length = length << 8 | static_cast<uint8_t>(text[at - 1]);
  if (text.size() - start < length) fail("the file is cut short in its header");
  const std::string_view header = text.substr(start, length), code = type_code(header);
  const DType dtype = parse_type(code);
  const Shape shape = parse_shape(header);
  const std::string_view order = field(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False"))
    fail("the .npy header has a damaged fortran_order");

  const std::span<const std::byte> data = bytes.subspan(start + length);
  const size_t width = bits(dtype) / 8;
  double needed = static_cast<double>(width);
  for (const int64_t size : shape) needed *= static_cast<double>(size);
  if (needed != static_cast<double>(data.size())) {
    fail("the file is {}: a {} array of shape {} needs {:.0f} bytes, but there are {}",
         needed > static_cast<double>(data.size()) ? "cut short" : "longer than one array", name(dtype),
         to_string(shape), needed, data.size());
  }
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  const std::span<std::byte> elements = tensor.mutable_bytes();
  if (order.starts_with("True") && shape.size() > 1 && !data.empty()) {
    copy_from_column_major(data, shape, width, elements.data());
  } else {
    std::ranges::copy(data, elements.data());
  }
  if (code.starts_with('>')) {
    for (size_t at = 0; at < elements.size(); at += width) std::ranges::reverse(elements.subspan(at, width));
  }
  if (dtype == DType::Bool) {
    for (std::byte& value : elements) value = std::byte{value != std::byte{0}};
  }
  return tensor;
}

std::string encode_npy(const Tensor& given) {
  constexpr size_t kPrelude = 10, kAlignment = 64;
  const Tensor tensor = given.cast(numpy_type(given.dtype()));
  const auto* type = std::ranges::find(kTypes, tensor.dtype(), &std::pair<std::string_view, DType>::second);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   bits(tensor.dtype()) == 8 ? '|' : '<', type->first,
                                   fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPrelude + header.size()) % kAlignment, ' ') += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)};
  file.append(header).append(as_text(tensor.bytes()));
  return file;
}

std::vector<NamedTensor> decode_npz(std::span<const std::byte> bytes) {
  ZipReader zip({bytes});
  std::vector<NamedTensor> tensors;
  for (std::string& name : zip.names()) {
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    tensors.push_back({name, naming(fmt::format("array '{}'", name),
                                    [&] { return decode_npy(zip.read(tensors.size()).bytes); })});
  }
  return tensors;
}

std::string encode_npz(const std::vector<NamedTensor>& tensors) {
  std::vector<ZipMember> members;
  std::set<std::string> taken;
  for (const auto& [name, tensor] : tensors)
    members.push_back({take_free_name(printable(name), taken) + ".npy", encode_npy(tensor)});
  return encode_zip(members);
}

}  // namespace gingham::io
