#include "runtime/specialize/guards.h"

#include <bit>

namespace gingham::runtime {

GuardKey GuardKey::of_shapes(std::span<const Operand> operands) {
  GuardKey facts;
  for (const Operand& operand : operands) {
    facts.form.insert(facts.form.end(),
                      {static_cast<int64_t>(operand.dtype()), static_cast<int64_t>(operand.stored()),
                       std::ssize(operand.shape())});
    facts.numbers.insert(facts.numbers.end(), operand.shape().begin(), operand.shape().end());
  }
  return facts;
}

GuardKey GuardKey::of_elements(const Tensor& tensor) {
  GuardKey facts;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_float(tensor.dtype())) {
      facts.form.push_back(std::bit_cast<int64_t>(tensor.real(i)));
    } else {
      facts.numbers.push_back(tensor.integer(i));
    }
  }
  return facts;
}

Guard::Guard(const GuardKey& facts, const std::vector<bool>& changing, ir::Symbols& symbols, int64_t least)
    : form_(facts.form) {
  std::map<int64_t, ir::Expr> by_value;
  for (const int64_t number : facts.numbers) {
    // A plan made for 0 or 1 keeps them fixed: they change what broadcasting means, and which kernels are
    // best.
    const bool symbolic = changing[numbers_.size()] && number >= 2 && number <= ir::Symbols::kLargest;
    if (symbolic && !by_value.contains(number)) by_value[number] = symbols.add(number, least);
    numbers_.push_back(symbolic ? by_value[number] : ir::Expr(number));
  }
}

bool Guard::match(const GuardKey& facts, std::vector<int64_t>& symbols) const {
  if (facts.form != form_ || facts.numbers.size() != numbers_.size()) return false;
  for (size_t i = 0; i < numbers_.size(); ++i) {
    int64_t expected = numbers_[i]->value.integer;
    if (numbers_[i].op() == ir::Op::Symbol) {
      if (expected == std::ssize(symbols)) symbols.push_back(facts.numbers[i]);
      expected = symbols[expected];
    }
    if (facts.numbers[i] != expected) return false;
  }
  return true;
}

const std::vector<bool>& SizeHistory::note(size_t place, const GuardKey& facts) {
  Entry& entry = entries_[place];
  if (entry.last.size() != facts.numbers.size())
    entry = {facts.numbers, std::vector(facts.numbers.size(), false)};
  for (size_t i = 0; i < entry.last.size(); ++i) {
    if (entry.last[i] != facts.numbers[i]) entry.changing[i] = true;
  }
  entry.last = facts.numbers;
  return entry.changing;
}

}  // namespace gingham::runtime
