#include "inputs.h"

#include <algorithm>
#include <charconv>

#include "console.h"

namespace gingham::command {
namespace fs = std::filesystem;
namespace {

Shape parse_shape(std::string_view text) {
  Shape shape;
  if (text == "scalar") return shape;
  for (const char* at = text.begin();; ++at) {
    const auto [stop, error] = std::from_chars(at, text.end(), shape.emplace_back());
    at = stop;
    if (error != std::errc{} || shape.back() < 0 ||
        (at != text.end() && *at != 'x' && *at != 'X' && *at != ',')) {
      fail<UsageError>("--shape: '{}' is not a shape such as 1x224x224x3", text);
    }
    if (at == text.end()) return shape;
  }
}

/// The array of that name in the file, or its only one.
Tensor array_called(const std::string& name, const fs::path& path) {
  const std::vector<NamedTensor> arrays = read_tensors(path);
  const auto found =
      arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, name, &NamedTensor::name);
  if (found == arrays.end())
    fail("{}: none of its {} arrays is called '{}'", path.string(), arrays.size(), name);
  return found->tensor;
}

/// The tensors found so far for each of a model's inputs.
class Bindings {
 public:
  Bindings(const Model& model, const Arguments& arguments, Missing missing)
      : model_(model),
        arguments_(arguments),
        missing_(missing),
        inputs_(shaped_inputs(model, arguments)),
        tensors_(inputs_.size()) {}

  /// Takes one file of -i. What has no name waits until all that have one are bound.
  void add(std::optional<size_t> named, const fs::path& path) {
    if (is_picture(path)) return named ? bind(*named, {path}) : unnamed_.push_back({path});
    if (named) return bind(*named, {path, array_called(inputs_[*named].name, path)});
    std::vector<NamedTensor> arrays = read_tensors(path);
    for (auto& [name, tensor] : arrays) {
      if (const auto found = std::ranges::find(inputs_, name, &TensorInfo::name); found != inputs_.end()) {
        bind(found - inputs_.begin(), {path, std::move(tensor)});
      } else if (name.empty() || name.starts_with("arr_") || (arrays.size() == 1 && inputs_.size() == 1)) {
        unnamed_.push_back({path, std::move(tensor)});  // NumPy numbers arrays that were given no name.
      } else {
        unused_.push_back(fmt::format("'{}' in {}", name, path.string()));
      }
    }
  }

  GivenInputs finish() {
    for (const Given& given : unnamed_) bind(next_free(given.path), given);
    if (!picture_ && !arguments_.preprocess.empty() && arguments_.preprocess != "raw") {
      throw UsageError(
          "--preprocess applies to PNG and JPEG inputs, and there is none; arrays are passed as they are");
    }
    const std::string unused =
        unused_.empty() ? "" : fmt::format("no input is called {}", fmt::join(unused_, " or "));
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TensorInfo& wanted = inputs_[i];
      if (!tensors_[i] && (missing_ == Missing::Refuse || !unused.empty())) {
        fail("{}: input '{}' ({}) is missing; {}", model_.source(), wanted.name,
             describe(wanted.dtype, wanted.shape), unused.empty() ? "give it with -i" : unused);
      }
      tensors.push_back(tensors_[i] ? *tensors_[i]
                                    : model_.sample_input(i, wanted.shape, arguments_.session.seed));
      if (!tensors_[i] && !wanted.shape->empty() &&
          std::count(wanted.shape->begin() + 1, wanted.shape->end(), -1) > 0) {
        notice(fmt::format("taking {} for input '{}' ({}); --shape sets another",
                           to_string(tensors[i].shape()), wanted.name, to_string(*wanted.shape)));
      }
    }
    if (!unused.empty()) notice(unused + "; ignored");
    return {std::move(tensors), picture_};
  }

 private:
  struct Given {
    fs::path path;
    /// Absent for a picture, which is read once its input is known.
    std::optional<Tensor> array;
  };

  size_t next_free(const fs::path& path) const {
    const auto found = std::ranges::find_if(tensors_, [](const auto& tensor) { return !tensor; });
    if (found == tensors_.end()) {
      fail("{}: one input too many; the model takes {}", path.string(), tensors_.size());
    }
    return found - tensors_.begin();
  }

  Tensor read_as_picture(size_t position, const fs::path& path) {
    // A command that would make its inputs up gives no answer that depends on their scale.
    const PictureInput input = choose_preset(model_, position, arguments_, missing_ == Missing::Refuse);
    if (!picture_) picture_ = input;
    return read_picture(path, inputs_[position], input.preset);
  }

  void bind(size_t position, const Given& given) {
    const TensorInfo& wanted = inputs_[position];
    Tensor tensor = given.array ? *given.array : read_as_picture(position, given.path);
    try {
      if (tensors_[position]) fail("input '{}' is given twice", wanted.name);
      tensor = model_.fit_input(position, std::move(tensor));
      if (wanted.shape != model_.info().inputs[position].shape && tensor.shape() != wanted.shape) {
        fail("--shape says {} for input '{}', but the file has {}", to_string(*wanted.shape), wanted.name,
             to_string(tensor.shape()));
      }
    } catch (const Error& error) {
      fail("{}: {}", given.path.string(), error.what());
    }
    tensors_[position] = std::move(tensor);
  }

  const Model& model_;
  const Arguments& arguments_;
  Missing missing_;
  std::vector<TensorInfo> inputs_;
  std::vector<std::optional<Tensor>> tensors_;
  std::vector<Given> unnamed_;
  std::vector<std::string> unused_;
  std::optional<PictureInput> picture_;
};

}  // namespace

Model load_model(const Arguments& arguments) {
  LoadOptions options{.weights = arguments.weights};
  for (const std::string& text : arguments.replacements) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == text.npos) fail<UsageError>("--custom: '{}' is not NAME=FILE.tile", text);
    const std::string name = text.substr(0, equals);
    if (!options.replacements.emplace(name, load(text.substr(equals + 1))).second)
      fail<UsageError>("--custom: '{}' is given twice", name);
  }
  return load(arguments.model, options);
}

Session open_session(const Model& model, const Arguments& arguments) {
  return {model, open_devices(arguments.device), arguments.session};
}

PlanReport warm_up(const Session& session, const std::vector<Tensor>& inputs) {
  const Progress progress("compiling");
  session.run(inputs);
  return session.prepare(inputs);
}

std::vector<TensorInfo> shaped_inputs(const Model& model, const Arguments& arguments) {
  std::vector<TensorInfo> inputs = model.info().inputs;
  for (const std::string& text : arguments.shapes) {
    const size_t equals = text.rfind('=');
    const Shape shape = parse_shape(std::string_view(text).substr(equals + 1));
    if (equals == text.npos && inputs.size() != 1)
      throw UsageError("--shape needs the input's name: NAME=" + text);
    const size_t position = equals == text.npos ? 0 : model.input_position(text.substr(0, equals));
    inputs[position].shape = model.fit_shape(position, shape);
  }
  return inputs;
}

std::pair<std::optional<size_t>, fs::path> split_input(const Model& model, const std::string& text) {
  const std::vector<TensorInfo>& inputs = model.info().inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (text == inputs[i].name + '=') fail<UsageError>("-i {}: the file's name is missing", text);
    if (text.starts_with(inputs[i].name + '=')) return {i, text.substr(inputs[i].name.size() + 1)};
  }
  // A file's own name may hold an equals sign.
  std::error_code ignored;
  const size_t equals = text.find('=');
  if (equals == text.npos || fs::exists(text, ignored) || !fs::exists(text.substr(equals + 1), ignored))
    return {{}, text};
  return {model.input_position(text.substr(0, equals)), text.substr(equals + 1)};
}

GivenInputs read_inputs(const Model& model, const Arguments& arguments, Missing missing) {
  Bindings bindings(model, arguments, missing);
  for (const std::string& text : arguments.inputs) {
    const auto [named, path] = split_input(model, text);
    bindings.add(named, path);
  }
  return bindings.finish();
}

std::string describe(DType dtype, const std::optional<Shape>& shape) {
  return fmt::format("{} {}", name(dtype), shape ? to_string(*shape) : "of any shape");
}

}  // namespace gingham::command
