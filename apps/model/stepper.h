// Times steps of random tokens, each as far as having its likeliest next tokens on the host.
#pragma once

#include <random>

#include "apps/model/pass.h"
#include "apps/model/statistics.h"

namespace tenon::model {

// Counts are for each sequence. One of `prompt` and `generated` is 0.
struct BenchCase {
  int64_t prompt;
  int64_t generated;
  int64_t depth;

  int64_t tokens() const { return prompt + generated; }
  std::string name() const;  // as llama-bench's, such as "tg128 @ d512"
};

struct Timings {
  Samples nanoseconds;  // for each repetition
  Samples rates;        // likewise, in tokens a second over all sequences
  Samples step_microseconds;
};

class Stepper {
 public:
  Stepper(const Model& model, int64_t context, int64_t sequences, int64_t batch);

  Pass& pass_for(const BenchCase& test);
  Timings measure(const BenchCase& test, int repetitions);

  // The median time of each group in a step that ends where the case ends. The plan is made for
  // just that step, so its bytes and operations are exact if the context is no longer either.
  std::vector<tn::GroupProfile> profile(const BenchCase& test, int repetitions);

 private:
  std::vector<Token> random_tokens(int64_t each);
  void fill(int64_t depth);
  void time(Pass& pass, int64_t depth, int64_t count, Timings& timings);

  const Model& model_;
  std::minstd_rand random_;
  int64_t filled_ = 0;
  tn::Arena arena_ = tn::Arena::create();
  Cache cache_;
  Pass one_, few_, many_;
};

}  // namespace tenon::model
