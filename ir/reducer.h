#pragma once

#include "ir/expr.h"

namespace gingham::ir {

/// Max and Min give NaN if any term is NaN. ArgMax and ArgMin give the first best position, as an Int32.
enum class Reducer { Sum, Product, Max, Min, ArgMax, ArgMin };

/// A reducer's running state. Merging is associative and commutative, so a reduction splits across lanes,
/// work-items and groups by the same code.
using State = std::vector<Expr>;

std::string_view name(Reducer reducer);
State identity(Reducer reducer, DType term);
/// The state of one term, found at `position` in row-major order of the reduction's axes.
State lift(Reducer reducer, const Expr& term, const Expr& position);
State merge(Reducer reducer, const State& a, const State& b);
inline Expr result_of(const State& state) { return state.back(); }

}  // namespace gingham::ir
