#include "apps/cli/json.h"
#include "apps/cli/progress.h"
#include "apps/model/commands/model_options.h"
#include "apps/model/commands/profile_report.h"
#include "apps/model/failure.h"
#include "apps/model/stepper.h"
#include "apps/workloads/general_graphs.h"

namespace tenon::model {
namespace {

class Bench : public cli::Command {
 public:
  void declare(cli::Options& options) override {
    model_.declare(options, false);
    options.add("-p,--n-prompt", prompts_, "Time prompts of these lengths (default: 512)")
        .comma_separated()
        .range(0);
    options.add("-n,--n-gen", generated_, "Time decoding of this many tokens (default: 128)")
        .comma_separated()
        .range(0);
    options.add("-d,--n-depth", depths_, "The tokens already in the cache (default: 0)")
        .comma_separated()
        .range(0);
    options.add("-r,--repetitions", repetitions_, "Timed runs of each case").range(1);
    options.add("-np,--parallel", sequences_, "The sequences in each step").range(1);
    options.add("--graphs", graphs_, "Time general graphs instead: all, or those that are named")
        .value("NAME")
        .comma_separated()
        .if_bare("all");
    options.flag("--profile", profiles_, "Time each group of one step of each case instead");
    options.flag("--trace", traces_, "Print those times as a Chrome trace");
    options.add("-o,--output", format_, "The report's form").choices({"md", "json"});
    model_.declare_explain(options);
  }

  void run(cli::Context& context) override {
    context.json |= format_ == "json";
    if (model_.path().empty() == graphs_.empty()) {
      throw cli::UsageError("give either a model with -m, or --graphs");
    }
    if (!graphs_.empty()) {
      std::erase(graphs_, "all");
      return workloads::bench_graphs(context, graphs_);
    }
    const std::vector<BenchCase> tests = cases();
    const Model model = model_.load(tn::File(model_.path()), context);
    if (profiles_ || traces_) return profile(model, tests, context.json);
    Stepper stepper(model, context_for(tests, model.config), sequences_, model_.batch(model));

    std::vector<Pass*> passes;
    for (const BenchCase& test : tests) {
      Pass* pass = &stepper.pass_for(test);
      if (std::count(passes.begin(), passes.end(), pass) == 0) passes.push_back(pass);
    }
    compile_together(passes);
    if (model_.explains(passes)) return;

    cli::Json report = cli::Json::array();
    std::string table = fmt::format("| {:<18} | {:>22} | {:>15} |\n|:{:-<19}|{:-<23}:|{:-<16}:|\n",
                                    "test", "tokens a second", "median step, us", "", "", "");
    {
      uint64_t tokens = 0;
      for (const BenchCase& test : tests) tokens += test.tokens();
      cli::Progress progress("bench", tokens);
      for (const BenchCase& test : tests) {
        const Timings timings = stepper.measure(test, repetitions_);
        const std::string rate =
            fmt::format("{:.2f} ± {:.2f}", timings.rates.mean(), timings.rates.deviation());
        table += fmt::format("| {:<18} | {:>22} | {:>15.1f} |\n", test.name(), rate,
                             timings.step_microseconds.quantile(0.5));
        report.push(describe(model, test, timings));
        progress.advance(test.tokens(), test.name() + ": " + rate);
      }
    }
    context.json ? report.print() : fmt::print("{}", table);
  }

 private:
  std::vector<BenchCase> cases() const {
    std::vector<BenchCase> all;
    for (const int64_t depth : depths_) {
      for (const int64_t count : prompts_) all.push_back({count, 0, depth});
      for (const int64_t count : generated_) all.push_back({0, count, depth});
    }
    std::erase_if(all, [](const BenchCase& test) { return test.tokens() == 0; });
    if (all.empty()) throw cli::UsageError("-p 0 and -n 0 leave nothing to time");
    return all;
  }

  void profile(const Model& model, const std::vector<BenchCase>& tests, bool json) const {
    std::vector<StepProfile> steps;
    {
      cli::Progress progress("profile", tests.size());
      for (const BenchCase& test : tests) {
        Stepper stepper(model, test.depth + test.tokens(), sequences_, model_.batch(model));
        steps.push_back({test.name(), stepper.profile(test, repetitions_)});
        progress.advance();
      }
    }
    traces_ ? print_trace(steps) : print_profile(steps, json);
  }

  // Rounded up, so that sweeps of about one length share their compiled kernels.
  static int64_t context_for(const std::vector<BenchCase>& tests, const Config& config) {
    int64_t longest = 0;
    for (const BenchCase& test : tests) longest = std::max(longest, test.depth + test.tokens());
    return std::max(longest, std::min<int64_t>((longest + 255) / 256 * 256, config.context));
  }

  cli::Json describe(const Model& model, const BenchCase& test, const Timings& timings) const {
    const tn::Device& device = model.devices.front();
    const tn::Device& last = model.devices.back();
    const auto whole = [](double value) { return static_cast<int64_t>(value); };
    const std::vector<double>& samples = timings.nanoseconds.values();
    return cli::Json::object(
        {{"model_filename", model_.path()},
         {"device", device.id()},
         {"device_name", device.name()},
         {"n_threads", last.id() == "cpu" ? cli::Json(last.property("threads")) : cli::Json()},
         {"n_batch", model_.batch(model)},
         {"n_parallel", sequences_},
         {"n_prompt", test.prompt},
         {"n_gen", test.generated},
         {"n_depth", test.depth},
         {"avg_ns", whole(timings.nanoseconds.mean())},
         {"stddev_ns", whole(timings.nanoseconds.deviation())},
         {"avg_ts", timings.rates.mean()},
         {"stddev_ts", timings.rates.deviation()},
         {"median_step_us", timings.step_microseconds.quantile(0.5)},
         {"samples_ns", std::vector<int64_t>(samples.begin(), samples.end())},
         {"samples_ts", timings.rates.values()}});
  }

  ModelOptions model_;
  std::vector<int32_t> prompts_{512};
  std::vector<int32_t> generated_{128};
  std::vector<int32_t> depths_{0};
  int32_t repetitions_ = 5;
  int32_t sequences_ = 1;
  std::vector<std::string> graphs_;
  bool profiles_ = false;
  bool traces_ = false;
  std::string format_ = "md";
};

const cli::Registration<Bench> bench_command("bench", "Time a model's steps, or general graphs");

}  // namespace
}  // namespace tenon::model
