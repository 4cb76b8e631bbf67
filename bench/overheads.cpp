// Times what is not arithmetic: copies between host and device, and building and planning graphs.
#include "bench/arguments.h"
#include "bench/graph_shapes.h"

namespace tenon::bench {
namespace {

void time_building(benchmark::State& state, const tn::Device& device, const GraphShape& shape) {
  const tn::Buffer memory(device, state.range() * state_bytes_per_op);
  while (state.KeepRunning()) benchmark::DoNotOptimize(shape.build(state.range(), memory).get());
}

void time_planning(benchmark::State& state, const tn::Device& device, const GraphShape& shape) {
  const tn::Buffer memory(device, state.range() * state_bytes_per_op);
  const tn::Graph graph = shape.build(state.range(), memory);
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
  for (const bool plans : {false, true}) {
    for (const GraphShape& shape : graph_shapes()) {
      const std::string name = std::string(plans ? "plan/" : "build/") + shape.name;
      benchmark::RegisterBenchmark(name.c_str(), plans ? time_planning : time_building,
                                   arguments.device, shape)
          ->Arg(1000)
          ->Arg(10000)
          ->Arg(100000)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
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
