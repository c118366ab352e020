#include "frontend/keras/marshal.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frontend/layers/expression.h"
#include "support/containers.h"
#include "support/fail.h"

namespace gingham::frontend::keras {
namespace {

using layers::Datum;
using layers::Setting;

/// Marks an object that later ones may refer to by its number.
constexpr uint8_t kRemembered = 0x80;

[[noreturn]] void damaged() { fail("its code is damaged, or from a Python newer than 3.13"); }

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  Code code() {
    const auto type = static_cast<uint8_t>(number(1));
    if ((type & ~kRemembered) != 'c') damaged();
    if (type & kRemembered) remembered_.emplace_back();
    // Four to six numbers come before the bytecode. The last is the flags, which never look like its type.
    std::vector<size_t> header;
    while (header.size() < 4 || (header.size() < 6 && !at_bytes())) header.push_back(number(4));
    constexpr size_t kStarred = 0x0c, kSuspends = 0x3a0;
    if (header.back() & kStarred) fail("it takes *args or **kwargs");
    if (header.back() & kSuspends) fail("it is a generator");

    Code code{header.size() == 4 ? Code::Layout::Python2 : Code::Layout::Python3, header[0]};
    code.bytecode = next<std::string>();
    code.constants = next<Datum::List>();
    code.names = next_names();
    code.locals = next_names();
    const Datum after = object();
    if (const auto* kinds = after.as<std::string>()) {
      constexpr char kFree = '\x80';
      if (kinds->size() != code.locals.size()) damaged();
      code.layout = Code::Layout::Python3_11;
      code.closure_size = std::ranges::count(*kinds, kFree);
    } else {
      const std::vector<std::string> closure = names_in(after);
      code.closure_size = closure.size();
      append(code.locals, closure);
      if (!next_names().empty()) damaged();  // Cells, which only an inner function needs.
    }
    if (code.layout != Code::Layout::Python2)
      code.keyword_parameters = header[header.size() == 6 || code.layout == Code::Layout::Python3_11 ? 2 : 1];
    next<std::string>();  // The name of the source file.
    code.name = next<std::string>();
    if (code.parameters + code.keyword_parameters + code.closure_size > code.locals.size()) damaged();
    return code;
  }

 private:
  bool at_bytes() const { return !rest_.empty() && (rest_[0] & 0x7f) == 's'; }

  std::string_view take(size_t size) {
    if (size > rest_.size()) damaged();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint64_t number(size_t size) {
    uint64_t value = 0;
    for (int shift = 0; const char byte : take(size)) {
      value |= uint64_t{static_cast<uint8_t>(byte)} << shift;
      shift += 8;
    }
    return value;
  }

  template <typename T>
  T next() {
    Datum value = object();
    if (!value.as<T>()) damaged();
    return std::move(*value.as<T>());
  }

  static std::vector<std::string> names_in(const Datum& tuple) {
    return map_to_vector(Setting("name", tuple).items(), [](const Setting& item) { return item.text(); });
  }
  std::vector<std::string> next_names() { return names_in(object()); }

  Datum object(int depth = 0) {
    constexpr int kDeepest = 16;
    if (depth > kDeepest) fail("its tuples are nested more than {} deep", kDeepest);
    const auto type = static_cast<uint8_t>(number(1));
    // A tuple gets its number before its items do.
    const size_t place = remembered_.size();
    if (type & kRemembered) remembered_.emplace_back();
    Datum value = content(static_cast<char>(type & ~kRemembered), depth);
    if (type & kRemembered) remembered_[place] = value;
    budget_.charge(value);
    return value;
  }

  Datum content(char type, int depth) {
    switch (type) {
      case 'N': return {};
      case 'T': return true;
      case 'F': return false;
      case '.': return layers::ellipsis_key();
      case 'i': return static_cast<int32_t>(number(4));
      case 'I': return static_cast<int64_t>(number(8));
      case 'l': return long_integer();
      case 'g': return std::bit_cast<double>(number(8));
      case 's':
      case 'u':
      case 'a':
      case 'A': return std::string(take(number(4)));
      case 'z':
      case 'Z': return std::string(take(number(1)));
      case 't': return interned_.emplace_back(std::string(take(number(4))));
      case 'R': return earlier(interned_);
      case 'r': return earlier(remembered_);
      case '(':
      case ')': {
        Datum::List items;
        for (uint64_t left = number(type == '(' ? 4 : 1); left > 0; --left)
          items.push_back(object(depth + 1));
        return items;
      }
      case 'c': fail("it holds an inner function or a comprehension");
      case 'y':
      case '>': fail("it holds a complex number or a set");
      default: damaged();
    }
  }

  Datum earlier(const Datum::List& objects) {
    const uint64_t place = number(4);
    if (place >= objects.size()) damaged();
    return objects[place];
  }

  /// Digits of 15 bits, whose count has the number's sign. One beyond 64 bits becomes a float.
  Datum long_integer() {
    const int64_t count = static_cast<int32_t>(number(4));
    uint64_t whole = 0;
    double real = 0;
    for (int64_t i = 0; i < std::abs(count); ++i) {
      const uint64_t digit = number(2) & 0x7fff;
      if (i < 5) whole |= digit << (15 * i);
      real += std::ldexp(static_cast<double>(digit), static_cast<int>(std::min<int64_t>(15 * i, 2000)));
    }
    if (real >= 0x1p63) return count < 0 ? -real : real;
    return static_cast<int64_t>(whole) * (count < 0 ? -1 : 1);
  }

  std::string_view rest_;
  /// Python 2 refers only to interned strings, and numbers them by themselves.
  Datum::List remembered_, interned_;
  layers::CopyBudget budget_;
};

}  // namespace

Code read_code(std::string_view bytes) { return Reader(bytes).code(); }

}  // namespace gingham::frontend::keras
