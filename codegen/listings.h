#pragma once

#include "codegen/program.h"
#include "codegen/task.h"

namespace gingham::codegen {

/// Collects each level of the compiler as text, for `--emit`. A file gets one dump for the graph, and one for
/// each body of a loop or a branch.
class Listings {
 public:
  /// Unless it is enabled, the dumps do nothing.
  explicit Listings(bool enabled) : enabled_(enabled) {}

  void dump(const std::string& file, const Graph& graph);
  void dump(const std::string& file, const Program& program);
  /// Each stage with its schedule.
  void dump_stages(const std::string& file, Tasks& tasks);
  /// The kernel IR.
  void dump_kernels(const std::string& file, Tasks& tasks);

  /// In the order of their names.
  std::vector<Listing> files() const;

 private:
  bool enabled_;
  Printer printer_;
  std::map<std::string, std::string> texts_;
};

}  // namespace gingham::codegen
