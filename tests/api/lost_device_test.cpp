#include <dlfcn.h>
#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>

namespace {
std::atomic<bool> reset_pending = false, driver_gone = false;
}  // namespace

/// Stands between this program and OpenCL's loader, and answers one wait as a driver does after a reset.
extern "C" __attribute__((visibility("default"))) int clFinish(void* queue) {
  constexpr int kOutOfResources = -5;
  const int status = reinterpret_cast<int (*)(void*)>(dlsym(RTLD_NEXT, "clFinish"))(queue);
  return reset_pending.exchange(false) ? kOutOfResources : status;
}

/// Likewise, as a driver whose own static objects have been destroyed.
extern "C" __attribute__((visibility("default"))) int clReleaseKernel(void* kernel) {
  if (driver_gone) std::_Exit(1);
  return reinterpret_cast<int (*)(void*)>(dlsym(RTLD_NEXT, "clReleaseKernel"))(kernel);
}

namespace gingham {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(LostDeviceTest, StaysAnErrorAndANewSessionWorks) {
  const Model model = load(GINGHAM_SOURCE_DIR "/examples/fashion/model.keras");
  const std::vector picture{Tensor({1, 28, 28, 1}, std::vector<float>(784, 0.5F))};
  const Session first(model, {.device = "opencl:0"});
  const double score = first.run(picture)[0].real(0);
  reset_pending = true;
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT([&] { first.run(picture); }, ThrowsMessage<DeviceError>(HasSubstr("was lost")));
  EXPECT_EQ(Session(model, {.device = "opencl:0"}).run(picture)[0].real(0), score);
}

TEST(LostDeviceTest, AStaticSessionLeavesTheDriverAloneAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    // This runs last, and keeps a sanitizer from reporting the session.
    std::atexit([] { std::_Exit(0); });
    static std::optional<Session> session;
    session.emplace(layers::Sequential(layers::Input({4}), layers::Dense({.units = 4})),
                    SessionOptions{.device = "opencl:0"});
    session->run({Tensor(DType::Float32, {1, 4})});
    std::atexit([] { driver_gone = true; });
    std::exit(2);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gingham
