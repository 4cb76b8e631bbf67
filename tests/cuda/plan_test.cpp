// Plans among users' kernels, foreign streams, captures and DLPack.
#include "core/interop/dlpack_types.h"
#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

class PlansAndCuda : public OnGpu {
 protected:
  cu::Kernel reverse() const {
    return kernel(R"((const float* x, float* y, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] = x[n - 1 - i];
    })");
  }

  // y = reversed(cumsum(2x)) + 1, which takes several launches and an arena.
  tn::Plan several_steps() const {
    const tn::Graph graph;
    const tn::Dim n = graph.symbol("n", 1000);
    const tn::Value sums = cumsum(graph.input("x", tn::f32, {n}) * 2);
    graph.output("y", reverse().op(graph, tn::f32, {n}, {sums}) + 1);
    return {graph, device};
  }
};

TEST_F(PlansAndCuda, AKernelIsAnOpThatReplays) {
  const tn::Plan plan = several_steps();
  const tn::Tensor x = floats({0, 0, 0}), y = tn::Tensor::like(x);
  for (int round = 0; round < 5; ++round) {
    x.write(std::vector<float>{static_cast<float>(round), 1, 2});
    plan.run({{"x", x}, {"y", y}});
    EXPECT_THAT(y.read<float>(), ElementsAre(2 * round + 7, 2 * round + 3, 2 * round + 1));
  }
  const std::vector<float> longer =
      plan.run({{"x", floats(std::vector<float>(700, 1))}})["y"].read<float>();
  for (int i = 0; i < 700; ++i) ASSERT_EQ(longer[i], 2 * (700 - i) + 1);
}

TEST_F(PlansAndCuda, AnOpTakesValuesAndKeepsItsBuffers) {
  tn::Plan plan;
  {
    const cu::Kernel mix = kernel(
        "(float* y, float a, const float* bias, const float* x, long long n) { y[threadIdx.x] = a "
        "* x[threadIdx.x] + *bias + n; }");
    const tn::Graph graph;
    const tn::Value x = graph.input("x", tn::f32, {2});
    using cu::Argument;
    EXPECT_REFUSED(TN_INVALID_ARGUMENT, "takes 5 arguments, not 3",
                   mix.op(graph, tn::f32, {2}, {x}));
    const auto add = [&](tn::Type type, uint32_t input) {
      return mix.op(
          graph, type, {2}, {x}, {1, 2},
          {Argument::result(), 10.0F, floats({100}), Argument::input(input), Argument::elements()});
    };
    EXPECT_REFUSED(TN_INVALID_ARGUMENT, "names input 1", add(tn::f32, 1));
    EXPECT_THROW(add(tn::q8_0, 0), tn::Error);
    graph.output("y", add(tn::f32, 0));
    plan = tn::Plan(graph, device);
  }
  EXPECT_THAT(plan.run({{"x", floats({1, 2})}})["y"].read<float>(), ElementsAre(112, 122));
}

TEST_F(PlansAndCuda, APlanRunsOnAnyStream) {
  const tn::Plan plan = several_steps();
  const tn::Tensor x = floats({0, 0}), y = tn::Tensor::like(x);
  for (const tn::Stream& on :
       {cu::wrap_stream(device, cu::native(stream)), cu::default_stream(device),
        cu::create_stream(device, {.context = cu::Context(device, {.min_sms = 8})})}) {
    for (const float value : {1, 2, 3, 4}) {
      cu::fill(on, x.buffer(), value);
      plan.run({{"x", x}, {"y", y}}, on);
      on.wait();
      EXPECT_THAT(y.read<float>(), ElementsAre(4 * value + 1, 2 * value + 1));
    }
  }
}

TEST_F(PlansAndCuda, ABuilderCapturesAPlanAndItsFaults) {
  const tn::Tensor index = ints(1), row = floats({0});
  const cu::Builder builder(device);
  {
    const tn::Graph graph;
    graph.output("row",
                 gather(graph.input("table", tn::f32, {3}), graph.input("index", tn::i32, {1})));
    tn::Plan(graph, device)
        .run({{"table", floats({5, 6, 7})}, {"index", index}, {"row", row}}, builder.stream());
  }
  const cu::Graph graph(builder);
  index.write(std::vector{9});
  EXPECT_REFUSED(TN_OUT_OF_RANGE, "index 9 is out of range for an axis of 3", graph.launch());
  index.write(std::vector{2});
  graph.launch();
  EXPECT_THAT(row.read<float>(), ElementsAre(7));
}

TEST_F(PlansAndCuda, APlanRunsInsideAForeignCapture) {
  const cuda::ContextScope scope(primary());
  CUstream theirs = nullptr;
  TN_CU(StreamCreateWithPriority, &theirs, CU_STREAM_NON_BLOCKING, 0);
  const tn::Tensor x = floats({1, 2}), y = floats({0, 0});
  const uint64_t before = cu::memory(device).info().used_bytes;
  tn::Plan plan = several_steps();

  // The strictest mode, with the plan's first run and the last release of it all inside.
  TN_CU(StreamBeginCapture, theirs, CU_STREAM_CAPTURE_MODE_GLOBAL);
  {
    const tn::Stream on = cu::wrap_stream(device, theirs);
    const tn::Tensor middle = tn::Tensor::like(x);
    plan.run({{"x", x}, {"y", middle}}, on);
    plan.run({{"x", middle}, {"y", y}}, on);
    plan = {};
  }
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  TN_CU(StreamEndCapture, theirs, &graph);
  TN_CU(GraphInstantiateWithFlags, &executable, graph, 0);
  TN_CU(GraphDestroy, graph);
  EXPECT_THAT(y.read<float>(), Each(0));
  for (int round = 0; round < 2; ++round) TN_CU(GraphLaunch, executable, theirs);
  TN_CU(StreamSynchronize, theirs);
  EXPECT_THAT(y.read<float>(), ElementsAre(21, 15));

  EXPECT_GT(cu::memory(device).info().used_bytes, before);
  TN_CU(GraphExecDestroy, executable);
  TN_CU(StreamDestroy, theirs);
  // The driver tells of the graph's end in its own time.
  for (int waited = 0; waited < 5000 && cu::memory(device).info().used_bytes != before; ++waited)
    usleep(1000);
  EXPECT_EQ(cu::memory(device).info().used_bytes, before);
}

TEST_F(PlansAndCuda, DlpackOrdersTheConsumersStream) {
  const tn::Tensor produced = ints(4), consumed = ints(4);
  const tn::Stream consumer(device);
  stall(stream);
  cu::fill(stream, produced.buffer(), 8);
  DLManagedTensorVersioned* managed = tn::to_dlpack(produced, consumer);
  EXPECT_EQ(managed->dl_tensor.device.device_type, kDLCUDA);
  const tn::Tensor imported = tn::from_dlpack(managed);
  EXPECT_EQ(imported.device(), device);
  EXPECT_EQ(imported.buffer().address(), produced.buffer().address());
  consumed.copy_from(imported, consumer);
  consumer.wait();
  EXPECT_THAT(consumed.read<int>(), Each(8));
}

}  // namespace
}  // namespace tenon::test
