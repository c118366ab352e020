#pragma once

#include "frontend/model.h"

namespace gingham {

/// The model's own parameters, and the weights that SessionOptions::parameters names. Throws an Error for a
/// name that matches none.
std::vector<const frontend::NamedWeight*> choose_parameters(const frontend::Model& model,
                                                            const std::vector<std::string>& names);

}  // namespace gingham
