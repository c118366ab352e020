// A record in protobuf's wire format. A value is a message with one of the fields below, or none for null.

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "frontend/gingham_file/record.h"
#include "ir/build.h"
#include "support/fail.h"

namespace gingham::frontend::gingham_file {
namespace {

using frontend::layers::Link;
using frontend::layers::MaskedTensor;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

/// A list's message repeats field 1. The last three hold a list too: keys and values in turn; a node and its
/// output; and a type, a shape, the number of a section and whether Keras holds it as float16.
enum Field : uint8_t { kFlag = 1, kInteger, kReal, kText, kList, kDictionary, kLink, kTensor };

constexpr int kDeepest = 512;

class Encoder {
 public:
  explicit Encoder(Data& data) : data_(data) {}

  std::string value(const Datum& datum, int depth) {
    if (depth > kDeepest) fail("the model's settings are nested more than {} deep", kDeepest);
    std::string bytes;
    protozero::pbf_writer message(bytes);
    if (const auto* flag = datum.as<bool>()) message.add_bool(kFlag, *flag);
    if (const auto* integer = datum.as<int64_t>()) message.add_sint64(kInteger, *integer);
    if (const auto* real = datum.as<double>()) message.add_double(kReal, *real);
    if (const auto* text = datum.as<std::string>()) message.add_bytes(kText, *text);
    if (const auto* items = datum.as<Datum::List>()) message.add_bytes(kList, list(*items, depth));
    if (const auto* link = datum.as<Link>())
      message.add_bytes(kLink, list({link->node, link->output}, depth));
    if (const auto* masked = datum.as<MaskedTensor>())
      message.add_bytes(kTensor, list(tensor(*masked), depth));
    if (const auto* dictionary = datum.as<Datum::Dict>()) {
      std::string entries;
      for (const auto& [key, item] : *dictionary) {
        append(entries, key, depth);
        append(entries, item, depth);
      }
      message.add_bytes(kDictionary, entries);
    }
    return bytes;
  }

 private:
  void append(std::string& bytes, const Datum& item, int depth) {
    protozero::pbf_writer(bytes).add_bytes(1, value(item, depth + 1));
  }

  std::string list(const Datum::List& items, int depth) {
    std::string bytes;
    for (const Datum& item : items) append(bytes, item, depth);
    return bytes;
  }

  Datum::List tensor(const MaskedTensor& masked) {
    const auto* constant = masked.value.as<ir::Constant>();
    invariant(constant != nullptr && !masked.mask, "the tensors of a model's definition are constants");
    const Tensor& tensor = constant->tensor;
    return {std::string(name(tensor.dtype())), list_of(tensor.shape(), std::identity()),
            data_.add({tensor.bytes(), masked.value.shared_node()}), masked.half};
  }

  Data& data_;
};

class Decoder {
 public:
  explicit Decoder(const Data& data) : data_(data) {}

  Datum value(protozero::pbf_reader message, int depth) const {
    if (depth > kDeepest) fail("values are nested more than {} deep", kDeepest);
    if (!message.next()) return {};
    switch (message.tag_and_type()) {
      case tag_and_type(kFlag, pbf_wire_type::varint): return message.get_uint64() != 0;
      case tag_and_type(kInteger, pbf_wire_type::varint): return message.get_sint64();
      case tag_and_type(kReal, pbf_wire_type::fixed64): return message.get_double();
      case tag_and_type(kText, pbf_wire_type::length_delimited): return message.get_bytes();
      case tag_and_type(kList, pbf_wire_type::length_delimited): return list(message, depth);
      case tag_and_type(kDictionary, pbf_wire_type::length_delimited):
        return dictionary(list(message, depth));
      case tag_and_type(kLink, pbf_wire_type::length_delimited): return link({"link", list(message, depth)});
      case tag_and_type(kTensor, pbf_wire_type::length_delimited):
        return tensor({"tensor", list(message, depth)});
      default: fail("a value has the unknown field {}", message.tag());
    }
  }

 private:
  Datum::List list(protozero::pbf_reader& parent, int depth) const {
    Datum::List items;
    for (protozero::pbf_reader message = parent.get_message();
         message.next(1, pbf_wire_type::length_delimited);)
      items.push_back(value(message.get_message(), depth + 1));
    return items;
  }

  static Datum::Dict dictionary(Datum::List items) {
    Datum::Dict entries;
    for (size_t i = 1; i < items.size(); i += 2)
      entries[Setting("key", items[i - 1]).text()] = std::move(items[i]);
    return entries;
  }

  static Link link(const Setting& parts) { return {parts.at(0).integer(), parts.at(1).integer()}; }

  MaskedTensor tensor(const Setting& parts) const {
    const std::vector<int> sizes = parts.at(1).integers();
    const SharedBytes& stored = data_.at(parts.at(2).integer());
    const Tensor view =
        Tensor::view(parts.at(0).dtype(), {sizes.begin(), sizes.end()}, stored.bytes, stored.owner);
    return {ir::constant(view), {}, parts.at(3).flag()};
  }

  const Data& data_;
};

}  // namespace

int64_t Data::add(const SharedBytes& blob) {
  const auto [place, added] =
      numbers_.emplace(std::pair(blob.bytes.data(), blob.bytes.size()), blobs_.size());
  if (added) blobs_.push_back(blob);
  return place->second;
}

const SharedBytes& Data::at(int64_t number) const {
  if (number < 0 || number >= std::ssize(blobs_)) fail("there is no section of data number {}", number);
  return blobs_[number];
}

std::string encode(const Datum& record, Data& data) { return Encoder(data).value(record, 0); }

Datum decode(std::string_view bytes, const Data& data) {
  try {
    return Decoder(data).value({bytes.data(), bytes.size()}, 0);
  } catch (const protozero::exception& error) {
    fail("the model's record is malformed ({})", error.what());
  }
}

}  // namespace gingham::frontend::gingham_file
