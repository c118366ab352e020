#include "frontend/keras/stock_functions.h"

#include <algorithm>
#include <numbers>

#include "frontend/keras/tensorflow.h"
#include "frontend/layers/catalog.h"
#include "support/containers.h"

namespace gingham::frontend::keras {
namespace {

using layers::ExpressionStep;

enum class Module { Unknown, Builtins, Numpy, TensorFlow, Backend, Activations, Ops };

/// The module of a dotted name, and the rest of the name.
std::pair<Module, std::string_view> locate(std::string_view name) {
  if (!contains(name, '.')) return {Module::Builtins, name};
  const auto skip = [&](std::string_view prefixes) {
    return std::ranges::any_of(words(prefixes), [&](std::string_view prefix) {
      if (!name.starts_with(prefix)) return false;
      name.remove_prefix(prefix.size());
      return true;
    });
  };
  skip("tf.keras. tensorflow.keras. keras. tf_keras.");
  // The backend of Keras 2 imports TensorFlow, and TensorFlow's own Lambda imports two of its modules.
  if (skip("tf. tensorflow. ktf. K.tf. backend.tf. math_ops. array_ops.")) return {Module::TensorFlow, name};
  if (skip("ops.nn. ops.numpy. ops. K.ops.")) return {Module::Ops, name};
  if (skip("K.backend. K. backend.")) return {Module::Backend, name};
  if (skip("activations.")) return {Module::Activations, name};
  return {skip("np. numpy. math.") ? Module::Numpy : Module::Unknown, name};
}

/// The functions of keras.ops that take more than operands. The others need no row.
constexpr Signature kOps[] = {
    {"all amax amin any argmax argmin logsumexp max mean min prod std sum var", "", "x axis keepdims"},
    {"argsort count_nonzero expand_dims flip glu log_softmax softmax sort sparsemax squeeze stack", "",
     "x axis"},
    {"concatenate", "", "xs axis"},
    {"cumprod cumsum", "", "x axis dtype"},
    {"cast convert_to_tensor ones_like zeros_like", "", "x dtype"},
    {"array", "ConvertToTensor", "x dtype"},
    {"ones zeros", "", "shape dtype"},
    {"celu elu", "", "x alpha"},
    {"hard_shrink soft_shrink", "", "x threshold"},
    {"tril triu", "", "x k"},
    {"swish", "Silu"},
    {"hard_swish", "HardSilu"},
    {"arange", "", "start stop step dtype"},
    {"average_pool max_pool", "", "inputs pool_size strides padding data_format"},
    {"broadcast_to", "", "x shape"},
    {"clip", "", "x x_min x_max"},
    {"conv depthwise_conv", "", "inputs kernel strides padding data_format dilation_rate"},
    {"einsum", "", "subscripts *"},
    {"full_like", "", "x fill_value dtype"},
    {"gelu", "", "x approximate"},
    {"image.resize", "Resize", "images size interpolation antialias"},
    {"image.rgb_to_grayscale", "RGBToGrayscale", "images data_format"},
    {"layer_normalization", "LayerNorm", "x gamma beta axis epsilon"},
    {"leaky_relu", "", "x negative_slope"},
    {"moveaxis", "", "x source destination"},
    {"norm linalg.norm", "Norm", "x ord axis keepdims"},
    {"normalize", "", "x axis order epsilon"},
    {"one_hot", "", "x num_classes axis dtype"},
    {"pad", "", "x pad_width mode constant_values"},
    {"repeat", "", "x repeats axis"},
    {"reshape", "", "x newshape"},
    {"rms_normalization", "RMSNorm", "x scale axis epsilon"},
    {"roll", "", "x shift axis"},
    {"round", "", "x decimals"},
    {"slice", "", "inputs start_indices shape"},
    {"split", "", "x indices_or_sections axis"},
    {"squareplus", "", "x b"},
    {"swapaxes", "", "x axis1 axis2"},
    {"take take_along_axis", "", "x indices axis"},
    {"tensordot", "", "x1 x2 axes"},
    {"threshold", "", "x threshold default_value"},
    {"tile", "", "x repeats"},
    {"top_k", "", "x k sorted"},
    {"transpose", "", "x axes"},
    {"unstack", "", "x num axis"},
};

/// Where keras.activations differs from keras.ops. Keras 2's backend has the same functions.
constexpr Signature kActivations[] = {
    {"relu", "ReLU", "x alpha:negative_slope max_value threshold"},
    {"gelu", "", "x approximate", R"({"approximate": false})"},
    {"exponential", "Exp"},
    {"linear", "Copy"},
};

constexpr Signature kBackend[] = {
    {"abs cos exp hard_sigmoid log round sigmoid sign sin softplus softsign sqrt square tanh transpose", ""},
    {"all any logsumexp max mean min prod std sum var", "", "x axis keepdims"},
    {"dot equal greater greater_equal less less_equal maximum minimum not_equal", "", "x y:x2"},
    {"argmax argmin", "", "x axis", R"({"axis": -1, "dtype": "int64"})"},
    {"cumprod cumsum", "", "x axis", R"({"axis": 0})"},
    {"softmax squeeze stack", "", "x axis"},
    {"cast ones_like zeros_like", "", "x dtype"},
    {"arange", "", "start stop step dtype", R"({"dtype": "int32"})"},
    {"batch_dot", "Dot", "x y axes"},
    {"batch_flatten", "Flatten"},
    {"cast_to_floatx constant", "ConvertToTensor", "value dtype", R"({"dtype": "float32"})"},
    {"clip", "", "x min_value:x_min max_value:x_max"},
    {"concatenate", "", "tensors axis", R"({"axis": -1})"},
    {"elu", "", "x alpha"},
    {"expand_dims", "", "x axis dim:axis", R"({"axis": -1})"},
    {"flatten", "Ravel"},
    {"gather", "Take", "reference indices", R"({"axis": 0})"},
    {"identity stop_gradient", "Copy"},
    {"l2_normalize", "Normalize", "x axis", R"({"axis": []})"},
    {"one_hot", "", "indices num_classes nb_classes:num_classes"},
    {"permute_dimensions", "Transpose", "x pattern:axes"},
    {"pow", "Power", "x a:x2"},
    {"relu", "ReLU", "x alpha:negative_slope max_value threshold"},
    {"repeat", "RepeatVector", "x n"},
    {"repeat_elements", "Repeat", "x rep:repeats axis"},
    {"reshape", "", "x shape:newshape"},
    {"reverse", "Flip", "x axes:axis"},
    {"shape", ""},
    {"bias_add", "Add", "x bias:x2"},
    {"tile", "", "x n:repeats"},
};

/// Functions that are steps of Python's own, with their modules and their numbers of arguments.
struct PlainFunction {
  Module module;
  std::string_view name, step;
  size_t arguments = 1;
};

constexpr PlainFunction kPlainFunctions[] = {
    {Module::Builtins, "abs", "Abs"},        {Module::Builtins, "pow", "Power", 2},
    {Module::Builtins, "float", "float"},    {Module::Builtins, "int", "int"},
    {Module::Builtins, "len", "len"},        {Module::Builtins, "list", "list"},
    {Module::Builtins, "tuple", "list"},     {Module::Numpy, "sqrt", "Sqrt"},
    {Module::Numpy, "exp", "Exp"},           {Module::Numpy, "log", "Log"},
    {Module::Numpy, "float32", "float"},     {Module::Numpy, "array", "ConvertToTensor"},
    {Module::Backend, "int_shape", "shape"}, {Module::Ops, "shape", "shape"},
    {Module::Backend, "dtype", "dtype"},     {Module::Ops, "dtype", "dtype"},
};

std::optional<Signature> find_function(Module module, std::string_view name, const layers::Release& release) {
  const std::optional<Signature> row = module == Module::TensorFlow    ? find_tensorflow_function(name)
                                       : module == Module::Backend     ? find_signature(kBackend, name)
                                       : module == Module::Activations ? find_signature(kActivations, name)
                                                                       : std::nullopt;
  // In Keras 3, K may be a name for keras.ops.
  const bool as_ops = module == Module::Ops || module == Module::Activations ||
                      (module == Module::Backend && release.since(3));
  if (row || !as_ops) return row;
  if (const auto listed = find_signature(kOps, name)) return listed;
  const layers::Kind* kind = spelled_like(name);
  if (!kind) return {};
  return Signature{name, kind->name, kind->parameters};
}

/// A few functions of the backend are more than one operation, or are what a layer computes.
void adapt_backend_call(layers::Expression& expression, std::string_view name, ExpressionStep& step) {
  if (name == "sqrt") step.arguments[0] = expression.add({"Maximum", {step.arguments[0], 0}});
  if (name == "batch_dot") {
    auto second = step.keywords.extract("y");
    if (!second || !step.keywords.contains("axes")) fail("it calls batch_dot without two tensors and 'axes'");
    step.arguments[0] = Datum::List{step.arguments[0], second.mapped()};
  }
  if (name == "batch_dot" || name == "batch_flatten" || name == "repeat")
    step.form = ExpressionStep::Form::Layer;
}

}  // namespace

std::optional<Datum> find_constant(std::string_view name) {
  const auto [module, rest] = locate(name);
  if (module == Module::Builtins && rest == "Ellipsis") return layers::ellipsis_key();
  // Python 2 has these as globals.
  if (module == Module::Builtins && (rest == "True" || rest == "False")) return rest == "True";
  if (module != Module::Numpy && module != Module::TensorFlow) return {};
  if (rest == "newaxis") return Datum();
  if (layers::find_dtype(rest)) return std::string(rest);
  if (rest == "pi") return std::numbers::pi;
  if (rest == "e") return std::numbers::e;
  if (rest == "inf") return std::numeric_limits<double>::infinity();
  if (rest == "image.ResizeMethod.NEAREST_NEIGHBOR") return "nearest";
  if (rest.starts_with("image.ResizeMethod.")) return lower_case(rest.substr(rest.rfind('.') + 1));
  return {};
}

Datum call_stock_function(layers::Expression& expression, std::string_view name, Datum::List arguments,
                          Datum::Dict keywords, const layers::Release& release) {
  const auto [module, rest] = locate(name);
  const bool in_keras = module == Module::Backend || module == Module::Ops;
  if (keywords.empty()) {
    for (const PlainFunction& row : kPlainFunctions) {
      if (row.module == module && row.name == rest && row.arguments == arguments.size())
        return expression.python(std::string(row.step), std::move(arguments));
    }
    if (in_keras && rest == "epsilon" && arguments.empty()) return 1e-7;
    if (in_keras && rest == "floatx" && arguments.empty()) return "float32";
    if (in_keras && rest == "ndim") return expression.python("len", {expression.python("shape", arguments)});
  }
  const std::optional<Signature> signature = find_function(module, rest, release);
  if (!signature) fail("it calls '{}', which is not a stock function that Gingham knows", name);
  if (module == Module::TensorFlow && rest == "image.resize" && (release.standalone || !release.since(2, 3)))
    fail("it calls '{}', which differs between TensorFlow 1 and 2, and the file does not tell which ran",
         name);

  ExpressionStep step = bind_arguments(*signature, std::move(arguments), keywords);
  const bool of_backend = module == Module::Backend && find_signature(kBackend, rest);
  step.tensorflow = module == Module::TensorFlow || of_backend;
  if (of_backend) adapt_backend_call(expression, rest, step);
  // For keras.ops, an axis of None is not the default one.
  if (!step.tensorflow && keywords.contains("axis")) step.keywords.emplace("axis", Datum());
  return expression.add(std::move(step));
}

std::string stock_function_name(std::string_view module, std::string_view name,
                                const layers::Release& release) {
  if (module == "builtins") return std::string(name);
  if (!module.empty() && !layers::is_stock_module(module))
    fail("its function '{}' is defined in the module '{}', and is not in the file", name, module);
  const auto in = [&](std::string_view part) { return contains(module, part); };
  if (name == "op_dispatch_handler")
    fail("it was made from a function of '{}' whose name Keras did not save; wrap the call in a lambda",
         module);
  if (name.ends_with("_v2")) name.remove_suffix(3);
  const std::string_view prefix = in("activations") ? "activations"
                                  : in("backend")   ? "K"
                                  : in("keras")     ? "ops"
                                                    : "tf";
  if (!module.empty()) return fmt::format("{}.{}", prefix, name);
  // With one argument, functions of the same name agree in all modules, except for these.
  if (contains(words("argmax argmin concatenate cumprod cumsum gelu sqrt"), name))
    fail("its function '{}' differs between modules, and the file does not tell which it is from", name);
  return fmt::format("{}.{}", find_function(Module::Activations, name, release) ? "activations" : "tf", name);
}

}  // namespace gingham::frontend::keras
