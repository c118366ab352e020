#pragma once

#include <gingham/tensor.h>

#include <map>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <set>

#include "frontend/onnx/file.h"
#include "support/limits.h"

namespace gingham::frontend::onnx {

/// The keys of protobuf fields, for a switch on `tag_and_type()`.
constexpr uint32_t number_field(uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::varint);
}
constexpr uint32_t float_field(uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::fixed32);
}
constexpr uint32_t bytes_field(uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::length_delimited);
}

/// Appends the present field of a repeated integer, packed or not.
void read_integers(protozero::pbf_reader& message, std::vector<int64_t>& list);

/// Decodes the tensors of one model. Where the stored bytes are the elements, the tensor is a view of them.
class TensorReader {
 public:
  struct Named {
    std::string name;
    Tensor tensor;
  };

  TensorReader(SharedBytes file, ExternalData external)
      : file_(std::move(file)), external_(std::move(external)), allowance_(file_.bytes.size()) {}

  Named dense(protozero::pbf_reader message);
  Named sparse(protozero::pbf_reader message);

  /// The type with this number. If Gingham lacks it, it is added to unsupported_types() and nothing is
  /// returned.
  std::optional<DType> element_type(int64_t code);
  const std::set<std::string>& unsupported_types() const { return unsupported_types_; }
  const std::map<std::string, SharedBytes>& external_files() const { return external_files_; }

 private:
  struct Fields;
  Tensor decode(const Fields& fields, DType dtype);
  SharedBytes external_bytes(const std::map<std::string, std::string>& entries, size_t needed);

  SharedBytes file_;
  ExternalData external_;
  UnpackAllowance allowance_;
  std::map<std::string, SharedBytes> external_files_;
  std::set<std::string> unsupported_types_;
};

}  // namespace gingham::frontend::onnx
