// Each allocation and each plugin call fails in turn.
#include "tests/faults/lives.h"

#include <fstream>
#include <tenon/cpp/dlpack.hpp>
#include <tenon/formats.hpp>

Floats plan_life(Life& life, const char* plugin, const char* first_id, const char* second_id) {
  tn::Device first, second;
  life.step([&] {
    const tn::Runtime runtime = runtime_with({CPU_PLUGIN, plugin});
    first = tn::Device::open(first_id, {}, runtime);
    second = tn::Device::open(second_id, {}, runtime);
  });
  tn::Constant weights;
  tn::Tensor state, input, output;
  tn::Stream stream;
  tn::Event done;
  life.step([&] {
    weights = tn::Constant(first, tn::f32, {2, 2}, Floats{0, 2, 1, 0});
    state = tn::Tensor::zeros(second, tn::f32, {2});
    input = tn::Tensor::view(counting(first, {4}).buffer(), 0, tn::f32, {2, 2}, {1, 2});
    stream = tn::Stream(first);
    done = tn::Event(first);
  });
  tn::Graph graph;
  life.step([&] {
    graph = tn::Graph();
    const tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 4), 2});
    const tn::Value total = sum(matmul(x, graph.constant(weights)), 0);
    graph.output("y", assign(graph.state("total", state), total) + 1);
  });
  tn::Plan plan;
  life.step([&] { plan = tn::Plan(graph, {first, second}); });
  life.step([&] { plan.explain(); });
  life.step([&] { output = plan.run({{"x", input}}, stream)["y"]; });
  life.step([&] {
    for (int run = 0; run < 2; ++run) plan.run({{"x", input}, {"y", output}}, stream);
    done.record(stream);
    done.wait();
    stream.wait();
  });
  Floats result;
  life.step([&] { result = output.read<float>(); });
  life.step([&] {
    graph = tn::Graph();
    plan = {}, done = {}, stream = {}, output = input = state = {}, weights = {};
    first = second = {};
  });
  return result;
}

namespace {

using Faults = Machine;
using Allocations = Exhausting<Machine>;
EXHAUST_BOTH_WAYS(Allocations);

TEST_F(Faults, EachPluginCallFailsInTurn) {
  for (const char* second : {"mock:1", "cpu"}) {
    const int failures = Life(mock.calls_until_failure).sweep([&](Life& life) {
      EXPECT_EQ(plan_life(life, MOCK_PLUGIN, "mock:0", second), Floats({6, 3}));
    });
    EXPECT_GT(failures, 20);
  }
}

TEST_P(Allocations, FailInAPlanOnTwoDevices) {
  const int failures = sweep_allocations([](Life& life) {
    EXPECT_EQ(plan_life(life, EXAMPLE_PLUGIN, "example", "cpu"), Floats({6, 3}));
  });
  EXPECT_GT(failures, 300);
}

// Every kind of the CPU's passes, with enough work for its threads.
TEST_P(Allocations, FailInTheCpusPassesAndThreads) {
  const tn::Graph quantising;
  quantising.output("q", cast(sin(quantising.arange(tn::f32, 512 * 256)), TN_Q8_0));
  const auto blocks = tn::compute(quantising, cpu, {})["q"].read<char>();

  Floats first;
  const int failures = sweep_allocations([&](Life& life) {
    tn::Device device;
    tn::Constant weights;
    tn::Plan plan;
    life.step([&] { device = tn::Device::open("cpu", "threads=3", runtime); });
    life.step([&] { weights = tn::Constant(device, TN_Q8_0, {512, 256}, blocks); });
    life.step([&] {
      const tn::Graph graph;
      const tn::Value x = rms_norm(reshape(graph.arange(tn::f32, 512), {2, 256}), -1, 1e-5);
      const tn::Value heads = reshape(linear(x, graph.constant(weights)), {2, 16, 32});
      graph.output("y", cumsum(attention(heads, heads, heads), -1));
      plan = tn::Plan(graph, device);
    });
    Floats result;
    DLManagedTensorVersioned* lent = nullptr;
    tn::Tensor borrowed;
    life.step([&] { lent = tn::to_dlpack(plan.run()["y"]); });
    life.step([&] { borrowed = tn::from_dlpack(lent, device); });
    life.step([&] { result = borrowed.read<float>(); });
    if (first.empty()) first = result;
    EXPECT_EQ(result, first);
  });
  EXPECT_GT(failures, 300);
}

TEST_P(Allocations, FailInWritingAndReadingFiles) {
  const Scratch folder;
  const std::string header = R"({"__metadata__":{"format":"a text too long to lie in its string"},)"
                             R"("w":{"dtype":"I8","shape":[2],"data_offsets":[0,2]},)"
                             R"("v":{"dtype":"I8","shape":[1],"data_offsets":[2,3]}})";
  const uint64_t length = header.size();
  std::ofstream(folder.path + "/a").write(reinterpret_cast<const char*>(&length), 8)
      << header << "xyz";
  std::ofstream(folder.path + "/index") << R"({"weight_map":{"w":"a"}})";

  const int failures = sweep_allocations([&](Life& life) {
    std::optional<tn::File> source, copy;
    life.step([&] { source.emplace(folder.path + "/index"); });
    life.step([&] {
      tn::Writer writer(folder.path + "/m.gguf", {.inputs = source->paths(), .shard_tensors = 1});
      for (const tn::Meta& meta : source->metadata()) writer.set(meta);
      writer.set("words", std::vector<std::string>{"one", "two"});
      for (const tn::FileTensor& tensor : source->tensors()) writer.add(tensor);
      writer.write("xyz", 3);
      writer.commit();
    });
    life.step([&] { copy.emplace(folder.path + "/m-00002-of-00002.gguf"); });
    EXPECT_EQ(copy->get<std::string>("format"), source->get<std::string>("format"));
    EXPECT_EQ(*static_cast<const char*>(copy->tensor("v").data), 'z');
    for (const std::string& shard : copy->paths()) std::filesystem::remove(shard);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 2);
  });
  EXPECT_GT(failures, 100);
}

TEST_F(Faults, RunningOutOfDeviceMemoryLeavesTheDeviceUsable) {
  const tn::Graph graph;
  const tn::Value ones = graph.fill(tn::f32, {16384, 16384}, 1);
  graph.output("y", sum(matmul(matmul(ones, ones), ones)));
  const tn::Plan plan(graph, gpu);
  EXPECT_GE(plan.info().arena_bytes, 1U << 30);
  EXPECT_FAILS(TN_OUT_OF_MEMORY, "out of device memory", plan.run());
  const tn::Graph small;
  small.output("y", sum(small.arange(tn::f32, 4)));
  EXPECT_EQ(tn::compute(small, gpu, {})["y"].read<float>(), Floats{6});
}

TEST_F(Faults, AConvolutionWithTooManyWindowsIsRefused) {
  const tn::Graph graph;
  const int64_t length = int64_t{1} << 40;
  graph.output("y", conv(graph.input("x", tn::f32, {1, 2, 2 * length}),
                         graph.input("w", tn::f32, {2, 2, length})));
  EXPECT_INVALID("64 bits", tn::Plan(graph, cpu));
}

TEST_F(Faults, AFewLongRowsThatShareTheirWorkComeToAnEnd) {
  const tn::Graph graph;
  const tn::Value zeros = graph.constant(tn::Constant(cpu, tn::f32, {32, 256}, Floats(8192)));
  graph.output("y", sigmoid(repeat(zeros, {2, 1})));
  EXPECT_EQ(tn::compute(graph, cpu, {})["y"].read<float>(), Floats(2 * 8192, 0.5F));
}

TEST_F(Faults, ARunAllocatesNothing) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 8)});
  graph.output("y", x + graph.state(row(example, {1})));
  const tn::Plan plan(graph, example);
  const tn::Tensor x2 = row(example, {1, 2}), y2 = plan.run({{"x", x2}})["y"];
  const tn::Tensor x1 = row(example, {5}), y1 = tn::Tensor::like(x1);
  const int64_t before = allocator.made;
  plan.run({{"y", y1}, {"x", x1}});
  plan.run({{"x", x2}, {"y", y2}});
  EXPECT_EQ(allocator.made, before);
  EXPECT_EQ(y1.read<float>(), Floats{6});
}

}  // namespace
