#include "apps/model/pass.h"

#include <algorithm>
#include <future>
#include <set>

#include "apps/model/failure.h"

namespace tenon::model {
namespace {

// A device writes a result of up to this size straight to host memory, which saves a copy's delay.
constexpr uint64_t direct_result_bytes = 16 << 10;

// A size that can only be 1 is no symbol, which leaves the compiler free to specialise.
tn::Dim size_up_to(const tn::Graph& graph, const char* name, int64_t bound) {
  return bound == 1 ? 1 : graph.symbol(name, bound);
}

}  // namespace

Pass::Pass(const Model& model, Cache& cache, tn::Arena arena, PassLimits limits, Readout readout)
    : model_(model),
      cache_(cache),
      arena_(std::move(arena)),
      limits_(limits),
      readout_(std::move(readout)),
      stream_(model.devices.front().stream()) {
  limits_.tokens = std::min(limits_.tokens, cache.context);
  limits_.kept = limits_.tokens == 1 ? 0 : std::min(limits_.kept, limits_.tokens);
}

// Queued copies name this object's host memory by its address alone.
Pass::~Pass() { tn_stream_wait(stream_.get()); }

const tn::Plan& Pass::plan() {
  if (!plan_) compile();
  return plan_;
}

void Pass::compile() {
  const int64_t sequences = cache_.sequences();
  const bool keeps_all = limits_.kept == 0;
  int64_t size = 0;
  const auto reserve = [&](int64_t each) {
    return std::exchange(size, size + (sequences * each + 3) / 4 * 4);  // 16-byte aligned
  };
  fields_ = {.lengths = reserve(1),
             .kept = reserve(limits_.kept),
             .targets = reserve(keeps_all ? limits_.tokens : limits_.kept),
             .tokens = reserve(limits_.tokens),
             .positions = reserve(limits_.tokens),
             .cache_rows = reserve(limits_.tokens)};

  const tn::Graph graph;
  const tn::Dim tokens = size_up_to(graph, "tokens", limits_.tokens);
  const tn::Dim kept = keeps_all ? tokens : size_up_to(graph, "kept", limits_.kept);
  const tn::Value input = graph.input("step", tn::i32, {size});
  const auto field = [&](int64_t start, tn::Dim each) {
    return narrow(input, 0, start, graph.dim_mul(sequences, each));
  };
  const StepInputs inputs{.tokens = field(fields_.tokens, tokens),
                          .positions = field(fields_.positions, tokens),
                          .cache_rows = field(fields_.cache_rows, tokens),
                          .lengths = field(fields_.lengths, 1),
                          .kept = keeps_all ? tn::Value() : field(fields_.kept, kept)};
  const tn::Value targets = field(fields_.targets, kept);
  results_.clear();
  for (const tn::Value value : readout_(forward(graph, model_, cache_, inputs, tokens), targets)) {
    add_result(graph, value);
  }

  const tn::Device& device = model_.devices.front();
  input_ = tn::Tensor(device, tn::i32, {size});
  staged_ = tn::Buffer(device, input_.bytes(), {.kind = TN_MEMORY_PINNED});
  std::fill_n(static_cast<int32_t*>(staged_.address()), size, 0);
  plan_ = tn::Plan(graph, model_.devices, {.arena = arena_});
}

void Pass::add_result(const tn::Graph& graph, tn::Value value) {
  const tn::Device& device = model_.devices.front();
  const tn::Buffer host(device, value.bytes(), {.kind = TN_MEMORY_PINNED});
  const bool direct =
      value.bytes() <= direct_result_bytes || (device.info().flags & TN_DEVICE_HOST_MEMORY) != 0;
  results_.push_back({fmt::format("result {}", results_.size()), value.type(), value.shape(), host,
                      direct ? host : tn::Buffer(device, value.bytes())});
  graph.output(results_.back().name, value);
}

void Pass::bind(int64_t tokens, int64_t kept) {
  if (bound_sizes_ == std::pair(tokens, kept)) return;
  bindings_ = {{"step", input_}};
  if (limits_.tokens > 1) bindings_.emplace_back("tokens", tokens);
  if (limits_.kept > 1) bindings_.emplace_back("kept", kept);
  for (Result& result : results_) {
    result.shape[0] = cache_.sequences() * kept;
    result.tensor = tn::Tensor::view(result.device, 0, result.type, result.shape);
    result.bytes = result.tensor.bytes();
    bindings_.emplace_back(result.name, result.tensor);
  }
  bound_sizes_ = {tokens, kept};
}

void Pass::encode(const Step& step, int64_t tokens, int64_t kept) {
  auto* staged = static_cast<int32_t*>(staged_.address());
  std::copy(step.tokens.begin(), step.tokens.end(), staged + fields_.tokens);
  std::copy(step.targets.begin(), step.targets.end(), staged + fields_.targets);
  for (int64_t sequence = 0; sequence < cache_.sequences(); ++sequence) {
    const int64_t length = cache_.lengths[sequence];
    staged[fields_.lengths + sequence] = length + tokens;
    for (int64_t i = 0; i < tokens; ++i) {
      staged[fields_.positions + sequence * tokens + i] = length + i;
      staged[fields_.cache_rows + sequence * tokens + i] = sequence * cache_.context + length + i;
    }
    for (int64_t i = 0; i < kept && limits_.kept > 0; ++i) {
      staged[fields_.kept + sequence * kept + i] = (sequence + 1) * tokens - kept + i;
    }
  }
}

void Pass::send(const Step& step) {
  const int64_t sequences = cache_.sequences();
  const int64_t tokens = std::ssize(step.tokens) / sequences;
  const int64_t kept = limits_.kept == 0 ? tokens : step.kept;
  const int64_t most_kept = limits_.kept == 0 ? tokens : std::min(tokens, limits_.kept);
  if (tokens * sequences != std::ssize(step.tokens) || tokens > limits_.tokens || kept < 1 ||
      kept > most_kept || std::ssize(step.targets) > sequences * kept) {
    reject("a step of {} tokens that keeps {} does not fit its plan", step.tokens.size(), kept);
  }
  const int64_t longest = *std::max_element(cache_.lengths.begin(), cache_.lengths.end());
  if (longest + tokens > cache_.context) {
    reject("{} tokens do not fit a context of {}", longest + tokens, cache_.context);
  }

  plan();
  bind(tokens, kept);
  encode(step, tokens, kept);
  input_.write(0, staged_.address(), (fields_.cache_rows + step.tokens.size()) * sizeof(int32_t),
               stream_);
  for (int64_t& length : cache_.lengths) length += tokens;
}

std::vector<tn::GroupProfile> Pass::profile(const Step& step) {
  send(step);
  return plan_.profile(bindings_);
}

void Pass::start(const Step& step) {
  send(step);
  plan_.run_into(bindings_, stream_);
  for (const Result& result : results_) {
    if (result.device == result.host) continue;
    result.device.read(0, result.host.address(), result.bytes, stream_);
  }
}

void compile_together(const std::vector<Pass*>& passes) {
  std::vector<std::future<void>> compiling;
  for (Pass* pass : std::set(passes.begin(), passes.end())) {
    compiling.push_back(std::async([pass] { pass->plan(); }));
  }
  for (std::future<void>& each : compiling) each.get();
}

}  // namespace tenon::model
