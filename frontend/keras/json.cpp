#include "frontend/keras/json.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "support/fail.h"
#include "support/text.h"

namespace gingham::frontend::keras {
namespace {

using layers::Datum;

/// Bounds every recursion over the configuration, and so over nested models.
constexpr int kDeepest = 100;
constexpr int64_t kMostValues = 1 << 26;

/// Builds a Datum from the parser's events, on a stack of finished values. A key is one of them.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  bool Null() { return push({}); }
  bool Bool(bool value) { return push(value); }
  bool Int(int value) { return push(value); }
  bool Uint(unsigned value) { return push(int64_t{value}); }
  bool Int64(int64_t value) { return push(value); }
  bool Uint64(uint64_t value) {
    return value <= INT64_MAX ? Int64(static_cast<int64_t>(value)) : Double(static_cast<double>(value));
  }
  bool Double(double value) { return push(value); }
  bool String(const char* text, rapidjson::SizeType length, bool) { return push(std::string(text, length)); }

  bool StartArray() {
    if (++depth_ > kDeepest) fail("the configuration is nested more than {} deep", kDeepest);
    return true;
  }
  bool StartObject() { return StartArray(); }
  bool EndArray(rapidjson::SizeType count) { return push(close(count)); }

  bool EndObject(rapidjson::SizeType count) {
    Datum::List members = close(size_t{count} * 2);
    Datum::Dict dict;
    for (size_t i = 0; i < members.size(); i += 2)
      dict[*members[i].as<std::string>()] = std::move(members[i + 1]);
    Datum record = std::move(dict);
    const layers::Setting view("record", record);
    for (const std::string_view wrapper : {"__tuple__", "__numpy__", "__tensor__", "TensorShape"}) {
      if (!view["class_name"].is(wrapper)) continue;
      return push((view.has("items") ? view["items"] : view["config"]["value"]).datum());
    }
    return push(std::move(record));
  }

  Datum result() { return std::move(stack_.back()); }

 private:
  bool push(Datum value) {
    stack_.push_back(std::move(value));
    return true;
  }

  Datum::List close(size_t count) {
    const auto first = stack_.end() - static_cast<ptrdiff_t>(count);
    Datum::List items(std::make_move_iterator(first), std::make_move_iterator(stack_.end()));
    stack_.erase(first, stack_.end());
    --depth_;
    return items;
  }

  Datum::List stack_;
  int depth_ = 0;
};

}  // namespace

Datum parse_json(std::string_view text, std::string_view what) {
  if (std::ranges::count(text, ',') >= kMostValues) fail("{} has more values than the limit of 2^26", what);
  rapidjson::MemoryStream bytes(text.data(), text.size());
  rapidjson::EncodedInputStream<rapidjson::UTF8<>, rapidjson::MemoryStream> stream(bytes);
  Builder builder;
  const rapidjson::ParseResult parsed = rapidjson::Reader().Parse < rapidjson::kParseNanAndInfFlag |
                                        rapidjson::kParseFullPrecisionFlag > (stream, builder);
  if (parsed.IsError())
    fail("{} is not valid JSON at byte {}: {}", what, parsed.Offset(),
         rapidjson::GetParseError_En(parsed.Code()));
  return builder.result();
}

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t pending = 0;
  for (int bits = 0; const char letter : text) {
    if (letter == '\n' || letter == '\r' || letter == '=') continue;
    const size_t digit = kDigits.find(letter);
    if (digit == std::string_view::npos) fail("'{:.20}' is not base64", text);
    pending = (pending & 0xff) << 6 | digit;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(pending >> bits);
  }
  return bytes;
}

}  // namespace gingham::frontend::keras
