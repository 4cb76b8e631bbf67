// Plans on several devices.
#include <random>

#include "tests/core/support.h"

namespace {

using Placement = Machine;

// The devices of the plan's parts, in order.
std::string route(const tn::Plan& plan) {
  std::string devices;
  std::istringstream lines(plan.explain());
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("part "))
      devices += (devices.empty() ? "" : " ") + line.substr(line.rfind(' ') + 1);
  }
  return devices;
}

tn::Value swap_weights(const tn::Graph& graph, const tn::Device& device) {
  return graph.constant(tn::Constant(device, tn::f32, {2, 2}, Floats{0, 2, 1, 0}));
}

TEST_F(Placement, OpsGoToTheFirstDeviceThatSupportsThem) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {2});
  graph.output("y", sqrt(x * x) + x);
  graph.output("same", graph.input("i", tn::i32, {1}));
  const tn::Plan plan(graph, {example, cpu});
  EXPECT_EQ(route(plan), "example:0 cpu example:0 cpu");
  EXPECT_EQ(plan.info().copies, 0U);  // they share the host's memory
  const tn::Results results =
      plan.run({{"x", row(cpu, {-3, 4})}, {"i", tn::Tensor(cpu, tn::i32, {1}, Ints{7})}});
  EXPECT_EQ(results["y"].read<float>(), Floats({0, 8}));
  EXPECT_EQ(results["same"].read<int32_t>(), Ints{7});
  EXPECT_EQ(route({graph, {cpu, example}}), "cpu");
}

TEST_F(Placement, AnOpThatNoDeviceSupportsIsNamed) {
  mock.refused_op = TN_OP_ERF;
  const tn::Graph graph;
  graph.output("y", erf(graph.input("x", tn::f32, {2})).named("odd"));
  EXPECT_FAILS(TN_UNSUPPORTED,
               "no listed device supports erf 'odd' (F32 [2]) -> F32 [2]\n"
               "  example:0: it does not know this op\n  mock:0: it is told to refuse",
               tn::Plan(graph, {example, gpu}));
}

TEST_F(Placement, OpsFollowTheirConstantsThroughViews) {
  const tn::Graph graph;
  tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 4), 2});
  for (const tn::Device& device : {gpu, cpu, gpu1, gpu}) x = linear(x, swap_weights(graph, device));
  graph.output("y", x);
  const int64_t constants = mock.constants_created;
  const tn::Plan plan(graph, {gpu, gpu1, cpu});
  EXPECT_EQ(route(plan), "mock:0 cpu mock:1 mock:0");
  EXPECT_EQ(mock.constants_created, constants);
  EXPECT_EQ(plan.info().copies, 3U);
  EXPECT_EQ(plan.info(gpu).constant_bytes, 32U);
  EXPECT_PRED2(contains, plan.explain(), "copy mock:0 -> cpu: input F32 [n,2], 32 bytes");

  const tn::Stream stream(gpu);
  const tn::Tensor y = plan.run({{"x", counting(gpu, {2, 2})}}, stream)["y"];
  stream.wait();
  EXPECT_EQ(y.read<float>(), Floats({0, 4, 8, 12}));
}

TEST_F(Placement, AHintWinsAndBringsTheConstantAlong) {
  const tn::Graph graph;
  const tn::Value w = swap_weights(graph, cpu);
  graph.place(gpu);
  graph.output("y", linear(graph.input("x", tn::f32, {2}), w));
  const tn::Plan plan(graph, {cpu, gpu});
  EXPECT_EQ(route(plan), "mock:0");
  EXPECT_EQ(plan.run({{"x", row(cpu, {1, 2})}})["y"].read<float>(), Floats({4, 1}));
  EXPECT_INVALID("matmul is placed on mock:0", tn::Plan(graph, cpu));
  mock.refused_op = TN_OP_MATMUL;
  EXPECT_EQ(route({graph, {gpu, cpu}}), "cpu");
}

TEST_F(Placement, DevicesOfOneBackendAreJoinedByEvents) {
  const tn::Graph graph;
  tn::Value x = graph.input("x", tn::f32, {2});
  for (const tn::Device& device : {gpu, gpu1, gpu, gpu1}) {
    graph.place(device);
    x += 1;
  }
  graph.output("y", x);
  const tn::Plan plan(graph, {gpu, gpu1});
  const tn::Tensor input = row(gpu, {0, 10});
  const tn::Tensor y = plan.run({{"x", row(gpu, {0, 0})}})["y"];
  const int64_t waits = mock.waits;
  plan.run({{"x", input}, {"y", y}}, gpu.stream());
  EXPECT_EQ(mock.waits, waits);
  gpu.stream().wait();
  EXPECT_EQ(y.read<float>(), Floats({4, 14}));
}

TEST_F(Placement, OnlyTheSmallerSideOfAViewIsCopied) {
  const tn::Graph graph;
  const tn::Value large = graph.arange(tn::f32, 1000) * 2;
  const tn::Value small = sum(large, 0, true);
  graph.place(cpu);
  graph.output("y", slice(large, 0, 1, 3) + broadcast(small, {500, 2}));
  const tn::Plan plan(graph, {gpu, cpu});
  EXPECT_EQ(route(plan), "mock:0 cpu");
  EXPECT_PRED2(contains, plan.explain(), "F32 [2], 8 bytes");
  EXPECT_PRED2(contains, plan.explain(), "F32 [1], 4 bytes");
  EXPECT_EQ(plan.run()["y"].read<float>()[1], 999004);
}

TEST_F(Placement, CrossingsReuseTheirMemory) {
  const auto arena_bytes = [&](int layers) {
    const tn::Graph graph;
    tn::Value x = graph.input("x", tn::f32, {1024});
    for (int i = 0; i < layers; ++i) {
      graph.place(i % 2 == 0 ? gpu : cpu);
      x = -x;
    }
    graph.output("y", x);
    return tn::Plan(graph, {gpu, cpu}).info().arena_bytes;
  };
  EXPECT_EQ(arena_bytes(100), arena_bytes(10));
}

TEST_F(Placement, AFailureOnAnyDeviceReachesTheCaller) {
  const tn::Graph graph;
  graph.place(gpu1);
  const tn::Value picked = gather(graph.arange(tn::f32, 4), graph.fill(tn::i32, {1}, 4));
  graph.place({});
  graph.output("y", -picked);
  for (const tn::Device& first : {gpu, cpu}) {
    const tn::Plan plan(graph, {first, gpu1});
    EXPECT_FAILS(TN_OUT_OF_RANGE, "queued work failed", plan.run());
    gpu1.wait();
  }
}

TEST_F(Placement, GraphvizHasPartsGroupsAndCopiesAndQuotesNames) {
  const tn::Graph graph;
  const tn::Value x = exp(graph.input("a\"];\n\\", tn::f32, {2}));
  graph.place(cpu);
  graph.output("y", -x);
  const std::string dot = tn::Plan(graph, {gpu, cpu}).explain(TN_EXPLAIN_GRAPHVIZ);
  EXPECT_PRED2(contains, dot, R"(label="input 'a\"]; \\' F32 [2]")");
  EXPECT_PRED2(contains, dot, R"(label="part 1 on cpu")");
  EXPECT_PRED2(contains, dot, R"(n0_2 -> n1_0 [style=dashed, label="copy 8 bytes"])");
  EXPECT_PRED2(contains, dot, R"(subgraph cluster_0_0 { label="exp"; n0_1; })");
}

// The results and the final state of a random graph of exact integer arithmetic, after two runs.
// The seed decides the graph; where its pieces lie depends on `devices`.
Floats run_random_graph(unsigned seed, const std::vector<tn::Device>& devices) {
  std::mt19937 random(seed);
  const auto any_device = [&] { return devices[random() % devices.size()]; };
  const tn::Graph graph;
  const tn::Tensor stored[] = {counting(any_device(), {2, 2}), counting(any_device(), {2, 2})};
  tn::Value states[] = {graph.state(stored[0]), graph.state(stored[1])};
  std::vector<tn::Value> values{graph.input("x", tn::f32, {2, 2}),
                                swap_weights(graph, any_device()), graph.fill(tn::f32, {2, 2}, 3)};
  const auto operand = [&] {
    return random() % 5 == 0 ? states[random() % 2] : values[random() % values.size()];
  };
  for (int i = 0; i < 30; ++i) {
    const tn::Device hint = any_device();
    graph.place(random() % 3 == 0 ? tn::Device() : hint);
    tn::Value a = operand();
    const tn::Value b = operand();
    const bool reads_state = a.get() == states[0].get() || a.get() == states[1].get();
    const unsigned choice = random() % 8;
    if (choice == 0) a = transpose(a);
    if (choice == 1) a = broadcast(slice(a, 0, 1), {2, 2});
    if (choice == 2) a = a - b;
    if (choice == 3) a = clamp(matmul(a, b), -50, 50);
    if (choice == 4) a = reshape(reshape(a, {4}), {2, 2});
    if (choice == 5) graph.output(std::to_string(i), a);
    values.push_back(reads_state ? a + b : a);
    tn::Value& state = states[random() % 2];
    if (choice == 6) state = assign(state, values.back());
  }
  graph.output("last", values.back());

  const tn::Plan plan(graph, devices);
  const tn::Stream stream(devices[0]);
  const tn::Tensor x = counting(any_device(), {2, 2});
  const tn::Results runs[] = {plan.run({{"x", x}}, stream), plan.run({{"x", x}}, stream)};
  stream.wait();
  Floats all;
  const auto append = [&](const tn::Tensor& tensor) {
    for (const float number : tensor.read<float>()) all.push_back(number);
  };
  for (const tn::Results& run : runs) {
    for (const auto& result : run) append(result.second);
  }
  for (const tn::Tensor& state : stored) append(state);
  return all;
}

TEST_F(Placement, RandomGraphsGiveTheSameResultsWhereverTheyRun) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Floats expected = run_random_graph(seed, {cpu});
    mock.refused_op = seed % 2 == 0 ? TN_OP_PERMUTE : TN_OP_FILL;
    ASSERT_EQ(run_random_graph(seed, {gpu, example, cpu, gpu1}), expected) << seed;
    ASSERT_EQ(run_random_graph(seed, {example, gpu, cpu}), expected) << seed;
  }
}

}  // namespace
