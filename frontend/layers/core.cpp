// Dense layers, embeddings, masks and wrappers.

#include "frontend/layers/activations.h"
#include "frontend/layers/catalog.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

Outputs dense(Call& call) {
  const Value x = call.input();
  const int units = call["units"].size();
  const Value y = ops::matmul(x, call.weight("kernel", {x.dim(-1), units}));
  return activate(call, ops::add_bias(y, call.weight("bias", {units})));
}

/// The kernel counts as -1, 0 or 1.
Outputs ternary_dense(Call& call) {
  const Value x = call.input();
  const int units = call["units"].size();
  const Value kernel = call.weight("kernel", {x.dim(-1), units});
  const Expr size_hint = ops::mean(ops::map(kernel, ir::abs), {0, 1})();
  const Setting threshold = call["threshold"];
  const Value levels = ops::map(kernel, [&](const Expr& w) {
    const Expr level = threshold ? ops::sign(w) : ops::sign(w) * size_hint;
    return ir::select(ir::abs(w) > (threshold ? Expr(threshold.real()) : size_hint * 0.5), level,
                      ops::number(w, 0));
  });
  return activate(call, ops::add_bias(ops::matmul(x, levels), call.weight("bias", {units})));
}

Outputs einsum_dense(Call& call) {
  const Value x = call.input();
  std::string equation = call["equation"].text();
  std::erase(equation, ' ');
  const size_t comma = equation.find(','), arrow = equation.find("->");
  if (arrow == std::string::npos || comma > arrow) call["equation"].reject("like 'ab,bc->ac'");
  std::string input = equation.substr(0, comma), output = equation.substr(arrow + 2);
  const bool elided_left = input.starts_with('.'), elided_right = !elided_left && input.ends_with('.');
  std::erase(input, '.');
  std::erase(output, '.');
  const int elided = x.rank() - static_cast<int>(input.size());
  if (elided < 0) fail("the input has too few axes for '{}'", equation);

  // `output_shape` leaves out the batch, so it lines up with the last letters, or else from the second on.
  const std::vector<Setting> given = call["output_shape"].items();
  const auto size_of = [&](char letter) -> Expr {
    if (const size_t at = input.find(letter); at != std::string::npos) {
      return x.dim(static_cast<int>(at) + (elided_left ? elided : 0));
    }
    const size_t at = output.find(letter);
    const size_t place = elided_left ? at + given.size() - output.size() : at - 1;
    if (at == std::string::npos || place >= given.size()) fail("nothing gives the size of '{}'", letter);
    return given[place].size();
  };
  Dims kernel_shape, bias_shape;
  for (const char letter : equation.substr(comma + 1, arrow - comma - 1))
    kernel_shape.push_back(size_of(letter));
  Value y = ops::einsum(equation, {x, call.weight("kernel", kernel_shape)});

  if (call["bias_axes"]) {
    const std::string biased = call["bias_axes"].text();
    for (const char letter : output.substr(std::min(output.find_first_of(biased), output.size()))) {
      bias_shape.push_back(biased.find(letter) == std::string::npos ? Expr(1) : size_of(letter));
    }
    if (elided_right) bias_shape.resize(bias_shape.size() + elided, 1);
    y = ops::add(y, call.weight("bias", bias_shape));
  }
  return activate(call, y);
}

std::vector<Weight> einsum_weights(const Layer& layer) {
  if (!layer["bias_axes"]) return {{"kernel"}};
  return {{"kernel"}, {"bias"}};
}

Outputs embedding(Call& call) {
  const Value given = call.masked_input().value;
  const Value table = call.weight("embeddings", {call["input_dim"].size(), call["output_dim"].size()});
  MaskedTensor output{ops::gather(table, ops::as_indices(given), 0,
                                  call.since(3) ? ops::Bounds::Checked : ops::Bounds::CheckedFromZero)};
  if (call["mask_zero"].flag()) output.mask = ops::cast(given, DType::Bool);
  return output;
}

Outputs reversible_embedding(Call& call) {
  const Setting cap = call["logit_soft_cap"];
  if (!call["reverse"].flag()) return embedding(call);
  const int tokens = call["input_dim"].size(), depth = call["output_dim"].size();
  Value kernel = call.weight("reverse_embeddings", {depth, tokens});
  if (!kernel) kernel = ops::transpose(call.weight("embeddings", {tokens, depth}), {1, 0});
  const Value logits = ops::matmul(call.input(), kernel);
  return cap ? ops::map(logits, [&](const Expr& x) { return ir::tanh(x / cap.real()) * cap.real(); })
             : logits;
}

std::vector<Weight> embedding_weights(const Layer& layer) {
  if (layer["tie_weights"].flag(true)) return {{"embeddings"}};
  return {{"embeddings"}, {"reverse_embeddings"}};
}

Outputs masking(Call& call) {
  const Value x = call.input();
  const double blank = call["mask_value"].real(0);
  const Value mask =
      ops::reduce(ops::map(x, [&](const Expr& e) { return ir::ne(e, blank); }), Reducer::Max, {-1});
  return MaskedTensor{ops::where(mask_for(mask, x), x, ops::zeros(x.dtype(), {})), mask};
}

Outputs identity(Call& call) {
  MaskedTensors tensors = call.masked_inputs();
  if (call.since(3)) return tensors;
  for (MaskedTensor& tensor : tensors) tensor.mask = {};
  return tensors;
}

/// Time joins the batch for the wrapped layer.
Outputs time_distributed(Call& call) {
  const MaskedTensor input = call.masked_input();
  const Expr batch = input.value.dim(0), time = input.value.dim(1);
  const auto regroup = [](const Value& x, int old_axes, const Dims& new_axes) {
    if (x.rank() < old_axes) fail("a tensor of the shape {} has no time axis", ops::describe(x.shape()));
    return ops::reshape(x, new_axes + ops::part(x.shape(), old_axes, x.rank()));
  };
  MaskedTensor joined{regroup(input.value, 2, {batch * time})};
  if (input.mask && input.mask.rank() > 2) joined.mask = regroup(input.mask, 2, {batch * time});

  MaskedTensors outputs = call.call_child(0, joined);
  for (MaskedTensor& output : outputs) {
    output.value = regroup(output.value, 1, {batch, time});
    if (output.mask && !call.since(3)) {
      output.mask = regroup(output.mask, 1, {batch, time});
    } else if (joined.mask && !call.since(3)) {
      output.mask = ops::reduce(input.mask, Reducer::Max, ops::axis_range(2, input.mask.rank()));
    } else {
      output.mask = call.since(3, 16) ? Value{} : input.mask;
    }
  }
  return outputs;
}

Outputs pipeline(Call& call) {
  MaskedTensor tensor = call.masked_input();
  for (size_t i = 0; i < call.layer().children.size(); ++i) tensor = call.call_child(i, tensor)[0];
  return tensor;
}

Outputs layer_scale(Call& call) {
  return ops::multiply(call.input(), call.weight("gamma", {call["projection_dim"].size()}));
}

Outputs scaled_sum(Call& call) {
  const double scale = call["scale"].real();
  return ops::zip(call.first().at(0).tensor(), call.first().at(1).tensor(),
                  [&](const Expr& a, const Expr& b) { return a + b * scale; });
}

}  // namespace

void add_core(Kinds& kinds) {
  kinds.add({"Dense", dense, kernel_and_bias, Masks::Kept, "use_bias"});
  kinds.add({"TernaryDense", ternary_dense, kernel_and_bias, Masks::Kept, "use_bias"});
  kinds.add({"EinsumDense", einsum_dense, einsum_weights});
  kinds.add({"Embedding", embedding, embedding_weights, Masks::Dropped, "input_length sparse"});
  kinds.add({"ReversibleEmbedding", reversible_embedding, embedding_weights, Masks::Dropped,
             "tie_weights reverse_dtype mask_zero", "inputs reverse"});
  kinds.add({"Masking", masking});
  kinds.add({"Identity", identity});
  kinds.add({"ActivityRegularization", identity, nullptr, Masks::Kept, "l1 l2"});

  kinds.add({"TimeDistributed", time_distributed, nullptr, Masks::Dropped, "layer"});
  kinds.add({"Pipeline", pipeline, nullptr, Masks::Dropped, "layers"});
  // The kernel was normalised in place while training.
  kinds.add({"SpectralNormalization", [](Call& call) { return call.call_child(0, call.masked_input())[0]; },
             [](const Layer&) { return std::vector<Weight>{{"vector_u", "", false}}; }, Masks::Dropped,
             "layer power_iterations"});

  // The layers that keras.applications defines for itself.
  kinds.add({"LayerScale", layer_scale, [](const Layer&) { return std::vector<Weight>{{"gamma"}}; },
             Masks::Dropped, "init_values"});
  kinds.add({"CustomScaleLayer", scaled_sum});
}

}  // namespace gingham::frontend::layers
