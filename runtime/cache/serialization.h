#pragma once

#include <unordered_map>

#include "codegen/compile.h"

// Serializes programs for the plan cache. Only the build that wrote the bytes can read them.
//
// Structs are walked by reflection, so a new member needs no code here. What cannot be serialized is a host
// function, any other pointer, or a symbolic size, whose guards would be lost.

namespace gingham::runtime {

/// Constants by their hashes. They are the model's weights, so a serialized program refers to them rather
/// than holding them.
using SharedConstants = std::unordered_map<Hash, ir::Value>;

/// Identifies all that a compilation depends on. Equal graphs give equal keys, whatever the identities of
/// their inputs and loop variables.
struct ProgramKey {
  Hash hash;
  SharedConstants constants;
};

/// Absent if the graph or the options cannot be serialized.
std::optional<ProgramKey> make_key(const ir::Graph& graph, const ir::Target& target,
                                   codegen::Options options);

/// Absent if the program cannot be serialized.
std::optional<std::string> serialize(const codegen::Program& program, const SharedConstants& constants);
codegen::Program deserialize(std::string bytes, const SharedConstants& constants);

}  // namespace gingham::runtime
