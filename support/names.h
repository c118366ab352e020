#pragma once

#include <fmt/format.h>

#include <set>
#include <string>

namespace gingham {

/// The first of `stem`, `stem_1`, `stem_2` and so on that is not in `taken`, to which it is added.
inline std::string take_free_name(const std::string& stem, std::set<std::string>& taken) {
  std::string name = stem;
  for (int n = 1; !taken.insert(name).second; ++n) name = fmt::format("{}_{}", stem, n);
  return name;
}

}  // namespace gingham
