#include "support/text.h"

#include <fmt/core.h>

#include <bit>

namespace gingham {
namespace {

/// Its bytes and its number. No bytes if the text does not start as UTF-8.
std::pair<size_t, uint32_t> first_character(std::string_view text) {
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return {1, lead};
  if (length == 1 || length > std::min<size_t>(text.size(), 4)) return {};
  uint32_t code = lead & 0x7f >> length;
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return {};
    code = code << 6 | (c & 0x3f);
  }
  const bool valid = code >= kLeast[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return {valid ? length : 0, code};
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  if (text.empty()) return pieces;
  for (size_t end = 0; (end = text.find(separator)) != text.npos; text.remove_prefix(end + 1)) {
    pieces.push_back(text.substr(0, end));
  }
  pieces.push_back(text);
  return pieces;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  return first == text.npos ? "" : text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  while (result.size() < text.size()) {
    const auto [length, code] = first_character(text.substr(result.size()));
    const bool control = code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0xfffe || code == 0xffff;
    result += length == 0 ? "?" : control ? std::string(length, ' ') : text.substr(result.size(), length);
  }
  return result;
}

std::string size_text(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; amount >= 1024; amount /= 1024) ++prefix;
  return fmt::format("{:.1f} {}iB", amount, *prefix);
}

}  // namespace gingham
