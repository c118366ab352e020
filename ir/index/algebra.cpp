#include "ir/index/algebra.h"

#include <gingham/error.h>

#include <algorithm>
#include <numeric>

#include "ir/index/symbols.h"
#include "support/containers.h"
#include "support/limits.h"
#include "support/numbers.h"

namespace gingham::ir {
namespace {

Expr atom(Op op, const Expr& a, const Expr& b) {
  const Expr result = seal({.op = op, .args = {a, b}});
  return result->range.low == result->range.high ? Expr(result->range.low) : result;
}

/// The sum as it stands.
Expr assemble(const Linear& sum) {
  if (sum.terms.empty()) return sum.constant;
  if (sum.constant == 0 && sum.terms.size() == 1 && sum.terms[0].coefficient == 1) return sum.terms[0].atom;
  ExprNode node{.op = Op::Linear, .value = {sum.constant}};
  node.args.reserve(sum.terms.size());
  node.coefficients.reserve(sum.terms.size());
  for (const auto& [term, coefficient] : sum.terms) {
    node.args.push_back(term);
    node.coefficients.push_back(coefficient);
  }
  return seal(std::move(node));
}

/// A product is a chain of Mul over its factors in sorted order.
std::vector<Expr> factors(const Expr& product) {
  if (product.op() != Op::Mul) return {product};
  std::vector<Expr> all = factors(product.arg(0));
  all.push_back(product.arg(1));
  return all;
}

Expr monomial(std::vector<Expr> factors) {
  if (factors.empty()) return 1;
  std::ranges::sort(factors, {}, &Expr::hash);
  Expr product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) product = atom(Op::Mul, product, factors[i]);
  return product;
}

/// product / divisor, if each factor of the divisor is one of the product's.
std::optional<Expr> cancel(const Expr& product, const Expr& divisor) {
  std::vector<Expr> rest = factors(product);
  for (const Expr& factor : factors(divisor)) {
    const auto found = std::ranges::find(rest, factor);
    if (found == rest.end()) return {};
    rest.erase(found);
  }
  return monomial(rest);
}

Linear multiply(const Expr& a, const Expr& b) {
  if (const auto factor = b.as_integer()) return std::move(Linear().add(a, *factor));
  const Linear left(a), right(b);
  Linear sum;
  sum.add(a, right.constant);
  for (const auto& y : right.terms) {
    sum.add(y.atom, checked_multiply(y.coefficient, left.constant));
    for (const auto& x : left.terms) {
      std::vector<Expr> both = factors(x.atom);
      append(both, factors(y.atom));
      sum.add(monomial(both), checked_multiply(x.coefficient, y.coefficient));
    }
  }
  return sum;
}

/// x = divisor · quotient + rest.
struct Division {
  Expr quotient, rest;
};

Division split(const Expr& x, int64_t divisor) {
  const Linear sum(x);
  Linear quotient, rest;
  quotient.constant = floor_div(sum.constant, divisor);
  rest.constant = sum.constant - checked_multiply(quotient.constant, divisor);
  for (const auto& [term, coefficient] : sum.terms) {
    if (coefficient % divisor == 0) {
      quotient.terms.push_back({term, coefficient / divisor});
    } else {
      rest.terms.push_back({term, coefficient});
    }
  }
  const Expr remainder = assemble(rest);
  // If the rest stays between two multiples of the divisor, it becomes the true remainder.
  const int64_t whole = floor_div(remainder->range.low, divisor);
  if (whole == 0 || whole != floor_div(remainder->range.high, divisor))
    return {assemble(quotient), remainder};
  quotient.constant += whole;
  rest.constant -= whole * divisor;
  return {assemble(quotient), assemble(rest)};
}

/// Long division by the divisor's term of the highest degree.
Division split(const Expr& x, const Expr& divisor) {
  if (const auto number = divisor.as_integer()) return split(x, *number);
  const Linear::Term leading =
      std::ranges::max(Linear(divisor).terms, {}, [](const auto& term) { return factors(term.atom).size(); });
  Linear quotient;
  for (const auto& [term, coefficient] : Linear(x).terms) {
    if (coefficient % leading.coefficient != 0) continue;
    if (const auto part = cancel(term, leading.atom)) quotient.add(*part, coefficient / leading.coefficient);
  }
  const Expr whole = assemble(quotient);
  return {whole, assemble(Linear(x).add(assemble(multiply(whole, divisor)), -1))};
}

bool is_remainder(const Expr& rest, const Expr& divisor) {
  return provably_negative(-1 - rest) && provably_negative(rest - divisor);
}

/// Finds x = factor · high + low with 0 <= low < factor, for a proper factor of the divisor.
std::optional<std::pair<Expr, Division>> split_digits(const Expr& x, const Expr& divisor) {
  const Linear parts(divisor);
  if (parts.terms.size() + (parts.constant != 0) != 1) return {};
  const int64_t number = parts.terms.empty() ? parts.constant : parts.terms[0].coefficient;
  std::vector<Expr> candidates;
  for (const auto& [term, coefficient] : Linear(x).terms) {
    candidates.emplace_back(std::gcd(number, coefficient));
    if (parts.terms.empty()) continue;
    for (const Expr& factor : factors(parts.terms[0].atom)) {
      if (cancel(term, factor)) candidates.push_back(factor * std::gcd(number, coefficient));
    }
  }
  std::ranges::stable_sort(candidates, std::greater{}, [](const Expr& factor) { return factor->range.high; });
  for (const Expr& factor : candidates) {
    if (factor.is(1) || factor == divisor) continue;
    const Division digits = split(x, factor);
    if (!digits.quotient.is(0) && is_remainder(digits.rest, factor)) return std::pair{factor, digits};
  }
  return {};
}

/// Sizes are never negative, and where one is zero nothing is computed.
bool is_size(const Expr& x) {
  return x->range.low > 0 || (x->has_symbols && !x->has_loads && x->range.low == 0);
}

/// Kernels divide in 32 bits, so no rule may scale a position beyond that.
bool fits_32_bits(const Expr& x) {
  if (x->variables == 0 && !x->has_loads) return std::abs(size_hint(x)) <= INT32_MAX;
  return x->range.low >= INT32_MIN && x->range.high <= INT32_MAX;
}

Expr divide(const Expr& x, const Expr& divisor) {
  if (divisor.is(0)) return 0;
  if (!is_size(divisor)) return atom(Op::Div, x, divisor);
  const auto [quotient, rest] = split(x, divisor);
  if (is_remainder(rest, divisor)) return quotient;
  if (const auto digits = split_digits(rest, divisor)) {
    return quotient + digits->second.quotient / (divisor / digits->first);
  }
  for (const auto& [term, coefficient] : Linear(rest).terms) {
    // (y / a + z) / b = (y + a z) / (a b)
    if (term.op() != Op::Div || coefficient != 1 || !is_size(term.arg(1))) continue;
    const Expr others = rest - term, merged = term.arg(0) + others * term.arg(1);
    const Expr both = term.arg(1) * divisor;
    if (fits_32_bits(both) && fits_32_bits(others->variables == 0 ? others * term.arg(1) : merged))
      return quotient + merged / both;
  }
  // (y % (a b)) / b = (y / b) % a
  if (rest.op() == Op::Mod && is_size(rest.arg(1))) {
    const Division inner = split(rest.arg(1), divisor);
    if (inner.rest.is(0)) return quotient + (rest.arg(0) / divisor) % inner.quotient;
  }
  return quotient + atom(Op::Div, rest, divisor);
}

Expr remainder(const Expr& x, const Expr& divisor) {
  if (divisor.is(0)) return 0;
  if (!is_size(divisor)) return atom(Op::Mod, x, divisor);
  const Expr rest = split(x, divisor).rest;
  if (is_remainder(rest, divisor)) return rest;
  if (const auto digits = split_digits(rest, divisor)) {
    return digits->second.quotient % (divisor / digits->first) * digits->first + digits->second.rest;
  }
  for (const auto& [term, coefficient] : Linear(rest).terms) {
    // (k (y % m) + z) % d = (k y + z) % d, if d divides k m
    if (term.op() == Op::Mod && is_size(term.arg(1)) &&
        split(term.arg(1) * coefficient, divisor).rest.is(0)) {
      const Expr merged = assemble(Linear(rest).add(term, -coefficient).add(term.arg(0), coefficient));
      if (std::abs(coefficient) == 1 || fits_32_bits(merged)) return merged % divisor;
    }
  }
  return atom(Op::Mod, rest, divisor);
}

/// Undoes one split of an index into digits, as a reshape and its inverse leave it. `scale` · `digit` is a
/// term.
bool join_digits(Linear& sum, const Expr& digit, const Expr& scale) try {
  const Expr &x = digit.arg(0), &base = digit.arg(1);
  if (!is_size(base)) return false;
  const Expr high = x / base, step = assemble(multiply(scale, base));
  const auto try_replace = [&](const Expr& upper, const auto& joined) {
    const Linear wanted = multiply(upper, step);
    for (const auto& [term, coefficient] : wanted.terms) {
      if (sum.coefficient(term) != coefficient) return false;
    }
    const Expr whole = joined();
    sum = Linear(sum)
              .add(assemble(wanted), -1)
              .add(assemble(multiply(digit, scale)), -1)
              .add(assemble(multiply(whole, scale)));
    return true;
  };
  if (high.op() != Op::Div && high.op() != Op::Mod) return false;
  // x % b + b (x / b) = x
  if (try_replace(high, [&] { return x; })) return true;
  // x % b + b ((x / b + z) % m) = (x + b z) % (b m)
  for (const auto& term : std::vector(sum.terms)) {
    for (const Expr& upper : factors(term.atom)) {
      if (upper.op() != Op::Mod || !is_size(upper.arg(1)) || Linear(upper.arg(0)).coefficient(high) != 1)
        continue;
      const auto joined = [&] {
        return atom(Op::Mod, x + (upper.arg(0) - high) * base, base * upper.arg(1));
      };
      if (try_replace(upper, joined)) return true;
    }
  }
  return false;
} catch (const Error&) {
  return false;  // A term that would pass 64 bits is not in the sum.
}

bool join_any_digits(Linear& sum) {
  if (sum.terms.size() < 2) return false;
  for (size_t i = 0; i < sum.terms.size(); ++i) {
    if (sum.terms[i].atom.op() != Op::Mod && sum.terms[i].atom.op() != Op::Mul) continue;
    const auto [term, coefficient] = sum.terms[i];
    for (const Expr& digit : factors(term)) {
      if (digit.op() != Op::Mod) continue;
      if (join_digits(sum, digit, assemble(Linear().add(*cancel(term, digit), coefficient)))) return true;
    }
  }
  return false;
}

bool provably_less(const Expr& a, const Expr& b) {
  if (a->range.high < b->range.low) return true;
  return a->range.low < b->range.high && provably_negative(a - b);
}

bool provably_at_most(const Expr& a, const Expr& b) {
  if (a->range.high <= b->range.low) return true;
  return a->range.low <= b->range.high && provably_negative(a - b - 1);
}

/// a < b or a == b, with positive coefficients on both sides and their common factor removed.
Expr compare(Op op, const Expr& a, const Expr& b) {
  const Linear difference(a - b);
  int64_t common = 0;
  for (const auto& term : difference.terms) common = std::gcd(common, term.coefficient);
  if (common == 0) return op == Op::Less ? difference.constant < 0 : difference.constant == 0;
  if (op == Op::Equal && difference.constant % common != 0) return false;
  Linear left, right;
  for (const auto& [term, coefficient] : difference.terms) {
    (coefficient > 0 ? left : right).terms.push_back({term, std::abs(coefficient) / common});
  }
  if (left.terms.empty()) {
    left.constant = floor_div(difference.constant, common);
  } else {
    right.constant = -floor_div(difference.constant, common);
  }
  return seal({.op = op, .type = DType::Bool, .args = {assemble(left), assemble(right)}});
}

/// g a + b < 0 with 0 <= b < g is a < 0. So the bound on a tile's elements becomes one on the tile.
Expr drop_low_digits(const Expr& x) {
  for (const auto& term : Linear(x).terms) {
    const int64_t factor = std::abs(term.coefficient);
    if (factor == 1) {
      // y / d + z < 0 is y + d z < 0.
      const int64_t divisor = term.atom.op() == Op::Div ? term.atom.arg(1).as_integer().value_or(0) : 0;
      const Expr rest = x - term.atom * term.coefficient;
      if (divisor <= 0 || rest->variables != 0) continue;
      return drop_low_digits(term.coefficient > 0 ? term.atom.arg(0) + rest * divisor
                                                  : (rest + 1) * divisor - 1 - term.atom.arg(0));
    }
    const Division digits = split(x, factor);
    if (digits.rest->range.low >= 0 && digits.rest->range.high < factor)
      return drop_low_digits(digits.quotient);
  }
  return x;
}

}  // namespace

Linear::Linear(const Expr& index) { add(index); }

Linear& Linear::add(const Expr& index, int64_t factor) {
  if (factor == 0) return *this;
  if (index.op() == Op::Literal || index.op() == Op::Linear) {
    constant = checked_add(constant, checked_multiply(index->value.integer, factor));
    for (size_t i = 0; i < index.args().size(); ++i)
      add(index.arg(i), checked_multiply(index->coefficients[i], factor));
  } else if (index->range.low == index->range.high) {
    constant = checked_add(constant, checked_multiply(index->range.low, factor));
  } else {
    constexpr size_t kUsualTerms = 8;
    terms.reserve(kUsualTerms);
    const auto place =
        std::ranges::lower_bound(terms, index.hash(), {}, [](const Term& t) { return t.atom.hash(); });
    if (place == terms.end() || place->atom != index) {
      terms.insert(place, {index, factor});
    } else if ((place->coefficient = checked_add(place->coefficient, factor)) == 0) {
      terms.erase(place);
    }
  }
  return *this;
}

int64_t Linear::coefficient(const Expr& atom) const {
  const auto* found = find_by(terms, atom, &Term::atom);
  return found ? found->coefficient : 0;
}

Expr Linear::expr() const {
  const auto may_hold_digit = [](const Term& term) {
    return term.atom.op() == Op::Mod || term.atom.op() == Op::Mul;
  };
  if (std::ranges::none_of(terms, may_hold_digit)) return assemble(*this);
  Linear sum = *this;
  while (join_any_digits(sum)) {
  }
  return assemble(sum);
}

std::optional<Expr> apply_to_indices(Op op, const Expr& a, const Expr& b) {
  switch (op) {
    case Op::Add:
      return a.is(0) && b.op() == Op::Linear   ? b
             : b.is(0) && a.op() == Op::Linear ? a
                                               : Linear(a).add(b).expr();
    case Op::Sub: return Linear(a).add(b, -1).expr();
    case Op::Neg: return assemble(Linear().add(a, -1));
    case Op::Mul: return b.is(1) && a.op() == Op::Linear ? a : assemble(multiply(a, b));
    case Op::Div: return divide(a, b);
    case Op::Mod: return remainder(a, b);
    case Op::Abs: return max(a, -a);
    case Op::Min:
    case Op::Max:
      if (provably_at_most(a, b)) return op == Op::Min ? a : b;
      if (provably_at_most(b, a)) return op == Op::Min ? b : a;
      return {};
    case Op::Less:
    case Op::LessEqual:
      if (op == Op::Less ? provably_less(a, b) : provably_at_most(a, b)) return true;
      if (op == Op::Less ? provably_at_most(b, a) : provably_less(b, a)) return false;
      return compare(Op::Less, drop_low_digits(a - b - (op == Op::Less ? 0 : 1)), 0);
    case Op::Equal: return provably_less(a, b) || provably_less(b, a) ? Expr(false) : compare(op, a, b);
    default: return {};
  }
}

bool divisible(const Expr& index, int64_t factor) {
  const Linear sum(index);
  return sum.constant % factor == 0 &&
         std::ranges::all_of(sum.terms, [&](const auto& term) { return term.coefficient % factor == 0; });
}

}  // namespace gingham::ir
