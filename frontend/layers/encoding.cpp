// Layers that turn numbers into categories.

#include <algorithm>

#include "frontend/layers/catalog.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

/// Adds a last axis with `on` at each index, and `off` elsewhere.
Value one_hot(const Value& indices, const Expr& depth, const Expr& on, const Expr& off) {
  Axes at = ir::axes_for(indices.shape());
  const Expr index = ir::cast(DType::Index, indices.at(ir::position(at)));
  at.emplace_back(depth);
  return ir::compute(at, ir::select(ir::eq(index, at.back()), on, off));
}

/// Indices in the form that `output_mode` asks for.
Value encode(Call& call, Value indices, const Expr& depth, DType dtype) {
  const int mode = call["output_mode"].choice({"int", "one_hot", "multi_hot", "count", "binary"});
  if (call["sparse"].flag()) call["sparse"].reject("false");
  if (mode == 0) return ops::cast(indices, DType::Int64);
  if (mode == 1 && indices.rank() > 1 && indices.dim(-1).is(1)) indices = ops::squeeze(indices, {-1});
  Value hot = one_hot(indices, depth, ir::cast(dtype, 1), ir::cast(dtype, 0));
  if (mode == 1) return hot;
  if (mode == 3 && call["count_weights"]) {
    hot = ops::multiply(hot, ops::unsqueeze(ops::cast(call["count_weights"].tensor(), dtype), {-1}));
  }
  return ops::reduce(hot, mode == 3 ? Reducer::Sum : Reducer::Max, {indices.rank() > 1 ? 1 : 0});
}

/// For each element of `x`, the sum of `term(element, entry, entry's place)` over a table.
Value sum_over_table(const Value& x, const Tensor& entries,
                     const std::function<Expr(const Expr&, const Expr&, const Expr&)>& term) {
  const Value table = ir::constant(entries.cast(x.dtype()).reshaped({entries.size()}));
  const Axes at = ir::axes_for(x.shape());
  const Axis entry(entries.size());
  return ir::compute(
      at, ir::sum({entry}, ir::cast(DType::Int32, term(x.at(ir::position(at)), table(entry), entry))));
}

/// Keras 2 saves what adapt() saw, as a row of values and a row of their weights, rather than the quantiles.
Tensor quantiles(const Tensor& summary, int bins) {
  const Value stored = ir::constant(summary);
  ops::require_shape(stored, {2, stored.dim(-1)}, "the summary");
  const int64_t count = summary.shape()[1];
  std::vector<double> running, found;
  for (int64_t i = 0; i < count; ++i)
    running.push_back(summary.real(count + i) + (i > 0 ? running.back() : 0));
  for (int64_t bin = 1; bin < std::min<int64_t>(bins, count); ++bin) {
    const double wanted = running.back() * static_cast<double>(bin) / bins;
    const int64_t high = count < bins ? bin - 1 : std::ranges::lower_bound(running, wanted) - running.begin();
    if (count < bins || high == 0 || high == count) {
      found.push_back(summary.real(std::min(high, count - 1)));
    } else {
      const double share = (wanted - running[high - 1]) / (running[high] - running[high - 1]);
      found.push_back(std::lerp(summary.real(high - 1), summary.real(high), share));
    }
  }
  return {{std::ssize(found)}, found};
}

Outputs discretization(Call& call) {
  const Tensor edges = call["bin_boundaries"]
                           ? call["bin_boundaries"].array(DType::Float32)
                           : quantiles(call.stored_weight("summary"), call["num_bins"].size());
  // NaN goes into the last bin.
  const Value bins = sum_over_table(call.input(), edges,
                                    [](const Expr& x, const Expr& edge, const Expr&) { return ~(x < edge); });
  const Value encoded = encode(call, bins, edges.size() + 1, DType::Float32);
  return encoded.dtype() == DType::Int64 && call.since(3, 12) ? bins : encoded;
}

std::vector<Weight> discretization_weights(const Layer& layer) {
  if (layer["bin_boundaries"]) return {};
  return {{"summary", "", false}};
}

/// The indices are the mask token's, then those for unknown tokens, then the vocabulary's.
Outputs integer_lookup(Call& call) {
  const Value x = ops::cast(call.masked_input().value, DType::Int64);
  const bool invert = call["invert"].flag(),
             indices_out = !call["output_mode"] || call["output_mode"].is("int");
  const Setting mask_token = call["mask_token"];
  const int unknown_token = call["oov_token"].integer(-1), unknowns = call["num_oov_indices"].integer(1);
  const int first_unknown = mask_token && indices_out ? 1 : 0, first_known = first_unknown + unknowns;
  call["oov_method"].choice({"floormod"});
  if (unknowns < 1 && !invert)
    call["num_oov_indices"].reject("at least 1, since a kernel cannot raise an error");
  if (!call["vocabulary"].is<Datum::List>())
    fail("its vocabulary is not in the file; save the model as .keras");

  std::vector<int> listed = call["vocabulary"].integers();
  std::erase_if(listed, [&](int token) {
    return token == unknown_token || (mask_token && token == mask_token.integer());
  });
  const Tensor vocabulary({std::ssize(listed)}, listed);
  const auto token = [](int value) { return Expr::integer(DType::Int64, value); };
  if (invert) {
    const Value table = ir::constant(vocabulary.cast(DType::Int64));
    return ops::map(x, [&](const Expr& index) {
      const Expr place = ir::cast(DType::Index, index) - first_known;
      const Expr found = ir::select(ir::inside({place}, table.shape()), table(place), token(unknown_token));
      return mask_token ? ir::select(ir::eq(index, 0), token(mask_token.integer()), found) : found;
    });
  }
  const Value places =
      sum_over_table(x, vocabulary, [](const Expr& given, const Expr& entry, const Expr& place) {
        return ir::select(ir::eq(given, entry), place + 1, 0);
      });
  const Value indices =
      ops::zip(x, ops::cast(places, DType::Int64), [&](const Expr& given, const Expr& place) {
        const Expr index = ir::select(place > 0, place + (first_known - 1), given % unknowns + first_unknown);
        return mask_token
                   ? ir::select(ir::eq(given, mask_token.integer()), token(indices_out ? 0 : -1), index)
                   : index;
      });
  const Expr depth =
      call["pad_to_max_tokens"].flag() ? call["max_tokens"].size() : first_known + std::ssize(listed);
  return encode(call, indices, depth, call.since(3) ? DType::Int64 : DType::Float32);
}

Outputs one_hot_operation(Call& call) {
  const DType dtype = widened(call["dtype"].dtype(DType::Float32));
  const Dims depth = call.dims(call["num_classes"]);
  if (depth.size() != 1) call["num_classes"].reject("one number");
  const Value hot = one_hot(call.masked_input().value, depth[0], ir::cast(dtype, call["on_value"].real(1)),
                            ir::cast(dtype, call["off_value"].real(0)));
  return ops::move_axis(hot, -1, call["axis"].integer(-1));
}

}  // namespace

void add_encoding(Kinds& kinds) {
  kinds.add({"CategoryEncoding",
             [](Call& call) {
               return encode(call, call.masked_input().value, call["num_tokens"].size(), call.dtype());
             },
             nullptr, Masks::Dropped, "", "inputs count_weights"});
  kinds.add({"Discretization", discretization, discretization_weights, Masks::Dropped, "num_bins epsilon"});
  kinds.add({"IntegerLookup", integer_lookup, nullptr, Masks::Dropped,
             "max_tokens sparse output_mode pad_to_max_tokens vocabulary_dtype vocabulary_size "
             "has_input_vocabulary"});
  kinds.add_operation("OneHot", "x", one_hot_operation, "sparse");
}

}  // namespace gingham::frontend::layers
