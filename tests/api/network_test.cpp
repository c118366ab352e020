#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "testing/tensors.h"

namespace gingham::layers {
namespace {

using gingham::testing::relative_error;

TEST(Network, DrawsTheSameWeightsWhicheverLayerIsAskedFirst) {
  const auto make = [] {
    const auto dense = [] { return Dense({.units = 4, .use_bias = false}); };
    return Sequential(Input({4}), {dense(), dense(), Sequential(Input({4}), dense())}, {.seed = 42});
  };
  const std::vector<Tensor> want = make().get_weights();
  const Sequential network = make();
  EXPECT_EQ(relative_error(network.get_layer("sequential").get_weights().at(0), want.at(2)), 0);
  EXPECT_EQ(relative_error(network.get_layer("dense_1").get_weights().at(0), want.at(1)), 0);
}

TEST(Network, KeepsItsNamesWhenAnotherSharesALayer) {
  const Layer encode = Dense({.units = 2}), decode = Dense({.units = 4});
  const Sequential whole(Input({4}), encode, decode);
  const std::string summary = whole.summary();
  const Sequential decoder(Input({2}), decode);
  EXPECT_EQ(whole.summary(), summary);
  EXPECT_EQ(whole.get_layer("dense_1").state(), decoder.get_layer("dense").state());
  EXPECT_EQ(whole.model().info().layers.back().name, "dense_1");
}

}  // namespace
}  // namespace gingham::layers
