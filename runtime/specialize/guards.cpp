#include "runtime/specialize/guards.h"

#include <bit>

namespace gingham::runtime {

GuardKey GuardKey::of_shapes(std::span<const Operand> operands) {
  GuardKey key;
  for (const Operand& operand : operands) {
    key.form.insert(key.form.end(), {static_cast<int64_t>(operand.dtype()),
                                     static_cast<int64_t>(operand.stored()), std::ssize(operand.shape())});
    key.numbers.insert(key.numbers.end(), operand.shape().begin(), operand.shape().end());
  }
  return key;
}

GuardKey GuardKey::of_elements(const Tensor& tensor) {
  GuardKey key;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_float(tensor.dtype())) {
      key.form.push_back(std::bit_cast<int64_t>(tensor.real(i)));
    } else {
      key.numbers.push_back(tensor.integer(i));
    }
  }
  return key;
}

Guard::Guard(const GuardKey& key, const std::vector<bool>& changing, ir::Symbols& symbols, int64_t least)
    : form_(key.form) {
  std::map<int64_t, ir::Expr> by_value;
  for (const int64_t number : key.numbers) {
    // A plan made for 0 or 1 keeps them fixed: they change what broadcasting means, and which kernels are
    // best.
    const bool symbolic = changing[numbers_.size()] && number >= 2 && number <= ir::Symbols::kLargest;
    if (symbolic && !by_value.contains(number)) by_value[number] = symbols.add(number, least);
    numbers_.push_back(symbolic ? by_value[number] : ir::Expr(number));
  }
}

bool Guard::match(const GuardKey& key, std::vector<int64_t>& symbols) const {
  if (key.form != form_ || key.numbers.size() != numbers_.size()) return false;
  for (size_t i = 0; i < numbers_.size(); ++i) {
    int64_t expected = numbers_[i]->value.integer;
    if (numbers_[i].op() == ir::Op::Symbol) {
      if (expected == std::ssize(symbols)) symbols.push_back(key.numbers[i]);
      expected = symbols[expected];
    }
    if (key.numbers[i] != expected) return false;
  }
  return true;
}

const std::vector<bool>& SizeHistory::note(size_t place, const GuardKey& key) {
  Entry& entry = entries_[place];
  if (entry.last.size() != key.numbers.size()) entry = {key.numbers, std::vector(key.numbers.size(), false)};
  for (size_t i = 0; i < entry.last.size(); ++i) {
    if (entry.last[i] != key.numbers[i]) entry.changing[i] = true;
  }
  entry.last = key.numbers;
  return entry.changing;
}

}  // namespace gingham::runtime
