#pragma once

#include <tuple>
#include <utility>

// The members of any plain struct, so that code which must cover all of them cannot miss a new one.

namespace gingham::runtime {

struct AnyMember {
  template <typename T>
  operator T() const;
};

template <typename T, size_t... I>
constexpr size_t count_members(std::index_sequence<I...>) {
  if constexpr (requires { T{(void(I), AnyMember{})...}; }) {
    return sizeof...(I);
  } else {
    return count_members<T>(std::make_index_sequence<sizeof...(I) - 1>());
  }
}

/// A tuple of references.
template <typename T>
auto members_of(const T& value) {
  constexpr size_t kCount = count_members<T>(std::make_index_sequence<16>());
#define GINGHAM_TIE(count, ...)        \
  if constexpr (kCount == (count)) {   \
    const auto& [__VA_ARGS__] = value; \
    return std::tie(__VA_ARGS__);      \
  }
  GINGHAM_TIE(1, a)
  GINGHAM_TIE(2, a, b)
  GINGHAM_TIE(3, a, b, c)
  GINGHAM_TIE(4, a, b, c, d)
  GINGHAM_TIE(5, a, b, c, d, e)
  GINGHAM_TIE(6, a, b, c, d, e, f)
  GINGHAM_TIE(7, a, b, c, d, e, f, g)
  GINGHAM_TIE(8, a, b, c, d, e, f, g, h)
  GINGHAM_TIE(9, a, b, c, d, e, f, g, h, i)
  GINGHAM_TIE(10, a, b, c, d, e, f, g, h, i, j)
  GINGHAM_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
  GINGHAM_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  GINGHAM_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  GINGHAM_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  GINGHAM_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  GINGHAM_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef GINGHAM_TIE
}

}  // namespace gingham::runtime
