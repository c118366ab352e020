#pragma once

#include "frontend/model.h"
#include "support/fail.h"

// No operation has a shape function of its own. Shapes are inferred by lowering with a symbol for each free
// size: a size in the result that is not a literal is free.

namespace gingham::frontend {

/// Lowers a model for the shapes of its inputs alone. A size that depends on what a tensor holds is an Error.
class ShapeTrace final : public ir::Trace {
 public:
  explicit ShapeTrace(ir::Values inputs = {}) : Trace(std::move(inputs), {}) {}

  ir::Values call_host(const std::string&, const ir::HostFunction&, const ir::Values&) override { refuse(); }

 private:
  std::vector<ir::Expr> observe(const ir::Value&) override { refuse(); }
  [[noreturn]] static void refuse() { fail("a size depends on the values of an input"); }
};

/// An Input node for an input of known rank. `free_size` gives the size of each free axis, usually as a
/// symbol.
ir::Value placeholder(const TensorInfo& input, const std::function<ir::Expr(size_t axis)>& free_size);

/// A tensor's shape, with -1 for each size that depends on a symbol.
Shape declared_shape(const ir::Value& value);

/// Fills in the types and shapes of a model's outputs where they can be inferred. Throws the Error of a model
/// that cannot be lowered, if only its batch size is free.
void infer_outputs(Model& model);

}  // namespace gingham::frontend
