#include "plugins/cpu/threads/limits.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <vector>

#include "common/error.h"
#include "plugins/cpu/arithmetic.h"

namespace tenon::cpu {
namespace {

// Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file. Version 1 has a file for each, and -1.
std::optional<int> limit_in(const std::string& directory) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(directory + "/cpu.max") >> quota >> period)) {
    std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(divide_up(quota, period));
}

int allowed_cores(const std::string& root) {
  std::vector<cpu_set_t> allowed(8);  // 1,024 CPUs each
  const size_t bytes = allowed.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, allowed.data()) != 0) return 1;
  std::set<std::string> cores;
  for (size_t cpu = 0; cpu < 8 * bytes; ++cpu) {
    if (!CPU_ISSET_S(cpu, bytes, allowed.data())) continue;
    std::string siblings = std::to_string(cpu);
    std::ifstream(
        cat(root, "/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list")) >>
        siblings;
    cores.insert(siblings);
  }
  return static_cast<int>(cores.size());
}

}  // namespace

std::optional<int> cgroup_cpu_limit(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && cat(',', controllers, ',').find(",cpu,") == std::string::npos)
      continue;
    // Every ancestor's limit holds too. A container may see only its own group, as the root.
    for (path += '/'; !path.empty();) {
      path.resize(path.rfind('/') == std::string::npos ? 0 : path.rfind('/'));
      const auto limit = limit_in(cat(root, "/sys/fs/cgroup/", controllers, path));
      if (limit && (!tightest || *limit < *tightest)) tightest = limit;
    }
  }
  return tightest;
}

int default_thread_count(const std::string& root) {
  const int cores = allowed_cores(root);
  return std::min(cores, cgroup_cpu_limit(root).value_or(cores));
}

}  // namespace tenon::cpu
