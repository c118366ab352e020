// Memory stays flat. With GINGHAM_LONG_TESTS the counts are those in the tests, and otherwise a fiftieth.

#include <gingham/gingham.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <fstream>

#include "support/os/system.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using gingham::testing::random_tensor;
using gingham::testing::relative_error;

/// glibc gives new threads arenas of their own, whose free ends stay resident and would look like growth.
[[maybe_unused]] const int kOneArena = mallopt(M_ARENA_MAX, 1);

struct Memory {
  explicit Memory(const Device& device) : reserved(device.memory().reserved) {
    malloc_trim(0);
    const struct mallinfo2 use = mallinfo2();
    heap = static_cast<int64_t>(use.uordblks + use.hblkhd);
    std::ifstream("/proc/self/statm") >> resident >> resident;
    resident *= getpagesize();
  }

  int64_t reserved, heap = 0, resident = 0;
};

class LongRun : public ::testing::TestWithParam<const char*> {
 protected:
  /// After `warm_up` steps, the others may not take more of the device, nor a MiB more of the heap.
  void expect_flat(int warm_up, int steps, const std::function<void(int)>& step) const {
    if (Memory(device).heap == 0) GTEST_SKIP() << "a sanitizer has replaced the allocator";
    if (!environment("GINGHAM_LONG_TESTS")) steps /= 50;
    for (int i = 0; i < warm_up; ++i) step(i);
    const Memory before(device);
    for (int i = 0; i < steps && !HasFailure(); ++i) step(warm_up + i);
    const Memory after(device);
    EXPECT_LE(after.reserved, before.reserved);
    EXPECT_LT(after.heap - before.heap, 1 << 20);
    EXPECT_LT(after.resident - before.resident, 8 << 20);
    std::cout << "after " << steps << " steps, bytes more: device " << after.reserved - before.reserved
              << ", heap " << after.heap - before.heap << ", resident " << after.resident - before.resident
              << '\n';
  }

  static Tensor sequences(int64_t count, int64_t length) { return random_tensor({count, length, 4}, 1); }

  const Device device{DeviceOptions{.device = GetParam()}};
  const Model model = layers::Sequential(layers::Input({-1, 4}), layers::SimpleRNN({.units = 8}),
                                         layers::Dense({.units = 3}));
};

INSTANTIATE_TEST_SUITE_P(, LongRun, ::testing::Values("opencl", "vulkan"),
                         [](const auto& test) { return test.param; });

TEST_P(LongRun, ManyRuns) {
  const Session session(model, {device});
  const Tensor x = sequences(2, 3), want = session.run({x})[0];
  expect_flat(100, 100'000, [&](int) { ASSERT_EQ(relative_error(session.run({x})[0], want), 0); });
}

TEST_P(LongRun, ManyShapes) {
  const Session session(model, {device});
  // The largest comes first, and then no shape twice.
  for (const int64_t less : {1, 0}) session.run({sequences(64 - less, 40 - less)});
  expect_flat(40, 1000, [&](int i) {
    ASSERT_EQ(session.run({sequences(2 + i % 61, 2 + i % 37)})[0].shape(), (Shape{2 + i % 61, 3}));
  });
}

TEST_P(LongRun, ManyCompilations) {
  if (!environment("GINGHAM_LONG_TESTS")) GTEST_SKIP() << "only with GINGHAM_LONG_TESTS";
  if (device.info().id.starts_with("opencl"))
    GTEST_SKIP() << "PoCL frees what it keeps of each plan only with its context, after many more";
  // A plan in tiles serves one size, and a session keeps fewer plans than there are sizes here.
  const Session session(model, {device}, {.memory_budget = 16 << 10});
  expect_flat(24, 1000, [&](int i) { session.run({sequences(200 + i % 12, 3)}); });
  EXPECT_GT(session.prepare({sequences(2, 3)}).compilations, 1000);
}

TEST_P(LongRun, ManySessions) {
  const Tensor x = sequences(2, 3), want = Session(model, {device}).run({x})[0];
  {
    // lavapipe may free a closed session's kernels only after the device's next submission.
    const Session lasting(model, {device});
    // Every other one opens the device anew.
    expect_flat(4, 200, [&](int i) {
      const Tensor got =
          (i % 2 == 0 ? Session(model, {device}) : Session(model, {.device = GetParam()})).run({x})[0];
      ASSERT_EQ(relative_error(got, want), 0);
      lasting.run({x});
    });
  }
  EXPECT_EQ(device.memory().reserved, 0);
}

}  // namespace
}  // namespace gingham
