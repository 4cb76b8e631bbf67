// A compiled step of a model, which serves every position and every number of tokens up to a bound.
#pragma once

#include <span>

#include "apps/model/forward.h"

namespace tenon::model {

using Token = int32_t;

// Turns activations into the results that the host wants, each with the kept tokens on its first
// axis. `targets` has the I32 that the step gives for each of those. It may also write state.
using Readout = std::function<std::vector<tn::Value>(const Activations&, tn::Value targets)>;

// Counts are for each sequence.
struct PassLimits {
  int64_t tokens = 1;
  int64_t kept = 0;  // the most of a step's last tokens that need logits; 0 keeps all tokens
};

struct Step {
  std::span<const Token> tokens;        // the same number for each sequence, one after another
  int64_t kept = 1;                     // if the pass does not keep all
  std::span<const Token> targets = {};  // for the readout
};

class Pass {
 public:
  // The model and the cache outlive it. Nothing is compiled or allocated before its first use.
  Pass(const Model& model, Cache& cache, tn::Arena arena, PassLimits limits, Readout readout);
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass();

  const PassLimits& limits() const { return limits_; }
  const tn::Plan& plan();

  // Appends the tokens to the cache's sequences. start() returns at once, and is followed by
  // wait() before the next step or a look at the results.
  void start(const Step& step);
  void wait() const { stream_.wait(); }
  void run(const Step& step) {
    start(step);
    wait();
  }

  // The same as run(), but it times each of the plan's groups and gives no results.
  std::vector<tn::GroupProfile> profile(const Step& step);

  // The readout's result number `index` from the last step.
  template <class Element>
  std::span<const Element> result(size_t index = 0) const {
    const Result& chosen = results_[index];
    return {static_cast<const Element*>(chosen.host.address()), chosen.bytes / sizeof(Element)};
  }

  size_t result_count() const { return results_.size(); }

 private:
  struct Result {
    std::string name;
    tn::Type type;
    tn::Shape shape;
    tn::Buffer host;
    tn::Buffer device;  // the host's own buffer if the result is small
    tn::Tensor tensor = {};
    uint64_t bytes = 0;
  };

  // Where each kind of input starts in the one tensor that carries a step.
  struct Fields {
    int64_t lengths, kept, targets, tokens, positions, cache_rows;
  };

  void compile();
  void add_result(const tn::Graph& graph, tn::Value value);
  void send(const Step& step);
  void bind(int64_t tokens, int64_t kept);
  void encode(const Step& step, int64_t tokens, int64_t kept);

  const Model& model_;
  Cache& cache_;
  tn::Arena arena_;
  PassLimits limits_;
  Readout readout_;
  tn::Stream stream_;

  tn::Plan plan_;
  Fields fields_{};
  tn::Buffer staged_;
  tn::Tensor input_;
  std::vector<Result> results_;
  std::vector<tn::Binding> bindings_;
  std::pair<int64_t, int64_t> bound_sizes_;
};

// Compiles the passes at the same time, since a GPU's kernels may take seconds to build.
void compile_together(const std::vector<Pass*>& passes);

}  // namespace tenon::model
