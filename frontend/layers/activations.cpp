#include "frontend/layers/activations.h"

#include <algorithm>

#include "frontend/layers/catalog.h"
#include "frontend/layers/normalization.h"
#include "frontend/ops/reduce.h"
#include "support/containers.h"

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

template <Expr (*Apply)(const Expr&)>
Expr unary(const Expr& x, double /*parameter*/) {
  return Apply(x);
}

constexpr Function kFunctions[] = {
    {"linear", "", [](const Expr& x, double) { return x; }},
    {"relu", "Relu", unary<ops::relu>},
    {"relu6", "Relu6", [](const Expr& x, double) { return ir::min(ops::relu(x), number(x, 6)); }},
    {"leaky_relu", "LeakyRelu",
     [](const Expr& x, double slope) { return ops::leaky_relu(x, number(x, slope)); }, "negative_slope", 0.2},
    {"elu", "Elu", ops::elu, "alpha", 1},
    {"celu", "Celu", ops::celu, "alpha", 1},
    {"selu", "Selu", [](const Expr& x, double) { return ops::selu(x); }},
    {"gelu", "", unary<ops::gelu>},
    {"sigmoid", "Sigmoid", unary<ops::sigmoid>},
    {"hard_sigmoid", "HardSigmoid", [](const Expr& x, double slope) { return ops::hard_sigmoid(x, slope); },
     "", 1.0 / 6},
    {"log_sigmoid", "LogSigmoid", [](const Expr& x, double) { return -ops::softplus(-x); }},
    {"sparse_sigmoid", "SparseSigmoid", [](const Expr& x, double) { return ops::hard_sigmoid(x, 0.5); }},
    {"silu", "Silu", unary<ops::swish>},
    {"swish", "", unary<ops::swish>},
    {"hard_silu", "HardSilu", unary<ops::hard_swish>},
    {"hard_swish", "", unary<ops::hard_swish>},
    {"mish", "Mish", unary<ops::mish>},
    {"softplus", "Softplus", unary<ops::softplus>},
    {"softsign", "Softsign", unary<ops::softsign>},
    {"squareplus", "Squareplus", [](const Expr& x, double b) { return (x + ir::sqrt(x * x + b)) * 0.5; }, "b",
     4},
    {"sparse_plus", "SparsePlus",
     [](const Expr& x, double) {
       const Expr inner = ir::max(x + 1.0, 0.0);
       return ir::select(x < 1.0, inner * inner * 0.25, x);
     }},
    {"exponential", "", unary<ir::exp>},
    {"exp", "", unary<ir::exp>},
    {"identity", "", [](const Expr& x, double) { return x; }},
    {"abs", "", unary<ir::abs>},
    {"square", "", [](const Expr& x, double) { return x * x; }},
    {"sin", "", unary<ir::sin>},
    {"cos", "", unary<ir::cos>},
    {"tanh", "Tanh", unary<ir::tanh>},
    {"hard_tanh", "HardTanh", [](const Expr& x, double) { return ir::clamp(x, -1.0, 1.0); }},
    {"tanh_shrink", "TanhShrink", [](const Expr& x, double) { return x - ir::tanh(x); }},
    {"soft_shrink", "SoftShrink", [](const Expr& x, double edge) { return x - ir::clamp(x, -edge, edge); },
     "threshold", 0.5},
    {"hard_shrink", "HardShrink",
     [](const Expr& x, double edge) { return ir::select(ir::abs(x) > edge, x, number(x, 0)); }, "threshold",
     0.5},
};

double fallback_of(const Function& function, const Release& release) {
  return function.name == "hard_sigmoid" && !release.since(3) ? 0.2 : function.fallback;
}

Value glu(const Value& x, int axis) {
  const Values halves = ops::split_evenly(x, axis, 2);
  return ops::multiply(halves[0], ops::map(halves[1], ops::sigmoid));
}

Value crelu(const Value& x, int axis) {
  return ops::concat({ops::map(x, ops::relu), ops::map(x, [](const Expr& e) { return ops::relu(-e); })},
                     axis);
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
    {"crelu", "", along_one_axis<crelu>},
    // TensorFlow's default is all axes.
    {"l2_normalize", "",
     [](const Value& x, const std::vector<int>&) {
       return unit_length(x, ops::axis_range(0, x.rank()), 1e-6);
     }},
};

/// Keras 2 saves any function but its own as from "builtins". These are taken to be TensorFlow's.
constexpr std::string_view kTensorFlowNames =
    "abs cos crelu_v2 exp identity l2_normalize leaky_relu log_sigmoid log_softmax_v2 relu6 silu sin "
    "softmax_v2 square";

/// A function is saved as its name, or as a record that also tells where it is from.
std::string function_name(const Setting& setting, std::string_view fallback) {
  if (!setting.is<Datum::Dict>()) {
    const std::string name = setting.text(fallback);
    const bool second = name.ends_with("_v2") && contains(words(kTensorFlowNames), name);
    return second ? name.substr(0, name.size() - 3) : name;
  }
  const std::string module = setting["module"].text("");
  const auto is_named = [&](std::string_view name) { return setting["config"].is(name); };
  const bool stock = is_stock_module(module) ||
                     (module == "builtins" && std::ranges::any_of(words(kTensorFlowNames), is_named));
  if (!setting["class_name"].is("function") || !stock) {
    fail("its activation '{}' is Python code, which is never run; register a replacement for the layer",
         setting["config"].is<std::string>() ? setting["config"].text() : setting["class_name"].text("?"));
  }
  const std::string name = function_name(setting["config"], fallback);
  return name == "gelu" && contains(module, ".ops") && module.starts_with("keras.") ? "gelu_tanh" : name;
}

/// The rectifiers keep integers, which other activations take as floats.
Value input_of(Call& call, std::string_view function) {
  const Value x = call.masked_input().value;
  const bool keeps = function == "linear" || function == "relu" || function == "relu6";
  return keeps && !is_float(x.dtype()) && x.dtype() != DType::Bool ? x : call.input();
}

/// Keras's `relu` with all its options.
ops::Activation general_relu(Call& call) {
  const double slope = call["negative_slope"].real(0), threshold = call["threshold"].real(0);
  const auto ceiling = call["max_value"] ? std::optional(call["max_value"].real()) : std::nullopt;
  return [=](const Expr& x) {
    Expr y = threshold == 0 ? ops::relu(x) : ir::select(x > threshold, x, number(x, 0));
    if (ceiling) y = ir::clamp(y, 0.0, *ceiling);
    return slope == 0 ? y : y - ops::relu(threshold - x) * slope;
  };
}

Outputs rectify(Call& call) {
  const bool plain =
      call["negative_slope"].real(0) == 0 && call["threshold"].real(0) == 0 && !call["max_value"];
  return ops::map(plain ? input_of(call, "relu") : call.input(), general_relu(call));
}

ops::Activation leaky_relu(Call& call) {
  const double slope = call["negative_slope"].real(call["alpha"].real(0.3));
  return [slope](const Expr& x) { return ops::leaky_relu(x, number(x, slope)); };
}

ops::Activation elu(Call& call) {
  return [alpha = call["alpha"].real(1)](const Expr& x) { return ops::elu(x, alpha); };
}

ops::Activation threshold(double edge, double otherwise) {
  return [=](const Expr& x) { return ir::select(x > edge, x, number(x, otherwise)); };
}

/// Layers that act on each element alone, and have no weights.
struct ScalarLayer {
  std::string_view name;
  ops::Activation (*read)(Call& call);
};

constexpr ScalarLayer kScalarLayers[] = {
    {"ReLU", general_relu},
    {"LeakyReLU", leaky_relu},
    {"ELU", elu},
    {"ThresholdedReLU", [](Call& call) { return threshold(call["theta"].real(1), 0); }},
};

/// The stock layer without weights that stands where an activation does, as in LSTM(activation=ReLU()), or
/// null.
std::shared_ptr<Layer> layer_in(const Setting& setting) {
  if (!setting["config"].is<Datum::Dict>() || !is_stock_module(setting["module"].text("keras")))
    return nullptr;
  const std::string name = setting["class_name"].text();
  const Kind* kind = find_kind(name);
  if (!kind || kind->weights) return nullptr;
  return std::make_shared<Layer>(
      Layer{.name = name, .class_name = name, .config = setting["config"].datum(), .kind = kind});
}

Outputs prelu(Call& call) {
  const Value x = call.input();
  Dims shape = x.shape();
  for (const int axis : call["shared_axes"].integers()) shape[ops::normalize_axis(axis, x.rank())] = 1;
  if (!shape.empty()) shape.erase(shape.begin());
  return ops::zip(x, call.weight("alpha", shape), ops::leaky_relu);
}

Outputs softmax(Call& call) {
  Value x = call.input();
  Value mask = call.masked_input().mask;
  if (call["mask"] && call["mask"].tensor().dtype() != DType::Bool) {
    const Value given = ops::cast(call["mask"].tensor(), x.dtype());
    // Before it compares with a half, Keras adds a penalty in proportion to what the mask lacks of 1.
    if (!call.since(3, 13)) {
      x = ops::zip(x, given, [](const Expr& e, const Expr& kept) { return e + (1.0 - kept) * kMaskedScore; });
      const Value y = ops::softmax(x, listed_axes(call, x.rank()));
      return call.since(3, 10) ? ops::multiply(y, given) : y;
    }
    mask = ops::map(given, [](const Expr& e) { return e > 0.5; });
  }
  return masked_softmax(x, mask, listed_axes(call, x.rank()), call.since(3, 10));
}

}  // namespace

ops::Activation scalar_activation(const Setting& setting, std::string_view fallback, const Scope& scope) {
  if (const Node node{layer_in(setting)}; node.layer) {
    const auto* row = find_by(kScalarLayers, node.layer->name, &ScalarLayer::name);
    if (!row) fail("a {} layer is not supported as its activation", node.layer->name);
    Call call(node, scope);
    return row->read(call);
  }
  const std::string name = function_name(setting, fallback);
  if (name == "gelu_tanh") return ops::gelu_tanh;
  const auto* found = find_by(kFunctions, name, &Function::name);
  if (!found) fail("the activation '{}' is not supported here; register a replacement for the layer", name);
  return [found, parameter = fallback_of(*found, scope.release)](const Expr& x) {
    return found->apply(x, parameter);
  };
}

Value activate(Call& call, const Value& x) {
  const Setting setting = call["activation"];
  const std::vector<Layer::Child>& children = call.layer().children;
  if (!children.empty() && children[0].attribute == "activation") return call.call_child(0, {x}).at(0).value;
  // In a network from C++, and in older .gingham files, the layer is only a setting.
  if (const auto layer = layer_in(setting))
    return lower_call({layer, Datum::List{MaskedTensor{x}}}, call.scope())[0].value;
  const std::string name = function_name(setting, "linear");
  if (name == "linear") return x;
  if (const auto* found = find_by(kRowFunctions, name, &RowFunction::name)) return found->apply(x, {-1});
  return ops::map(x, scalar_activation(setting, "linear", call.scope()));
}

Value masked_softmax(const Value& x, const Value& mask, const std::vector<int>& axes, bool zero_masked) {
  if (!mask) return ops::softmax(x, axes);
  const Value y = ops::softmax(ops::where(mask, x, ops::full(x.dtype(), {}, kMaskedScore)), axes);
  return zero_masked ? ops::where(mask, y, ops::zeros(x.dtype(), {})) : y;
}

void add_activations(Kinds& kinds) {
  kinds.add({"Activation",
             [](Call& call) {
               const Setting name = call["activation"];
               return activate(call, input_of(call, name.is<std::string>() ? name.text() : ""));
             },
             nullptr, Masks::Kept});
  for (const ScalarLayer& row : kScalarLayers) {
    const auto lower = [&row](Call& call) {
      return row.read == general_relu ? rectify(call) : ops::map(call.input(), row.read(call));
    };
    kinds.add({std::string(row.name), lower, nullptr, Masks::Kept});
  }
  kinds.add({"PReLU", prelu, [](const Layer&) { return std::vector<Weight>{{"alpha"}}; }, Masks::Kept});
  kinds.add({"Softmax", softmax, nullptr, Masks::Kept, "robust_masking", "inputs mask"});

  for (const Function& function : kFunctions) {
    if (function.operation.empty()) continue;
    kinds.add_operation(function.operation, "x", [&function](Call& call) {
      const double parameter = call[function.parameter].real(fallback_of(function, call.scope().release));
      return ops::map(input_of(call, function.name),
                      [&](const Expr& x) { return function.apply(x, parameter); });
    });
  }
  for (const RowFunction& function : kRowFunctions) {
    if (function.operation.empty()) continue;
    kinds.add_operation(function.operation, "x", [&function](Call& call) {
      return function.apply(call.input(), listed_axes(call, call.input().rank()));
    });
  }
  kinds.add_operation("ReLU", "x", rectify);
  kinds.add_operation("Gelu", "x", [](Call& call) {
    return ops::map(call.input(), call["approximate"].flag(true) ? ops::gelu_tanh : ops::gelu);
  });
  kinds.add_operation("Threshold", "x", [](Call& call) {
    return ops::map(call.input(), threshold(call["threshold"].real(), call["default_value"].real()));
  });
}

}  // namespace gingham::frontend::layers
