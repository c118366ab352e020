#pragma once

#include <filesystem>
#include <random>
#include <string>
#include <string_view>

#include "frontend/model.h"

// Each target defines the first two. An Error is a right answer to any input. An InternalError or any other
// exception is a finding, as is a crash, a sanitizer's report or a hang.

namespace gingham::fuzz {

using Random = std::minstd_rand;

void try_input(std::string_view input);
std::string mutate(std::string input, Random& random);

/// libFuzzer's own mutations.
std::string mutate_bytes(std::string input);
/// Mostly keeps text well formed: changes a number or a word, or a value of JSON.
std::string mutate_text(std::string input, Random& random);
/// Changes one field, at any depth, of a message in protobuf's wire format.
std::string mutate_message(std::string input, Random& random);

/// Lowers the model for small made-up inputs, and verifies the graph. If GINGHAM_FUZZ_SEEDS names a
/// folder, the model then goes there as a seed for the target of `.gingham` files.
void lower(const frontend::Model& model);

/// The same file each time, in a folder of this process.
std::filesystem::path scratch_file(std::string_view content);

}  // namespace gingham::fuzz
