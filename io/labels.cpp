#include "io/labels.h"

#include <algorithm>

#include "support/fail.h"
#include "support/text.h"

namespace gingham::io {

std::vector<std::string> decode_labels(std::span<const std::byte> bytes) {
  std::string text(as_text(bytes));
  if (text.find('\0') != text.npos) fail("the labels are not UTF-8 text; save them as UTF-8, one a line");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> labels;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) labels.emplace_back(trim(line));
  }
  if (labels.empty()) fail("the file holds no labels");
  return labels;
}

}  // namespace gingham::io
