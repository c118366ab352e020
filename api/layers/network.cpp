#include <fmt/format.h>

#include <algorithm>

#include "api/layers/state.h"
#include "frontend/keras/weights.h"
#include "frontend/layers/catalog.h"
#include "frontend/shape_inference.h"
#include "support/containers.h"
#include "support/error_context.h"

namespace gingham::layers {
namespace {

namespace core = frontend::layers;
using core::Datum;
using core::Link;

/// The last release in which every recurrent layer passes its mask on.
constexpr core::Release kRelease{{3, 15, 0}};

/// The weights of a layer that has been called.
std::vector<core::Weight*> all_weights(const Layer& layer) {
  std::vector<core::Weight*> weights;
  for (core::Layer* inner : all_layers(*layer.state()->layer)) {
    for (core::Weight& weight : inner->weights) {
      if (!weight.value) fail("layer '{}' has no weights yet: call it on an input first", inner->name);
      weights.push_back(&weight);
    }
  }
  return weights;
}

/// Puts the weights of a layer back as they were, unless told to keep the changes.
class Rollback {
 public:
  explicit Rollback(core::Layer& root) {
    for (core::Layer* layer : all_layers(root)) before_.emplace_back(layer, layer->weights);
  }
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;
  ~Rollback() {
    for (auto& [layer, weights] : before_) layer->weights = std::move(weights);
  }

  void keep() { before_.clear(); }

 private:
  std::vector<std::pair<core::Layer*, std::vector<core::Weight>>> before_;
};

Call make_call(const std::shared_ptr<Layer::State>& state, const Symbols& inputs,
               const CallOptions& options) {
  Call call{state};
  const auto link = [&](const Symbol& symbol) {
    call.operands.push_back(symbol);
    return Datum(Link{static_cast<int>(call.operands.size()) - 1});
  };

  const core::Kind* kind = state->layer->kind;
  Datum::List arguments = map_to_vector(inputs, link);
  if (!kind || !kind->parameters.starts_with("query")) arguments = {Datum(arguments)};
  Datum::Dict keywords;
  if (!options.initial_state.empty()) keywords["initial_state"] = map_to_vector(options.initial_state, link);
  if (options.mask) keywords["mask"] = link(*options.mask);
  if (options.attention_mask) keywords["attention_mask"] = link(*options.attention_mask);
  if (options.use_causal_mask) keywords["use_causal_mask"] = true;
  if (options.return_attention_scores) keywords["return_attention_scores"] = true;
  if (options.training) keywords["training"] = true;
  call.node = {state->layer, std::move(arguments), std::move(keywords)};
  return call;
}

}  // namespace

std::shared_ptr<Layer::State> make_state(std::string_view class_name, const std::string& name) {
  const auto layer = std::make_shared<core::Layer>();
  layer->class_name = class_name;
  layer->name = name.empty() ? core::snake_case(class_name) : name;
  return std::make_shared<Layer::State>(Layer::State{layer, !name.empty()});
}

Shape Symbol::shape() const { return frontend::declared_shape(state_->tensor.value); }
DType Symbol::dtype() const { return state_->tensor.value.dtype(); }

Symbol Input(const Shape& shape, const InputOptions& options) {
  Shape declared = shape;
  declared.insert(declared.begin(), options.batch_size);
  if (std::ranges::any_of(declared, [](int64_t size) { return size == 0 || size < -1; })) {
    fail("the sizes of an Input must be positive, or -1 for a free one");
  }
  // Every Input has the same two symbols, so that tensors from different ones can be combined. Their example
  // values are round, so that strides divide them.
  const auto symbols = std::make_shared<ir::Symbols>();
  const ir::Expr batch = symbols->add(2, 1), length = symbols->add(960, 1);
  const ir::Value value =
      frontend::placeholder({options.name.empty() ? "input" : options.name, options.dtype, declared},
                            [&](size_t axis) { return axis == 0 ? batch : length; });
  const auto call = std::make_shared<const Call>(Call{nullptr, {options.name, options.dtype, declared}});
  return Symbol(std::make_shared<const Symbol::State>(Symbol::State{call, 0, {value}}));
}

Symbols Layer::call(const Symbols& inputs, const CallOptions& options) const {
  const auto call = std::make_shared<const Call>(make_call(state_, inputs, options));
  Rollback rollback(*state_->layer);
  frontend::ShapeTrace trace;
  const auto operand = [&](int position) { return call->operands[position].state().tensor; };
  Symbols outputs;
  for (const core::MaskedTensor& result : core::lower_call(relinked(call->node, operand), {trace, kRelease}))
    outputs.emplace_back(
        std::make_shared<const Symbol::State>(Symbol::State{call, static_cast<int>(outputs.size()), result}));
  for (const core::Layer* layer : all_layers(*state_->layer)) {
    for (const core::Weight& weight : layer->weights) {
      if (weight.value && contains(frontend::declared_shape(weight.value), -1))
        fail("layer '{}' ({}): the shape of its {} would depend on a free size of its input", layer->name,
             layer->class_name, weight.name);
    }
  }
  rollback.keep();
  return outputs;
}

std::vector<Tensor> Layer::get_weights() const {
  const std::vector<core::Weight*> weights = all_weights(*this);
  uint64_t place = state_->first_place;
  for (const State* state : all_states(*state_)) {
    for (core::Weight& weight : state->layer->weights) {
      const uint64_t seed = mix(Hash{state_->seed}, place++).low;
      if (!weight.value.as<ir::Constant>()) weight.value = ir::constant(draw_weight(*state, weight, seed));
    }
  }
  std::vector<Tensor> tensors;
  for (const core::Weight* weight : weights) tensors.push_back(weight->value.as<ir::Constant>()->tensor);
  return tensors;
}

void Layer::set_weights(const std::vector<Tensor>& tensors) const {
  const std::vector<core::Weight*> weights = all_weights(*this);
  const std::string& name = state_->layer->name;
  if (tensors.size() != weights.size())
    fail("layer '{}' has {} weights, but is given {}", name, weights.size(), tensors.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const Shape shape = frontend::declared_shape(weights[i]->value);
    if (tensors[i].shape() == shape) continue;
    fail("layer '{}': weight {} ({}) has the shape {}, but is given {}", name, i, weights[i]->name,
         to_string(shape), to_string(tensors[i].shape()));
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    // The caller's tensor may be a view of memory that will not last.
    Tensor copy = tensors[i].cast(DType::Float32);
    copy.mutable_bytes();
    weights[i]->value = ir::constant(std::move(copy));
  }
}

int64_t Layer::count_params() const {
  int64_t count = 0;
  for (const core::Weight* weight : all_weights(*this))
    count += ir::fixed(ir::product(weight->value.shape()));
  return count;
}

Functional::Functional(const Symbols& inputs, const Symbols& outputs, const NetworkOptions& options)
    : Layer(make_state("Functional", options.name)) {
  state()->seed = options.seed;
  state()->inputs = inputs;
  state()->outputs = outputs;
  connect(*state());
}

Layer Functional::get_layer(std::string_view name) const {
  for (size_t i = 0; i < state()->rows.size(); ++i) {
    if (state()->rows[i].name == name) return Layer(state()->children[i]);
  }
  fail("the network has no layer '{}'", name);
}

std::string Functional::summary() const {
  std::vector<std::array<std::string, 3>> rows{{"Layer (type)", "Output shape", "Parameters"}};
  for (const TensorInfo& input : state()->layer->network->inputs) {
    rows.push_back({input.name + " (InputLayer)", to_string(*input.shape), "0"});
  }
  for (size_t i = 0; const auto& child : state()->children) {
    const auto& [name, shape] = state()->rows[i++];
    rows.push_back({fmt::format("{} ({})", name, child->layer->class_name), to_string(shape),
                    std::to_string(Layer(child).count_params())});
  }
  rows.push_back({"Total", "", std::to_string(count_params())});
  std::array<size_t, 3> widths{};
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = fmt::format("Model: {}\n", state()->layer->name);
  for (const auto& row : rows) {
    text += fmt::format("{:<{}}  {:<{}}  {:>{}}\n", row[0], widths[0], row[1], widths[1], row[2], widths[2]);
  }
  return text;
}

void Functional::load_weights(const std::filesystem::path& path) const {
  naming(path.string(), [&] {
    const std::shared_ptr<core::Layer> copy = deep_copy(state()->layer);
    for (core::Layer* layer : all_layers(*copy)) {
      if (layer->replacement) layer->weights.clear();
    }
    frontend::keras::bind_weights(*copy, kRelease, path);
    std::vector<Tensor> tensors;
    for (const core::Layer* layer : all_layers(*copy)) {
      for (const core::Weight& weight : layer->weights)
        tensors.push_back(weight.value.as<ir::Constant>()->tensor);
    }
    // Lowering names the layer whose weight has the wrong shape.
    core::make_model(copy, kRelease);
    set_weights(tensors);
  });
}

Model Functional::model() const {
  get_weights();
  const std::shared_ptr<core::Layer> copy = deep_copy(state()->layer);
  for (size_t i = 0; i < copy->children.size(); ++i) copy->children[i].layer->name = state()->rows[i].name;
  frontend::Model model = core::make_model(copy, kRelease);
  model.info.format = "C++ layers";
  return {std::make_shared<const frontend::Model>(std::move(model)), state()->layer->name};
}

Sequential::Sequential(const Symbol& input, const std::vector<Layer>& layers, const NetworkOptions& options)
    : Functional(input, input, options) {
  state()->layer->class_name = "Sequential";
  if (!state()->named) state()->layer->name = "sequential";
  for (const Layer& layer : layers) add(layer);
}

Sequential& Sequential::add(const Layer& layer) {
  State grown = *state();
  grown.layer = std::make_shared<core::Layer>(*grown.layer);
  grown.outputs = {layer(grown.outputs[0])};
  if (contains(all_states(*layer.state()), state().get())) fail("a network cannot be its own layer");
  connect(grown);
  *state()->layer = *grown.layer;
  grown.layer = state()->layer;
  *state() = std::move(grown);
  return *this;
}

}  // namespace gingham::layers
