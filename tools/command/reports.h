#pragma once

#include <nlohmann/json.hpp>

#include "commands.h"

// What the reports of several commands share: JSON, and how a kernel is shown.

namespace gingham::command {

using Json = nlohmann::ordered_json;

/// On one line if `indent` is negative. Bytes of a name that are not UTF-8 become U+FFFD.
inline std::string to_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json to_json(const KernelReport& kernel);

/// The names of a kernel's layers, or the first and the last of many.
std::string layer_list(const KernelReport& kernel);

}  // namespace gingham::command
