// Mutations that keep an input's form, so that most of them reach the logic behind the parser.

#include <algorithm>
#include <cctype>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "harness.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

namespace gingham::fuzz {
namespace {

const auto& pick(const auto& items, Random& random) { return items[random() % std::size(items)]; }

int64_t awkward_integer(Random& random) {
  constexpr int64_t kEdges[] = {
      33, 1000, 65536, (1 << 30) - 1, INT32_MAX, int64_t{1} << 32, int64_t{1} << 62, INT64_MAX};
  if (random() % 2 == 0) return static_cast<int64_t>(random() % 12) - 3;
  const int64_t edge = pick(kEdges, random);
  return random() % 4 == 0 ? ~edge : edge;
}

/// Names, and numbers with their points.
std::vector<std::string_view> words_in(std::string_view text) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; };
  std::vector<std::string_view> words;
  for (auto start = text.begin(); (start = std::find_if(start, text.end(), in_word)) != text.end();) {
    words.emplace_back(start, std::find_if_not(start, text.end(), in_word));
    start += words.back().size();
  }
  return words;
}

/// What follows each `": `, up to where a value of JSON would end.
std::vector<std::string_view> values_in(std::string_view text) {
  std::vector<std::string_view> values;
  for (size_t start = 0; (start = text.find("\": ", start)) != text.npos;) {
    size_t end = start += 3;
    for (int depth = 0; end < text.size(); ++end) {
      depth += (text[end] == '[' || text[end] == '{') - (text[end] == ']' || text[end] == '}');
      if (depth < 0 || (depth == 0 && text[end] == ',')) break;
    }
    values.push_back(text.substr(start, end - start));
  }
  return values;
}

/// Each field with its tag; none if this is no message.
std::vector<std::string> fields_of(const std::string& bytes) {
  std::vector<std::string> fields;
  try {
    protozero::pbf_reader message(bytes);
    for (size_t start = 0; message.next(); start += fields.back().size()) {
      message.skip();
      fields.push_back(bytes.substr(start, bytes.size() - message.length() - start));
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

/// Raw data is often a list of 64-bit sizes, or of floats.
std::string mutate_leaf(std::string bytes, Random& random) {
  if (bytes.empty() || bytes.size() % 4 != 0 || random() % 4 == 0) return mutate_bytes(std::move(bytes));
  const int64_t integer = awkward_integer(random);
  const auto real = static_cast<float>(integer);
  if (bytes.size() % 8 == 0 && random() % 4 != 0) {
    std::memcpy(&bytes[random() % (bytes.size() / 8) * 8], &integer, 8);
  } else {
    std::memcpy(&bytes[random() % (bytes.size() / 4) * 4], &real, 4);
  }
  return bytes;
}

std::string mutate_field(const std::string& field, Random& random) {
  protozero::pbf_reader reader(field);
  reader.next();
  const uint32_t tag = reader.tag();
  std::string changed;
  protozero::pbf_writer writer(changed);
  const auto real = static_cast<double>(awkward_integer(random)) / static_cast<double>(random() % 4);
  switch (reader.wire_type()) {
    case protozero::pbf_wire_type::varint: writer.add_int64(tag, awkward_integer(random)); break;
    case protozero::pbf_wire_type::fixed32: writer.add_float(tag, static_cast<float>(real)); break;
    case protozero::pbf_wire_type::fixed64: writer.add_double(tag, real); break;
    default: writer.add_bytes(tag, mutate_message(reader.get_bytes(), random));
  }
  return changed;
}

}  // namespace

std::string mutate_bytes(std::string input) {
  const size_t size = input.size();
  input.resize(size + 32);
  input.resize(LLVMFuzzerMutate(input.data(), size, input.size()));
  return input;
}

std::string mutate_text(std::string input, Random& random) {
  constexpr std::string_view kValues[] = {"null", "true", "false", "[]",  "[1]",    "[[0, 0]]",  "{}",
                                          "\"\"", "NaN",  "1e30",  "0.5", "[null]", "[2, 3, 4]", "[-1, 0]"};
  const bool whole_value = random() % 2 == 0 && input.starts_with('{');
  std::vector<std::string_view> parts = whole_value ? values_in(input) : words_in(input);
  const bool number = !whole_value && random() % 3 != 0;
  if (number) std::erase_if(parts, [](std::string_view word) { return word[0] < '0' || word[0] > '9'; });
  if (parts.empty()) return mutate_bytes(std::move(input));
  const std::string_view old = pick(parts, random);
  const std::string other = number                             ? std::to_string(awkward_integer(random))
                            : whole_value && random() % 2 == 0 ? std::string(pick(kValues, random))
                                                               : std::string(pick(parts, random));
  return input.replace(old.data() - input.data(), old.size(), other);
}

std::string mutate_message(std::string input, Random& random) {
  std::vector<std::string> fields = fields_of(input);
  if (fields.empty()) return mutate_leaf(std::move(input), random);
  // Longer fields hold more, so they are chosen more often.
  std::vector<size_t> weights;
  for (const std::string& field : fields) weights.push_back(std::min<size_t>(field.size(), 200) + 8);
  std::string& field = fields[std::discrete_distribution<size_t>(weights.begin(), weights.end())(random)];
  switch (random() % 32) {
    case 0: field.clear(); break;
    case 1: field += field; break;
    case 2: field = pick(fields, random); break;
    default: field = mutate_field(field, random);
  }
  input.clear();
  for (const std::string& each : fields) input += each;
  return input;
}

}  // namespace gingham::fuzz
