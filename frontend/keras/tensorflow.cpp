#include "frontend/keras/tensorflow.h"

#include <algorithm>

#include "frontend/keras/json.h"
#include "frontend/layers/catalog.h"

namespace gingham::frontend::keras {
namespace {

using layers::Datum;
using layers::words;

struct Function {
  std::string_view names, operation;
  /// Pairs of TensorFlow's name for a keyword and ours.
  std::string_view renames;
  /// TensorFlow's defaults where they are not ours.
  std::string_view defaults = "{}";
};

constexpr std::string_view kSecond = "y x2";

constexpr Function kFunctions[] = {
    {"__operators__.add math.add", "Add", kSecond},
    {"nn.bias_add", "Add", "bias x2"},
    {"math.subtract", "Subtract", kSecond},
    {"math.multiply", "Multiply", kSecond},
    {"math.truediv math.divide realdiv", "Divide", kSecond},
    {"math.divide_no_nan", "DivideNoNan", kSecond},
    {"math.floordiv floor_div", "FloorDivide", kSecond},
    {"math.floormod math.mod", "Mod", kSecond},
    {"math.pow", "Power", kSecond},
    {"math.squared_difference", "SquaredDifference", kSecond},
    {"math.maximum", "Maximum", kSecond},
    {"math.minimum", "Minimum", kSecond},
    {"math.atan2", "Arctan2", "x x2"},
    {"math.equal", "Equal", kSecond},
    {"math.not_equal", "NotEqual", kSecond},
    {"math.less", "Less", kSecond},
    {"math.less_equal", "LessEqual", kSecond},
    {"math.greater", "Greater", kSecond},
    {"math.greater_equal", "GreaterEqual", kSecond},
    {"math.logical_and", "LogicalAnd", kSecond},
    {"math.logical_or", "LogicalOr", kSecond},
    {"math.logical_xor", "LogicalXor", kSecond},
    {"math.logical_not", "LogicalNot"},
    {"math.abs", "Abs"},
    {"math.negative", "Negative"},
    {"math.sign", "Sign"},
    {"math.square", "Square"},
    {"math.sqrt", "Sqrt"},
    {"math.rsqrt", "Rsqrt"},
    {"math.reciprocal", "Reciprocal"},
    {"math.floor", "Floor"},
    {"math.ceil", "Ceil"},
    {"math.round math.rint", "Round"},
    {"math.exp", "Exp"},
    {"math.expm1", "Expm1"},
    {"math.log", "Log"},
    {"math.log1p", "Log1p"},
    {"math.sin", "Sin"},
    {"math.cos", "Cos"},
    {"math.tan", "Tan"},
    {"math.asin", "Arcsin"},
    {"math.acos", "Arccos"},
    {"math.atan", "Arctan"},
    {"math.sinh", "Sinh"},
    {"math.cosh", "Cosh"},
    {"math.tanh", "Tanh"},
    {"math.erf", "Erf"},
    {"math.is_nan", "Isnan"},
    {"math.sigmoid", "Sigmoid"},
    {"math.log_sigmoid", "LogSigmoid"},
    {"math.softplus", "Softplus"},
    {"nn.softsign", "Softsign"},
    {"nn.relu", "Relu"},
    {"nn.relu6", "Relu6"},
    {"nn.leaky_relu", "LeakyRelu", "alpha negative_slope"},
    {"nn.elu", "Elu"},
    {"nn.selu", "Selu"},
    {"nn.silu nn.swish", "Silu"},
    {"nn.gelu", "Gelu", "", R"({"approximate": false})"},
    {"nn.softmax", "Softmax"},
    {"nn.log_softmax", "LogSoftmax"},
    {"math.l2_normalize", "Normalize", "", R"({"axis": []})"},
    {"math.reduce_sum", "Sum"},
    {"math.reduce_prod", "Prod"},
    {"math.reduce_mean", "Mean"},
    {"math.reduce_max", "Max"},
    {"math.reduce_min", "Min"},
    {"math.reduce_any", "Any"},
    {"math.reduce_all", "All"},
    {"math.reduce_variance", "Var"},
    {"math.reduce_std", "Std"},
    {"math.reduce_logsumexp", "Logsumexp"},
    {"norm", "Norm"},
    {"math.argmax", "Argmax", "output_type dtype", R"({"axis": 0, "dtype": "int64"})"},
    {"math.argmin", "Argmin", "output_type dtype", R"({"axis": 0, "dtype": "int64"})"},
    {"math.cumsum", "Cumsum", "", R"({"axis": 0})"},
    {"math.cumprod", "Cumprod", "", R"({"axis": 0})"},
    {"math.top_k", "TopK"},
    {"sort", "Sort"},
    {"argsort", "Argsort"},
    {"clip_by_value", "Clip", "clip_value_min x_min clip_value_max x_max"},
    {"where", "Where", "x x1 y x2"},
    {"linalg.matmul", "Matmul", "b x2"},
    {"tensordot", "Tensordot", "b x2"},
    {"cast", "Cast"},
    {"convert_to_tensor identity stop_gradient", "ConvertToTensor"},
    {"one_hot", "OneHot", "depth num_classes"},
    {"__operators__.getitem", "GetItem", "slice_spec key"},
    {"shape", "Shape", "out_type dtype"},
    {"reshape", "Reshape", "shape newshape"},
    {"transpose", "Transpose", "perm axes"},
    {"expand_dims", "ExpandDims"},
    {"squeeze", "Squeeze"},
    {"broadcast_to", "BroadcastTo"},
    {"concat", "Concatenate"},
    {"stack", "Stack"},
    {"split", "Split"},
    {"unstack", "Unstack"},
    {"tile", "Tile", "multiples repeats"},
    {"repeat", "Repeat"},
    {"pad", "Pad", "paddings pad_width"},
    {"reverse", "Flip"},
    {"roll", "Roll"},
    {"slice", "Slice", "begin start_indices size shape"},
    {"gather", "Take", "", R"({"axis": 0})"},
    {"zeros_like", "ZerosLike"},
    {"ones_like", "OnesLike"},
    {"zeros", "Zeros"},
    {"ones", "Ones"},
    {"range", "Arange", "limit stop delta step"},
    {"image.resize", "Resize", "method interpolation"},
    {"nn.depth_to_space", "DepthToSpace"},
    {"nn.space_to_depth", "SpaceToDepth"},
};

const Function* find_row(std::string_view function) {
  // Keras saves some functions under their TensorFlow 1 names. Only `where` behaves differently there.
  constexpr std::string_view kOld = "compat.v1.";
  if (function.starts_with(kOld) && !function.ends_with("where") && !function.ends_with("resize")) {
    function.remove_prefix(kOld.size());
  }
  const auto* found = std::ranges::find_if(
      kFunctions, [&](const Function& row) { return std::ranges::count(words(row.names), function) > 0; });
  return found == std::end(kFunctions) ? nullptr : found;
}

}  // namespace

std::vector<std::string_view> tensorflow_functions() {
  std::vector<std::string_view> names;
  for (const Function& row : kFunctions) std::ranges::copy(words(row.names), std::back_inserter(names));
  return names;
}

const layers::Kind* find_tensorflow_function(std::string_view function) {
  const Function* row = find_row(function);
  return row ? layers::find_kind(row->operation, true) : nullptr;
}

Datum translate_keywords(std::string_view function, const Datum& keywords) {
  const Function& row = *find_row(function);
  const std::vector<std::string_view> renames = words(row.renames);
  Datum::Dict translated = *parse_json(row.defaults, "a default").as<Datum::Dict>();
  for (const auto& [key, value] : *keywords.as<Datum::Dict>()) {
    if (value.is_null() && key != "slice_spec") continue;
    std::string name = key;
    for (size_t i = 0; i < renames.size(); i += 2) {
      if (renames[i] == key) name = renames[i + 1];
    }
    const layers::Setting given(key, value);
    if (given.is("NHWC")) continue;
    translated[name] = given.is("NCHW") ? Datum("channels_first") : value;
  }
  return translated;
}

}  // namespace gingham::frontend::keras
