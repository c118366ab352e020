#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace gingham::command {

using Json = nlohmann::ordered_json;

/// On one line if `indent` is negative. Bytes of a name that are not UTF-8 become U+FFFD.
inline std::string to_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace gingham::command
