#pragma once

#include "ir/graph.h"
#include "ir/index/symbols.h"

// Builds tensor graphs. An operation reads like its formula:
//
//   Axis m{a.dim(0)}, n{b.dim(1)}, k{a.dim(1)};
//   return compute({m, n}, sum({k}, a(m, k) * b(k, n)));

namespace gingham::ir {

Value input(std::string name, TensorType type, Input::Role role = Input::Role::Data);

/// Shares the tensor's bytes. Whatever is computed from constants alone is folded when the graph is compiled.
Value constant(Tensor tensor);

struct Reduction {
  Reducer reducer;
  Axes axes;
  Expr term;
};

inline Reduction sum(Axes axes, Expr term) { return {Reducer::Sum, std::move(axes), std::move(term)}; }

/// An Index body gives an Int64 tensor.
Value compute(const Axes& axes, const Expr& body, const IndexChecks& checks = {});
Value compute(const Axes& axes, const Reduction& reduction);

/// A vector of the given scalars, which may hold symbols: a shape as a tensor.
Value from_elements(DType dtype, const std::vector<Expr>& elements);

Value scatter(const Value& base, const Axes& axes, const Dims& index, const Expr& update,
              std::optional<Reducer> reducer = {}, const IndexChecks& checks = {});
Value scan(const Value& x, int axis, Reducer reducer);
Value argsort(const Value& x, int axis, bool descending);

/// Builds a Loop. `body` gets the trip's number and the carried values, and returns the next carried values,
/// of the same types, followed by any slices to stack. It may use outer values freely: what depends on
/// neither argument is computed once, before the loop.
Values loop(const Expr& trips, const Values& initial,
            const std::function<Values(const Expr& step, const Values& carried)>& body,
            bool conditional = false);

/// Builds an If. The branches return values of the same types. Only what depends on their argument, which
/// stands for `operands`, is conditional; other outer values are computed in any case.
Values branch(const Value& condition, const Values& operands, const std::function<Values(const Values&)>& yes,
              const std::function<Values(const Values&)>& no);

Values host(std::string name, HostFunction function, const Values& operands, std::vector<TensorType> results);

}  // namespace gingham::ir
