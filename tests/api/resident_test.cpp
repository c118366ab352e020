// States, device tensors and parameters as a program sees them, with the bytes that cross to the host.

#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using namespace ::testing;
using namespace layers;
using gingham::testing::random_tensor;
using gingham::testing::relative_error;

class Resident : public TestWithParam<const char*> {
 protected:
  /// The bytes that `action` uploads, and those that it downloads.
  std::pair<int64_t, int64_t> traffic(const std::function<void()>& action) const {
    const MemoryStats before = device.memory();
    action();
    return {device.memory().uploaded - before.uploaded, device.memory().downloaded - before.downloaded};
  }

  static Model dense(const std::string& name) {
    return Sequential{Input({16}), Dense({.units = 16, .activation = tanh, .name = name})};
  }

  const Device device{{.device = GetParam()}};
};

INSTANTIATE_TEST_SUITE_P(, Resident, Values("opencl", "vulkan"), [](const auto& test) { return test.param; });

TEST_P(Resident, AnLstmsStateNeverCrossesToTheHost) {
  const Model model = Sequential{Input({-1, 4}), LSTM({.units = 32, .stateful = true}), Dense({.units = 1})};
  EXPECT_EQ(model.info().outputs[0].shape, (Shape{-1, 1}));
  const Session session{model, {device}};
  const Tensor steps = random_tensor({1, 5, 4}, 1);
  Tensor last;
  for (size_t step = 0; step < 5; ++step) {
    const Tensor x = Tensor::view(DType::Float32, {1, 1, 4}, steps.bytes().subspan(16 * step, 16));
    const auto moved = traffic([&] { last = session.run({x})[0]; });
    if (step > 0) {
      EXPECT_THAT(moved, Pair(16, 4));
    }
  }
  session.reset_states();
  EXPECT_LT(relative_error(last, session.run({steps})[0]), 1e-5);
}

TEST_P(Resident, ATensorPassesBetweenSessionsOnTheDevice) {
  const Session first{dense("first"), {device}}, second{dense("second"), {device}};
  const DeviceTensor between(device);
  for (unsigned seed = 1; seed <= 3; ++seed) {
    const Tensor x = random_tensor({2, 16}, seed), want = second.run(first.run({x}))[0];
    const std::string output = first.model().info().outputs[0].name;
    EXPECT_THAT(traffic([&] { first.run_on_device({x}, {{output, between}}); }), Pair(128, 0));
    EXPECT_THAT(traffic([&] { EXPECT_EQ(relative_error(second.run_on_device({between})[0], want), 0); }),
                Pair(0, 128));
  }
}

TEST_P(Resident, TheNextRunUsesAChangedParameterWithoutCompiling) {
  const Model model = dense("layer");
  const Session session{model, {device}, {.parameters = {"layer/*"}}};
  const Tensor x = random_tensor({9, 16}, 1), kernel = random_tensor({16, 16}, 2);
  EXPECT_LT(relative_error(session.run({x})[0], Session(model, {device}).run({x})[0]), 1e-5);

  const Tensor want = Session(model.with_weights({{"layer/kernel", kernel}}), {device}).run({x})[0];
  const auto change_and_run = [&] {
    session.set_parameter("layer/kernel", kernel);
    EXPECT_LT(relative_error(session.run({x})[0], want), 1e-5);
  };
  EXPECT_THAT(traffic(change_and_run), Pair(kernel.bytes().size() + x.bytes().size(), want.bytes().size()));
  EXPECT_EQ(session.prepare({x}).compilations, 1);

  const gingham::testing::ScratchFolder scratch;
  session.save(scratch.path() / "changed.gingham");
  EXPECT_LT(relative_error(Session(load(scratch.path() / "changed.gingham"), {device}).run({x})[0], want),
            1e-5);
}

TEST_P(Resident, ARunOfOneSessionUpdatesAParameterOfAnother) {
  const Model model = dense("layer");
  const Session session{model, {device}, {.parameters = {"layer/kernel"}}}, update{dense("update"), {device}};
  const DeviceTensor kernel(device, random_tensor({16, 16}, 1));
  session.set_parameter("layer/kernel", kernel);
  const Tensor x = random_tensor({9, 16}, 2);
  for (int step = 0; step < 3; ++step) {
    update.run_on_device({kernel}, {{update.model().info().outputs[0].name, kernel}});
    const Session fixed{model.with_weights({{"layer/kernel", kernel.read()}}), {device}};
    EXPECT_LT(relative_error(session.run({x})[0], fixed.run({x})[0]), 1e-5);
  }
  EXPECT_EQ(session.prepare({x}).compilations, 1);
}

TEST_P(Resident, AParameterKeepsItsNameAndItsShape) {
  const Model model = dense("layer");
  EXPECT_THAT([&] { Session(model, {device}, {.parameters = {"other/*"}}); },
              ThrowsMessage<Error>(HasSubstr("no weight is called 'other/*'")));
  const Session session{model, {device}, {.parameters = {"layer/kernel"}}};
  const Tensor x = random_tensor({1, 16}, 1), before = session.run({x})[0];
  EXPECT_THAT([&] { session.set_parameter("layer/bias", x); },
              ThrowsMessage<Error>(HasSubstr("no parameter 'layer/bias'")));
  const auto mismatch = ThrowsMessage<Error>(HasSubstr("is float32 16x16, but it was given float32 1x16"));
  EXPECT_THAT([&] { session.set_parameter("layer/kernel", x); }, mismatch);
  EXPECT_THAT([&] { session.set_parameter("layer/kernel", DeviceTensor(device, x)); }, mismatch);
  EXPECT_EQ(relative_error(session.run({x})[0], before), 0);
  session.parameters().at("layer/kernel").write(x);
  EXPECT_THAT([&] { session.run({x}); }, mismatch);
}

}  // namespace
}  // namespace gingham
