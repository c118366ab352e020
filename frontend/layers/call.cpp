#include "frontend/layers/call.h"
#include "frontend/shape_inference.h"

#include <algorithm>
#include "support/containers.h"

namespace gingham::frontend::layers {
namespace {

/// Settings that only training, saving or the making of weights looks at.
bool never_matters(std::string_view key) {
  static const std::vector<std::string_view> keys = words(
      "name trainable dtype batch_input_shape batch_shape autocast dynamic seed training mask "
      "lora_rank lora_alpha");
  return contains(keys, key) || key.ends_with("_initializer") || key.ends_with("_regularizer") ||
         key.ends_with("_constraint");
}

}  // namespace

Outputs::Outputs(const Values& values) {
  for (const Value& value : values) tensors.push_back({value});
}

Call::Call(const Node& node, const Scope& scope) : node_(node), scope_(scope) {
  if (layer().kind->operation) {
    bool wider = false;
    for (const Datum* given : {&node.arguments, &node.keywords}) {
      given->for_each_leaf([&](const Datum& leaf) {
        const MaskedTensor* tensor = leaf.as<MaskedTensor>();
        if (!tensor || !is_float(tensor->value.dtype())) return;
        if (given == &node.arguments) (tensor->half ? half_ : wider) = true;
        if (tensor->value.dtype() == DType::Float64) dtype_ = DType::Float64;
      });
    }
    const Setting asked = (*this)["dtype"];
    half_ = asked ? asked.is("float16") : half_ && !wider;
    return;
  }
  const Setting policy = layer()["dtype"];
  if (policy["config"]["mode"]) {
    fail("it is quantised to {}, which is not supported; save the model from before quantize()",
         policy["config"]["mode"].text());
  }
  std::string name = policy.is<Datum::Dict>() ? policy["config"]["name"].text() : policy.text("float32");
  if (name.starts_with("mixed_")) name.erase(0, 6);
  const std::optional<DType> dtype = find_dtype(name);
  if (!dtype) fail("the dtype policy '{}' is not supported", name);
  half_ = dtype == DType::Float16;
  if (dtype == DType::Float64) dtype_ = DType::Float64;
}

int Call::spatial_rank() const {
  const std::string& name = layer().kind->name;
  return name[name.find_first_of("123")] - '0';
}

Setting Call::operator[](std::string_view key) {
  read_.emplace(key);
  const std::vector<std::string_view> parameters = words(layer().kind->parameters);
  const auto& arguments = *node_.arguments.as<Datum::List>();
  const size_t position = index_in(parameters, key);
  if (position < std::min(parameters.size(), arguments.size())) return {key, arguments[position]};
  const Setting keywords("keywords", node_.keywords);
  return keywords.has(key) ? keywords[key] : layer()[key];
}

bool Call::is_none(std::string_view key) {
  return !(*this)[key] &&
         (Setting("keywords", node_.keywords).has(key) || Setting("config", layer().config).has(key));
}

Setting Call::first() { return (*this)[words(layer().kind->parameters)[0]]; }

MaskedTensors Call::masked_inputs() {
  MaskedTensors tensors;
  for (const Setting& item : first().items()) {
    tensors.push_back(item.is<MaskedTensor>() ? *item.datum().as<MaskedTensor>()
                                              : MaskedTensor{item.tensor()});
  }
  if (tensors.empty()) fail("it is given no input");
  const std::vector<Setting> masks = (*this)["mask"].items();
  for (size_t i = 0; i < std::min(masks.size(), tensors.size()); ++i) {
    if (masks[i]) tensors[i].mask = ops::cast(masks[i].tensor(), DType::Bool);
  }
  return tensors;
}

MaskedTensor Call::masked_input() {
  const MaskedTensors all = masked_inputs();
  if (all.size() != 1) fail("it takes one tensor, but is given {}", all.size());
  return all[0];
}

Dims Call::dims(const Setting& setting) const {
  Dims dims;
  for (const Setting& item : setting.items()) {
    if (item.is<Datum::List>()) {
      append(dims, this->dims(item));
    } else if (!item.is<MaskedTensor>()) {
      dims.emplace_back(item.integer());
    } else {
      const auto elements = scope_.trace.known_elements(ops::cast(item.tensor(), DType::Int64));
      if (!elements) item.reject("known from constants and shapes alone");
      append(dims, *elements);
    }
  }
  return dims;
}

Value Call::weight(std::string_view name, const Dims& shape, std::string_view holder) {
  for (Weight& weight : node_.layer->weights) {
    if (weight.name != name || (!holder.empty() && weight.holder != holder)) continue;
    if (!weight.value) weight.value = ir::input(weight.name, {DType::Float32, shape});
    if (!ops::same_shape(weight.value.shape(), shape)) {
      const Value x = masked_inputs()[0].value;
      const ir::Input* input = x.as<ir::Input>();
      fail("its {}{}{} has the shape {}, but {} is needed for the {} that '{}' gives", holder,
           holder.empty() ? "" : " ", name, ops::describe(weight.value.shape()), ops::describe(shape),
           to_string(declared_shape(x)), input ? input->name : x.node().origin);
    }
    return ops::cast(scope_.trace.weight(weight.path, weight.value), dtype_);
  }
  return {};
}

const Tensor& Call::stored_weight(std::string_view name) const {
  const auto* found = find_by(layer().weights, name, &Weight::name);
  if (!found) fail("it has no {}", name);
  const auto* constant = scope_.trace.weight(found->path, found->value).as<ir::Constant>();
  if (!constant) fail("its {} is read while compiling, so '{}' cannot be a parameter", name, found->path);
  return constant->tensor;
}

MaskedTensors Call::call_child(size_t child, const MaskedTensor& input, Datum::Dict keywords) const {
  if (child >= layer().children.size()) fail("it wraps no layer");
  Scope inner = scope_;
  inner.path += "/" + layer().children[child].attribute;
  if (layer().children[child].listed) inner.path += std::to_string(child);
  return lower_call({layer().children[child].layer, Datum::List{input}, std::move(keywords)}, inner);
}

MaskedTensors Call::finish(MaskedTensors outputs) {
  const Kind& kind = *layer().kind;
  const std::vector<std::string_view> ignored = words(kind.ignored);
  for (const Datum* settings : {&layer().config, &node_.keywords}) {
    for (const auto& [key, value] : *settings->as<Datum::Dict>()) {
      if (kind.ignored == "*" || value.is_null() || read_.contains(key) || never_matters(key) ||
          contains(ignored, key)) {
        continue;
      }
      fail("the {} '{}' is not supported, and could change the result",
           settings == &node_.keywords ? "call argument" : "setting", key);
    }
  }
  const size_t given = node_.arguments.as<Datum::List>()->size();
  if (kind.parameters != "*" && given > words(kind.parameters).size()) {
    fail("it is given {} positional arguments, but takes only: {}", given, kind.parameters);
  }
  const bool keeps_mask = kind.masks == Masks::Kept || (kind.masks == Masks::KeptSinceKeras3 && since(3));
  if (keeps_mask && !outputs[0].mask) outputs[0].mask = masked_inputs()[0].mask;
  for (MaskedTensor& output : outputs) output.half = half_;
  return outputs;
}

DType widened(DType dtype) { return is_float(dtype) && bits(dtype) == 16 ? DType::Float32 : dtype; }

Value mask_for(const Value& mask, const Value& x) {
  if (mask.rank() > x.rank()) fail("the mask has more axes than the tensor");
  return ops::unsqueeze(mask, ops::axis_range(mask.rank(), x.rank()));
}

std::vector<int> listed_axes(Call& call, int rank) {
  if (call.is_none("axis")) return ops::axis_range(0, rank);
  return call["axis"] ? call["axis"].integers() : std::vector{-1};
}

bool channels_first(Call& call) {
  return call["data_format"].choice({"channels_last", "channels_first"}) == 1;
}

Value with_channels_last(Call& call, const Value& x, int spatial_rank,
                         const std::function<Value(const Value&)>& function) {
  ops::require_rank(x, spatial_rank + 2, "the input");
  return channels_first(call) ? ops::to_channels_first(function(ops::to_channels_last(x))) : function(x);
}

std::vector<Weight> kernel_and_bias(const Layer& layer) {
  if (!layer["use_bias"].flag(true)) return {{"kernel"}};
  return {{"kernel"}, {"bias"}};
}

}  // namespace gingham::frontend::layers
