#include "frontend/layers/activations.h"

#include <algorithm>

#include "frontend/layers/catalog.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

using ops::number;

/// A function of an element and at most one number.
struct Function {
  /// As an activation, and as a keras.ops class.
  std::string_view name, operation;
  Expr (*apply)(const Expr& x, double parameter);
  std::string_view parameter;
  double fallback = 0;
};

Expr hard_sigmoid(const Expr& x) { return ops::hard_sigmoid(x, 1.0 / 6); }

constexpr Function kFunctions[] = {
    {"linear", "", [](const Expr& x, double) { return x; }},
    {"relu", "Relu", [](const Expr& x, double) { return ops::relu(x); }},
    {"relu6", "Relu6", [](const Expr& x, double) { return ir::min(ops::relu(x), number(x, 6)); }},
    {"leaky_relu", "LeakyRelu",
     [](const Expr& x, double slope) { return ops::leaky_relu(x, number(x, slope)); }, "negative_slope", 0.2},
    {"elu", "Elu", ops::elu, "alpha", 1},
    {"celu", "Celu", ops::celu, "alpha", 1},
    {"selu", "Selu", [](const Expr& x, double) { return ops::selu(x); }},
    {"gelu", "", [](const Expr& x, double) { return ops::gelu(x); }},
    {"sigmoid", "Sigmoid", [](const Expr& x, double) { return ops::sigmoid(x); }},
    {"hard_sigmoid", "HardSigmoid", [](const Expr& x, double) { return hard_sigmoid(x); }},
    {"log_sigmoid", "LogSigmoid", [](const Expr& x, double) { return -ops::softplus(-x); }},
    {"sparse_sigmoid", "SparseSigmoid", [](const Expr& x, double) { return ops::hard_sigmoid(x, 0.5); }},
    {"silu", "Silu", [](const Expr& x, double) { return ops::swish(x); }},
    {"swish", "", [](const Expr& x, double) { return ops::swish(x); }},
    {"hard_silu", "HardSilu", [](const Expr& x, double) { return ops::hard_swish(x); }},
    {"hard_swish", "", [](const Expr& x, double) { return ops::hard_swish(x); }},
    {"mish", "Mish", [](const Expr& x, double) { return ops::mish(x); }},
    {"softplus", "Softplus", [](const Expr& x, double) { return ops::softplus(x); }},
    {"softsign", "Softsign", [](const Expr& x, double) { return ops::softsign(x); }},
    {"squareplus", "Squareplus", [](const Expr& x, double b) { return (x + ir::sqrt(x * x + b)) * 0.5; }, "b",
     4},
    {"sparse_plus", "SparsePlus",
     [](const Expr& x, double) {
       const Expr inner = ir::max(x + 1.0, 0.0);
       return ir::select(x < 1.0, inner * inner * 0.25, x);
     }},
    {"exponential", "", [](const Expr& x, double) { return ir::exp(x); }},
    {"tanh", "Tanh", [](const Expr& x, double) { return ir::tanh(x); }},
    {"hard_tanh", "HardTanh", [](const Expr& x, double) { return ir::clamp(x, -1.0, 1.0); }},
    {"tanh_shrink", "TanhShrink", [](const Expr& x, double) { return x - ir::tanh(x); }},
    {"soft_shrink", "SoftShrink", [](const Expr& x, double edge) { return x - ir::clamp(x, -edge, edge); },
     "threshold", 0.5},
    {"hard_shrink", "HardShrink",
     [](const Expr& x, double edge) { return ir::select(ir::abs(x) > edge, x, number(x, 0)); }, "threshold",
     0.5},
};

Value glu(const Value& x, int axis) {
  const Values halves = ops::split_evenly(x, axis, 2);
  return ops::multiply(halves[0], ops::map(halves[1], ops::sigmoid));
}

/// The projection onto the simplex: x minus a threshold, the greatest of (the sum of the k largest - 1) / k.
Value sparsemax(const Value& x, int axis) {
  axis = ops::normalize_axis(axis, x.rank());
  const Value sums = ops::cumulative(ops::top_k(x, x.dim(axis), axis).values, Reducer::Sum, axis);
  const Axes at = ir::axes_for(x.shape());
  const Value candidates =
      ir::compute(at, (sums.at(ir::position(at)) - 1.0) / ir::cast(x.dtype(), at[axis] + 1));
  return ops::map(ops::subtract(x, ops::reduce(candidates, Reducer::Max, {axis}, true)), ops::relu);
}

template <Value (*Apply)(const Value&, int)>
Value along_one_axis(const Value& x, const std::vector<int>& axes) {
  if (axes.size() != 1) fail("it acts along one axis, but is given {}", axes.size());
  return Apply(x, axes[0]);
}

/// Activations that act along axes.
struct RowFunction {
  std::string_view name, operation;
  Value (*apply)(const Value& x, const std::vector<int>& axes);
};

constexpr RowFunction kRowFunctions[] = {
    {"softmax", "Softmax", ops::softmax},
    {"log_softmax", "LogSoftmax", ops::log_softmax},
    {"glu", "Glu", along_one_axis<glu>},
    {"sparsemax", "Sparsemax", along_one_axis<sparsemax>},
};

/// A function is saved as its name, or as a record that also tells where it is from.
std::string function_name(const Setting& setting, std::string_view fallback) {
  if (!setting.is<Datum::Dict>()) {
    const std::string name = setting.text(fallback);
    return name.ends_with("softmax_v2") ? name.substr(0, name.size() - 3) : name;
  }
  const std::string module = setting["module"].text("");
  if (!setting["class_name"].is("function") || !is_stock_module(module)) {
    fail("its activation '{}' is Python code, which is never run; register a replacement for the layer",
         setting["config"].is<std::string>() ? setting["config"].text() : setting["class_name"].text("?"));
  }
  const std::string name = function_name(setting["config"], fallback);
  return name == "gelu" && module.find(".ops") != std::string::npos && module.starts_with("keras.")
             ? "gelu_tanh"
             : name;
}

/// Keras's `relu` with all its options.
Outputs general_relu(Call& call) {
  const double slope = call["negative_slope"].real(0), threshold = call["threshold"].real(0);
  const Setting ceiling = call["max_value"];
  return ops::map(call.input(), [&](const Expr& x) {
    Expr y = threshold == 0 ? ops::relu(x) : ir::select(x > threshold, x, number(x, 0));
    if (ceiling) y = ir::clamp(y, 0.0, ceiling.real());
    return slope == 0 ? y : y - ops::relu(threshold - x) * slope;
  });
}

Outputs leaky_relu(Call& call) {
  const double slope = call["negative_slope"].real(call["alpha"].real(0.3));
  return ops::map(call.input(), [&](const Expr& x) { return ops::leaky_relu(x, number(x, slope)); });
}

Outputs prelu(Call& call) {
  const Value x = call.input();
  Dims shape = x.shape();
  for (const int axis : call["shared_axes"].integers()) shape[ops::normalize_axis(axis, x.rank())] = 1;
  if (!shape.empty()) shape.erase(shape.begin());
  return ops::zip(x, call.weight("alpha", shape), ops::leaky_relu);
}

Value threshold(const Value& x, double edge, double otherwise) {
  return ops::map(x, [&](const Expr& e) { return ir::select(e > edge, e, number(e, otherwise)); });
}

Outputs softmax(Call& call) {
  const Value x = call.input();
  Value mask = call.flow().mask;
  if (call["mask"] && is_float(call["mask"].tensor().dtype())) {
    mask = ops::map(call["mask"].tensor(), [](const Expr& e) { return e > 0.5; });
  }
  return masked_softmax(x, mask, listed_axes(call, x.rank()), call.since(3, 10));
}

}  // namespace

ops::Activation scalar_activation(const Setting& setting, std::string_view fallback, const Release& release) {
  const std::string name = function_name(setting, fallback);
  if (name == "hard_sigmoid" && !release.since(3))
    return [](const Expr& x) { return ops::hard_sigmoid(x, 0.2); };
  if (name == "gelu_tanh") return ops::gelu_tanh;
  const auto* found = std::ranges::find(kFunctions, name, &Function::name);
  if (found == std::end(kFunctions)) {
    fail("the activation '{}' is not supported here; register a replacement for the layer", name);
  }
  return [found](const Expr& x) { return found->apply(x, found->fallback); };
}

Value activate(const Setting& setting, const Value& x, const Release& release) {
  // A layer may stand where an activation does, as in Dense(activation=LeakyReLU()).
  if (setting["config"].is<Datum::Dict>()) {
    const auto layer = std::make_shared<Layer>();
    layer->name = layer->class_name = setting["class_name"].text();
    layer->config = setting["config"].datum();
    layer->kind = find_kind(layer->name);
    if (layer->kind && !layer->kind->weights &&
        setting["module"].text("keras.layers").ends_with("keras.layers")) {
      ir::Trace trace(std::vector<Tensor>{});
      return lower_call({layer, Datum::List{Flow{x}}}, {trace, release})[0].value;
    }
  }
  const std::string name = function_name(setting, "linear");
  if (name == "linear") return x;
  const auto* found = std::ranges::find(kRowFunctions, name, &RowFunction::name);
  if (found != std::end(kRowFunctions)) return found->apply(x, {-1});
  return ops::map(x, scalar_activation(setting, "linear", release));
}

Value masked_softmax(const Value& x, const Value& mask, const std::vector<int>& axes, bool zero_masked) {
  if (!mask) return ops::softmax(x, axes);
  const Value y = ops::softmax(ops::where(mask, x, ops::full(x.dtype(), {}, kMaskedScore)), axes);
  return zero_masked ? ops::where(mask, y, ops::zeros(x.dtype(), {})) : y;
}

void add_activations(Kinds& kinds) {
  kinds.add({"Activation", [](Call& call) { return activate(call, call.input()); }, nullptr, Masks::Kept});
  kinds.add({"ReLU", general_relu, nullptr, Masks::Kept});
  kinds.add({"LeakyReLU", leaky_relu, nullptr, Masks::Kept});
  kinds.add({"PReLU", prelu, [](const Layer&) { return std::vector<Weight>{{"alpha"}}; }, Masks::Kept});
  kinds.add({"ELU",
             [](Call& call) {
               return ops::map(call.input(),
                               [&](const Expr& x) { return ops::elu(x, call["alpha"].real(1)); });
             },
             nullptr, Masks::Kept});
  kinds.add({"ThresholdedReLU", [](Call& call) { return threshold(call.input(), call["theta"].real(1), 0); },
             nullptr, Masks::Kept});
  kinds.add({"Softmax", softmax, nullptr, Masks::Kept, "robust_masking", "inputs mask"});

  for (const Function& function : kFunctions) {
    if (function.operation.empty()) continue;
    kinds.add_operation(function.operation, "x", [&function](Call& call) {
      const double parameter = call[function.parameter].real(function.fallback);
      return ops::map(call.input(), [&](const Expr& x) { return function.apply(x, parameter); });
    });
  }
  for (const RowFunction& function : kRowFunctions) {
    kinds.add_operation(function.operation, "x", [&function](Call& call) {
      return function.apply(call.input(), listed_axes(call, call.input().rank()));
    });
  }
  kinds.add_operation("ReLU", "x", general_relu);
  kinds.add_operation("Gelu", "x", [](Call& call) {
    return ops::map(call.input(), call["approximate"].flag(true) ? ops::gelu_tanh : ops::gelu);
  });
  kinds.add_operation("Threshold", "x", [](Call& call) {
    return threshold(call.input(), call["threshold"].real(), call["default_value"].real());
  });
}

}  // namespace gingham::frontend::layers
