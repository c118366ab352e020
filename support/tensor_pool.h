#pragma once

#include <gingham/tensor.h>

namespace gingham {

/// Makes tensors in the memory of earlier ones that have been destroyed. The system takes longer to hand out
/// fresh pages than a copy into them does. Tensors may outlive the pool, and go on any thread.
class TensorPool {
 public:
  TensorPool();

  /// One of 32 KiB or more starts a cache line.
  Tensor uninitialized(DType dtype, Shape shape);

  /// Whether this is the owner of memory from a pool, which a tensor may write to as its own.
  static bool lent(const std::shared_ptr<const void>& owner);

 private:
  struct Spares;
  struct Return;
  std::shared_ptr<Spares> spares_;
};

}  // namespace gingham
