#include "apps/conform/harness/runner.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <system_error>
#include <thread>

#include "apps/conform/harness/trial.h"

namespace tenon::conform {
namespace {

// A child process in which no case ends for this long has hung.
constexpr unsigned hang_seconds = 60;

// A family that has ended this many child processes is given up.
constexpr int most_crashes = 4;

struct Record {
  Verdict verdict;
  bool fatal;  // it took the process or the device with it
  double seconds;
  std::array<char, 1000> message;

  void set(Verdict result, const std::string& text) {
    message[text.copy(message.data(), message.size() - 1)] = 0;
    verdict = result;
  }
  Outcome outcome() const { return {verdict, message.data(), seconds}; }
};

// A record for each case, in memory that outlives a child process. The last holds the reason why
// the device did not open.
class Ledger {
 public:
  explicit Ledger(size_t cases) : bytes_((cases + 1) * sizeof(Record)) {
    void* memory = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    records_ = static_cast<Record*>(memory);
  }
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() { munmap(records_, bytes_); }
  Record& operator[](size_t index) const { return records_[index]; }

 private:
  size_t bytes_;
  Record* records_;
};

// Indices of cases, all of one scenario.
using Batch = std::vector<size_t>;

// Plans and references are made side by side. Runs take turns, so that when the device is lost,
// the case that lost it is known.
class Session {
 public:
  Session(const std::vector<Case>& cases, const RunOptions& options, const Ledger& ledger)
      : cases_(cases), options_(options), ledger_(ledger), device_(options.open_device()) {}

  void run(const std::vector<Batch>& batches, unsigned jobs) {
    std::atomic<size_t> next = 0;
    std::vector<std::jthread> workers(std::min<size_t>(jobs, batches.size()));
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        for (size_t i = next++; i < batches.size() && !lost_; i = next++) run_batch(batches[i]);
      });
    }
  }

 private:
  void run_batch(const Batch& batch) {
    std::optional<Trial> trial;
    std::array<std::exception_ptr, 2> refusals;  // planning is not tried again for each run
    for (const size_t index : batch) {
      const Case& each = cases_[index];
      Record& record = ledger_[index];
      const auto start = std::chrono::steady_clock::now();
      const bool fusion = options_.fusion && !setting(each.run, "unfused");
      std::exception_ptr& refusal = refusals[fusion ? 1 : 0];
      tn::Plan plan;
      record.verdict = Verdict::planning;
      try {
        if (each.scenario->check) {
          take_turn(record, [&] { each.scenario->check(device_); });
        } else {
          if (refusal) std::rethrow_exception(refusal);
          if (!trial) trial.emplace(*each.scenario, device_);
          plan = trial->plan(fusion);
          const Trial::Expectation expectation = trial->expect(each.run);
          Trial::Observation observation;
          take_turn(record, [&] { observation = trial->observe(plan, expectation); });
          Trial::judge(expectation, observation);
        }
        record.set(Verdict::passed, "");
      } catch (const std::exception& error) {
        if (!plan) refusal = std::current_exception();
        if (!record_failure(record, error)) return;
      }
      record.seconds =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      const std::lock_guard lock(reporting_);
      if (options_.isolate) alarm(hang_seconds);
      if (options_.report) options_.report(each, record.outcome(), plan);
    }
  }

  void take_turn(Record& record, const std::function<void()>& work) {
    const std::lock_guard lock(turn_);
    if (lost_) throw std::runtime_error("the device is lost");
    record.verdict = Verdict::running;
    try {
      work();
    } catch (const std::exception&) {
      record.verdict = Verdict::planning;
      lost_ = record.fatal = !device_works();
      throw;
    }
    record.verdict = Verdict::planning;
  }

  // False if the failure is only the echo of another case's loss of the device.
  bool record_failure(Record& record, const std::exception& error) {
    const std::lock_guard lock(turn_);
    if (lost_ && !record.fatal) {
      record.verdict = Verdict::not_run;
      return false;
    }
    if (!lost_) lost_ = record.fatal = !device_works();
    const auto* status = dynamic_cast<const tn::Error*>(&error);
    const bool declined = status != nullptr && status->status() == TN_UNSUPPORTED;
    record.set(declined ? Verdict::unsupported : Verdict::failed,
               std::string(record.fatal ? "the device is lost: " : "") + error.what());
    return true;
  }

  bool device_works() const {
    try {
      tn::Buffer(device_, 1).fill(0, 0, 1);
      return true;
    } catch (const tn::Error&) {
      return false;
    }
  }

  const std::vector<Case>& cases_;
  const RunOptions& options_;
  const Ledger& ledger_;
  tn::Device device_;
  std::mutex turn_;
  std::mutex reporting_;
  std::atomic<bool> lost_ = false;
};

// The cases that are left, without those of a scenario or a family that has proved fatal.
std::vector<Batch> pending_batches(const std::vector<Case>& cases, const Ledger& ledger) {
  std::map<std::string, int> family_crashes;
  std::map<const Scenario*, int> scenario_crashes;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (!ledger[i].fatal) continue;
    ++family_crashes[cases[i].scenario->family];
    ++scenario_crashes[cases[i].scenario];
  }
  std::vector<Batch> batches;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Scenario* scenario = cases[i].scenario;
    if (ledger[i].verdict != Verdict::not_run || scenario_crashes.contains(scenario) ||
        family_crashes[scenario->family] >= most_crashes) {
      continue;
    }
    if (batches.empty() || cases[batches.back()[0]].scenario != scenario) batches.emplace_back();
    batches.back().push_back(i);
  }
  return batches;
}

class Supervisor {
 public:
  Supervisor(const std::vector<Case>& cases, const RunOptions& options, const Ledger& ledger)
      : cases_(cases), options_(options), ledger_(ledger) {}

  // A death leaves several cases unfinished. Each is then run by itself, to see whose it was.
  void run(const std::vector<Batch>& batches) {
    const std::string death = run_child(batches);
    Batch suspects;
    for (const Batch& batch : batches) {
      std::copy_if(batch.begin(), batch.end(), std::back_inserter(suspects), [&](size_t i) {
        return ledger_[i].verdict == Verdict::planning || ledger_[i].verdict == Verdict::running;
      });
    }
    if (death.empty()) return;
    if (suspects.empty()) throw std::runtime_error("outside any case, " + death);

    const size_t first = suspects[0];
    const auto running = std::find_if(suspects.begin(), suspects.end(), [&](size_t i) {
      return ledger_[i].verdict == Verdict::running;
    });
    const size_t likeliest = running == suspects.end() ? first : *running;
    for (const size_t i : suspects) ledger_[i].verdict = Verdict::not_run;
    if (suspects.size() > 1 && death.find("hung") == std::string::npos) {
      std::iter_swap(suspects.begin(), std::find(suspects.begin(), suspects.end(), likeliest));
      for (const size_t i : suspects) {
        const std::string own = run_child({{i}});
        if (!own.empty()) return blame(i, own);
      }
      return blame(likeliest, death + ", though not when the case runs alone");
    }
    blame(likeliest, death);
  }

 private:
  void blame(size_t index, const std::string& death) const {
    ledger_[index].fatal = true;
    ledger_[index].set(Verdict::failed, death);
    if (options_.report) options_.report(cases_[index], ledger_[index].outcome(), {});
  }

  // How the child died, or nothing if it did not.
  std::string run_child(const std::vector<Batch>& batches) const {
    Record& opening = ledger_[cases_.size()];
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (child == 0) {
      alarm(hang_seconds);
      try {
        Session(cases_, options_, ledger_).run(batches, options_.jobs);
      } catch (const std::exception& error) {
        opening.set(Verdict::failed, error.what());
      }
      std::fflush(nullptr);
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (opening.verdict == Verdict::failed) throw std::runtime_error(opening.message.data());
    if (status == 0) return {};
    if (WIFEXITED(status)) return "the process exited with " + std::to_string(WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGALRM) return "the process hung";
    return std::string("the process died: ") + strsignal(WTERMSIG(status));
  }

  const std::vector<Case>& cases_;
  const RunOptions& options_;
  const Ledger& ledger_;
};

}  // namespace

std::vector<Outcome> run_cases(const std::vector<Case>& cases, const RunOptions& options) {
  const Ledger ledger(cases.size());
  std::vector<Batch> batches = pending_batches(cases, ledger);
  if (!options.isolate) Session(cases, options, ledger).run(batches, options.jobs);
  for (; options.isolate && !batches.empty(); batches = pending_batches(cases, ledger)) {
    Supervisor(cases, options, ledger).run(batches);
  }
  std::vector<Outcome> outcomes(cases.size());
  for (size_t i = 0; i < cases.size(); ++i) outcomes[i] = ledger[i].outcome();
  return outcomes;
}

}  // namespace tenon::conform
