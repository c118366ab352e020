#pragma once

#include <gingham/model.h>

// Operations of your own, written as contractions. docs/tile.md describes the language.
//
//   tile::Size M{"M"}, N{"N"}, K{"K"};
//   tile::Index m{"m"}, n{"n"}, k{"k"};
//   tile::Term A = tile::input("A", {M, K}), B = tile::input("B", {K, N});
//   Model matmul = tile::function({A, B}, {{"C", tile::sum({m, n}, {M, N}, A(m, k) * B(k, n))}});

namespace gingham::frontend::tile {
struct Node;
}

namespace gingham::tile {

/// A number, a size, an index, a tensor, an element of one, or a formula of those.
class GINGHAM_API Term {
 public:
  Term(double number);
  explicit Term(std::shared_ptr<const frontend::tile::Node> node) : node_(std::move(node)) {}

  /// An element of a tensor, inside a contraction.
  Term at(const std::vector<Term>& indices) const;
  template <typename... Indices>
  Term operator()(const Indices&... indices) const {
    return at({Term(indices)...});
  }

  const std::shared_ptr<const frontend::tile::Node>& node() const { return node_; }

 private:
  std::shared_ptr<const frontend::tile::Node> node_;
};

using Terms = std::vector<Term>;

/// Takes its value from the first input that has it in its shape. The name is only for messages.
struct GINGHAM_API Size : Term {
  explicit Size(std::string name = "size");
};

/// Runs over all integers that keep a contraction in range.
struct GINGHAM_API Index : Term {
  explicit Index(std::string name = "index");
};

/// Without a shape, an input takes any.
GINGHAM_API Term input(std::string name, const std::optional<Terms>& shape = {});

/// Any operator or function of the language, by its name there: `call("pow", {x, 2})`.
GINGHAM_API Term call(std::string name, const Terms& operands);

inline Term operator+(const Term& a, const Term& b) { return call("+", {a, b}); }
inline Term operator-(const Term& a, const Term& b) { return call("-", {a, b}); }
inline Term operator*(const Term& a, const Term& b) { return call("*", {a, b}); }
inline Term operator/(const Term& a, const Term& b) { return call("/", {a, b}); }
inline Term operator-(const Term& x) { return call("neg", {x}); }
inline Term operator==(const Term& a, const Term& b) { return call("==", {a, b}); }
inline Term operator!=(const Term& a, const Term& b) { return call("!=", {a, b}); }
inline Term operator<(const Term& a, const Term& b) { return call("<", {a, b}); }
inline Term operator<=(const Term& a, const Term& b) { return call("<=", {a, b}); }
inline Term operator>(const Term& a, const Term& b) { return call(">", {a, b}); }
inline Term operator>=(const Term& a, const Term& b) { return call(">=", {a, b}); }
inline Term cond(const Term& condition, const Term& yes, const Term& no) {
  return call("cond", {condition, yes, no});
}
inline Term abs(const Term& x) { return call("abs", {x}); }
inline Term sqrt(const Term& x) { return call("sqrt", {x}); }
inline Term exp(const Term& x) { return call("exp", {x}); }
inline Term log(const Term& x) { return call("log", {x}); }
inline Term tanh(const Term& x) { return call("tanh", {x}); }
inline Term sigmoid(const Term& x) { return call("sigmoid", {x}); }
inline Term relu(const Term& x) { return call("relu", {x}); }

struct ContractionOptions {
  /// Each is `index < size`, and also keeps the index from being negative.
  Terms where;
  /// What an element holds that no term reaches, if not zero.
  std::optional<Term> otherwise;
};

/// The tensor of the shape `sizes` whose element at `indices` combines `term` over all other indices.
GINGHAM_API Term sum(const Terms& indices, const Terms& sizes, const Term& term,
                     const ContractionOptions& options = {});
GINGHAM_API Term product(const Terms& indices, const Terms& sizes, const Term& term,
                         const ContractionOptions& options = {});
GINGHAM_API Term maximum(const Terms& indices, const Terms& sizes, const Term& term,
                         const ContractionOptions& options = {});
GINGHAM_API Term minimum(const Terms& indices, const Terms& sizes, const Term& term,
                         const ContractionOptions& options = {});
GINGHAM_API Term assign(const Terms& indices, const Terms& sizes, const Term& term,
                        const ContractionOptions& options = {});

struct Output {
  std::string name;
  Term tensor;
};

/// A model, to run in a Session, to use as a layer, or to replace a custom one.
GINGHAM_API Model function(const Terms& inputs, const std::vector<Output>& outputs);

/// The same from text. load() reads it from a file.
GINGHAM_API Model parse(std::string_view text);

}  // namespace gingham::tile
