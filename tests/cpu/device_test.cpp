#include <thread>

#include "plugins/cpu/threads/limits.h"
#include "tests/cpu/support.h"

namespace tenon::cpu_tests {
namespace {

// A product, an attention and a sum, each large enough to be shared among threads.
tn::Plan shared_work(const tn::Device& device) {
  const tn::Graph graph;
  const tn::Value x = constant(graph, device, tn::f32, {600, 256}, random_floats(600 * 256, 1));
  const tn::Value w =
      constant(graph, device, tn::q4_k, {256, 256}, RandomBlocks(tn::q4_k, 256 * 256).bytes);
  const tn::Value y = reshape(rms_norm(linear(x, w), -1, 1e-5), {600, 4, 64});
  graph.output("result", attention(slice(y, 0, 0, 1), y, y) + sum(y * y));
  return {graph, device};
}

Floats result_of(const tn::Plan& plan) { return plan.run()["result"].read<float>(); }

TEST(CpuDevice, TakesItsThreadsFromTheOptionOrTheMachine) {
  EXPECT_EQ(tn::Device::open("cpu", "threads=5").property("threads"), 5);
  EXPECT_EQ(tn::Device::open("cpu").property("threads"), cpu::default_thread_count());
}

TEST(CpuDevice, NamesWhatIsWrongWithAnOption) {
  const auto refusal = [](const char* part) {
    return testing::ThrowsMessage<tn::Error>(testing::HasSubstr(part));
  };
  EXPECT_THAT([] { tn::Device::open("cpu", "threads=0"); }, refusal("from 1 to 1024"));
  EXPECT_THAT([] { tn::Device::open("cpu", "target=mmx"); }, refusal("no target 'mmx'"));
  EXPECT_THAT([] { tn::Device::open("cpu", "cores=2"); }, refusal("threads, target"));
  EXPECT_THAT([] { tn::Device::open("cpu").property("colour"); }, refusal("no property 'colour'"));
}

TEST(CpuDevice, GivesTheSameBitsOnAnyNumberOfThreads) {
  const Floats alone = result_of(shared_work(tn::Device::open("cpu", "threads=1")));
  for (const char* options : {"threads=2", "threads=7", "threads=40"}) {
    EXPECT_EQ(result_of(shared_work(tn::Device::open("cpu", options))), alone) << options;
  }
}

TEST(CpuDevice, RunsPlansFromSeveralThreadsAtOnce) {
  const tn::Device device = tn::Device::open("cpu", "threads=3");
  const Floats expected = result_of(shared_work(device));
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      const tn::Plan plan = shared_work(device);
      for (int run = 0; run < 20; ++run) EXPECT_EQ(result_of(plan), expected);
    });
  }
}

TEST(CpuDevice, RefusesMoreMemoryThanThereIs) {
  EXPECT_THAT([] { tn::Buffer(tn::Device::open("cpu"), uint64_t{1} << 60); },
              testing::ThrowsMessage<tn::Error>(testing::HasSubstr("cannot allocate")));
}

}  // namespace
}  // namespace tenon::cpu_tests
