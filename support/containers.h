#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

// Shorthands for searching and building containers. A `key` is a projection, as in std::ranges.

namespace gingham {

/// The first element whose key equals `value`, or null.
template <typename Range, typename T, typename Key>
auto* find_by(Range& range, const T& value, Key key) {
  const auto found = std::ranges::find(range, value, key);
  return found == std::ranges::end(range) ? nullptr : &*found;
}

/// The index of the first element that equals `value`, or the range's size.
template <typename Range, typename T>
auto index_in(const Range& range, const T& value) {
  return std::ranges::find(range, value) - std::ranges::begin(range);
}

template <typename Range, typename T, typename Key = std::identity>
  requires(!std::convertible_to<Range, std::string_view>)
bool contains(const Range& range, const T& value, Key key = {}) {
  return std::ranges::find(range, value, key) != std::ranges::end(range);
}

/// Whether a character or a substring occurs in the text.
bool contains(std::string_view text, const auto& part) { return text.find(part) != text.npos; }

/// A copy of what the map holds under `key`, or else `fallback`.
template <typename Map>
auto lookup(const Map& map, const typename Map::key_type& key, const typename Map::mapped_type& fallback) {
  const auto found = map.find(key);
  return found == map.end() ? fallback : found->second;
}

template <typename T, typename Range>
void append(std::vector<T>& list, const Range& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// Appends the item unless the list has it.
template <typename T>
void append_unique(std::vector<T>& list, const std::type_identity_t<T>& item) {
  if (!contains(list, item)) list.push_back(item);
}

/// Removes the last element and returns it.
template <typename T>
T take_last(std::vector<T>& list) {
  T last = std::move(list.back());
  list.pop_back();
  return last;
}

/// 0, 1, ..., count - 1.
template <typename T>
std::vector<T> iota_vector(size_t count) {
  std::vector<T> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// The results of calling `function` on each element, in order.
template <typename Range, typename Function>
auto map_to_vector(const Range& range, Function function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::ranges::begin(range)))>> results;
  results.reserve(std::ranges::size(range));
  for (const auto& item : range) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace gingham
