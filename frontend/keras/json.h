#pragma once

#include "frontend/layers/datum.h"

namespace gingham::frontend::keras {

/// Parses JSON as Keras writes it: with bare NaN and Infinity, and with tuples and arrays wrapped in records,
/// which become plain lists. `what` names the text in errors.
layers::Datum parse_json(std::string_view text, std::string_view what);

/// The bytes that Keras or TensorFlow put into JSON as base64. Line breaks and padding are skipped.
std::string from_base64(std::string_view text);

}  // namespace gingham::frontend::keras
