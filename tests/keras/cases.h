#pragma once

#include <gingham/model.h>

#include <functional>

// The models in data/, which generate/all.sh writes.

namespace gingham::testing {

/// The releases that wrote every case.
constexpr std::string_view kKeras3 = "keras-3.16.0", kKeras2 = "keras-2.22.0";

/// Such as "keras-3.16.0/pooling".
std::vector<std::string> keras_case_names();

/// A folder with the files of that case, which lasts as long as the program.
std::filesystem::path keras_case(const std::string& name);
inline std::filesystem::path keras_3_case(const std::string& name) {
  return keras_case(std::string(kKeras3) + "/" + name);
}

/// The arrays `<stem>_0.npy`, `<stem>_1.npy` and so on, or those of a later run.
std::vector<Tensor> read_numbered(const std::filesystem::path& folder, const std::string& stem, int run = 0);

std::string read_text(const std::filesystem::path& file);

/// The model's outputs by the reference evaluator.
std::vector<Tensor> evaluate(const Model& model, const std::vector<Tensor>& inputs);

/// The message of the Error that `action` throws, or a note that it throws none.
std::string error_of(const std::function<void()>& action);

}  // namespace gingham::testing
