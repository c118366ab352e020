#pragma once

#include <string_view>

// A matrix product of float32 that an OpenCL device leaves to CLBlast. It is launched as a kernel of one
// group whose bindings are A, B and C, and whose scalars are M, N and K and then three for each matrix: its
// first element, the distance between its rows, and whether it is stored transposed.

namespace gingham::ir {

/// Both the kernel's source and the name of its schedule.
constexpr std::string_view kLibraryGemm = "CLBlast";

}  // namespace gingham::ir
