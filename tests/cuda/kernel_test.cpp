#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

using Kernels = OnGpu;

TEST_F(Kernels, RunFromCubinsPtxAndFiles) {
  for (const tn_cuda_code_kind target : {TN_CUDA_CODE_CUBIN, TN_CUDA_CODE_PTX}) {
    const cu::Code code =
        cu::Program(saxpy_source).compile({.target = target, .names = {"saxpy<float>"}});
    const std::string path = folder / "code";
    code.to_file(path);
    const tn::Tensor x = floats({1, 2, 3}), y = floats({10, 20, 30});
    cu::Kernel(device, code, "saxpy<float>").launch({1, 32}, {3, 2.0F, x, y}, stream);
    cu::Kernel(device, cu::Code::from_file(path), code.lowered_name("saxpy<float>"))
        .launch({1, 32}, {2, 100.0F, x, tn::Tensor::view(y.buffer(), 4, tn::f32, {2})}, stream);
    stream.wait();
    EXPECT_THAT(y.read<float>(), ElementsAre(12, 124, 236));
    EXPECT_REFUSED(TN_NOT_FOUND, "no kernel 'saxpy'", cu::Kernel(device, code, "saxpy"));
  }
  const std::string other = gpu.info().major == 8 ? "sm_90" : "sm_80";
  EXPECT_REFUSED(TN_UNSUPPORTED, "this GPU's architecture",
                 cu::Kernel(device, cu::Program(empty_source).compile({.arch = other}), "k"));
}

TEST_F(Kernels, RunFromNvvmAndFromLinkedCode) {
  const tn::Tensor root = floats({0}), product = ints(1);
  cu::Kernel(device, cu::Program(root_nvvm, {TN_CUDA_SOURCE_NVVM}).compile(), "root")
      .launch({1, 1}, {root});
  EXPECT_THAT(root.read<float>(), ElementsAre(3));

  const cu::Code caller = cu::Program(caller_source).compile({TN_CUDA_CODE_LTOIR});
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "tn_cuda_link", cu::Kernel(device, caller, "caller"));
  cu::Kernel(device, cu::link({caller, cu::Program(callee_source).compile({TN_CUDA_CODE_LTOIR})}),
             "caller")
      .launch({1, 1}, {product});
  EXPECT_THAT(product.read<int>(), ElementsAre(42));
}

TEST_F(Kernels, ArgumentsAreCheckedAgainstTheKernel) {
  struct Pair {
    double first;
    int second;
  };
  const cu::Kernel sum =
      kernel("(char c, Pair pair, int* out) { *out = c + pair.first + pair.second; }",
             "struct Pair { double first; int second; };");
  const tn_cuda_kernel_info info = sum.info();
  EXPECT_THAT(std::vector(info.argument_bytes, info.argument_bytes + info.argument_count),
              ElementsAre(1, 16, 8));
  EXPECT_EQ(info.argument_offsets[2], 24);

  const tn::Tensor out = ints(1);
  const char one = 1;
  const Pair pair{20, 300};
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "takes 3 arguments, not 2", sum.launch({1, 1}, {one, pair}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "argument 0 of k has 1 bytes, not 4",
                 sum.launch({1, 1}, {1, pair, out}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "of cpu",
                 sum.launch({1, 1}, {one, pair, tn::Buffer(tn::Device::open("cpu"), 4)}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "threads in a block, not 2048",
                 sum.launch({1, 2048}, {one, pair, out}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "the grid's x, not 0", sum.launch({0, 1}, {one, pair, out}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "the grid's y, not 70000",
                 sum.launch({{1, 70000}, 1}, {one, pair, out}));
  cu::Kernel::wrap(device, sum.native()).launch({1, 1}, {one, pair, out.buffer().address()});
  EXPECT_THAT(out.read<int>(), ElementsAre(321));
}

TEST_F(Kernels, TakeManyArguments) {
  const tn::Tensor out = ints(1);
  std::string parameters = "(int* out", body;
  std::vector<cu::Argument> arguments{out};
  for (int i = 0; i < 40; ++i) {
    parameters += cat(", int* p", i);
    body += cat("++*p", i, ";");
    arguments.emplace_back(out);
  }
  kernel(parameters + ") {" + body + "}").launch({1, 1}, arguments);
  EXPECT_THAT(out.read<int>(), ElementsAre(40));
}

TEST_F(Kernels, GetTheirGridAndSharedMemory) {
  const cu::Kernel report = kernel(R"((int* out, int last) {
    extern __shared__ volatile int shared[];
    shared[last] = gridDim.x * 100 + gridDim.y * 10 + gridDim.z;
    out[0] = shared[last];
    out[1] = blockDim.x * 100 + blockDim.y * 10 + blockDim.z;
  })");
  const tn::Tensor out = ints(2);
  const auto most = static_cast<uint32_t>(gpu.attribute("max_shared_memory_per_block_optin"));
  report.launch({.grid = {2, 3, 4}, .block = {5, 6, 7}, .shared_bytes = most}, {out, most / 4 - 1});
  EXPECT_THAT(out.read<int>(), ElementsAre(234, 567));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "dynamic shared memory",
                 report.launch({1, 1, {}, most + 1}, {out, 0}));
}

TEST_F(Kernels, RunInClustersAndAsDependents) {
  if (gpu.info().major < 9) GTEST_SKIP() << "needs sm_90";
  const cu::Kernel rank = kernel(R"((int* out) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    out[blockIdx.x] += __clusterRelativeBlockRank();
  })");
  const tn::Tensor out = ints(8);
  rank.launch({.grid = 8, .block = 1, .cluster = 4}, {out}, stream);
  rank.launch({.grid = 8, .block = 1, .cluster = 2, .flags = TN_CUDA_LAUNCH_DEPENDENT}, {out},
              stream);
  stream.wait();
  EXPECT_THAT(out.read<int>(), ElementsAre(0, 2, 2, 4, 0, 2, 2, 4));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "whole clusters", rank.launch({7, 1, 2}, {out}));
  EXPECT_EQ(rank.occupancy({64, 128}).largest_cluster, 8);
  EXPECT_GT(rank.occupancy({64, 128, 2}).active_clusters, 0);
}

TEST_F(Kernels, CooperativeBlocksWaitForEachOther) {
  const cu::Kernel meet = kernel(R"((int* counts) {
    if (threadIdx.x != 0) return;
    atomicAdd(counts, 1);
    while (atomicAdd(counts, 0) < gridDim.x);
    atomicAdd(counts + 1, 1);
  })");
  const auto all = static_cast<uint32_t>(meet.occupancy({.block = 256}).blocks_per_sm *
                                         gpu.attribute("multiprocessor_count"));
  const tn::Tensor counts = ints(2);
  meet.launch({.grid = all, .block = 256, .flags = TN_CUDA_LAUNCH_COOPERATIVE}, {counts});
  EXPECT_THAT(counts.read<int>(), Each(all));
  EXPECT_REFUSED(
      TN_INVALID_ARGUMENT, "cooperative",
      meet.launch({.grid = all + 1, .block = 256, .flags = TN_CUDA_LAUNCH_COOPERATIVE}, {counts}));
}

TEST_F(Kernels, HaveAttributesAndOccupancy) {
  const cu::Kernel tiled =
      kernel("(int* p) { __shared__ volatile int tile[256]; tile[*p] = 1; *p = tile[0]; }");
  EXPECT_EQ(tiled.attribute("shared_size_bytes"), 1024);
  EXPECT_EQ(tiled.attribute("binary_version"), gpu.info().major * 10 + gpu.info().minor);
  tiled.set_attribute("preferred_shared_memory_carveout", 100);
  EXPECT_EQ(tiled.attribute("preferred_shared_memory_carveout"), 100);
  EXPECT_REFUSED(TN_NOT_FOUND, "colour", tiled.attribute("colour"));

  const auto threads = gpu.attribute("max_threads_per_multiprocessor");
  const tn_cuda_occupancy occupancy = tiled.occupancy({.block = 512});
  EXPECT_EQ(occupancy.blocks_per_sm, threads / 512);
  EXPECT_EQ(occupancy.best_block * occupancy.best_grid,
            threads * gpu.attribute("multiprocessor_count"));
  const auto room = static_cast<uint32_t>(tiled.shared_room(8, 64));
  EXPECT_EQ(tiled.occupancy({.block = 64, .shared_bytes = room / 2 * 3}).blocks_per_sm, 5);
}

TEST_F(Kernels, AFaultIsAnErrorAndNotAnAbort) {
  in_fresh_process([&] {
    const cu::Kernel store = kernel("(int* p) { *p = 1; }");
    const tn::Tensor alive = ints(1);
    store.launch({1, 1}, {uint64_t{8}}, stream);
    EXPECT_REFUSED(TN_DEVICE_ERROR, "CUDA_ERROR_ILLEGAL_ADDRESS", stream.wait());
    EXPECT_REFUSED(TN_DEVICE_ERROR, "an earlier kernel failed", store.launch({1, 1}, {alive}));
    EXPECT_THAT(tn::Tensor::zeros(tn::Device::open("cpu"), tn::i32, {1}).read<int>(),
                ElementsAre(0));
  });
}

}  // namespace
}  // namespace tenon::test
