#include "frontend/keras/json.h"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include "support/fail.h"
#include "support/text.h"

namespace gingham::frontend::keras {
namespace {

using layers::Datum;

/// Bounds every recursion over the configuration, and so over nested models.
constexpr int kDeepest = 100;

Datum convert(const rapidjson::Value& json, int depth) {
  if (depth > kDeepest) fail("the configuration is nested more than {} deep", kDeepest);
  if (json.IsBool()) return json.GetBool();
  if (json.IsInt64()) return json.GetInt64();
  if (json.IsNumber()) return json.GetDouble();
  if (json.IsString()) return std::string(json.GetString(), json.GetStringLength());
  if (json.IsArray()) {
    Datum::List list;
    for (const auto& item : json.GetArray()) list.push_back(convert(item, depth + 1));
    return list;
  }
  if (!json.IsObject()) return {};
  Datum::Dict dict;
  for (const auto& member : json.GetObject())
    dict[member.name.GetString()] = convert(member.value, depth + 1);
  Datum record = std::move(dict);
  const layers::Setting view("record", record);
  for (const std::string_view wrapper : {"__tuple__", "__numpy__", "__tensor__", "TensorShape"}) {
    if (view["class_name"].is(wrapper))
      return (view.has("items") ? view["items"] : view["config"]["value"]).datum();
  }
  return record;
}

}  // namespace

bool looks_like_json(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return trim(text.substr(0, 4096)).starts_with('{');
}

Datum parse_json(std::string_view text, std::string_view what) {
  rapidjson::Document document;
  document.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseNanAndInfFlag |
                 rapidjson::kParseFullPrecisionFlag>(text.data(), text.size());
  if (document.HasParseError()) {
    fail("{} is not valid JSON at byte {}: {}", what, document.GetErrorOffset(),
         rapidjson::GetParseError_En(document.GetParseError()));
  }
  return convert(document, 0);
}

}  // namespace gingham::frontend::keras
