#include "frontend/keras/op_layer.h"

#include <algorithm>
#include <charconv>

#include "frontend/keras/json.h"
#include "frontend/keras/tensorflow.h"
#include "support/containers.h"

namespace gingham::frontend::keras {
namespace {

/// Nodes whose inputs and attributes are the arguments of the function with their name in snake case.
constexpr std::string_view kLikeFunctions =
    "Abs Acos Add Asin Atan Atan2 BiasAdd BroadcastTo Ceil Cos Cosh Cumprod Cumsum DepthToSpace Elu Equal "
    "Erf Exp "
    "ExpandDims Expm1 Floor FloorDiv Greater GreaterEqual Identity IsNan LeakyRelu Less LessEqual Log Log1p "
    "LogSoftmax LogicalAnd LogicalNot LogicalOr Maximum Minimum NotEqual OneHot OnesLike Pad Pow Range "
    "Reciprocal "
    "Relu Relu6 Reshape Rint Roll Round Rsqrt Selu Shape Sigmoid Sign Sin Sinh Slice Softmax Softplus "
    "Softsign "
    "SpaceToDepth Sqrt Square SquaredDifference Squeeze StopGradient Tan Tanh Tile Transpose ZerosLike";

constexpr std::string_view kReduction = "x axis keep_dims:keepdims";

constexpr Signature kNodes[] = {
    {"AddV2", "Add", "x x2"},
    {"Sub", "Subtract", "x x2"},
    {"Mul", "Multiply", "x x2"},
    {"RealDiv", "Divide", "x x2"},
    {"DivNoNan", "DivideNoNan", "x x2"},
    {"FloorMod", "Mod", "x x2"},
    {"Neg", "Negative"},
    {"Sum", "Sum", kReduction},
    {"Prod", "Prod", kReduction},
    {"Mean", "Mean", kReduction},
    {"Max", "Max", kReduction},
    {"Min", "Min", kReduction},
    {"Any", "Any", kReduction},
    {"All", "All", kReduction},
    {"ArgMax", "Argmax", "x axis output_type:dtype", R"({"dtype": "int64"})"},
    {"ArgMin", "Argmin", "x axis output_type:dtype", R"({"dtype": "int64"})"},
    {"Cast", "Cast", "x DstT:dtype"},
    {"MatMul BatchMatMul BatchMatMulV2", "Matmul", "x x2 adj_x:adjoint_a adj_y:adjoint_b"},
    {"SelectV2", "Where", "condition x1 x2"},
    {"GatherV2", "Take", "x indices axis"},
    {"ReverseV2", "Flip", "x axis"},
    {"PadV2 MirrorPad", "Pad", "x pad_width constant_values"},
    {"TopKV2", "TopK", "x k"},
    {"Unpack", "Unstack"},
    {"Split", "Split", "x axis num_split:num_or_size_splits"},
    {"SplitV", "Split", "x num_or_size_splits axis num_split:num"},
    {"Pack", "Stack"},
    {"ConcatV2", "Concatenate", "x axis"},
    {"Einsum", "Einsum", "x equation:subscripts"},
    {"ResizeBilinear", "Resize", "x size", R"({"half_pixel_centers": false})"},
    {"ResizeBicubic", "Resize", "x size", R"({"half_pixel_centers": false, "interpolation": "bicubic"})"},
    {"ResizeNearestNeighbor", "Resize", "x size",
     R"({"half_pixel_centers": false, "interpolation": "nearest"})"},
};

/// An attribute in protobuf's JSON, which has a key for each type, and writes 64-bit integers as text.
Datum read_attribute(const Setting& attribute) {
  if (attribute["list"]) {
    Datum::List list;
    for (const Setting& item : attribute["list"]["i"].items())
      list.push_back(read_attribute({"i", Datum::Dict{{"i", item.datum()}}}));
    return list;
  }
  if (attribute["s"]) return from_base64(attribute["s"].text());
  if (attribute["type"]) {
    const std::string type = lower_case(attribute["type"].text());
    return type == "dt_float"    ? "float32"
           : type == "dt_double" ? "float64"
           : type == "dt_half"   ? "float16"
                                 : type.substr(type.find('_') + 1);
  }
  if (!attribute["i"].is<std::string>())
    return attribute[attribute["b"] ? "b" : attribute["f"] ? "f" : "i"].datum();
  const std::string digits = attribute["i"].text();
  int64_t value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
    attribute["i"].reject("an integer");
  return value;
}

/// Without those that the inputs imply.
Datum::Dict read_attributes(const Setting& node) {
  const std::vector<std::string_view> implied = words("N Truncate incompatible_shape_error");
  const std::vector<std::string_view> result_types = words("DstT out_type output_type");
  Datum::Dict attributes;
  if (!node["attr"].is<Datum::Dict>()) return attributes;
  for (const auto& [key, value] : *node["attr"].datum().as<Datum::Dict>()) {
    const Setting attribute(key, value);
    const bool input_type = attribute["type"] && !contains(result_types, key);
    if (input_type || key.starts_with('_') || contains(implied, key)) continue;
    attributes[key] = read_attribute(attribute);
  }
  return attributes;
}

/// The node's inputs: the layer's tensors, with its constants at their places.
Datum::List read_inputs(Expression& expression, const Setting& config) {
  std::vector<Setting> names = config["node_def"]["input"].items();
  std::erase_if(names, [](const Setting& name) { return name.text().starts_with('^'); });
  const auto* constants = config["constants"].datum().as<Datum::Dict>();
  const bool one_tensor = names.size() == 1 + (constants ? constants->size() : 0);
  Datum::List inputs;
  for (int tensors = 0; inputs.size() < names.size();) {
    const Setting constant = config["constants"][std::to_string(inputs.size())];
    inputs.push_back(constant     ? constant.datum()
                     : one_tensor ? Expression::input()
                                  : expression.python("GetItem", {Expression::input(), tensors++}));
  }
  if (inputs.empty()) fail("its node has no inputs");
  return inputs;
}

/// The inputs are the tensor, and lists of starts, stops and steps. Each attribute has a bit for each entry.
Datum strided_slice(Expression& expression, const Datum::List& inputs, const Setting& masks) {
  const auto listed =
      std::ranges::find_if(inputs, [](const Datum& input) { return input.as<Datum::List>(); });
  if (inputs.size() != 4 || listed == inputs.end() || listed->as<Datum::List>()->size() > 32)
    fail("its StridedSlice has no constant bounds or steps");
  Datum::List key;
  for (int i = 0; i < std::ssize(*listed->as<Datum::List>()); ++i) {
    const auto has = [&](std::string_view mask) { return (masks[mask].integer(0) >> i & 1) != 0; };
    const auto entry = [&](int input) { return expression.python("GetItem", {inputs[input], i}); };
    key.push_back(has("ellipsis_mask")   ? layers::ellipsis_key()
                  : has("new_axis_mask") ? Datum()
                  : has("shrink_axis_mask")
                      ? entry(1)
                      : layers::slice_key(has("begin_mask") ? Datum() : entry(1),
                                          has("end_mask") ? Datum() : entry(2), entry(3)));
  }
  return expression.add({"GetItem", {inputs[0], key}});
}

Datum add_node(Expression& expression, const std::string& op, Datum::List inputs,
               const Datum::Dict& attributes) {
  if (op == "StridedSlice") return strided_slice(expression, inputs, {"attr", attributes});
  if (op == "AddN") {
    for (size_t i = 1; i < inputs.size(); ++i) inputs[0] = expression.add({"Add", {inputs[0], inputs[i]}});
    return inputs[0];
  }
  if (op == "Fill" && inputs.size() == 2)
    return expression.add({"BroadcastTo", {inputs[1]}, {{"shape", inputs[0]}}});
  if (op == "Split") std::ranges::reverse(inputs);
  if (op == "Pack" || op == "Einsum") inputs = Datum::List(1, Datum(inputs));
  if (op == "ConcatV2") inputs = {Datum::List(inputs.begin(), inputs.end() - 1), inputs.back()};
  const bool like_function = contains(words(kLikeFunctions), op);
  const auto signature =
      like_function ? find_tensorflow_function(layers::snake_case(op)) : find_signature(kNodes, op);
  if (!signature) fail("TensorFlow's operation '{}' is not supported", op);
  return expression.add(bind_arguments(*signature, std::move(inputs), attributes));
}

}  // namespace

Datum::Dict read_op_layer(const Setting& config) {
  Expression expression;
  const Setting node = config["node_def"];
  const Datum result =
      add_node(expression, node["op"].text(), read_inputs(expression, config), read_attributes(node));
  return std::move(expression).settings(result);
}

}  // namespace gingham::frontend::keras
