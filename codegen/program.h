#pragma once

#include <gingham/check.h>
#include <gingham/report.h>

#include "codegen/range_check.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace gingham::codegen {

/// A compiled graph: kernels, the memory that they bind, and the order to launch them in. It knows no device,
/// and its sizes are expressions of the graph's symbols.
struct Program {
  struct Kernel {
    std::string source;
    int bindings = 0, scalars = 0, group_size = 1;
    std::optional<int64_t> scratch_bytes;
    /// It has no source, and calls the matrix product of ir/library_gemm.h.
    bool library_gemm = false;
  };

  /// What one binding covers.
  struct Memory {
    DType stored;
    ir::Expr bytes;
    /// For weights: the constant whose elements it holds, from `first` on.
    ir::Value constant;
    int64_t first = 0;
    /// The weights do not stay on the device: they are written into the arena before the launch that reads
    /// them.
    bool streamed = false;
  };

  /// A row-major tensor that the host reads or writes. It starts `offset` elements into its banks, laid end
  /// to end.
  struct Region {
    ir::TensorType type;
    std::vector<int> banks;
    ir::Expr offset;
  };

  struct Step;
  using Steps = std::vector<Step>;

  struct Launch {
    struct Binding {
      int memory;
      bool written;
    };

    int kernel = 0;
    std::vector<Binding> bindings;
    /// Symbols, the steps of loops, and numbers.
    std::vector<ir::Expr> scalars;
    std::array<ir::Expr, 3> groups;
    /// Its place in `reports`.
    int report = 0;
    /// A measure of each group's work, to tell how that grows with the symbols.
    ir::Expr rounds = 1;
  };

  struct Loop {
    ir::Axis step;
    Steps body;
    /// A flag that the host reads before each trip.
    std::optional<Region> condition;
  };

  struct Branch {
    Region condition;
    Steps yes, no;
  };

  struct HostCall {
    ir::Host host;
    std::vector<Region> operands, results;
  };

  struct Step {
    std::variant<Launch, Loop, Branch, HostCall> kind;
  };

  std::vector<Kernel> kernels;
  std::vector<Memory> memories;
  Steps steps;
  std::vector<Region> inputs, outputs;
  /// What must stay in range, and the words that kernels report it in.
  std::vector<RangeCheck> range_checks;
  std::optional<Region> range_words;
  std::vector<KernelReport> reports;
  /// If it was compiled to verify itself, the results that its host calls fill in as it runs.
  std::vector<std::shared_ptr<KernelCheck>> checks;
  /// Each level as text, if that was asked for.
  std::vector<Listing> listings;
};

std::string to_string(const Program& program);

/// Throws an InternalError if a kernel gets the wrong arguments, or reads memory that nothing has written.
void verify(const Program& program);

}  // namespace gingham::codegen
