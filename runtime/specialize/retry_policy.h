#pragma once

#include <set>

#include "runtime/specialize/dispatcher.h"

namespace gingham::runtime {

/// Gets one run past a failed range check or a lack of memory, by changing how the model is compiled.
class RetryPolicy {
 public:
  RetryPolicy(CompileContext& context, Dispatcher& dispatcher)
      : context_(context), dispatcher_(dispatcher), kept_(context.keeps) {}
  RetryPolicy(const RetryPolicy&) = delete;
  RetryPolicy& operator=(const RetryPolicy&) = delete;
  ~RetryPolicy();

  /// Call it while handling the exception of an attempt. It prepares the next attempt, or rethrows if none
  /// can succeed.
  void recover();
  void succeeded();

 private:
  void widen(const RangeViolation& violation);
  /// Frees what earlier runs left on the device. Returns whether that alone makes another attempt worthwhile.
  bool free_memory();

  CompileContext& context_;
  Dispatcher& dispatcher_;
  /// The layers that have gone back to float32.
  std::set<std::string> widened_;
  int violations_ = 0;
  bool kept_, freed_ = false, refused_ = false, succeeded_ = false;
};

}  // namespace gingham::runtime
