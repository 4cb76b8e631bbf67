// Times what is not arithmetic: copies between host and device, and building and planning graphs.
#include "bench/arguments.h"

namespace tenon::bench {
namespace {

// Layers of ten ops, of the kinds that a network has.
tn::Graph layered_graph(int64_t ops) {
  tn::Graph graph;
  const tn::Value weights = graph.input("weights", tn::f32, {256, 256});
  const tn::Value bias = graph.input("bias", tn::f32, {256});
  tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 64), 256});
  for (int64_t layer = 0; layer < ops / 10; ++layer) {
    const tn::Value h = rms_norm(x, -1, 1e-5) * bias;
    const tn::Value gated = silu(matmul(h, weights) + bias) * h;
    x += softmax(scale(matmul(gated, weights), 0.5));
  }
  graph.output("y", x);
  return graph;
}

void time_building(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(layered_graph(state.range()).get());
}

void time_planning(benchmark::State& state, const tn::Device& device) {
  const tn::Graph graph = layered_graph(state.range());
  (void)tn::Plan(graph, device);  // fills the kernel cache
  while (state.KeepRunning()) benchmark::DoNotOptimize(tn::Plan(graph, device).get());
}

void time_copying(benchmark::State& state, const tn::Device& device, bool pinned, bool upload) {
  const auto bytes = static_cast<uint64_t>(state.range());
  const tn::Buffer buffer(device, bytes);
  const tn::Buffer locked(device, pinned ? bytes : 0, {.kind = TN_MEMORY_PINNED});
  std::vector<uint8_t> pageable(pinned ? 0 : bytes, 1);
  void* host = pinned ? locked.address() : pageable.data();
  buffer.fill(0, 1, bytes);
  buffer.read(0, host, bytes);
  while (state.KeepRunning()) upload ? buffer.write(0, host, bytes) : buffer.read(0, host, bytes);
  state.SetBytesProcessed(state.iterations() * state.range());
}

void time_overheads(const Arguments& arguments) {
  for (auto* timed : {benchmark::RegisterBenchmark("build/ops", time_building),
                      benchmark::RegisterBenchmark("plan/ops", time_planning, arguments.device)}) {
    timed->Arg(1000)->Arg(10000)->UseRealTime()->Unit(benchmark::kMillisecond);
  }
  for (const bool upload : {true, false}) {
    for (const bool pinned : {false, true}) {
      const std::string name =
          std::string(upload ? "write" : "read") + (pinned ? "/pinned" : "/pageable");
      benchmark::RegisterBenchmark(name.c_str(), time_copying, arguments.device, pinned, upload)
          ->Arg(4 << 10)
          ->Arg(1 << 20)
          ->Arg(256 << 20)
          ->UseRealTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  benchmark::JSONReporter json;
  benchmark::RunSpecifiedBenchmarks(arguments.json ? &json : nullptr);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_program(argc, argv, tenon::bench::time_overheads);
}
