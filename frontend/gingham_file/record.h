#pragma once

#include <gingham/host_operator.h>

#include "frontend/layers/datum.h"
#include "frontend/model.h"
#include "io/gingham_container.h"

// A model is stored as its importer read it, in terms whose meaning ONNX, Keras and the Tile language fix,
// and never as the compiler's IR. The record is a tree of JSON's values and tensors.
//
// Every key and every field number here is part of format 1. Later releases must go on reading all of them.

namespace gingham::frontend::gingham_file {

using frontend::layers::Datum;
using frontend::layers::Setting;

/// The sections that hold a model's large data, which its record refers to by number.
class Data {
 public:
  Data() = default;
  explicit Data(std::vector<SharedBytes> blobs) : blobs_(std::move(blobs)) {}

  /// The same memory gets the same number.
  int64_t add(const SharedBytes& blob);
  const SharedBytes& at(int64_t number) const;
  const std::vector<SharedBytes>& blobs() const { return blobs_; }

 private:
  std::vector<SharedBytes> blobs_;
  std::map<std::pair<const std::byte*, size_t>, int64_t> numbers_;
};

std::string encode(const Datum& record, Data& data);
Datum decode(std::string_view bytes, const Data& data);

/// What a reader needs besides the record.
struct ReadContext {
  const Data& data;
  const HostOperators& operators;
};

Datum record_of(const Model& model, Data& data);
Model model_from(const Setting& record, const ReadContext& context);

// One pair for each kind of definition.
Datum::Dict record_of(const frontend::layers::Definition& definition, Data& data);
Model layers_from(const Setting& record, const ReadContext& context);
Datum::Dict record_of(const frontend::tile::Function& function);
Model tile_from(const Setting& record);

/// The item of `list` that a record refers to by its position.
template <typename T>
const T& item_at(const std::vector<T>& list, const Setting& position) {
  if (position.integer() < 0 || position.integer() >= std::ssize(list))
    position.reject("the position of an earlier record");
  return list[position.integer()];
}

template <typename Range, typename Convert>
Datum::List list_of(const Range& range, Convert convert) {
  Datum::List list;
  for (const auto& item : range) list.emplace_back(convert(item));
  return list;
}

}  // namespace gingham::frontend::gingham_file
