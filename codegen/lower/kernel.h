#pragma once

#include <variant>

#include "ir/expr.h"
#include "ir/target.h"

namespace gingham::codegen {

/// What a kernel reads and writes. There are no pointers, only arrays and offsets, since GLSL has none.
struct Array {
  enum class Space { Global, Local, Register };

  Space space;
  /// A Float16 register holds four or eight elements as memory has them, and takes only an aligned read of
  /// those.
  DType stored;
  /// Elements of a local array, or lanes of a register.
  int64_t size = 0;
  bool written = false;
  /// A local array that is accessed four elements at a time, at least in places.
  bool vectors = false;
};

/// The variable with identity 0. An expression that uses it is a vector, with one lane for each of its
/// values.
inline ir::Axis lane_axis(int64_t lanes) { return {0, lanes}; }
inline bool is_vector(const ir::Expr& expr) { return expr->variables & 1; }

/// array[offset] where `mask` holds, else zero, as a 32- or 64-bit value.
ir::Expr read(int array, DType type, const ir::Expr& offset, const ir::Expr& mask = true);

struct Statement;
using Block = std::vector<Statement>;

struct Write {
  int array;
  ir::Expr offset, value, mask;
  int64_t lanes = 1;
  /// Add or Max: one Int32 is merged with what is there, which many threads may do at once.
  std::optional<ir::Op> atomic;
};

/// Names an index, and promises that it is within the variable's extent.
struct Let {
  ir::Axis variable;
  ir::Expr value;
};

struct For {
  ir::Axis variable;
  ir::Expr begin, end;
  /// How often it runs at most, in the run at hand.
  int64_t trips;
  Block body;
  /// The driver is asked to unroll it.
  bool unrolled = false;
};

struct When {
  ir::Expr condition;
  Block body;
};

/// Waits for the group's threads, or only the subgroup's, and for their writes to local memory.
struct Barrier {
  bool subgroup = false;
};

/// Gives a register the 32-bit `value` of the thread whose number differs from this one's in the bits of
/// `distance`, which is less than the subgroup's size.
struct Shuffle {
  int array;
  ir::Expr value;
  int64_t distance;
};

/// A matrix of the target's shape that a subgroup holds in its matrix units: float16 factors, or a float32
/// sum.
enum class Matrix { Left, Right, Sum };

/// Loads a factor from a local array, or stores a sum there. Offset and stride are multiples of 16 bytes.
struct MatrixMove {
  int matrix, array;
  ir::Expr offset;
  int64_t stride;
  bool column_major;
};

/// sum += left × right. Sums start at zero when the kernel does.
struct MatrixProduct {
  int sum, left, right;
};

struct Prefetch {
  int array;
  ir::Expr offset;
};

struct Statement {
  std::variant<Write, Let, For, When, Barrier, Prefetch, Shuffle, MatrixMove, MatrixProduct> kind;
};

struct Kernel {
  /// The global ones are the bindings, in order.
  std::vector<Array> arrays;
  /// Symbols and variables whose values come with each launch.
  std::vector<ir::Expr> scalars;
  /// The work-group's number and the thread's.
  ir::Axis group{2, 1}, thread{3, 1};
  /// Whether it needs each run of Limits::subgroup_size threads to be one subgroup.
  bool subgroups = false;
  std::vector<Matrix> matrices;
  Block body;
};

/// Work-groups along x, y and z for `count` of them in all, rounded up where one axis cannot hold them.
std::array<ir::Expr, 3> grid_of(const ir::Expr& count, const ir::Limits& limits);

/// About how often a thread goes through the innermost loops, in terms of symbols alone.
ir::Expr loop_rounds(const Block& block);

/// What an array takes of local memory, in whole cache lines.
int64_t local_bytes(const Array& array);

/// The local memory of a kernel that a CPU driver may call as a plain function; nothing for other kernels.
std::optional<int64_t> scratch_bytes(const Kernel& kernel, const ir::Target& target);

std::string to_string(const Kernel& kernel);

/// Throws if the kernel is malformed or breaks a limit.
void verify(const Kernel& kernel, const ir::Limits& limits);

}  // namespace gingham::codegen
