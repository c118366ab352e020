#include "frontend/keras/tensorflow.h"

#include "support/containers.h"

namespace gingham::frontend::keras {
namespace {

constexpr std::string_view kPair = "x y:x2";
constexpr std::string_view kReduction =
    "input_tensor axis keepdims name keep_dims:keepdims reduction_indices:axis";
constexpr std::string_view kOldResize = "images size align_corners name half_pixel_centers";

constexpr Signature kFunctions[] = {
    {"__operators__.add math.add", "Add", kPair},
    {"nn.bias_add", "Add", "value bias:x2 data_format"},
    {"math.subtract math.multiply math.divide_no_nan math.squared_difference math.maximum math.minimum "
     "math.equal math.not_equal math.less math.less_equal math.greater math.greater_equal math.logical_and "
     "math.logical_or math.logical_xor",
     "", kPair},
    {"math.truediv math.divide realdiv", "Divide", kPair},
    {"math.floordiv floor_div", "FloorDivide", kPair},
    {"math.floormod math.mod", "Mod", kPair},
    {"math.pow", "Power", kPair},
    {"math.atan2", "Arctan2", "y x:x2"},
    {"math.logical_not math.abs math.negative math.sign math.square math.sqrt math.rsqrt math.reciprocal "
     "math.floor math.ceil math.exp math.expm1 math.log math.log1p math.sin math.cos math.tan math.sinh "
     "math.cosh math.tanh math.erf math.is_nan math.sigmoid math.log_sigmoid math.softplus",
     ""},
    {"math.round math.rint", "Round"},
    {"math.asin", "Arcsin"},
    {"math.acos", "Arccos"},
    {"math.atan", "Arctan"},
    {"nn.softsign nn.relu6 nn.elu nn.selu", "", "features"},
    {"nn.relu", "Relu", "features"},
    {"nn.leaky_relu", "LeakyRelu", "features alpha:negative_slope"},
    {"nn.silu nn.swish", "Silu", "features"},
    {"nn.gelu", "Gelu", "features approximate", R"({"approximate": false})"},
    {"nn.softmax nn.log_softmax", "", "logits axis name dim:axis"},
    {"math.l2_normalize", "Normalize", "x axis epsilon name dim:axis", R"({"axis": []})"},
    {"math.reduce_sum", "Sum", kReduction},
    {"math.reduce_prod", "Prod", kReduction},
    {"math.reduce_mean", "Mean", kReduction},
    {"math.reduce_max", "Max", kReduction},
    {"math.reduce_min", "Min", kReduction},
    {"math.reduce_any", "Any", kReduction},
    {"math.reduce_all", "All", kReduction},
    {"math.reduce_variance", "Var", kReduction},
    {"math.reduce_std", "Std", kReduction},
    {"math.reduce_logsumexp", "Logsumexp", kReduction},
    {"norm linalg.norm", "Norm", "tensor ord axis keepdims name keep_dims:keepdims"},
    {"math.argmax math.argmin", "", "input axis output_type:dtype", R"({"axis": 0, "dtype": "int64"})"},
    {"math.cumsum math.cumprod", "", "x axis exclusive reverse", R"({"axis": 0})"},
    {"math.top_k", "TopK", "input k sorted"},
    {"sort", "Sort", "values axis direction"},
    {"argsort", "Argsort", "values axis direction stable"},
    {"clip_by_value", "Clip", "t clip_value_min:x_min clip_value_max:x_max"},
    {"where", "Where", "condition x:x1 y:x2"},
    {"linalg.matmul matmul", "Matmul", "a b:x2 transpose_a transpose_b adjoint_a adjoint_b"},
    {"tensordot", "Tensordot", "a b:x2 axes"},
    {"einsum", "Einsum", "equation:subscripts *"},
    {"cast", "Cast", "x dtype"},
    {"convert_to_tensor constant identity stop_gradient", "ConvertToTensor", "value dtype"},
    {"one_hot", "OneHot", "indices depth:num_classes on_value off_value axis dtype"},
    {"__operators__.getitem", "GetItem", "tensor slice_spec:key"},
    {"shape", "Shape", "input out_type:dtype"},
    {"reshape", "Reshape", "tensor shape:newshape"},
    {"transpose", "Transpose", "a perm:axes"},
    {"expand_dims", "ExpandDims", "input axis name dim:axis"},
    {"squeeze", "Squeeze", "input axis name squeeze_dims:axis"},
    {"broadcast_to", "BroadcastTo", "input shape"},
    {"concat", "Concatenate", "values axis"},
    {"stack", "Stack", "values axis"},
    {"split", "Split", "value num_or_size_splits axis num"},
    {"unstack", "Unstack", "value num axis"},
    {"tile", "Tile", "input multiples:repeats"},
    {"repeat", "Repeat", "input repeats axis"},
    {"pad", "Pad", "tensor paddings:pad_width mode constant_values"},
    {"reverse", "Flip", "tensor axis"},
    {"roll", "Roll", "input shift axis"},
    {"slice", "Slice", "input_ begin:start_indices size:shape"},
    {"gather", "Take", "params indices validate_indices axis batch_dims", R"({"axis": 0})"},
    {"zeros_like ones_like", "", "input dtype"},
    {"zeros ones", "", "shape dtype"},
    {"range", "Arange", "start limit:stop delta:step dtype"},
    {"image.resize", "Resize", "images size method:interpolation preserve_aspect_ratio antialias"},
    {"image.resize_images compat.v1.image.resize", "Resize",
     "images size method:interpolation align_corners preserve_aspect_ratio",
     R"({"half_pixel_centers": false})"},
    {"image.resize_bilinear", "Resize", kOldResize, R"({"half_pixel_centers": false})"},
    {"image.resize_nearest_neighbor", "Resize", kOldResize,
     R"({"half_pixel_centers": false, "interpolation": "nearest"})"},
    {"nn.depth_to_space nn.space_to_depth", "", "input block_size data_format"},
};

/// TensorFlow exports most functions of `math` and `nn` from the other too, or from its top level.
std::string_view without_module(std::string_view name) {
  return name.starts_with("math.") || name.starts_with("nn.") ? name.substr(name.find('.') + 1) : name;
}

}  // namespace

std::vector<std::string_view> tensorflow_functions() {
  std::vector<std::string_view> names;
  for (const Signature& row : kFunctions) append(names, words(row.names));
  return names;
}

std::optional<Signature> find_tensorflow_function(std::string_view function) {
  // Keras saves some functions under their TensorFlow 1 names. Only these two behave differently there.
  constexpr std::string_view kOld = "compat.v1.";
  if (function.starts_with(kOld) && !function.ends_with("where") && !function.ends_with("resize")) {
    function.remove_prefix(kOld.size());
  }
  for (const std::string_view name : tensorflow_functions()) {
    if (without_module(name) == without_module(function)) return find_signature(kFunctions, name);
  }
  return {};
}

}  // namespace gingham::frontend::keras
