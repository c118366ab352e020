#pragma once

#include <initializer_list>
#include <random>

namespace gingham::runtime {

/// Seeded draws that are the same with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int below(int64_t count) { return static_cast<int>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  unsigned seed() { return engine_(); }
  template <typename T = int64_t>
  T among(std::initializer_list<std::type_identity_t<T>> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  int64_t size() { return among({1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 24, 37}); }

 private:
  std::mt19937 engine_;
};

}  // namespace gingham::runtime
