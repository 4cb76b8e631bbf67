// CUDA graphs and their builders.
#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

class CudaGraphs : public OnGpu {
 protected:
  // Appends a decimal digit to `trace`.
  void note(const cu::Builder& builder, int digit) {
    if (!trace) trace = ints(1);
    if (!append_) append_ = kernel("(int* p, int digit) { *p = *p * 10 + digit; }");
    append_.launch({1, 1}, {trace, digit}, builder.stream());
  }

  int run(const cu::Graph& graph) const {
    cu::fill(stream, trace.buffer(), 0);
    graph.launch(stream);
    stream.wait();
    return trace.read<int>()[0];
  }

  cu::Kernel condition_kernel(const std::string& value) const {
    return kernel(
        "(unsigned long long handle, int* p) { cudaGraphSetConditional(handle, " + value + "); }",
        "extern \"C\" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);");
  }

  tn::Tensor trace;

 private:
  cu::Kernel append_;
};

TEST_F(CudaGraphs, RecordAndThenReplay) {
  const cu::Builder builder(device);
  int calls = 0;
  const auto count = [&] { ++calls; };
  note(builder, 1);
  cu::call(builder.stream(), &count);
  note(builder, 2);
  EXPECT_TRUE(cu::info(builder.stream()).capturing);
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "being captured", builder.stream().wait());
  EXPECT_THAT(trace.read<int>(), ElementsAre(0));

  const cu::Graph graph(builder);
  graph.upload(stream);
  EXPECT_EQ(run(graph), 12);
  graph.launch();
  EXPECT_THAT(trace.read<int>(), ElementsAre(1212));
  EXPECT_EQ(calls, 2);
  EXPECT_THAT(builder.graphviz(),
              testing::AllOf(HasSubstr("digraph"), HasSubstr("HOST"), HasSubstr("->")));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "finished", builder.stream());
}

TEST_F(CudaGraphs, KeepWhatTheyUseAndAllocate) {
  const tn::Tensor out = ints(256);
  const uint64_t before = cu::memory(device).info().used_bytes;
  cu::Graph graph;
  {
    const cu::Builder builder(device);
    const tn::Stream on = builder.stream();
    const tn::Buffer scratch(device, 1024, {.stream = on});
    cu::fill(on, scratch, 5);
    kernel("(int* to, int* from) { to[threadIdx.x] += from[threadIdx.x]; }")
        .launch({1, 256}, {out, scratch}, on);
    graph = cu::Graph(builder);
  }
  EXPECT_EQ(cu::memory(device).info().used_bytes, before + 1024);
  stall(stream);
  for (int round = 0; round < 3; ++round) graph.launch(stream);
  graph = {};
  EXPECT_EQ(cu::memory(device).info().used_bytes, before);
  EXPECT_THAT(out.read<int>(), Each(15));
}

TEST_F(CudaGraphs, BranchesRunSideBySideAndJoin) {
  const cu::Builder builder(device);
  note(builder, 1);
  const cu::Builder slow = builder.fork(), forgotten = builder.fork();
  stall(slow.stream());
  note(slow, 3);
  note(builder, 2);
  builder.join(slow);
  note(builder, 4);
  stall(forgotten.stream());
  stall(forgotten.stream());
  note(forgotten, 5);
  EXPECT_EQ(run(cu::Graph(builder)), 12345);
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "one graph", cu::Builder(device).join(cu::Builder(device)));
}

TEST_F(CudaGraphs, EmbedOthers) {
  const cu::Builder parent(device), child(device);
  note(child, 2);
  note(parent, 1);
  parent.embed(child);
  parent.embed(child);
  note(parent, 3);
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "itself", parent.embed(parent));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "tn_cuda_builder_embed",
                 cu::Graph(child).launch(parent.stream()));
  EXPECT_EQ(run(cu::Graph(parent)), 1223);
}

TEST_F(CudaGraphs, ChooseByAValueOnTheGpu) {
  if (gpu.info().cuda_version < 12080) GTEST_SKIP() << "needs a driver for CUDA 12.8";
  const tn::Tensor choice = ints(1);
  const cu::Kernel choose = condition_kernel("*p");
  const cu::Builder builder(device);
  const auto condition = [&] {
    const uint64_t handle = builder.condition();
    choose.launch({1, 1}, {handle, choice}, builder.stream());
    return handle;
  };
  note(builder.if_then(condition()), 1);
  int digit = 2;
  for (const cu::Builder& body : builder.if_else(condition())) note(body, digit++);
  for (const cu::Builder& body : builder.switch_on(condition(), 3)) note(body, digit++);
  note(builder, 9);
  const cu::Graph graph(builder);
  for (const auto& [value, digits] : {std::pair{0, 349}, {1, 1259}, {2, 1269}, {3, 129}}) {
    choice.write(std::vector{value});
    EXPECT_EQ(run(graph), digits);
  }
}

TEST_F(CudaGraphs, LoopUntilAKernelSaysStop) {
  const tn::Tensor left = ints(1);
  const cu::Builder builder(device);
  const uint64_t again = builder.condition(1);
  const cu::Builder body = builder.while_loop(again);
  note(body.fork(), 7);
  condition_kernel("--*p > 0").launch({1, 1}, {again, left}, body.stream());
  note(builder, 1);
  const cu::Graph graph(builder);
  for (const auto& [rounds, digits] : {std::pair{5, 777771}, {2, 771}}) {
    left.write(std::vector{rounds});
    EXPECT_EQ(run(graph), digits);
  }
}

TEST_F(CudaGraphs, UpdateInPlace) {
  const cu::Builder first(device), same_form(device), longer(device);
  note(first, 1);
  note(same_form, 2);
  note(longer, 3);
  note(longer, 4);
  const cu::Graph graph(first);
  graph.update(same_form);
  EXPECT_EQ(run(graph), 2);
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "other nodes or edges", graph.update(longer));
  EXPECT_EQ(run(graph), 2);
}

TEST_F(CudaGraphs, ASpoiltOrAbandonedCaptureHarmsNothing) {
  note(cu::Builder(device).fork(), 1);
  const cu::Builder spoilt(device);
  note(spoilt, 2);
  EXPECT_NE(cuda::driver().StreamSynchronize(static_cast<CUstream>(cu::native(spoilt.stream()))),
            CUDA_SUCCESS);
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "spoilt", note(spoilt, 3));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "spoilt", cu::Graph{spoilt});
  const cu::Builder good(device);
  note(good, 4);
  EXPECT_EQ(run(cu::Graph(good)), 4);
}

}  // namespace
}  // namespace tenon::test
