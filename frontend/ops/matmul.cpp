#include "frontend/ops/matmul.h"

#include <algorithm>
#include <map>

#include "support/containers.h"
#include "support/fail.h"

namespace gingham::frontend::ops {
namespace {

/// A letter, or for the axes of an ellipsis their distance from its end, negated.
using Labels = std::vector<int>;

struct Term {
  Value value;
  Labels labels;
};

/// The labels of one operand or of the output, with `unnamed` axes for its ellipsis.
Labels parse_labels(std::string_view text, int unnamed) {
  Labels labels;
  const size_t dots = text.find("...");
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == dots) {
      for (int distance = unnamed; distance > 0; --distance) labels.push_back(-distance);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(text[i])) != 0) {
      labels.push_back(text[i]);
    } else {
      fail("the equation's term '{}' may hold only letters and one '...'", text);
    }
  }
  return labels;
}

std::vector<Term> parse_terms(std::string_view text, const Values& operands) {
  if (std::ranges::count(text, ',') + 1 != operands.size()) {
    fail("the equation's terms '{}' do not match its {} operands", text, operands.size());
  }
  std::vector<Term> terms;
  for (const Value& operand : operands) {
    const std::string_view own = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), own.size() + 1));
    require_same_type(operands[0], operand);
    terms.push_back({operand, parse_labels(own, operand.rank() + 3 - static_cast<int>(own.size()))});
    if (terms.back().labels.size() != operand.rank()) {
      fail("the equation's term '{}' does not fit the shape {}", own, describe(operand.shape()));
    }
  }
  return terms;
}

/// Multiplies the terms, and sums over every label that is not in `output`.
Term contract(const std::vector<Term>& terms, const Labels& output) {
  std::map<int, Expr> sizes;
  Labels order;
  for (const Term& term : terms) {
    for (int i = 0; i < term.value.rank(); ++i) {
      const auto [size, fresh] = sizes.try_emplace(term.labels[i], term.value.dim(i));
      if (fresh) order.push_back(term.labels[i]);
      size->second = broadcast_shapes({size->second}, {term.value.dim(i)})[0];
    }
  }
  std::map<int, Axis> axes;
  Axes kept, reduced;
  for (int label : order) {
    const Axis& axis = axes.try_emplace(label, sizes.at(label)).first->second;
    if (!contains(output, label)) reduced.push_back(axis);
  }
  for (int label : output) kept.push_back(axes.at(label));
  std::optional<Expr> body;
  for (const Term& term : terms) {
    Dims index;
    for (int label : term.labels) index.push_back(axes.at(label));
    const Expr element = broadcast_at(term.value, index);
    body = body ? *body * element : element;
  }
  return {reduced.empty() ? ir::compute(kept, *body) : ir::compute(kept, ir::sum(reduced, *body)), output};
}

}  // namespace

Value matmul(const Value& a, const Value& b) {
  require_same_type(a, b);
  if (a.rank() == 0 || b.rank() == 0 || !ir::holds(eq(a.dim(-1), b.dim(b.rank() == 1 ? 0 : -2)))) {
    fail("cannot multiply matrices of the shapes {} and {}", describe(a.shape()), describe(b.shape()));
  }
  const auto leading = [](const Value& x) { return part(x.shape(), 0, std::max(x.rank() - 2, 0)); };
  Axes axes = ir::axes_for(broadcast_shapes(leading(a), leading(b)));
  const Axis k{a.dim(-1)};
  Dims left = ir::position(axes), right = left + Dims{k};
  if (a.rank() > 1) left.push_back(axes.emplace_back(a.dim(-2)));
  if (b.rank() > 1) right.push_back(axes.emplace_back(b.dim(-1)));
  return ir::compute(axes, ir::sum({k}, broadcast_at(a, left + Dims{k}) * broadcast_at(b, right)));
}

Value einsum(std::string_view equation, const Values& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<Term> terms = parse_terms(std::string_view(text).substr(0, arrow), operands);

  std::map<int, int> uses;
  for (const Term& term : terms) {
    for (int label : term.labels) ++uses[label];
  }
  Labels output;
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) output.push_back(label);
    }
  } else {
    output = parse_labels(text.substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  }
  for (int label : output) {
    if (!uses.contains(label) || std::ranges::count(output, label) > 1) {
      fail("in the equation '{}', each letter of the output must come once, and from an operand", equation);
    }
  }

  if (terms.size() == 1) return contract(terms, output).value;
  // Two at a time, keeping the labels that are still needed.
  Term result = terms[0];
  for (size_t i = 1; i + 1 < terms.size(); ++i) {
    Labels needed;
    for (const auto& [label, count] : uses) {
      bool later = contains(output, label);
      for (size_t j = i + 1; j < terms.size(); ++j) later = later || contains(terms[j].labels, label);
      if (later && (contains(result.labels, label) || contains(terms[i].labels, label)))
        needed.push_back(label);
    }
    result = contract({result, terms[i]}, needed);
  }
  return contract({result, terms.back()}, output).value;
}

}  // namespace gingham::frontend::ops
