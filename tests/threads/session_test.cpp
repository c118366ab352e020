// A program of its own, so that tests/full/threads.sh builds no other test with ThreadSanitizer.

#include <gingham/gingham.h>
#include <gtest/gtest.h>

#include <thread>

#include "testing/tensors.h"

namespace gingham {
namespace {

using gingham::testing::random_tensor;
using gingham::testing::relative_error;

constexpr int kThreads = 8;

class Threads : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const Session alone(model, {device});
    for (int thread = 0; thread < kThreads; ++thread) {
      inputs.push_back(random_tensor({1 + thread % 4 * 100, 48}, thread));
      wanted.push_back(alone.run({inputs.back()})[0]);
    }
  }

  static void on_each_thread(const std::function<void(int)>& work) {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < kThreads; ++thread)
      threads.emplace_back([&, thread] { EXPECT_NO_THROW(work(thread)); });
  }

  const Device device{DeviceOptions{.device = GetParam()}};
  const Model model =
      layers::Sequential(layers::Input({48}), layers::Dense({.units = 96, .activation = layers::relu}));
  std::vector<Tensor> inputs, wanted;
};

INSTANTIATE_TEST_SUITE_P(, Threads, ::testing::Values("opencl", "vulkan"),
                         [](const auto& test) { return test.param; });

TEST_P(Threads, ShareOneSessionInEveryWay) {
  const Session session(model, {device});
  on_each_thread([&](int thread) {
    const DeviceTensor kept(device);
    for (int round = 0; round < 30; ++round) {
      const Tensor &x = inputs[(thread + round) % kThreads], &want = wanted[(thread + round) % kThreads];
      Tensor got(want.dtype(), want.shape());
      switch (round % 5) {
        case 0: got = session.run({x})[0]; break;
        case 1: got = session.run_async({x}).get()[0]; break;
        case 2: got = session.predict({x}, 64)[0]; break;
        case 3: session.run_into({x}, {got.mutable_bytes()}); break;
        default:
          session.run_on_device({DeviceTensor(device, x)}, {{model.info().outputs[0].name, kept}});
          got = kept.read();
      }
      EXPECT_LT(relative_error(got, want), 1e-5);
      EXPECT_EQ(session.prepare({x}).outputs[0].shape, want.shape());
      EXPECT_GT(device.memory().allocated, 0);
      session.reset_states();
    }
  });
}

TEST_P(Threads, OpenSessionsOfOneModelOnSharedAndOwnDevices) {
  on_each_thread([&](int thread) {
    const Session session =
        thread % 2 == 0 ? Session(model, {device}) : Session(model, {.device = GetParam()});
    for (int round = 0; round < 10; ++round)
      EXPECT_LT(relative_error(session.run({inputs[1]})[0], wanted[1]), 1e-5);
  });
}

}  // namespace
}  // namespace gingham
