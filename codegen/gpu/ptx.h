#pragma once

#include <string>

// NVIDIA's OpenCL C reaches subgroups and matrix units only through its assembly language. These are
// definitions for the top of a kernel's file.

namespace gingham::codegen {

/// gingham_shuffle(int, distance).
std::string ptx_shuffle();

/// For matrices of 16x16, held as uint8 factors and float8 sums: gingham_left and gingham_right, which load
/// (matrix, "row" or "col", address, stride), gingham_sum, which stores likewise, gingham_multiply(sum, left,
/// its order, right, its order) and gingham_subgroup_barrier().
std::string ptx_matrices();

}  // namespace gingham::codegen
