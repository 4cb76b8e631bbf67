// `tenon conform`.
#include "apps/cli/command.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cstdio>

#include "apps/cli/json.h"
#include "apps/cli/progress.h"
#include "apps/conform/cases/suite.h"
#include "apps/conform/harness/runner.h"

namespace tenon::conform {
namespace {

struct Tally {
  std::string name;
  int passed = 0, failed = 0, unsupported = 0, not_run = 0;
  double seconds = 0;

  void count(const Outcome& outcome) {
    const Verdict verdict = outcome.verdict;
    ++(verdict == Verdict::passed        ? passed
       : verdict == Verdict::failed      ? failed
       : verdict == Verdict::unsupported ? unsupported
                                         : not_run);
    seconds += outcome.seconds;
  }
  cli::Json json() const {
    return cli::Json::object({{"passed", passed},
                              {"failed", failed},
                              {"unsupported", unsupported},
                              {"not_run", not_run}});
  }
  void print() const {
    fmt::print("{:<12}{:>8}{:>8}{:>13}{:>9}{:>9.1f}\n", name, passed, failed, unsupported, not_run,
               seconds);
  }
};

unsigned allowed_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::string one_line(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  return text;
}

// The core names the node that a plugin declines, and then gives the plugin's reason on a line.
std::string last_line(const std::string& text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(' ', text.rfind('\n') + 1)));
}

class ConformCommand : public cli::Command {
 public:
  void declare(cli::Options& options) override {
    options.add("PLUGIN", plugin_, "A plugin to load and check, in place of the installed ones");
    options.add("--filter", selection_.filters,
                "Only cases with this in their name (* and ^ work)");
    options.add("--exclude", selection_.excludes, "No cases with this in their name");
    options.add("--sample", selection_.sample, "Only this many, spread over the families").range(1);
    options.flag("--list", list_, "Print the cases' names, and run none");
    options.add("-j,--jobs", jobs_, "Graphs to plan and check at once").range(1, 1024);
    options.flag("--isolate", isolate_, "Carry on after a crash, a hang or a lost device");
    options.flag("--no-fusion", no_fusion_, "Plan every graph without fusion");
    options.flag("--explain", explain_, "Show the plan of each graph that fails");
    options.flag("--strict", strict_, "Fail if any case is unsupported");
  }

  void run(cli::Context& context) override {
    const std::vector<Case> cases = select_cases(standard_suite().scenarios(), selection_);
    if (cases.empty()) throw cli::UsageError("no case matches; --list shows their names");
    if (list_) return list(cases, context.json);

    std::optional<cli::Progress> progress(std::in_place, "conform", cases.size());
    const auto report = [&](const Case& each, const Outcome& outcome, const tn::Plan& plan) {
      if (outcome.verdict == Verdict::failed) show_failure(each, outcome, plan);
      progress->advance(1, each.scenario->family);
    };
    const std::vector<Outcome> outcomes = run_cases(
        cases, {[&] { return open_device(context); }, jobs_, !no_fusion_, isolate_, report});
    progress.reset();

    const Tally total = summarize(cases, outcomes, context.json);
    const int bad = total.failed + total.not_run + (strict_ ? total.unsupported : 0);
    if (bad > 0) {
      throw std::runtime_error(fmt::format("{} of {} cases did not pass", bad, cases.size()));
    }
  }

 private:
  tn::Device open_device(cli::Context& context) const {
    if (plugin_.empty()) return context.device();
    const tn::Runtime runtime = tn::Runtime::create({.search = false});
    runtime.load_plugin(plugin_);
    std::string options = context.device_options;
    if (context.threads)
      options += fmt::format("{}threads={}", options.empty() ? "" : ",", *context.threads);
    return context.device_id.empty() ? tn::Device::best(options, runtime)
                                     : tn::Device::open(context.device_id, options, runtime);
  }

  static void list(const std::vector<Case>& cases, bool json) {
    cli::Json names = cli::Json::array();
    for (const Case& each : cases) {
      if (json) {
        names.push(each.name);
      } else {
        std::puts(each.name.c_str());
      }
    }
    if (json) names.print();
  }

  // A fault in planning fails every run of its graph alike, and is shown once.
  void show_failure(const Case& each, const Outcome& outcome, const tn::Plan& plan) {
    const bool first = !last_messages_.contains(each.scenario);
    if (std::exchange(last_messages_[each.scenario], outcome.message) == outcome.message) return;
    cli::note(fmt::format("FAIL {}: {}", each.name, one_line(outcome.message)));
    if (explain_ && first && plan) cli::note(plan.explain());
  }

  static Tally summarize(const std::vector<Case>& cases, const std::vector<Outcome>& outcomes,
                         bool json) {
    Tally total{"total"};
    std::map<std::string, Tally> families;
    std::map<std::string, int> reasons;
    cli::Json failures = cli::Json::array();
    for (size_t i = 0; i < cases.size(); ++i) {
      const std::string& family = cases[i].scenario->family;
      families.try_emplace(family, Tally{family}).first->second.count(outcomes[i]);
      total.count(outcomes[i]);
      if (outcomes[i].verdict == Verdict::unsupported) ++reasons[last_line(outcomes[i].message)];
      if (outcomes[i].verdict != Verdict::failed) continue;
      failures.push(cli::Json::object({{"name", cases[i].name}, {"message", outcomes[i].message}}));
    }
    if (json) {
      cli::Json by_family = cli::Json::object();
      cli::Json by_reason = cli::Json::object();
      for (const auto& family : families) by_family.set(family.first, family.second.json());
      for (const auto& reason : reasons) by_reason.set(reason.first, reason.second);
      total.json()
          .set("families", by_family)
          .set("failures", failures)
          .set("reasons", by_reason)
          .print();
      return total;
    }
    print_reasons(reasons);
    fmt::print("family        passed  failed  unsupported  not run  seconds\n");
    for (const auto& family : families) family.second.print();
    total.print();
    return total;
  }

  static void print_reasons(const std::map<std::string, int>& reasons) {
    constexpr size_t most_shown = 12;
    std::multimap<int, std::string, std::greater<>> by_count;
    for (const auto& reason : reasons) by_count.emplace(reason.second, reason.first);
    size_t shown = 0;
    for (const auto& reason : by_count) {
      if (shown++ == most_shown) {
        fmt::print("... and {} more reasons, which --json lists\n", reasons.size() - most_shown);
        break;
      }
      fmt::print("unsupported, {} cases: {}\n", reason.first, reason.second);
    }
  }

  std::string plugin_;
  Selection selection_;
  unsigned jobs_ = allowed_cores();
  bool list_ = false;
  bool isolate_ = false;
  bool no_fusion_ = false;
  bool explain_ = false;
  bool strict_ = false;
  std::map<const Scenario*, std::string> last_messages_;
};

const cli::Registration<ConformCommand> conform_command("conform",
                                                        "Check a backend against the reference");

}  // namespace
}  // namespace tenon::conform
