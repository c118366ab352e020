#pragma once

#include <string_view>

// A matrix product of float32 that an OpenCL device leaves to CLBlast. It is launched as a kernel of one
// group whose bindings are A, B and C, and whose scalars are M, N and K and then three for each matrix: its
// first element, the distance between its rows, and whether it is stored transposed.

namespace gingham::ir {

/// The text of its schedule, as reports show it and tuned schedules store it.
constexpr std::string_view kLibraryGemm = "CLBlast";

}  // namespace gingham::ir
