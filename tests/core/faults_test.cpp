// Allocations, and failures planted in them and in the plugin's calls.
#include <cstdlib>
#include <new>

#include "tests/core/support.h"

namespace {

thread_local int64_t allocations_so_far = 0;
thread_local int64_t failing_allocation = -1;

}  // namespace

// Not inlined, or the compiler would see memory from `new` go to free().
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = ++allocations_so_far == failing_allocation ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace {

using Faults = Machine;

// A plan's whole life, with state, a constant, a strided input, and two devices.
Floats whole_life(const tn::Device& first, const tn::Device& second) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 4), 2});
  const tn::Value w = graph.constant(tn::Constant(first, tn::f32, {2, 2}, Floats{0, 2, 1, 0}));
  const tn::Value total = graph.state("total", row(second, {1, 1}));
  graph.output("y", assign(total, total + sum(matmul(x, w), 0)));
  const tn::Plan plan(graph, {first, second});
  plan.explain();
  const tn::Stream stream(first);
  const tn::Tensor input =
      tn::Tensor::view(counting(first, {4}).buffer(), 0, tn::f32, {2, 2}, {1, 2});
  const tn::Tensor y = plan.run({{"x", input}}, stream)["y"];
  stream.wait();
  return y.read<float>();
}

// Whether the life met a failure. If it got past it, the result must still be right.
bool life_fails(const tn::Device& first, const tn::Device& second) {
  try {
    const Floats result = whole_life(first, second);
    failing_allocation = -1;
    EXPECT_EQ(result, Floats({6, 3}));
    return false;
  } catch (const tn::Error& error) {
    EXPECT_EQ(error.status(), TN_OUT_OF_MEMORY) << error.what();
  } catch (const std::bad_alloc&) {  // in the wrapper, or in this test
  }
  return true;
}

TEST_F(Faults, EachPluginCallFailsInTurn) {
  int failures = 0;
  for (int call = 1; mock.calls_until_failure == 0; ++call) {
    mock.calls_until_failure = call;
    failures += life_fails(gpu, gpu1) ? 1 : 0;
  }
  EXPECT_GT(failures, 10);
}

TEST_F(Faults, EachHostAllocationFailsInTurn) {
  const int64_t before = allocations_so_far;
  ASSERT_FALSE(life_fails(example, cpu));
  const int64_t count = allocations_so_far - before;
  int failures = 0;
  for (int64_t allocation = 1; allocation <= count; ++allocation) {
    failing_allocation = allocations_so_far + allocation;
    failures += life_fails(example, cpu) ? 1 : 0;
  }
  failing_allocation = -1;
  EXPECT_GT(failures, 100);
  EXPECT_FALSE(life_fails(example, cpu));
}

TEST_F(Faults, RunningOutOfDeviceMemoryLeavesTheDeviceUsable) {
  const tn::Graph graph;
  const tn::Value ones = graph.fill(tn::f32, {16384, 16384}, 1);
  graph.output("y", sum(matmul(matmul(ones, ones), ones)));
  const tn::Plan plan(graph, gpu);
  EXPECT_GE(plan.info().arena_bytes, 1U << 30);
  EXPECT_FAILS(TN_OUT_OF_MEMORY, "out of device memory", plan.run());
  EXPECT_FALSE(life_fails(gpu, gpu1));
}

TEST_F(Faults, ARunAllocatesNothing) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 8)});
  graph.output("y", x + graph.state(row(example, {1})));
  const tn::Plan plan(graph, example);
  const tn::Tensor x2 = row(example, {1, 2}), y2 = plan.run({{"x", x2}})["y"];
  const tn::Tensor x1 = row(example, {5}), y1 = tn::Tensor::like(x1);
  const int64_t before = allocations_so_far;
  plan.run({{"y", y1}, {"x", x1}});
  plan.run({{"x", x2}, {"y", y2}});
  EXPECT_EQ(allocations_so_far, before);
  EXPECT_EQ(y1.read<float>(), Floats{6});
}

}  // namespace
