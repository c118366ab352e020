#pragma once

#include "ir/trace.h"
#include "support/fail.h"

namespace gingham {

/// Lowers a model for the shapes of its inputs alone, to look at its graph. A size that depends on what a
/// tensor holds is an Error.
class ShapeTrace final : public ir::Trace {
 public:
  explicit ShapeTrace(ir::Values inputs) : Trace(std::move(inputs), {}) {}

  ir::Values call_host(const std::string&, const ir::HostFunction&, const ir::Values&) override { refuse(); }

 private:
  std::vector<ir::Expr> observe(const ir::Value&) override { refuse(); }
  [[noreturn]] static void refuse() { fail("a size depends on the values of an input"); }
};

}  // namespace gingham
