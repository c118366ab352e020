#pragma once

#include "ir/graph.h"
#include "ir/index/symbols.h"
#include "runtime/execute/call.h"

// A key-value cache is a variable that each run reads, concatenates some rows to, and replaces. Copying it
// each time would cost more than the rest of the run. So its array gets spare capacity, the run writes only
// the new rows, and success moves its length.

namespace gingham::runtime {

/// An output that goes into the variable which an input came from.
struct Alias {
  size_t input, output;
};

std::vector<Alias> find_aliases(const Call& call);

/// An alias whose output is its input with more positions along `axis`.
struct Append {
  /// Adds the value of the capacity's symbol, if it is the next, to those of all earlier symbols.
  void bind_capacity(std::vector<int64_t>& symbols) const;
  /// The input's array at its full capacity, as the plan reads and writes it. The elements move to a new
  /// array if the capacity has changed.
  DeviceArray open(const Operand& input, const Call& call, devices::Device& device) const;
  /// Cuts the plan's output down to its length.
  void close(DeviceArray& output, std::span<const int64_t> symbols) const;

  Alias alias;
  size_t axis;
  DType dtype;
  /// Along the axis: the output's length, and the capacity in steps of a fixed number of positions.
  ir::Expr length, steps;
};

/// Rewrites each alias that is such a concatenation as a scatter into a donated input. The aliases count in
/// the graph's own inputs and outputs.
std::vector<Append> append_in_place(ir::Graph& graph, std::span<const Alias> aliases, ir::Symbols& symbols,
                                    const ir::Target& target);

}  // namespace gingham::runtime
