#include "apps/model/stepper.h"

#include <fmt/core.h>

namespace tenon::model {
namespace {

// A step this short checks drafted tokens, and so needs the logits of all of them.
constexpr int64_t few_tokens = 16;

std::vector<tn::Value> likeliest_tokens(const Activations& activations, tn::Value /*targets*/) {
  return {argmax(activations.logits, -1)};
}

}  // namespace

std::string BenchCase::name() const {
  return fmt::format("{}{}{}", prompt > 0 ? "pp" : "tg", tokens(),
                     depth > 0 ? fmt::format(" @ d{}", depth) : "");
}

Stepper::Stepper(const Model& model, int64_t context, int64_t sequences, int64_t batch)
    : model_(model),
      cache_(model, context, sequences),
      one_(model, cache_, arena_, {}, likeliest_tokens),
      few_(model, cache_, arena_, {few_tokens}, likeliest_tokens),
      many_(model, cache_, arena_, {std::max<int64_t>(batch / sequences, 1), 1}, likeliest_tokens) {
}

Pass& Stepper::pass_for(const BenchCase& test) {
  if (test.prompt <= 1) return one_;
  return test.prompt <= std::min(few_tokens, many_.limits().tokens) ? few_ : many_;
}

Timings Stepper::measure(const BenchCase& test, int repetitions) {
  fill(test.depth);
  Pass& pass = pass_for(test);
  Timings warm_up;
  time(pass, test.depth, test.prompt + std::min<int64_t>(test.generated, 4), warm_up);
  Timings timings;
  for (int i = 0; i < repetitions; ++i) time(pass, test.depth, test.tokens(), timings);
  return timings;
}

std::vector<tn::GroupProfile> Stepper::profile(const BenchCase& test, int repetitions) {
  PassLimits limits = pass_for(test).limits();
  limits.tokens = std::min(limits.tokens, test.tokens());
  const int64_t depth = test.depth + test.tokens() - limits.tokens;
  fill(depth);
  Pass pass(model_, cache_, arena_, limits, likeliest_tokens);
  const auto run = [&] {
    cache_.rewind(depth);
    return pass.profile({random_tokens(limits.tokens)});
  };
  std::vector<tn::GroupProfile> groups = run();  // the warm-up
  std::vector<Samples> seconds(groups.size());
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    groups = run();
    for (size_t i = 0; i < groups.size(); ++i) seconds[i].add(groups[i].seconds);
  }
  for (size_t i = 0; i < groups.size(); ++i) groups[i].seconds = seconds[i].quantile(0.5);
  return groups;
}

std::vector<Token> Stepper::random_tokens(int64_t each) {
  std::vector<Token> tokens(each * cache_.sequences());
  for (Token& token : tokens) token = random_() % model_.config.vocabulary;
  return tokens;
}

void Stepper::fill(int64_t depth) {
  if (depth <= filled_) return;
  Timings unused;
  time(many_, filled_, depth - filled_, unused);
  filled_ = depth;
}

void Stepper::time(Pass& pass, int64_t depth, int64_t count, Timings& timings) {
  const std::vector<Token> tokens = random_tokens(count);
  cache_.rewind(depth);
  const size_t most = pass.limits().tokens * cache_.sequences();
  double seconds = 0;
  Stopwatch stopwatch;
  for (size_t done = 0; done < tokens.size(); done += most) {
    pass.run({{&tokens[done], std::min(most, tokens.size() - done)}});
    const double lap = stopwatch.lap();
    timings.step_microseconds.add(lap * 1e6);
    seconds += lap;
  }
  timings.nanoseconds.add(std::round(seconds * 1e9));
  timings.rates.add(tokens.size() / seconds);
}

}  // namespace tenon::model
