#pragma once

#include "pictures.h"

// From the command line to a model, its inputs and a session.

namespace gingham::command {

Model load_model(const Arguments& arguments);
Session open_session(const Model& model, const Arguments& arguments);
/// Compiles and runs once, as some drivers make machine code only at the first launch.
PlanReport warm_up(const Session& session, const std::vector<Tensor>& inputs);

/// The model's inputs, with the shapes of --shape in place of their own.
std::vector<TensorInfo> shaped_inputs(const Model& model, const Arguments& arguments);

/// The input that one -i names, if it names one, and its file.
std::pair<std::optional<size_t>, std::filesystem::path> split_input(const Model& model,
                                                                    const std::string& text);

enum class Missing { Refuse, MakeUp };

struct GivenInputs {
  /// In the model's order.
  std::vector<Tensor> tensors;
  /// The first that was read from a picture.
  std::optional<PictureInput> picture;
};

/// Reads the files of -i.
GivenInputs read_inputs(const Model& model, const Arguments& arguments, Missing missing);
inline std::vector<Tensor> gather_inputs(const Model& model, const Arguments& arguments, Missing missing) {
  return read_inputs(model, arguments, missing).tensors;
}

/// "float32 1x10".
std::string describe(DType dtype, const std::optional<Shape>& shape);

}  // namespace gingham::command
