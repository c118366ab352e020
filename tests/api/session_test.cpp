#include <gingham/gingham.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "frontend/model.h"
#include "ir/build.h"
#include "testing/log_capture.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using namespace ::testing;
using gingham::testing::random_tensor;
using gingham::testing::relative_error;

/// y = 2x + 1, on a matrix of the declared type and shape.
Model affine(Shape shape, DType dtype = DType::Float32) {
  const auto lower = [](ir::Trace& trace) -> ir::Values {
    const ir::Value& x = trace.inputs()[0];
    const ir::Axis i{x.dim(0)}, j{x.dim(1)};
    return {ir::compute({i, j}, x(i, j) * 2 + 1)};
  };
  const ModelInfo info{.inputs = {{"x", dtype, shape}}, .outputs = {{"y", dtype, shape}}};
  return {std::make_shared<frontend::Model>(frontend::Model{info, lower}), "affine"};
}

bool is_affine(const std::vector<Tensor>& outputs, Tensor x) {
  for (int64_t i = 0; i < x.size(); ++i) x.set_real(i, 2 * x.real(i) + 1);
  return outputs.size() == 1 && relative_error(outputs[0], x) < 1e-6;
}

TEST(ModelTest, AddsMissingAxesAndRefusesOtherShapes) {
  const Model model = affine({-1, 28, 28, 1});
  EXPECT_EQ(model.fit_shape(0, {28, 28, 1}), (Shape{1, 28, 28, 1}));
  EXPECT_EQ(model.fit_shape(0, {5, 28, 28}), (Shape{5, 28, 28, 1}));
  EXPECT_EQ(model.fit_shape(0, {28, 28}), (Shape{1, 28, 28, 1}));
  EXPECT_THAT(
      [&] { model.fit_inputs({random_tensor({1, 1, 28, 28}, 1)}); },
      ThrowsMessage<Error>(StrEq("affine: input 'x' expects the shape ?x28x28x1, but got 1x1x28x28")));
  EXPECT_THAT([&] { model.fit_inputs({}); },
              ThrowsMessage<Error>(HasSubstr("takes 1 input ('x'), but got 0")));
}

TEST(ModelTest, ConvertsTypesOnlyWhereNoValueIsLost) {
  const Model floats = affine({-1}), integers = affine({-1}, DType::Int32);
  EXPECT_EQ(floats.fit_input(0, Tensor({1}, std::vector{0.1})).values<float>()[0], 0.1f);
  EXPECT_EQ(integers.fit_input(0, Tensor({1}, std::vector{7.0})).values<int32_t>()[0], 7);
  EXPECT_THAT([&] { integers.fit_input(0, Tensor({1}, std::vector{0.5})); },
              ThrowsMessage<Error>(HasSubstr("expects int32, but got float64 with the value 0.5")));
  EXPECT_THROW(integers.fit_input(0, Tensor({1}, std::vector{int64_t{1} << 40})), Error);
  EXPECT_THROW(floats.fit_input(0, Tensor({1}, std::vector{(1 << 24) + 1})), Error);
  EXPECT_THROW(floats.fit_input(0, Tensor({1}, std::vector{(int64_t{1} << 53) + 1})), Error);
  EXPECT_EQ(floats.fit_input(0, Tensor({1}, std::vector{int64_t{1} << 60})).real(0), 0x1p60);
  EXPECT_THROW(floats.fit_input(0, Tensor({1}, std::vector{1e300})), Error);
}

class SessionTest : public TestWithParam<const char*> {
 protected:
  Session session{affine({-1, 7}), {.device = GetParam()}};
};

TEST_P(SessionTest, IsRightFromEightThreads) {
  const Session other(session.model(), {.device = GetParam()});
  std::vector<std::future<bool>> threads;
  for (unsigned thread = 0; thread < 8; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      bool right = true;
      for (unsigned run = 0; run < 50; ++run) {
        const Tensor x = random_tensor({3, 7}, thread * 100 + run);
        right &= is_affine((run % 2 ? session : other).run({x}), x);
      }
      return right;
    }));
  }
  for (std::future<bool>& thread : threads) EXPECT_TRUE(thread.get());
}

TEST(Session, TakesItsOptionsInBraces) {
  const Tensor x = random_tensor({3, 7}, 1);
  EXPECT_TRUE(is_affine(Session(affine({3, 7}), {.device = "opencl", .target = "cpu-avx2"}).run({x}), x));
}

TEST_P(SessionTest, RunsAsynchronouslyAndOnTheCallersBuffers) {
  const Tensor x = random_tensor({3, 7}, 1);
  std::future<std::vector<Tensor>> later = Session(session.model(), session.devices()).run_async({x});
  std::vector<float> y(21);
  session.run_into({Tensor::view(DType::Float32, {3, 7}, x.bytes())}, {std::as_writable_bytes(std::span(y))});
  EXPECT_TRUE(is_affine({Tensor({3, 7}, y)}, x));
  EXPECT_TRUE(is_affine(later.get(), x));
  EXPECT_THAT([&] { session.run_into({x}, {std::as_writable_bytes(std::span(y).first(20))}); },
              ThrowsMessage<Error>(HasSubstr("of 84 bytes, but its buffer has 80")));
}

TEST_P(SessionTest, WritesALargeOutputOverItsInput) {
  const Session session(affine({4096, 7}), {.device = GetParam()});
  const Tensor x = random_tensor({4096, 7}, 1);
  Tensor both = x;
  const std::span<std::byte> memory = both.mutable_bytes();
  session.run_into({Tensor::view(DType::Float32, x.shape(), memory)}, {memory});
  EXPECT_TRUE(is_affine({both}, x));
}

TEST_P(SessionTest, PredictsInBatchesOfAFreeOrAFixedSize) {
  const Tensor x = random_tensor({8, 7}, 1);
  std::vector<int64_t> done;
  EXPECT_TRUE(is_affine(session.predict({x}, 3, [&](int64_t rows, int64_t) { done.push_back(rows); }), x));
  EXPECT_THAT(done, ElementsAre(3, 6, 8));
  EXPECT_TRUE(is_affine(Session(affine({3, 7}), session.devices()).predict({x}), x));
}

TEST_P(SessionTest, ReportsAndReleasesMemory) {
  const Device& device = session.device();
  Session(session.model(), {device}).run({random_tensor({3, 7}, 1)});
  const MemoryStats after = device.memory();
  EXPECT_EQ(after.allocated, 0);
  EXPECT_GE(after.peak, 84);
  EXPECT_EQ(after.reserved, 0);
  EXPECT_THAT(after.free, AllOf(Gt(0), Le(after.total)));
  DeviceTensor(device, random_tensor({3, 7}, 1)).read();
  EXPECT_GT(device.memory().reserved, 0);
  device.release_cached_memory();
  device.reset_peak_memory();
  EXPECT_EQ(device.memory().reserved, 0);
  EXPECT_EQ(device.memory().peak, 0);
}

TEST_P(SessionTest, RefusesAForkedChild) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      session.run({random_tensor({3, 7}, 1)});
    } catch (const DeviceError& error) {
      _exit(std::string_view(error.what()).find("forked") == std::string_view::npos);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

INSTANTIATE_TEST_SUITE_P(BothApis, SessionTest, Values("opencl:0", "vulkan:0"));

TEST(SplitTest, SharesABatchBetweenDevicesByTheirSpeed) {
  const Session session(affine({-1, 7}), {.device = "opencl:0,vulkan:0"});
  const Tensor x = random_tensor({5003, 7}, 1);
  EXPECT_TRUE(is_affine(session.run({x}), x));
  const Device &first = session.devices()[0], &second = session.devices()[1];
  EXPECT_GT(std::min(first.memory().peak, second.memory().peak), 0);
  EXPECT_EQ(first.memory().peak > second.memory().peak, first.info().gflops > second.info().gflops);
}

TEST(SplitTest, EachDeviceDrawsOtherNumbers) {
  const layers::Symbol input = layers::Input({64});
  const Model noisy = layers::Functional(input, layers::Dropout(0.5)(input, {.training = true}));
  const Tensor ones({2, 64}, std::vector(128, 1.F));
  const Tensor rows = Session(noisy, {.device = "opencl:0,opencl:0"}).run({ones})[0];
  EXPECT_FALSE(std::ranges::equal(rows.values<float>().first(64), rows.values<float>().last(64)));
}

TEST(LogTest, ACallbackGetsWhatTheLevelLetsThrough) {
  const DeviceOptions options{.device = "opencl:0"};
  const Device tested_already(options);
  gingham::testing::LogCapture log;
  const Device silent(options);
  set_log_level(LogLevel::Info);
  const Device announced(options);
  set_log_level(LogLevel::Notice);
  EXPECT_THAT(log.lines, ElementsAre(StartsWith("opening opencl:0")));
}

}  // namespace
}  // namespace gingham
