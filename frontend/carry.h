#pragma once

#include <map>

#include "frontend/model.h"

namespace gingham::frontend {

/// From the names of outputs to those of the inputs that they become.
using CarriedNames = std::map<std::string, std::string>;

/// The pairs that follow exporters' conventions, such as "present.0.key" and "past_key_values.0.key".
CarriedNames usual_carried_names(const ModelInfo& info);

/// The model without those inputs and outputs. Throws an Error for a pair that cannot be carried.
Model with_carry(const std::shared_ptr<const Model>& model, const CarriedNames& names);

}  // namespace gingham::frontend
