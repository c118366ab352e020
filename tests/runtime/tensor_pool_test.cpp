#include "support/tensor_pool.h"

#include <gtest/gtest.h>

namespace gingham {
namespace {

TEST(TensorPool, ReusesOnlyMemoryThatNoTensorHolds) {
  auto pool = std::make_unique<TensorPool>();
  Tensor first = pool->uninitialized(DType::Float32, {20'000});
  const std::byte* place = first.bytes().data();
  EXPECT_EQ(first.mutable_bytes().data(), place);
  Tensor copy = first;
  first = {};
  EXPECT_NE(pool->uninitialized(DType::Float32, {20'000}).bytes().data(), place);
  copy = {};
  Tensor longer = pool->uninitialized(DType::Float32, {20'001});
  EXPECT_EQ(longer.bytes().data(), place);
  pool.reset();
  longer.set_real(20'000, 3);
  EXPECT_EQ(longer.real(20'000), 3);
}

}  // namespace
}  // namespace gingham
