#include <gingham/session.h>

#include <charconv>
#include <cmath>

#include "support/fail.h"
#include "support/text.h"

namespace gingham {

int64_t parse_size(std::string_view text) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const std::string unit = lower_case(trim(text.substr(end - text.data())));
  const size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const bool known =
      power <= 4 && (unit.size() <= 1 || (power > 0 && (unit.substr(1) == "b" || unit.substr(1) == "ib")));
  const double bytes = known ? std::ldexp(number, 10 * static_cast<int>(power)) : 0;
  if (error != std::errc() || !(bytes >= 1 && bytes < 0x1p62))
    fail("'{}' is not a size; give bytes, or a number with K, M or G, such as 512M", printable(text));
  return static_cast<int64_t>(bytes);
}

}  // namespace gingham
