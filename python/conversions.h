#pragma once

#include <gingham/gingham.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

// Conversions between the values of Python and those of the library.

namespace gingham {

namespace nb = nanobind;
using Input = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Output = nb::ndarray<nb::numpy>;
using NoGil = nb::call_guard<nb::gil_scoped_release>;

inline nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::Bool ? Code::Bool
                    : is_float(dtype)    ? Code::Float
                    : is_signed(dtype)   ? Code::Int
                                         : Code::UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(bits(dtype)), 1};
}

/// Borrows the array's memory for the length of a call.
inline Tensor to_tensor(const Input& array) {
  for (int number = 0; number <= static_cast<int>(DType::Float64); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (numpy_type(dtype) != dtype || to_dlpack(dtype) != array.dtype()) continue;
    return Tensor::view(dtype, {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                        {static_cast<const std::byte*>(array.data()), array.nbytes()});
  }
  throw Error("an input must hold floats of at most 64 bits, integers or booleans");
}

inline Output to_array(Tensor tensor) {
  if (numpy_type(tensor.dtype()) != tensor.dtype()) tensor = tensor.cast(numpy_type(tensor.dtype()));
  auto* owned = new Tensor(std::move(tensor));
  const nb::capsule owner(owned, [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  const std::vector<size_t> shape(owned->shape().begin(), owned->shape().end());
  return {owned->mutable_bytes().data(), shape.size(), shape.data(), owner, nullptr,
          to_dlpack(owned->dtype())};
}

/// Names come from files, and need not be UTF-8.
inline nb::str to_str(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

}  // namespace gingham
