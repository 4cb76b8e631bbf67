// How much of the machine this process may use.
#pragma once

#include <optional>
#include <string>

namespace tenon::cpu {

// The CPUs' worth of time that the process's control groups allow, rounded up, if they set a limit.
// `root` is put in front of /proc and /sys.
std::optional<int> cgroup_cpu_limit(const std::string& root = "");

// One for each core that the calling thread may run on, within that limit. A core's second hardware
// thread would add nothing to kernels that already fill its vector units.
int default_thread_count(const std::string& root = "");

}  // namespace tenon::cpu
