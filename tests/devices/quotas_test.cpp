#include "support/os/quotas.h"

#include <gmock/gmock.h>

#include "devices/pocl/setup.h"
#include "testing/scratch.h"

namespace gingham {
namespace {

using testing::ScopedVariable;
using testing::ScratchFolder;

TEST(CpuQuota, IsTheLeastOfAGroupAndThoseAboveIt) {
  const ScratchFolder root;
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  root.write("proc/self/cgroup", "0::/pods/a:b\n");
  root.write(
      "proc/self/mountinfo",
      "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  root.write("sys/fs/cgroup/pods/a:b/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 2.5);
  root.write("sys/fs/cgroup/pods/a:b/cpu.max", "50000 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 0.5);
}

TEST(CpuQuota, ComesFromVersion1WhereAContainerSeesOnlyItsOwnGroup) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "4:cpuset:/\n3:cpu,cpuacct:/docker/1f\n");
  root.write("proc/self/mountinfo",
             "31 22 0:27 /docker/1f /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n");
  EXPECT_EQ(cpu_quota(root.path()), 1.5);
}

TEST(PoclThreads, FollowEachOfTheUsersVariables) {
  if (environment("POCL_MAX_PTHREAD_COUNT") || environment("POCL_AFFINITY"))
    GTEST_SKIP() << "PoCL's threads are set by the environment";
  for (const char* name : {"POCL_CPU_MAX_CU_COUNT", "POCL_MAX_COMPUTE_UNITS"}) {
    const ScopedVariable limit(name, "1001");
    const devices::opencl::PoclSettings settings;
    EXPECT_EQ(environment("POCL_MAX_PTHREAD_COUNT"), "1001") << name;
    EXPECT_EQ(environment("POCL_AFFINITY"), "0") << name;
  }
}

}  // namespace
}  // namespace gingham
