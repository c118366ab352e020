// What is remembered of a test that fails, with a script in place of the child process.

#include "api/driver_test/probe.h"

#include "command.h"
#include "testing/file_limit.h"

namespace gingham {
namespace {

constexpr auto kPass = R"(printf '\ngingham result: 50 \n')";

class ProbeTest : public CommandTest {
 protected:
  ProbeTest() { device.target = devices::typical_target(ir::Language::OpenCL, "generic-gpu"); }

  devices::TestResult result_of(const std::string& script) const {
    const std::filesystem::path child = scratch.write("child", "#!/bin/sh\nulimit -c 0\n" + script + "\n");
    permissions(child, std::filesystem::perms::owner_all);
    return probing_sources({.probe_command = child}).test(device);
  }

  ScopedVariable cache{"XDG_CACHE_HOME", scratch.path()};
  devices::Candidate device;
};

TEST_F(ProbeTest, AKillOrAnErrorIsNotRemembered) {
  for (const char* script : {"kill -KILL $$", "kill -TERM $$", "kill -XFSZ $$", "kill -XCPU $$", "exit 1"})
    EXPECT_THAT(result_of(script).failure, ContainsRegex("was stopped|status 1")) << script;
  EXPECT_EQ(result_of(kPass).gflops, 50);
  EXPECT_EQ(result_of("exit 1").gflops, 50);
}

TEST_F(ProbeTest, ACrashIsRememberedOnlyUnderTheSameLimits) {
  {
    const gingham::testing::FileLimit limit(1 << 20);
    EXPECT_THAT(result_of("kill -ABRT $$").failure, HasSubstr("crashed"));
    EXPECT_THAT(result_of(kPass).failure, HasSubstr("crashed"));
  }
  EXPECT_EQ(result_of(kPass).gflops, 50);
}

TEST_F(ProbeTest, AWrongAnswerIsRememberedUnderAnyLimits) {
  result_of(R"(printf '\ngingham result: 0 it came out wrong\n')");
  const gingham::testing::FileLimit limit(1 << 20);
  EXPECT_THAT(result_of(kPass).failure, HasSubstr("came out wrong"));
}

TEST_F(ProbeTest, OnlyRepeatedTimeoutsAreTakenForAHang) {
  {
    const ScopedVariable patience("GINGHAM_PROBE_SECONDS", "1");
    EXPECT_THAT(result_of("exec sleep 30").failure, HasSubstr("no answer"));
    EXPECT_THAT(result_of("exit 1").failure, HasSubstr("status 1"));
    for (int i = 0; i < 2; ++i) result_of("exec sleep 30");
    EXPECT_THAT(result_of(kPass).failure, HasSubstr("no answer"));
  }
  EXPECT_EQ(result_of(kPass).gflops, 50);
}

TEST_F(ProbeTest, ACrashInTheMatrixUnitsLeavesTheDevice) {
  device.target.features.matrix_units = true;
  const devices::TestResult verdict =
      result_of(std::string("case $2 in *matrix-units) kill -SEGV $$;; esac\n") + kPass);
  EXPECT_EQ(verdict.gflops, 50);
  EXPECT_THAT(verdict.failure, HasSubstr("crashed"));
}

}  // namespace
}  // namespace gingham
