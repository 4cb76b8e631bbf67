#include <gtest/gtest.h>
#include <pthread.h>
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "common/error.h"
#include "plugins/cpu/threads/limits.h"
#include "plugins/cpu/threads/pool.h"

namespace tenon::cpu {
namespace {

using namespace std::chrono_literals;

// Whether each task ran once, and no two at a time had one thread's number.
bool runs_each_task_once(Pool& pool, int count) {
  std::vector<std::atomic<int>> runs(count), inside(pool.threads());
  pool.run(count, [&](int64_t task, int thread) {
    runs[task] += ++inside.at(thread);
    --inside.at(thread);
  });
  return std::count(runs.begin(), runs.end(), 1) == count;
}

// Ends only if all the threads take part.
void meet(Pool& pool) {
  std::atomic<int> arrived = 0;
  pool.run(pool.threads(), [&](int64_t, int) {
    for (++arrived; arrived < pool.threads();) std::this_thread::yield();
  });
}

TEST(CpuPool, RunsEachTaskOnce) {
  Pool pool(4);
  for (int round = 0; round < 5000; ++round) ASSERT_TRUE(runs_each_task_once(pool, round % 70));
}

TEST(CpuPool, ServesSeveralCallers) {
  Pool pool(3);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 1000; ++round) ASSERT_TRUE(runs_each_task_once(pool, 20));
    });
  }
}

TEST(CpuPool, SleepsWhileIdleAndWakesAgain) {
  Pool pool(4);
  meet(pool);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);
  meet(pool);
}

TEST(CpuPool, StartsAfreshInAForkedChild) {
  Pool pool(3);
  meet(pool);
  EXPECT_EXIT((meet(pool), _exit(0)), testing::ExitedWithCode(0), "");
  meet(pool);
}

TEST(CpuPool, WorksWhenNoThreadCanStart) {
  const auto with_impossible_stacks = [] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{1} << 60);
    pthread_setattr_default_np(&attributes);
    Pool pool(4);
    int highest = 0;
    pool.run(1000, [&](int64_t, int thread) { highest = std::max(highest, thread); });
    _exit(highest == 0 && runs_each_task_once(pool, 100) ? 0 : 1);
  };
  EXPECT_EXIT(with_impossible_stacks(), testing::ExitedWithCode(0), "");
}

// A made-up /proc and /sys.
class CpuLimits : public testing::Test {
 protected:
  ~CpuLimits() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text << '\n';
  }

  // The default count for a thread that may run on its first `count` CPUs, or 0 if it has fewer.
  int count_with_affinity(int count) const {
    int threads = 0;
    std::jthread([&] {
      cpu_set_t allowed;
      sched_getaffinity(0, sizeof allowed, &allowed);
      for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&allowed) > count; --cpu) CPU_CLR(cpu, &allowed);
      sched_setaffinity(0, sizeof allowed, &allowed);
      if (CPU_COUNT(&allowed) == count) threads = default_thread_count(root);
    }).join();
    return threads;
  }

  const std::string root = cat(testing::TempDir(), "tenon-cpu-limits-", getpid());
};

TEST_F(CpuLimits, ReadsAContainersQuota) {
  write("/proc/self/cgroup", "0::/");
  write("/sys/fs/cgroup/cpu.max", "400000 100000");
  EXPECT_EQ(cgroup_cpu_limit(root), 4);
  write("/sys/fs/cgroup/cpu.max", "max 100000");
  EXPECT_EQ(cgroup_cpu_limit(root), std::nullopt);
}

TEST_F(CpuLimits, TakesTheTightestAncestorAndRoundsUp) {
  write("/proc/self/cgroup", "0::/pods/one");
  write("/sys/fs/cgroup/pods/one/cpu.max", "800000 100000");
  write("/sys/fs/cgroup/pods/cpu.max", "250000 100000");
  EXPECT_EQ(cgroup_cpu_limit(root), 3);
}

TEST_F(CpuLimits, ReadsTheFirstVersionToo) {
  write("/proc/self/cgroup", "5:cpuset:/docker/x\n4:cpu,cpuacct:/docker/x");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000");
  EXPECT_EQ(cgroup_cpu_limit(root), 4);
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(cgroup_cpu_limit(root), std::nullopt);
}

TEST_F(CpuLimits, FollowsAffinityWithinTheQuota) {
  EXPECT_EQ(count_with_affinity(1), 1);
  if (count_with_affinity(2) == 0) GTEST_SKIP() << "this process has only one CPU";
  EXPECT_EQ(count_with_affinity(2), 2);
  write("/proc/self/cgroup", "0::/");
  write("/sys/fs/cgroup/cpu.max", "50000 100000");
  EXPECT_EQ(count_with_affinity(2), 1);
}

}  // namespace
}  // namespace tenon::cpu
