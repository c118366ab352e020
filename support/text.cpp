#include "support/text.h"

#include <fmt/core.h>

#include <locale>

namespace gingham {
namespace {

/// Its bytes and its number. No bytes if the text does not start as UTF-8.
std::pair<size_t, uint32_t> first_character(std::string_view text) {
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* start = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* next = start;
  std::mbstate_t state{};
  char32_t code = 0, *written = &code;
  utf8.in(state, start, start + text.size(), next, &code, &code + 1, written);
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return {surrogate ? 0 : next - start, code};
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
