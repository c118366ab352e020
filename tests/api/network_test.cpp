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

TEST(Network, InfersShapesWithFreeSizes) {
  const Symbol image = Input({-1, -1, 3}), other = Input({-1, -1, 8});
  const Symbol features = Conv2D({.filters = 8, .kernel = 3, .padding = "same"})(image);
  EXPECT_EQ(Add()({features, other}).shape(), (Shape{-1, -1, -1, 8}));
  EXPECT_EQ(UpSampling2D(2, "bilinear")(MaxPooling2D()(features)).shape(), (Shape{-1, -1, -1, 8}));
  EXPECT_EQ(Resizing(5, 7)(features).shape(), (Shape{-1, 5, 7, 8}));
  EXPECT_EQ(GlobalAveragePooling2D()(features).shape(), (Shape{-1, 8}));
  EXPECT_EQ(LSTM({.units = 6, .return_sequences = true})(Input({-1, 2}, {.batch_size = 4})).shape(),
            (Shape{4, -1, 6}));
}

TEST(Network, RefusesWeightsThatDependOnAFreeSize) {
  const Layer dense = Dense({.units = 2});
  EXPECT_THAT(
      [&] { dense(Flatten()(Input({-1, 3}))); },
      ::testing::ThrowsMessage<Error>(::testing::HasSubstr("its kernel would depend on a free size")));
  dense(Input({5}));
  EXPECT_EQ(dense.count_params(), 12);
}

}  // namespace
}  // namespace gingham::layers
