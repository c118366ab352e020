#include "inputs.h"

#include <fmt/format.h>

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
      throw UsageError(fmt::format("--shape: '{}' is not a shape such as 1x224x224x3", text));
    }
    if (at == text.end()) return shape;
  }
}

/// The tensors found so far for each of a model's inputs.
class Bindings {
 public:
  Bindings(const Model& model, std::vector<TensorInfo> inputs)
      : model_(model), inputs_(std::move(inputs)), tensors_(inputs_.size()) {}

  const TensorInfo& input(size_t position) const { return inputs_[position]; }

  size_t next_free(const fs::path& path) const {
    const auto found = std::ranges::find_if(tensors_, [](const auto& tensor) { return !tensor; });
    if (found == tensors_.end()) {
      throw Error(fmt::format("{}: one input too many; the model takes {}", path.string(), tensors_.size()));
    }
    return found - tensors_.begin();
  }

  void bind(size_t position, Tensor tensor, const fs::path& path) {
    const TensorInfo& wanted = inputs_[position];
    try {
      if (tensors_[position]) throw Error(fmt::format("input '{}' is given twice", wanted.name));
      tensor = model_.fit_input(position, std::move(tensor));
      if (wanted.shape != model_.info().inputs[position].shape && tensor.shape() != wanted.shape) {
        throw Error(fmt::format("--shape says {} for input '{}', but the file has {}",
                                to_string(*wanted.shape), wanted.name, to_string(tensor.shape())));
      }
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", path.string(), error.what()));
    }
    tensors_[position] = std::move(tensor);
  }

  /// By name. Arrays that NumPy numbered itself, and a lone one, go by position.
  void bind_arrays(const fs::path& path) {
    std::vector<NamedTensor> arrays = read_tensors(path);
    for (auto& [name, tensor] : arrays) {
      if (const auto found = std::ranges::find(inputs_, name, &TensorInfo::name); found != inputs_.end()) {
        bind(found - inputs_.begin(), std::move(tensor), path);
      } else if (name.empty() || name.starts_with("arr_") || (arrays.size() == 1 && inputs_.size() == 1)) {
        bind(next_free(path), std::move(tensor), path);
      } else {
        unused_.push_back(fmt::format("'{}' in {}", name, path.string()));
      }
    }
  }

  std::vector<Tensor> finish(Missing missing, uint64_t seed) {
    const std::string unused =
        unused_.empty() ? "" : fmt::format("no input is called {}", fmt::join(unused_, " or "));
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TensorInfo& wanted = inputs_[i];
      if (!tensors_[i] && (missing == Missing::Refuse || !unused.empty())) {
        throw Error(fmt::format("{}: input '{}' ({}) is missing; {}", model_.source(), wanted.name,
                                describe(wanted.dtype, wanted.shape),
                                unused.empty() ? "give it with -i" : unused));
      }
      tensors.push_back(tensors_[i] ? *tensors_[i] : model_.sample_input(i, wanted.shape, seed));
      if (!tensors_[i] && !wanted.shape->empty() &&
          std::count(wanted.shape->begin() + 1, wanted.shape->end(), -1) > 0) {
        notice(fmt::format("taking {} for input '{}' ({}); --shape sets another",
                           to_string(tensors[i].shape()), wanted.name, to_string(*wanted.shape)));
      }
    }
    if (!unused.empty()) notice(unused + "; ignored");
    return tensors;
  }

 private:
  const Model& model_;
  std::vector<TensorInfo> inputs_;
  std::vector<std::optional<Tensor>> tensors_;
  std::vector<std::string> unused_;
};

}  // namespace

Model load_model(const Arguments& arguments) {
  LoadOptions options{.weights = arguments.weights};
  for (const std::string& text : arguments.replacements) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == text.npos)
      throw UsageError(fmt::format("--custom: '{}' is not NAME=FILE.tile", text));
    const std::string name = text.substr(0, equals);
    if (!options.replacements.emplace(name, load(text.substr(equals + 1))).second)
      throw UsageError(fmt::format("--custom: '{}' is given twice", name));
  }
  return load(arguments.model, options);
}

Session open_session(const Model& model, const Arguments& arguments) {
  return {model, open_devices(arguments.device), arguments.session};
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
    if (text.starts_with(inputs[i].name + '=')) return {i, text.substr(inputs[i].name.size() + 1)};
  }
  // A file's own name may hold an equals sign.
  std::error_code ignored;
  const size_t equals = text.find('=');
  if (equals == text.npos || fs::exists(text, ignored) || !fs::exists(text.substr(equals + 1), ignored))
    return {{}, text};
  return {model.input_position(text.substr(0, equals)), text.substr(equals + 1)};
}

Preprocess announce_preset(const Arguments& arguments) {
  const Preprocess preset = parse_preprocess(arguments.preprocess.empty() ? "raw" : arguments.preprocess);
  notice(fmt::format("preprocessing: {}{}", name(preset),
                     arguments.preprocess.empty()
                         ? " (pixels of 0 to 255); --preprocess has unit, tf, caffe and torch"
                         : ""));
  return preset;
}

std::vector<Tensor> gather_inputs(const Model& model, const Arguments& arguments, Missing missing) {
  Bindings bindings(model, shaped_inputs(model, arguments));
  std::vector<std::pair<std::optional<size_t>, fs::path>> files;
  for (const std::string& text : arguments.inputs) files.push_back(split_input(model, text));
  std::ranges::stable_partition(files, [](const auto& file) { return file.first.has_value(); });

  std::optional<Preprocess> preset;
  for (const auto& [named, path] : files) {
    if (is_picture(path)) {
      const size_t position = named ? *named : bindings.next_free(path);
      if (!preset) preset = announce_preset(arguments);
      bindings.bind(position, read_picture(path, bindings.input(position), *preset), path);
    } else if (named) {
      const std::vector<NamedTensor> arrays = read_tensors(path);
      const auto found = std::ranges::find(arrays, bindings.input(*named).name, &NamedTensor::name);
      bindings.bind(*named,
                    found != arrays.end() ? found->tensor
                    : arrays.size() == 1  ? arrays[0].tensor
                                          : read_tensor(path),
                    path);
    } else {
      bindings.bind_arrays(path);
    }
  }
  if (!preset && !arguments.preprocess.empty() && arguments.preprocess != "raw") {
    throw UsageError(
        "--preprocess applies to PNG and JPEG inputs, and there is none; arrays are passed as they are");
  }
  return bindings.finish(missing, arguments.session.seed);
}

void check_destination(const fs::path& path, const Arguments& arguments) {
  std::error_code ignored;
  if (path.has_parent_path() && !is_directory(path.parent_path(), ignored)) {
    throw Error(
        fmt::format("{}: cannot write: there is no folder {}", path.string(), path.parent_path().string()));
  }
  std::vector<std::string> sources{arguments.model, arguments.weights, arguments.labels};
  for (const std::string& input : arguments.inputs)
    sources.insert(sources.end(), {input, input.substr(input.find('=') + 1)});
  for (const std::string& text : arguments.replacements) sources.push_back(text.substr(text.find('=') + 1));
  for (const std::string& source : sources) {
    if (is_regular_file(path, ignored) && equivalent(path, source, ignored)) {
      throw UsageError(
          fmt::format("{} is one of the command's inputs; write to another file", path.string()));
    }
  }
}

std::string extension(const fs::path& path) { return lower_case(path.extension().string()); }

std::string describe(DType dtype, const std::optional<Shape>& shape) {
  return fmt::format("{} {}", name(dtype), shape ? to_string(*shape) : "of any shape");
}

}  // namespace gingham::command
