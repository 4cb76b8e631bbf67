#include "apps/model/commands/profile_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "apps/cli/json.h"
#include "apps/workloads/workload.h"

namespace tenon::model {
namespace {

// A second's worth of each.
struct Limits {
  double bytes = 0;
  double operations = 0;
};

double seconds_for(const tn::Device& device, const workloads::Definition& definition) {
  const workloads::Workload workload(workloads::build(definition), device);
  return workloads::median_seconds([&] { workload.run_and_wait(); }, 0.2);
}

// A read that is far larger than any cache, and a large product of F16 matrices.
Limits measure_limits(const tn::Device& device) {
  const bool cpu = device.info().kind == TN_DEVICE_CPU;
  const int64_t rows = cpu ? 1 << 15 : 1 << 16, columns = 4096, side = cpu ? 1024 : 4096;
  const double read = seconds_for(device, [&](workloads::Builder& builder) {
    return sum(builder.input(tn::f32, {rows, columns}), -1);
  });
  const double product = seconds_for(device, [&](workloads::Builder& builder) {
    return linear(builder.input(tn::f16, {side, side}), builder.input(tn::f16, {side, side}));
  });
  return {4.0 * rows * columns / read, 2.0 * side * side * side / product};
}

std::map<std::string, Limits> limits_of(const std::vector<StepProfile>& steps) {
  std::map<std::string, Limits> all;
  for (const StepProfile& step : steps) {
    for (const tn::GroupProfile& group : step.groups) {
      const std::string id = group.device.id();
      if (!all.contains(id)) all[id] = measure_limits(group.device);
      // Integer products can be faster than F16 ones.
      if (group.seconds > 0) {
        all[id].operations = std::max(all[id].operations, group.operations / group.seconds);
      }
    }
  }
  return all;
}

// Groups with one label and the same work, as each layer has.
struct Kind {
  tn::GroupProfile first;
  int64_t count = 0;
  double seconds = 0;
};

std::vector<Kind> kinds_by_time(const StepProfile& step) {
  std::vector<Kind> kinds;
  for (const tn::GroupProfile& group : step.groups) {
    auto kind = std::find_if(kinds.begin(), kinds.end(), [&](const Kind& each) {
      return each.first.device == group.device && each.first.label == group.label &&
             each.first.bytes == group.bytes && each.first.operations == group.operations;
    });
    if (kind == kinds.end()) kind = kinds.insert(kind, {group});
    ++kind->count;
    kind->seconds += group.seconds;
  }
  std::stable_sort(kinds.begin(), kinds.end(),
                   [](const Kind& a, const Kind& b) { return a.seconds > b.seconds; });
  return kinds;
}

}  // namespace

void print_profile(const std::vector<StepProfile>& steps, bool json) {
  const std::map<std::string, Limits> limits = limits_of(steps);
  cli::Json devices = cli::Json::array();
  std::string text;
  for (const auto& [id, limit] : limits) {
    devices.push(cli::Json::object({{"device", id},
                                    {"gb_per_s", limit.bytes / 1e9},
                                    {"gflop_per_s", limit.operations / 1e9}}));
    text += fmt::format("limits of {}: {:.1f} GB/s, {:.0f} GFLOP/s\n", id, limit.bytes / 1e9,
                        limit.operations / 1e9);
  }

  cli::Json tests = cli::Json::array();
  for (const StepProfile& step : steps) {
    double total = 0;
    for (const tn::GroupProfile& group : step.groups) total += group.seconds;
    text += fmt::format(
        "\n{}: {} groups, {:.1f} us\n"
        "count    us each  of step    MB each  MFLOP each      GB/s   GFLOP/s  of limit  group\n",
        step.name, step.groups.size(), total * 1e6);
    cli::Json rows = cli::Json::array();
    for (const auto& [group, count, seconds] : kinds_by_time(step)) {
      const Limits& limit = limits.at(group.device.id());
      const double each = seconds / count;
      const double share =
          std::max(group.bytes / limit.bytes, group.operations / limit.operations) / each;
      rows.push(cli::Json::object({{"label", group.label},
                                   {"device", group.device.id()},
                                   {"count", count},
                                   {"us", each * 1e6},
                                   {"bytes", group.bytes},
                                   {"operations", group.operations},
                                   {"share_of_limit", share}}));
      text += fmt::format(
          "{:>5} {:>10.1f} {:>7.1f}% {:>10.2f} {:>11.1f} {:>9.1f} {:>9.0f} {:>8.0f}%  {}{}\n",
          count, each * 1e6, 100 * seconds / total, group.bytes / 1e6, group.operations / 1e6,
          group.bytes / each / 1e9, group.operations / each / 1e9, 100 * share, group.label,
          limits.size() > 1 ? " on " + group.device.id() : "");
    }
    tests.push(cli::Json::object({{"test", step.name}, {"us", total * 1e6}, {"groups", rows}}));
  }
  if (!json) return fmt::print("{}", text);
  cli::Json::object({{"limits", devices}, {"tests", tests}}).print();
}

void print_trace(const std::vector<StepProfile>& steps) {
  cli::Json events = cli::Json::array();
  for (size_t process = 0; process < steps.size(); ++process) {
    events.push(cli::Json::object({{"name", "process_name"},
                                   {"ph", "M"},
                                   {"pid", process},
                                   {"args", cli::Json::object({{"name", steps[process].name}})}}));
    double start = 0;
    for (const tn::GroupProfile& group : steps[process].groups) {
      const cli::Json work =
          cli::Json::object({{"bytes", group.bytes}, {"operations", group.operations}});
      events.push(cli::Json::object({{"name", group.label},
                                     {"cat", group.device.id()},
                                     {"ph", "X"},
                                     {"pid", process},
                                     {"tid", 0},
                                     {"ts", start},
                                     {"dur", group.seconds * 1e6},
                                     {"args", work}}));
      start += group.seconds * 1e6;
    }
  }
  cli::Json::object({{"traceEvents", events}}).print();
}

}  // namespace tenon::model
