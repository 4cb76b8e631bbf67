// GPUs and contexts.
#include <set>

#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

using GpuFacts = InFolder;

TEST_F(GpuFacts, NeedNoContext) {
  if (const std::string reason = why_no_gpu(); !reason.empty()) GTEST_SKIP() << reason;
  in_fresh_process([] {
    const cu::Gpu gpu = cu::Gpu::current();
    const tn_cuda_gpu_info info = gpu.info();
    EXPECT_STREQ(info.name, tn::Runtime().devices().at(1).name);
    EXPECT_EQ(info.arch, cat("sm_", gpu.attribute("compute_capability_major"), info.minor));
    EXPECT_THAT(info.uuid, testing::MatchesRegex("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
    EXPECT_EQ(gpu.attribute("warp_size"), 32);
    EXPECT_REFUSED(TN_NOT_FOUND, "weft_size", gpu.attribute("weft_size"));
    EXPECT_TRUE(gpu.can_access(gpu));

    const tn_cuda_gpu_status status = gpu.monitor();
    EXPECT_GE(status.total_bytes, info.memory_bytes);
    EXPECT_LE(status.used_bytes + status.free_bytes, status.total_bytes);
    EXPECT_GT(status.celsius, 0);
    EXPECT_GT(gpu.free_memory(), 0);
    EXPECT_FALSE(gpu.info().has_context);

    const tn::Device device = gpu.open();
    EXPECT_EQ(device, gpu.open());
    EXPECT_TRUE(gpu.info().has_context);
  });
}

class Contexts : public OnGpu {
 protected:
  // The SMs that many blocks run on.
  std::set<int> sms_of(const tn::Stream& on) const {
    const tn::Tensor ids = ints(4096);
    kernel(R"((int* ids) {
      for (long long t = clock64(); clock64() - t < 20000;);
      int id;
      asm("mov.u32 %0, %%smid;" : "=r"(id));
      ids[blockIdx.x] = id;
    })")
        .launch({4096, 512}, {ids}, on);
    const tn::Event done(device);
    done.record(on);
    done.wait();
    const std::vector<int> all = ids.read<int>();
    return {all.begin(), all.end()};
  }
};

TEST_F(Contexts, OnlyMakeCurrentChangesTheCurrentOne) {
  EXPECT_THAT(floats({1, 2}).read<float>(), ElementsAre(1, 2));
  EXPECT_EQ(current(), nullptr);
  EXPECT_FALSE(cu::make_current(device));
  EXPECT_EQ(current(), primary());

  void* share = nullptr;
  {
    const cu::Context context(device, {.min_sms = 8});
    share = context.native();
    EXPECT_EQ(current(), primary());
    EXPECT_EQ(cu::make_current(device, context).native(), primary());
  }
  EXPECT_EQ(cu::info(tn::Stream(device)).native_context, primary());
  EXPECT_EQ(current(), share);
  EXPECT_TRUE(cu::make_current(device, {}).info().is_share);
  EXPECT_EQ(current(), nullptr);
}

TEST_F(Contexts, AShareSeesOnlyItsSms) {
  const auto total = gpu.attribute("multiprocessor_count");
  const tn_cuda_split split = gpu.split(8);
  ASSERT_GE(split.groups, 3);
  EXPECT_EQ(split.groups * split.group_sms + split.remaining_sms, total);
  const cu::Context one(device, {8, 0, 1}), two(device, {8, 1, 2});
  EXPECT_EQ(two.info().sm_count, 2 * split.group_sms);

  std::set<int> seen = sms_of(cu::create_stream(device, {.context = one}));
  EXPECT_EQ(seen.size(), split.group_sms);
  seen.merge(sms_of(cu::create_stream(device, {.context = two})));
  EXPECT_EQ(seen.size(), 3 * split.group_sms);
  EXPECT_EQ(sms_of(stream).size(), total);
  EXPECT_EQ(cu::Context(device, {8, 0, split.groups, true}).info().sm_count, total);
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "groups from", cu::Context(device, {8, split.groups, 1}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "SMs, not 100000", gpu.split(100000));
}

// On Hopper this product has clusters of blocks, for which the SMs left over have no room.
TEST_F(Contexts, APlanRunsOnAnyShare) {
  constexpr int64_t rows = 16, columns = 64, depth = 8192;
  std::vector<uint8_t> blocks(columns * depth / 32 * 34, 3);  // Q8_0: a scale of 1, and 32 threes
  for (size_t at = 0; at < blocks.size(); at += 34) blocks[at] = 0, blocks[at + 1] = 0x3c;
  const tn::Graph graph;
  graph.output("y",
               linear(graph.input("x", tn::f32, {rows, depth}),
                      graph.constant(tn::Constant(device, tn::q8_0, {columns, depth}, blocks))));
  const tn::Plan plan(graph, device);
  const tn::Tensor x(device, tn::f32, {rows, depth}, std::vector<float>(rows * depth, 2));

  std::vector<cu::Context> shares{cu::Context(device, {8, 0, 1})};
  if (gpu.split(8).remaining_sms > 0) shares.push_back(cu::Context(device, {8, 0, 0, true}));
  for (const cu::Context& share : shares) {
    const tn::Stream on = cu::create_stream(device, {.context = share});
    const tn::Tensor y = plan.run({{"x", x}}, on)["y"];
    on.wait();
    EXPECT_THAT(y.read<float>(), Each(testing::FloatNear(6 * depth, 1)))
        << share.info().sm_count << " SMs";
  }
}

TEST_F(Contexts, ForeignOnesAreBorrowed) {
  const cu::Context share(device, {.min_sms = 8});
  int releases = 0;
  {
    const tn::Stream theirs = cu::create_stream(
        device, {.context = cu::Context::wrap(device, share.native(), count_release, &releases)});
    EXPECT_EQ(sms_of(cu::wrap_stream(device, cu::native(theirs))).size(), share.info().sm_count);
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
}

TEST_F(Contexts, WaitingCoversForeignWork) {
  const cuda::ContextScope scope(primary());
  CUstream theirs = nullptr;
  TN_CU(StreamCreateWithPriority, &theirs, CU_STREAM_NON_BLOCKING, 0);
  TN_CU(
      LaunchHostFunc, theirs, [](void*) { usleep(50000); }, nullptr);
  cu::wait(device);
  TN_CU(StreamQuery, theirs);
  TN_CU(StreamDestroy, theirs);
}

TEST_F(Contexts, OthersMemorySurvivesRuntimes) {
  // The bare driver plays the other library, which alone holds the context between rounds.
  stream = {}, device = {};
  CUcontext context = nullptr;
  TN_CU(DevicePrimaryCtxRetain, &context, 0);
  {
    const cuda::ContextScope scope(context);
    CUdeviceptr theirs = 0;
    std::vector<int> values{1, 2, 3};
    TN_CU(MemAlloc, &theirs, 12);
    TN_CU(MemcpyHtoDAsync, theirs, values.data(), 12, nullptr);
    for (int round = 0; round < 50; ++round)
      tn::Buffer(cu::Gpu(0, tn::Runtime::create()).open(), 1024).fill(0, 0, 1024);
    values.assign(3, 0);
    TN_CU(MemcpyDtoHAsync, values.data(), theirs, 12, nullptr);
    TN_CU(StreamSynchronize, nullptr);
    TN_CU(MemFree, theirs);
    EXPECT_THAT(values, ElementsAre(1, 2, 3));
  }
  TN_CU(DevicePrimaryCtxRelease, 0);
}

TEST_F(Contexts, StaticObjectsEndQuietly) {
  in_fresh_process([&] {
    static tn::Tensor tensor;
    static cu::Kernel idle;
    static const tn::Stream last = stream;
    tensor = ints(1);
    idle = kernel("(int*) {}");
    idle.launch({1, 1}, {tensor}, last);
  });
}

// cuBLASLt is opened after the static plan is made, so its own static objects end first.
TEST_F(Contexts, AStaticPlanOutlivesCublasLt) {
  in_fresh_process([&] {
    static tn::Plan plan;
    const tn::Graph graph;
    const tn::Value x = graph.input("x", tn::f32, {256, 256});
    graph.output("y", matmul(x, x));
    plan = tn::Plan(graph, device);
    plan.run({{"x", tn::Tensor::zeros(device, tn::f32, {256, 256})}});
  });
}

TEST_F(Contexts, PeersShareMemory) {
  if (cu::Gpu::all().size() < 2 || !gpu.can_access(cu::Gpu(1)))
    GTEST_SKIP() << "needs two joined GPUs";
  const tn::Tensor far = tn::Tensor::zeros(cu::Gpu(1).open(), tn::i32, {1}), near = ints(1);
  cu::set_peer_access(device, far.device());
  kernel("(int* p) { *p = 7; }").launch({1, 1}, {far});
  near.copy_from(far);
  EXPECT_THAT(near.read<int>(), ElementsAre(7));
}

}  // namespace
}  // namespace tenon::test
