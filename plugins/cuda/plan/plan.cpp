#include "plugins/cuda/plan/plan.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "common/types.h"
#include "plugins/cuda/device/custom_op.h"
#include "plugins/cuda/device/memory.h"
#include "plugins/cuda/plan/constant.h"

namespace tenon::cuda {
namespace {

constexpr size_t most_replays = 16;

// Fewer launches than this are as quick without a graph.
constexpr int fewest_replayed_launches = 3;

int64_t as_word(const void* address) { return reinterpret_cast<int64_t>(address); }

}  // namespace

class Plan::Queue final : public Launcher {
 public:
  Queue(Plan& plan, const tn_run& run, CUstream stream, Fault* fault)
      : plan_(plan),
        schedule_(plan.blueprint_.schedule),
        run_(run),
        stream_(stream),
        fault_(fault) {}

  int launches() const { return launches_; }
  size_t group = 0;

  int64_t operator()(const Size& size) const override {
    return size.at({run_.symbols, schedule_.bounds.size()});
  }

  void launch(KernelId id, int64_t blocks, std::span<const int64_t> numbers) override {
    CommonArguments common{fault_, static_cast<char*>(run_.arena) + schedule_.arena_bytes,
                           static_cast<u32*>(plan_.tickets_.get())};
    if (plan_.clocks_) {
      common.clock = static_cast<u64*>(plan_.clocks_.get()) + launches_;
      plan_.launched_.resize(launches_);
      plan_.launched_.emplace_back(group, blocks);
    }
    std::ranges::copy(numbers, common.numbers);
    std::vector<int64_t>& words = plan_.words_;
    words.resize(sizeof common / sizeof(int64_t));
    std::memcpy(words.data(), &common, sizeof common);
    // Each array has a spare entry, since none may be empty.
    const Kernel& kernel = plan_.blueprint_.kernels[id];
    for (const uint32_t symbol : kernel.symbols) words.push_back(run_.symbols[symbol]);
    words.push_back(0);
    for (const sdk::StorageId storage : kernel.storages)
      words.push_back(as_word(address({storage})));
    words.push_back(0);
    // Behind work that is not ours, a kernel waits in full. That is what settles the inputs.
    const bool early = std::exchange(behind_own_kernel_, true) && overlaps_;
    ++launches_;
    plan_.functions_[id]->launch(stream_, blocks, words.data(), early);
  }

  void multiply(const DenseProduct& product) override {
    const auto type = [&](const Place& place) { return schedule_.storages[place.storage].type; };
    plan_.workshop_.blas().multiply(
        product,
        {type(product.x.place), type(product.result), address(product.x.place),
         address(product.weights.place), address(product.result), address(product.workspace)},
        stream_);
    behind_own_kernel_ = false;
    ++launches_;
  }

  void call(const sdk::Custom& custom) override {
    const auto start = [&](const sdk::View& view) {
      return address({view.storage, (*this)(view.layout.offset)});
    };
    std::vector<void*> inputs(custom.inputs.size());
    std::ranges::transform(custom.inputs, inputs.begin(), start);
    static_cast<const CustomOp*>(custom.object)
        ->launch(inputs, start(custom.result), (*this)(product(custom.result.shape)), stream_);
    behind_own_kernel_ = false;
    ++launches_;
  }

 private:
  void* address(const Place& place) const {
    const sdk::Storage& storage = schedule_.storages[place.storage];
    void* base = storage.role == sdk::Storage::Role::constant
                     ? static_cast<const Constant*>(storage.constant)->address()
                     : storage.address(run_);
    return static_cast<char*>(base) + bytes_of(storage.type, place.offset);
  }

  Plan& plan_;
  const sdk::Schedule& schedule_;
  const tn_run& run_;
  CUstream stream_;
  Fault* fault_;
  bool overlaps_ =
      plan_.blueprint_.chip.overlaps_kernels() && plan_.blueprint_.chip.tuned("overlap", 1) != 0;
  bool behind_own_kernel_ = false;
  int launches_ = 0;
};

Plan::Plan(Device& device, const tn_part& part)
    : device_(device),
      workshop_(Workshop::of(device)),
      blueprint_(sdk::compile(part), workshop_.chip()),
      slot_count_(part.slot_count),
      functions_(workshop_.load(blueprint_.kernels)) {
  for (Kernel& kernel : blueprint_.kernels) std::string().swap(kernel.source);
  if (blueprint_.chip.tuned("trace", 0) != 0) clocks_ = allocate_plain(device, 1 << 20);
  if (blueprint_.ticket_count == 0) return;
  const BesideCapture beside;
  const uint64_t bytes = blueprint_.ticket_count * sizeof(u32);
  tickets_ = allocate_plain(device, bytes);
  workshop_.stream().fill(tickets_.get(), 0, bytes);
  workshop_.stream().wait();
}

Plan::~Plan() {
  if (!clocks_ || launched_.size() < 20) return;
  std::vector<u64> t(launched_.size());
  workshop_.stream().copy(TN_COPY_TO_HOST, t.data(), clocks_.get(), t.size() * 8);
  workshop_.stream().wait();
  std::map<std::string, std::pair<double, int>> sums;
  for (size_t i = 0; i + 1 < t.size(); ++i) {
    const auto& g = blueprint_.schedule.groups[launched_[i].first];
    if (launched_[i].second == 0 || launched_[i + 1].second == 0) continue;
    auto& s =
        sums[cat(g.label.substr(0, 44), " ", g.bytes / 1000000, "MB ", launched_[i].second, "blk")];
    s.first += static_cast<double>(t[i + 1] - t[i]) / 1000;
    ++s.second;
  }
  for (auto& [k, s] : sums)
    std::fprintf(stderr, "  %7.2f x%-3d %s\n", s.first / s.second, s.second, k.c_str());
  std::fprintf(stderr, "  span %.1f\n", static_cast<double>(t.back() - t[0]) / 1000);
}

int Plan::enqueue(const tn_run& run, CUstream stream, Fault* fault) {
  Queue queue(*this, run, stream, fault);
  for (const Step& step : blueprint_.steps) {
    step(queue);
    ++queue.group;
  }
  return queue.launches();
}

void Plan::run(const tn_run& run, Stream& stream) {
  const ContextScope scope(stream.context());
  // A graph of the primary context would leave a context's share of the SMs.
  if (blueprint_.kernels.size() < 2 || stream.context() != device_.context() ||
      stream.capturing()) {
    enqueue(run, stream.handle(), stream.fault());
    return;
  }

  bindings_.assign({as_word(run.arena), as_word(stream.fault())});
  for (void* address : std::span(run.addresses, slot_count_)) bindings_.push_back(as_word(address));
  bindings_.insert(bindings_.end(), run.symbols, run.symbols + blueprint_.schedule.bounds.size());
  const auto seen = std::ranges::find(replays_, bindings_, &Replay::bindings);
  if (seen == replays_.end()) {
    if (enqueue(run, stream.handle(), stream.fault()) < fewest_replayed_launches) return;
    if (replays_.size() == most_replays) {
      if (replays_.back().graph) spare_graph_ = std::move(replays_.back().graph);
      replays_.pop_back();
    }
    replays_.push_front({bindings_});
    return;
  }

  replays_.splice(replays_.begin(), replays_, seen);
  if (seen->graph) return TN_CU(GraphLaunch, seen->graph.get(), stream.handle());
  // Bindings that come twice will come again. The graph is made while the GPU works, and a failure
  // to make it costs only speed.
  enqueue(run, stream.handle(), stream.fault());
  guard(
      [](tn_status status, const char* message) {
        sdk::host().log(TN_LOG_WARNING, message);
        return status;
      },
      [&] { record(*seen, run, stream.fault()); });
}

void Plan::record(Replay& replay, const tn_run& run, Fault* fault) {
  const Stream own(device_);
  CUgraph captured = nullptr;
  TN_CU(StreamBeginCapture, own.handle(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  try {
    enqueue(run, own.handle(), fault);
  } catch (...) {
    if (driver().StreamEndCapture(own.handle(), &captured) == CUDA_SUCCESS)
      driver().GraphDestroy(captured);
    throw;
  }
  TN_CU(StreamEndCapture, own.handle(), &captured);
  const std::unique_ptr<CUgraph_st, decltype(driver().GraphDestroy)> graph(captured,
                                                                           driver().GraphDestroy);

  const BesideCapture beside;
  CUgraphExecUpdateResultInfo outcome{};
  if (auto spare = std::move(spare_graph_);
      spare && driver().GraphExecUpdate(spare.get(), captured, &outcome) == CUDA_SUCCESS) {
    replay.graph = std::move(spare);
    return;
  }
  CUgraphExec executable = nullptr;
  TN_CU(GraphInstantiateWithFlags, &executable, captured, 0);
  replay.graph.reset(executable, [context = device_.context()](CUgraphExec old) {
    clean_up(context, [&] { driver().GraphExecDestroy(old); });
  });
}

}  // namespace tenon::cuda
