// Plans on one device: bindings, symbols, state and arenas.
#include <thread>

#include "tests/core/support.h"

namespace {

using Plans = Machine;

tn::Graph sum_of_two() {
  tn::Graph graph;
  const tn::Dim n = graph.symbol("n", 8);
  const tn::Value a = graph.input("a", tn::f32, {n});
  graph.output("y", a + graph.input("b", tn::f32, {n}));
  return graph;
}

// Its two products need memory between them: all elements of y are x * size^2.
tn::Graph two_products(int64_t size) {
  tn::Graph graph;
  const tn::Value ones = graph.fill(tn::f32, {size, size}, 1);
  const tn::Value x = graph.input("x", tn::f32, {1});
  graph.output("y", reshape(max(matmul(matmul(ones * x, ones), ones)), {1}));
  return graph;
}

TEST_F(Plans, BindingsComeInAnyOrderAndSymbolsFollowThem) {
  const tn::Plan plan(sum_of_two(), cpu);
  EXPECT_EQ(plan.output_names(), std::vector<std::string>{"y"});
  EXPECT_EQ(plan.run({{"a", row(cpu, {1})}, {"b", row(cpu, {2})}})["y"].read<float>(), Floats{3});
  const tn::Tensor x = row(cpu, {1, 2, 3});
  EXPECT_EQ(plan.run({{"n", 3}, {"b", x}, {"a", x}})["y"].read<float>(), Floats({2, 4, 6}));
  EXPECT_EQ(plan.create_output("y", {{"n", 5}}).shape(), tn::Shape{5});
}

TEST_F(Plans, ARunCreatesJustTheOutputsThatAreNotBound) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 8)});
  for (int i = 0; i < 5000; ++i) graph.output("y" + std::to_string(i), x + i);
  const tn::Tensor bound = row(cpu, {0, 0});
  const tn::Results results = tn::Plan(graph, cpu).run({{"y7", bound}, {"x", row(cpu, {1, 2})}});
  EXPECT_EQ(results.size(), 4999);
  EXPECT_EQ(bound.read<float>(), Floats({8, 9}));
  EXPECT_EQ(results.begin()[7].first, "y8");
  EXPECT_EQ(results["y4999"].read<float>(), Floats({5000, 5001}));
}

TEST_F(Plans, WrongBindingsAreNamed) {
  const tn::Plan plan(sum_of_two(), cpu);
  const tn::Tensor x = row(cpu, {1, 2}), y = tn::Tensor::like(x);
  EXPECT_INVALID("the input 'b' is not bound", plan.run({{"a", x}}));
  EXPECT_INVALID("the output 'y' is not bound", plan.run_into({{"a", x}, {"b", x}}));
  EXPECT_FAILS(TN_NOT_FOUND, "named 'c'; it has 'a' 'b' 'y' 'n'", plan.run({{"c", x}}));
  EXPECT_INVALID("bound twice", plan.run({{"a", x}, {"a", x}}));
  EXPECT_INVALID("'b' is F32 [n] with n = 2, but is bound to F32 [1]",
                 plan.run({{"a", x}, {"b", row(cpu, {1})}}));
  EXPECT_INVALID("bound to I32 [2]", plan.run({{"a", tn::Tensor(cpu, tn::i32, {2})}}));
  EXPECT_INVALID("from 1 to 8", plan.run({{"a", counting(cpu, {9})}}));
  EXPECT_INVALID("from 1 to 8, not 0", plan.run({{"n", 0}}));
  EXPECT_INVALID("the symbol 'n' is not bound", plan.create_output("y"));
  EXPECT_INVALID("is NULL", plan.run({{"a", tn::Tensor()}}));
  EXPECT_INVALID("overlaps", plan.run({{"a", x}, {"b", y}, {"y", y}}));
  EXPECT_INVALID("the stream is of mock:0", plan.run({{"a", x}, {"b", x}}, gpu.stream()));
  EXPECT_EQ(plan.run({{"a", x}, {"b", x}})["y"].read<float>(), Floats({2, 4}));
}

TEST_F(Plans, EachRunChecksThatSlicesFit) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 8)});
  graph.output("tail", slice(x, 0, 1));
  graph.output("three",
               narrow(x, 0, graph.dim_sub(graph.symbol("first", 8), 1), 3).named("window"));
  const tn::Plan plan(graph, cpu);
  const tn::Tensor five = counting(cpu, {5});
  EXPECT_EQ(plan.run({{"x", five}, {"first", 3}})["three"].read<float>(), Floats({2, 3, 4}));
  for (int twice = 0; twice < 2; ++twice) {
    EXPECT_INVALID(
        "slice 'window': the slice must end inside its axis: first+2 <= n does not hold with n = "
        "5, first = 4",
        plan.run({{"x", five}, {"first", 4}}));
  }
  EXPECT_INVALID("n = 1", plan.run({{"x", counting(cpu, {1})}, {"first", 1}}));
}

TEST_F(Plans, DeadValuesCostAndRequireNothing) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {2});
  exp(narrow(x, 0, 0, graph.symbol("unused", 100)));
  graph.output("y", -x);
  const tn::Plan plan(graph, example);
  EXPECT_EQ(plan.info().groups, 1U);
  EXPECT_EQ(plan.run({{"x", row(cpu, {1, 2})}})["y"].read<float>(), Floats({-1, -2}));
  EXPECT_EQ(tn::compute(tn::Graph(), cpu).size(), 0U);
}

TEST_F(Plans, StridedMisalignedAndForeignTensorsGoThroughCopies) {
  for (const tn::Device& runner : {cpu, example, gpu}) {
    const tn::Plan plan(sum_of_two(), runner);
    for (const tn::Device& owner : {cpu, gpu, gpu1}) {
      for (const int64_t stride : {1, 2}) {
        const tn::Tensor all = counting(owner, {14});
        const auto window = [&](uint64_t first, int64_t step) {
          return tn::Tensor::view(all.buffer(), 4 * first, tn::f32, {3}, {step});
        };
        const tn::Stream stream(runner);
        plan.run({{"a", window(1, 1)}, {"b", window(4, -2)}, {"y", window(9, stride)}}, stream);
        stream.wait();
        const Floats after = all.read<float>();
        EXPECT_EQ(Floats(after.begin() + 8, after.end()),
                  stride == 1 ? Floats({8, 5, 4, 3, 12, 13}) : Floats({8, 5, 10, 4, 12, 3}))
            << runner.id() << " with tensors on " << owner.id();
      }
    }
  }
}

TEST_F(Plans, StateLastsAndMayNotBeBoundWhileWritten) {
  const tn::Tensor total = row(gpu, {0, 0});
  const tn::Graph graph;
  const tn::Value old = graph.state(total);
  assign(old, old + graph.input("x", tn::f32, {2}));
  const tn::Plan plan(graph, gpu);
  for (int i = 0; i < 3; ++i) plan.run({{"x", row(gpu, {1, 2})}});
  EXPECT_EQ(total.read<float>(), Floats({3, 6}));
  EXPECT_INVALID("the plan's state", plan.run({{"x", total}}));
  EXPECT_FAILS(TN_UNSUPPORTED, "the state is on mock:0", tn::Plan(graph, cpu));
  EXPECT_EQ(plan.info().state_bytes, 8U);
}

TEST_F(Plans, SharedArenasGrowAndRunsTakeTurns) {
  const tn::Arena arena = tn::Arena::create();
  const tn::Plan small(two_products(8), gpu, {.arena = arena}),
      large(two_products(64), gpu, {.arena = arena});
  ASSERT_GT(large.info().arena_bytes, small.info().arena_bytes);
  EXPECT_EQ(mock.live_bytes, 0);
  const tn::Tensor x = row(gpu, {1}), y = row(gpu, {0}), z = row(gpu, {0});
  const tn::Stream first(gpu), second(gpu);
  for (int round = 0; round < 2; ++round) {
    y.write(Floats{0});
    small.run({{"x", x}, {"y", y}}, first);
    large.run({{"x", y}, {"y", z}}, second);
    second.wait();
    EXPECT_EQ(z.read<float>(), Floats{64 * 4096});
  }
  gpu.wait();
  EXPECT_EQ(mock.live_bytes, large.info().arena_bytes + 12);
}

TEST_F(Plans, AProfileTimesEachGroupIfTheBackendCan) {
  const tn::Tensor x = row(cpu, {1}), y = row(cpu, {0});
  const tn::Plan plan(two_products(8), cpu);
  EXPECT_EQ(plan.profile({{"x", x}, {"y", y}}).size(), plan.info().groups);
  EXPECT_EQ(y.read<float>(), Floats{64});
  EXPECT_FAILS(TN_UNSUPPORTED, "mock:0 cannot time", tn::Plan(two_products(8), gpu).profile({}));
}

TEST_F(Plans, ThreadsGetTheResultsOfASerialRun) {
  for (const tn::Device& device : {cpu, gpu}) {
    const tn::Arena arena = tn::Arena::create();
    const tn::Plan shared(two_products(8), device, {.arena = arena});
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> threads(5);
    for (int number = 0; number < 4; ++number) {
      threads[number] = std::jthread([&, number] {
        for (int i = 0; i < 40; ++i) {
          const tn::Stream stream(device);
          const tn::Plan own(two_products(4 + i), device, {.arena = arena});
          const tn::Tensor y = shared.run({{"x", row(device, {1.0F * number})}}, stream)["y"];
          const tn::Tensor z = own.run({{"x", y}}, stream)["y"];
          stream.wait();
          if (z.read<float>()[0] != 64.0F * number * (4 + i) * (4 + i)) ++wrong;
        }
      });
    }
    threads[4] = std::jthread([&] {
      for (int i = 0; i < 1000; ++i) {
        const tn::Stream stream(tn::Device::open(device.id(), {}, runtime));
        tn::Buffer(device, 64, {.stream = stream}).fill(0, 1, 64, stream);
        if (i % 100 == 0) device.wait();
      }
    });
    threads.clear();
    EXPECT_EQ(wrong, 0);
  }
}

}  // namespace
