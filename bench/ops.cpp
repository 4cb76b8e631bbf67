// Times every op, and prints each case's share of the device's limit, worst first.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <iostream>
#include <optional>
#include <regex>
#include <thread>

#include "apps/cli/progress.h"
#include "apps/workloads/graph_json.h"
#include "bench/arguments.h"
#include "bench/op_cases.h"

namespace tenon::bench {
namespace {

// A large copy, which on the CPU is the C library's and is split among the device's threads.
double copy_bandwidth(const tn::Device& device) {
  const bool cpu = device.info().kind == TN_DEVICE_CPU;
  const int64_t lanes = cpu ? device.property("threads") : 1;
  const int64_t bytes = (cpu ? 256 << 20 : 1 << 30) / lanes;
  const tn::Buffer buffer(device, 2 * lanes * bytes);
  buffer.fill(0, 1, buffer.bytes());
  const auto copy = [&](int64_t lane) {
    const tn::Stream stream = cpu ? tn::Stream(device) : tn::Stream();
    buffer.copy_from(2 * lane * bytes, buffer, (2 * lane + 1) * bytes, bytes, stream);
    if (stream) stream.wait();
  };
  const auto copy_all = [&] {
    std::vector<std::jthread> others;
    for (int64_t lane = 1; lane < lanes; ++lane) others.emplace_back(copy, lane);
    copy(0);
  };
  return static_cast<double>(buffer.bytes()) / workloads::median_seconds(copy_all, 0.05);
}

double seconds_for(const tn::Device& device, const workloads::Builder& builder) {
  const workloads::Workload workload(builder, device);
  return workloads::median_seconds([&] { workload.run_and_wait(); }, 0.05);
}

// The rate of the device's own large matmul stands for its arithmetic.
double matmul_rate(const tn::Device& device, tn::Type type) {
  const int64_t side = device.info().kind == TN_DEVICE_CPU ? 1024 : 4096;
  const workloads::Builder builder = workloads::build([&](workloads::Builder& g) {
    return cast(linear(g.input(type, {side, side}), g.input(type, {side, side})), type);
  });
  return work_of(builder.graph()).operations / seconds_for(device, builder);
}

class Limits {
 public:
  explicit Limits(const tn::Device& device)
      : device_(device),
        call_(seconds_for(device, workloads::build([](workloads::Builder& g) {
                            return -g.input(tn::f32, {1});
                          }))),
        bandwidth_(copy_bandwidth(device)) {}

  double least_seconds(const Work& work, tn::Type type) {
    if (work.operations > 0 && !rates_.contains(type)) rates_[type] = matmul_rate(device_, type);
    return std::max(
        {call_, work.bytes / bandwidth_, work.operations > 0 ? work.operations / rates_[type] : 0});
  }

  void print() const {
    fmt::print("limits: a run {:.2f} us, a copy {:.1f} GB/s", call_ * 1e6, bandwidth_ / 1e9);
    for (const auto& [type, rate] : rates_)
      fmt::print(", {} {:.0f} GFLOP/s", tn::type_name(type), rate / 1e9);
    fmt::print("\n");
  }

 private:
  tn::Device device_;
  double call_;
  double bandwidth_;
  std::map<tn::Type, double> rates_;  // measured on first need
};

struct Timing {
  const OpCase* op;
  double seconds;
  double share;
};

// Google Benchmark calls this several times, with more iterations each time; the last counts.
class Timer {
 public:
  explicit Timer(const tn::Device& device) : device_(device) {}

  void time(benchmark::State& state, const OpCase& op) {
    const workloads::Builder builder = workloads::build(op.define);
    if (timings_.empty() || timings_.back().op != &op) {
      workload_.emplace(builder, device_).run_and_wait();
      workload_->run_and_wait();  // which a GPU captures, to replay it from then on
      timings_.push_back({&op});
    }
    std::vector<double> times;
    while (state.KeepRunning()) {
      times.push_back(workloads::seconds_of([&] { workload_->run_and_wait(); }));
    }
    Timing& timing = timings_.back();
    timing.seconds = workloads::median(times);
    timing.share = limits().least_seconds(work_of(builder.graph()), op.type) / timing.seconds;
    state.counters["share"] = timing.share;
  }

  // Measured on first need, so that listing the cases only fills the kernel cache.
  Limits& limits() { return limits_ ? *limits_ : limits_.emplace(device_); }
  const Timing& latest() const { return timings_.back(); }
  std::vector<Timing> worst_first() const {
    std::vector<Timing> sorted = timings_;
    std::sort(sorted.begin(), sorted.end(),
              [](const Timing& a, const Timing& b) { return a.share < b.share; });
    return sorted;
  }

 private:
  tn::Device device_;
  std::optional<Limits> limits_;
  std::optional<workloads::Workload> workload_;
  std::vector<Timing> timings_;
};

// The table comes at the end, sorted, so all that shows meanwhile is progress.
class ProgressReporter : public benchmark::BenchmarkReporter {
 public:
  explicit ProgressReporter(size_t total) : progress_("ops", total) {}
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    progress_.advance(1, runs.front().run_name.function_name);
  }

 private:
  cli::Progress progress_;
};

// Prints an object for each case, as soon as it is timed.
class JsonReporter : public benchmark::BenchmarkReporter {
 public:
  JsonReporter(const Timer& timer, bool take_turns) : timer_(timer), take_turns_(take_turns) {}
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {
    const Timing& timing = timer_.latest();
    const workloads::Builder builder = workloads::build(timing.op->define);
    cli::Json ranges = cli::Json::object();
    for (const auto& range : builder.ranges()) ranges.set(range.first, range.second);
    cli::Json::object(
        {{"name", timing.op->name},
         {"median_us", timing.seconds * 1e6},
         {"share", timing.share},
         {"nodes", workloads::graph_json(builder.graph())},
         {"ranges", ranges},
         {"positives", std::vector(builder.positives().begin(), builder.positives().end())}})
        .print();
    std::fflush(stdout);
    if (std::string line; take_turns_) std::getline(std::cin, line);
  }

 private:
  const Timer& timer_;
  bool take_turns_;
};

void print_table(Timer& timer) {
  timer.limits().print();
  fmt::print("{:<44}{:>12}{:>10}\n", "case", "median us", "of limit");
  for (const Timing& timing : timer.worst_first()) {
    fmt::print("{:<44}{:>12.1f}{:>9.0f}%\n", timing.op->name, timing.seconds * 1e6,
               timing.share * 100);
  }
}

// Plans the chosen cases on all cores, which fills the cache of a backend that compiles.
size_t plan_ahead(const std::vector<OpCase>& cases, const tn::Device& device) {
  const std::regex filter(benchmark::GetBenchmarkFilter(), std::regex::extended);
  std::atomic<size_t> next = 0;
  std::atomic<size_t> chosen = 0;
  const auto plan_some = [&] {
    for (size_t i = next++; i < cases.size(); i = next++) {
      if (!std::regex_search(cases[i].name, filter)) continue;
      ++chosen;
      (void)tn::Plan(workloads::build(cases[i].define).graph(), device);
    }
  };
  std::vector<std::future<void>> workers(std::thread::hardware_concurrency());
  for (auto& worker : workers) worker = std::async(std::launch::async, plan_some);
  for (auto& worker : workers) worker.get();
  return chosen;
}

void sweep_ops(const Arguments& arguments) {
  const std::vector<OpCase> cases = op_cases(arguments.device);
  const size_t chosen = plan_ahead(cases, arguments.device);
  Timer timer(arguments.device);
  for (const OpCase& op : cases) {
    benchmark::RegisterBenchmark(op.name.c_str(), [&](benchmark::State& state) {
      timer.time(state, op);
    })->UseRealTime();
  }
  if (arguments.json) {
    JsonReporter reporter(timer, arguments.take_turns);
    benchmark::RunSpecifiedBenchmarks(&reporter);
    return;
  }
  {
    ProgressReporter reporter(chosen);
    benchmark::RunSpecifiedBenchmarks(&reporter);
  }
  print_table(timer);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_program(argc, argv, tenon::bench::sweep_ops);
}
