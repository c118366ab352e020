#include "frontend/keras/legacy.h"

#include <algorithm>

#include "frontend/layers/call.h"
#include "frontend/layers/expression.h"
#include "support/containers.h"

namespace gingham::frontend::keras {
namespace {

using layers::Datum;
using layers::Setting;
using layers::words;
using Dict = Datum::Dict;
using List = Datum::List;

struct Renamed {
  std::string_view from, to;
};

constexpr Renamed kClasses[] = {
    {"Convolution1D", "Conv1D"},       {"AtrousConvolution1D", "Conv1D"},
    {"Convolution2D", "Conv2D"},       {"AtrousConvolution2D", "Conv2D"},
    {"Convolution3D", "Conv3D"},       {"SeparableConvolution2D", "SeparableConv2D"},
    {"TimeDistributedDense", "Dense"}, {"Deconvolution2D", "Conv2DTranspose"},
};

constexpr Renamed kKeys[] = {
    {"bias", "use_bias"},         {"nb_filter", "filters"},
    {"border_mode", "padding"},   {"filter_length", "kernel_size"},
    {"subsample", "strides"},     {"subsample_length", "strides"},
    {"stride", "strides"},        {"atrous_rate", "dilation_rate"},
    {"pool_length", "pool_size"}, {"inner_activation", "recurrent_activation"},
    {"dropout_W", "dropout"},     {"dropout_U", "recurrent_dropout"},
    {"length", "size"},           {"p", "rate"},
    {"sigma", "stddev"},
};

constexpr Renamed kMergeModes[] = {{"sum", "Add"},     {"mul", "Multiply"},       {"ave", "Average"},
                                   {"max", "Maximum"}, {"concat", "Concatenate"}, {"dot", "Dot"}};

/// A layer's class and settings.
struct Record {
  std::string name;
  Dict config;

  /// Removes a setting, and gives it.
  Datum take(const std::string& key) {
    auto found = config.extract(key);
    return found ? std::move(found.mapped()) : Datum();
  }
  void rename(const std::string& from, const std::string& to) {
    if (config.contains(from)) config[to] = take(from);
  }
};

/// The cosine of the two inputs, with one more axis.
Dict cosine(const Datum& axes) {
  layers::Expression steps;
  const auto dot = [&](int a, int b) {
    const auto input = [&](int i) { return steps.python("GetItem", {layers::Expression::input(), i}); };
    return steps.add(
        {"Dot", List(1, List{input(a), input(b)}), {{"axes", axes}}, layers::ExpressionStep::Form::Layer});
  };
  const Datum norms = steps.add({"Sqrt", {steps.add({"Multiply", {dot(0, 0), dot(1, 1)}})}});
  const Datum ratio = steps.add({"Divide", {dot(0, 1), steps.add({"Maximum", {norms, 1e-7}})}});
  const Datum result = steps.add({"ExpandDims", {ratio}, {{"axis", 1}}});
  return std::move(steps).settings(result);
}

Record upgrade_merge(const Setting& config) {
  const Setting mode = config["mode"];
  const auto* row = std::ranges::find_if(kMergeModes, [&](const Renamed& any) { return mode.is(any.from); });
  Record merged{row == std::end(kMergeModes) ? "Lambda" : std::string(row->to)};
  if (mode.is("cos")) {
    merged.config = cosine(config["dot_axes"].datum());
  } else if (merged.name == "Lambda") {
    merged.config = {{"function", mode.datum()},
                     {"function_type", config["mode_type"].datum()},
                     {"arguments", config["arguments"].datum()},
                     {"mask", config["output_mask"].datum()}};
  }
  if (mode.is("concat")) merged.config["axis"] = config["concat_axis"].datum();
  if (mode.is("dot")) merged.config["axes"] = config["dot_axes"].datum();
  merged.config["name"] = config["name"].datum();
  return merged;
}

/// The amounts of a ZeroPadding1D or 2D may be named, and those of a 2D may be four in a row.
Datum upgrade_padding(const Setting& given, bool planar) {
  const auto pair = [&](std::string_view a, std::string_view b) {
    return List{given[a].integer(0), given[b].integer(0)};
  };
  if (given.is<Dict>())
    return planar ? List{pair("top_pad", "bottom_pad"), pair("left_pad", "right_pad")}
                  : pair("left_pad", "right_pad");
  if (!planar || given.items().size() != 4) return given.datum();
  const std::vector<int> sides = given.integers();
  return List{List{sides[0], sides[1]}, List{sides[2], sides[3]}};
}

/// A Sequential may start with a Merge that holds other Sequentials. This lists all their layers as those of
/// one Functional, which is also the order of their weights.
class Branches {
 public:
  Dict functional(const Setting& layers) && {
    const List output = chain(layers);
    return {{"layers", std::move(records_)},
            {"input_layers", std::move(inputs_)},
            {"output_layers", List(1, output)}};
  }

 private:
  /// Gives the reference to the last layer's output.
  List chain(const Setting& layers) {
    List sources;
    const Setting first = layers.at(0)["config"];
    if (layers.at(0)["class_name"].is("Merge")) {
      for (const Setting& branch : first["layers"].items()) {
        if (!branch["class_name"].is("Sequential"))
          fail("the Merge '{}' starts a Sequential, and joins a model that is not one", first["name"].text());
        sources.emplace_back(chain(branch["config"]));
      }
    } else {
      const std::string name = first["name"].text() + "_input";
      const Dict config{{"batch_input_shape", first["batch_input_shape"].datum()},
                        {"dtype", first[first.has("dtype") ? "dtype" : "input_dtype"].datum()}};
      if (places_.emplace(name, records_.size()).second) {
        records_.emplace_back(Dict{{"class_name", "InputLayer"}, {"name", name}, {"config", config}});
        inputs_.emplace_back(List{name, 0, 0});
      }
      sources.emplace_back(List{name, 0, 0});
    }
    for (const Setting& layer : layers.items()) sources = List(1, call(layer, sources));
    return *sources[0].as<List>();
  }

  /// Layers of one name are one shared layer.
  List call(const Setting& layer, const List& sources) {
    const std::string name = layer["config"]["name"].text(fmt::format("sequential_{}", records_.size()));
    const auto [place, fresh] = places_.emplace(name, records_.size());
    if (fresh) {
      records_.emplace_back(Dict{
          {"class_name", layer["class_name"].datum()}, {"name", name}, {"config", layer["config"].datum()}});
    }
    Datum& calls = records_[place->second].as<Dict>()->try_emplace("inbound_nodes", List{}).first->second;
    calls.as<List>()->emplace_back(sources);
    return {name, std::ssize(*calls.as<List>()) - 1, 0};
  }

  List records_, inputs_;
  std::map<std::string, size_t> places_;
};

class Upgrader {
 public:
  Upgrader(const Datum& model, const layers::Release& release) : release_(release) { find_orderings(model); }

  /// The readers bound the depth of a configuration.
  Datum upgrade(const Datum& datum) const {
    if (const auto* list = datum.as<List>())
      return map_to_vector(*list, [&](const Datum& item) { return upgrade(item); });
    if (!datum.as<Dict>()) return datum;
    Dict dict = *datum.as<Dict>();
    const Setting given("layer", datum), config = given["config"];
    if (given["class_name"].is("Sequential") && config.is<List>() && !config.items().empty() &&
        config.at(0)["class_name"].is("Merge")) {
      dict["class_name"] = "Model";
      dict["config"] = Branches().functional(config);
    } else if (given["class_name"].is<std::string>() && config.is<Dict>()) {
      Record record = upgrade_layer(given["class_name"].text(), config);
      dict["class_name"] = std::move(record.name);
      dict["config"] = std::move(record.config);
    }
    for (auto& [key, item] : dict) item = upgrade(item);
    return dict;
  }

 private:
  void find_orderings(const Datum& datum) {
    if (const auto* list = datum.as<List>()) {
      for (const Datum& item : *list) find_orderings(item);
    } else if (const auto* dict = datum.as<Dict>()) {
      if (const Setting ordering = Setting("config", datum)["dim_ordering"])
        orderings_.insert(ordering.text());
      for (const auto& [key, item] : *dict) find_orderings(item);
    }
  }

  Record upgrade_layer(const std::string& name, const Setting& config) const {
    if (name == "Merge") return upgrade_merge(config);
    Record record{name, *config.datum().as<Dict>()};
    if (!release_.since(2)) upgrade_keras_1(record, config);
    return record;
  }

  void upgrade_keras_1(Record& record, const Setting& config) const {
    std::string& name = record.name;
    if (const auto* renamed = find_by(kClasses, name, &Renamed::from)) name = renamed->to;
    for (const Renamed& key : kKeys) record.rename(std::string(key.from), std::string(key.to));
    if (name != "Embedding") {
      record.rename("output_dim", "units");
      record.take("input_dim");
    }
    record.rename("input_dtype", "dtype");
    for (const std::string_view key : words("init inner_init forget_bias_init input_length"))
      record.take(std::string(key));
    if (name == "Embedding") record.take("dropout");

    List window;
    for (const std::string_view key : words("nb_row nb_col kernel_dim1 kernel_dim2 kernel_dim3")) {
      if (config.has(key)) window.push_back(record.take(std::string(key)));
    }
    if (!window.empty()) record.config["kernel_size"] = window;
    if (name == "ZeroPadding1D" || name == "ZeroPadding2D")
      record.config["padding"] = upgrade_padding(config["padding"], name.ends_with("2D"));
    if (name == "BatchNormalization") upgrade_batch_norm(record, config);
    upgrade_ordering(record, config);
  }

  void upgrade_batch_norm(Record& record, const Setting& config) const {
    const int mode = config["mode"].integer(0);
    if (mode == 1) fail("layer '{}': BatchNormalization's mode 1 is not supported", config["name"].text());
    if (!release_.since(1, 0, 8))
      fail("layer '{}': BatchNormalization is supported from Keras 1.0.8 on", config["name"].text());
    record.take("mode");
    record.config["batch_statistics"] = mode == 2;
  }

  /// Three families of layers do not save their ordering. It was the user's default, as the others show it.
  void upgrade_ordering(Record& record, const Setting& config) const {
    const std::string& name = record.name;
    Datum ordering = record.take("dim_ordering");
    if (ordering.is_null() && !name.ends_with("1D") &&
        (name.starts_with("ZeroPadding") || name.starts_with("Cropping") || name.starts_with("UpSampling"))) {
      if (orderings_.size() != 1) {
        fail("layer '{}' ({}): Keras 1 did not save its 'dim_ordering', and the other layers do not tell it",
             config["name"].text(), name);
      }
      ordering = *orderings_.begin();
    }
    if (ordering.is_null()) return;
    const bool first = Setting("dim_ordering", ordering).choice({"tf", "th"}) == 1;
    record.config["data_format"] = first ? "channels_first" : "channels_last";
  }

  const layers::Release& release_;
  std::set<std::string> orderings_;
};

}  // namespace

Datum upgrade_architecture(const Datum& model, const layers::Release& release) {
  return Upgrader(model, release).upgrade(model);
}

}  // namespace gingham::frontend::keras
