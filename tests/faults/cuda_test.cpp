// The CUDA plugin on the mock driver, whose kernels do nothing.
#include <dlfcn.h>

#include "tests/cuda/mock/mock.h"
#include "tests/faults/arguments.h"

namespace {

namespace cu = tn::cuda;

Mock& mock_driver() {
  dlopen(MOCK_NVML, RTLD_NOW);
  return *static_cast<Mock*>(dlsym(dlopen(MOCK_DRIVER, RTLD_NOW), "mock"));
}

class OnMockDriver : public testing::Test {
 protected:
  OnMockDriver() {
    setenv("TENON_CACHE_DIR", cache_.path.c_str(), 1);
    driver.parameters = 1;
  }
  void TearDown() override { expect_nothing_held(); }

  void expect_nothing_held() const {
    EXPECT_EQ(driver.allocated, 0);
    EXPECT_EQ(driver.objects, 0);
    EXPECT_EQ(driver.open_contexts, 0);
  }

  // A kernel, a texture and a captured graph, on the GPU's own API.
  static void kernel_life(Life& life) {
    tn::Device device;
    cu::Code code;
    cu::Kernel kernel;
    cu::Texture texture;
    cu::Graph graph;
    life.step([&] { device = tn::Device::open("cuda:0", {}, runtime_with({CUDA_PLUGIN})); });
    life.step([&] {
      code = cu::Program("extern \"C\" __global__ void k(long) {}").compile({.arch = "sm_86"});
    });
    life.step([&] { kernel = cu::Kernel(device, code, "k"); });
    life.step([&] { texture = cu::Texture(cu::Array(device, {.width = 4})); });
    life.step([&] {
      const cu::Builder builder(device);
      kernel.launch({1, 1}, {int64_t{7}}, builder.stream());
      tn::Buffer(device, 64, {.stream = builder.stream()}).fill(0, 0, 64, builder.stream());
      graph = cu::Graph(builder);
    });
    life.step([&] { graph.launch(); });
    life.step([&] { graph = {}, texture = {}, kernel = {}, code = {}, device = {}; });
  }

  // Returns how many failures the two lives reported.
  int sweep_lives(std::atomic<int64_t>& countdown) const {
    const auto sweep = [&](const auto& live) {
      return Life(countdown).sweep([&](Life& life) {
        live(life);
        expect_nothing_held();
      });
    };
    return sweep(kernel_life) +
           sweep([](Life& life) { plan_life(life, CUDA_PLUGIN, "cuda:0", "cuda:1"); });
  }

  Mock& driver = mock_driver();

 private:
  Scratch cache_;
};

using CudaAllocations = Exhausting<OnMockDriver>;
EXHAUST_BOTH_WAYS(CudaAllocations);

TEST_P(CudaAllocations, FailInPlansAndKernels) {
  EXPECT_GT(sweep_lives(allocator.until_failure), 500);
}

TEST_F(OnMockDriver, EachDriverCallFailsInTurn) {
  EXPECT_GT(sweep_lives(driver.calls_until_failure), 50);
}

TEST_F(OnMockDriver, EveryFunctionRefusesNullUnlessItsHeaderAllowsIt) {
  const char* optional =
      "tn_runtime\\* runtime| options\\)| (release|owner|user|sampling|share)\\)|"
      "(launch|upload|array_.*)\\(tn_stream|stream_wrap.* native|make_current.* context\\)|"
      "occupancy.* launch";
  const tn::Device device = tn::Device::open("cuda:0");
  EXPECT_GT(sweep({"^tn_cuda_", Spoil::null, ".", optional, "NULL"}, device, {}), 200);
}

TEST_F(OnMockDriver, EveryFunctionRefusesTheCpusHandles) {
  const char* handles = "\\(tn_(device|stream|event|buffer)\\* ";
  EXPECT_GT(sweep({"^tn_cuda_", Spoil::foreign, handles, "^$", "'cpu' has no extension|is of cpu"},
                  tn::Device::open("cuda:0"), tn::Device::open("cpu")),
            30);
}

TEST_F(OnMockDriver, EveryFunctionRefusesAnotherGpusStream) {
  EXPECT_GT(sweep({"^tn_cuda_(kernel|graph|array)", Spoil::foreign, "\\(tn_stream\\* ", "^$",
                   "another device"},
                  tn::Device::open("cuda:0"), tn::Device::open("cuda:1")),
            6);
}

TEST_F(OnMockDriver, EveryFunctionRefusesSizesThatOverflow) {
  EXPECT_GT(
      sweep({"^tn_cuda_", Spoil::huge, "uint64_t (bytes|offset)", "^$", "18446744073709551615"},
            tn::Device::open("cuda:0"), {}),
      6);
}

}  // namespace
