// What no working machine shows, and what one GPU cannot: tested against a mock driver.
#include <dlfcn.h>
#include <sys/wait.h>

#include "core/interop/dlpack_types.h"
#include "tests/cuda/mock/mock.h"
#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

class MockDriver : public InFolder {
 protected:
  void with_mock(const std::function<void(Mock&)>& body) const {
    in_fresh_process([&] {
      ASSERT_NE(dlopen(MOCK_NVML, RTLD_NOW), nullptr);
      body(*static_cast<Mock*>(dlsym(dlopen(MOCK_DRIVER, RTLD_NOW), "mock")));
    });
  }

  static void expect_cuda_absent(const std::string& cause) {
    EXPECT_REFUSED(TN_UNAVAILABLE, cause, tn::Device::open("cuda:0"));
    EXPECT_REFUSED(TN_UNAVAILABLE, cause, cu::Gpu::all());
    EXPECT_EQ(tn::Device::best().id(), "cpu");
    EXPECT_THAT(tn::Runtime().plugins(),
                testing::Contains(testing::Field(&tn_plugin_report::reason, HasSubstr(cause))));
    EXPECT_EQ(cu::Program(empty_source).compile({.arch = "sm_80"}).kind(), TN_CUDA_CODE_CUBIN);
    EXPECT_REFUSED(TN_INVALID_ARGUMENT, "name an architecture",
                   cu::Program(empty_source).compile());
  }
};

TEST_F(MockDriver, NoDevice) {
  with_mock([](Mock& mock) {
    mock.init_result = CUDA_ERROR_NO_DEVICE;
    setenv("CUDA_VISIBLE_DEVICES", "7", 1);
    expect_cuda_absent("finds no GPU (CUDA_VISIBLE_DEVICES is '7')");
  });
}

TEST_F(MockDriver, OldDriver) {
  with_mock([](Mock& mock) {
    mock.version = 11080;
    expect_cuda_absent("too old: it runs CUDA 11.8");
  });
}

TEST_F(MockDriver, StubLibrary) {
  with_mock([](Mock& mock) {
    mock.init_result = CUDA_ERROR_STUB_LIBRARY;
    expect_cuda_absent("stub, not a driver");
  });
}

TEST_F(MockDriver, MissingFunction) {
  with_mock([](Mock& mock) {
    mock.missing_function = "cuGraphLaunch";
    expect_cuda_absent("lacks cuGraphLaunch");
  });
}

TEST_F(MockDriver, ListingOpensNoContext) {
  with_mock([](Mock& mock) {
    EXPECT_EQ(tn::Runtime().devices().size(), 3);
    EXPECT_EQ(cu::Gpu(1).arch(), "sm_86");
    EXPECT_EQ(cu::Gpu(0).free_memory(), 111);
    EXPECT_EQ(mock.open_contexts, 0);
    EXPECT_REFUSED(TN_NOT_FOUND, "no cuda:2; the driver finds 2 GPUs", cu::Gpu(2).info());
    EXPECT_EQ(tn::Device::best().id(), "cuda:0");
    EXPECT_REFUSED(TN_INVALID_ARGUMENT, "legacy or per-thread",
                   cu::Gpu(0).open("default_stream=mine"));
  });
}

TEST_F(MockDriver, NvmlIsMatchedByUuid) {
  with_mock([](Mock&) {
    const tn_cuda_gpu_status card = cu::Gpu(0).monitor(), instance = cu::Gpu(1).monitor();
    EXPECT_EQ(card.celsius, 40);
    EXPECT_EQ(card.milliwatts, -1);
    EXPECT_EQ(instance.free_bytes, 222);
    EXPECT_EQ(instance.celsius, 50);
  });
}

TEST_F(MockDriver, OutOfMemoryLeaksNothing) {
  with_mock([](Mock& mock) {
    {
      const tn::Device device = tn::Device::open("cuda:0");
      const tn::Buffer most(device, 40 << 20);
      EXPECT_REFUSED(TN_OUT_OF_MEMORY, "cuda:0 is out of memory: 41943040 bytes",
                     tn::Buffer(device, 40 << 20));
      EXPECT_REFUSED(TN_OUT_OF_MEMORY, "cannot pin",
                     tn::Buffer(device, 40 << 20, {.kind = TN_MEMORY_PINNED}));
      EXPECT_EQ(cu::memory(device).info().used_bytes, 40 << 20);
      EXPECT_THAT(tn::Tensor(device, tn::i32, {2}, std::vector{4, 2}).read<int>(),
                  ElementsAre(4, 2));
    }
    EXPECT_EQ(mock.allocated, 0);
    EXPECT_EQ(mock.objects, 0);
    EXPECT_EQ(mock.open_contexts, 0);
  });
}

TEST_F(MockDriver, SpareBlocksServeOneStreamAndYieldToNeed) {
  with_mock([](Mock&) {
    const tn::Device device = tn::Device::open("cuda:0");
    const tn::Stream first(device), second(device);
    void* freed = tn::Buffer(device, 4 << 20, {.stream = first}).address();
    EXPECT_NE(tn::Buffer(device, 4 << 20, {.stream = second}).address(), freed);
    EXPECT_EQ(tn::Buffer(device, 4 << 20, {.stream = first}).address(), freed);
    EXPECT_NO_THROW(tn::Buffer(device, 62 << 20));
  });
}

TEST_F(MockDriver, StagedCopiesKeepEveryByte) {
  with_mock([](Mock&) {
    std::vector<int> values((9 << 18) + 3);
    std::iota(values.begin(), values.end(), 0);
    EXPECT_TRUE(
        tn::Tensor(tn::Device::open("cuda:0"), tn::i32, {std::ssize(values)}, values).read<int>() ==
        values);
  });
}

TEST_F(MockDriver, AFaultIsLatched) {
  with_mock([](Mock& mock) {
    const tn::Device device = tn::Device::open("cuda:0");
    const tn::Buffer buffer(device, 16);
    mock.wait_result = CUDA_ERROR_ILLEGAL_ADDRESS;
    EXPECT_REFUSED(TN_DEVICE_ERROR, "a kernel failed", device.wait());
    mock.wait_result = CUDA_SUCCESS;
    EXPECT_REFUSED(TN_DEVICE_ERROR, "an earlier kernel failed", tn::Buffer(device, 16));
  });
}

TEST_F(MockDriver, ALostMpsServerIsLatchedToo) {
  with_mock([](Mock& mock) {
    const tn::Device device = tn::Device::open("cuda:0");
    mock.wait_result = CUDA_ERROR_MPS_CLIENT_TERMINATED;
    EXPECT_REFUSED(TN_DEVICE_ERROR, "until the process restarts", device.wait());
  });
}

TEST_F(MockDriver, AGpuThatNvrtcDoesNotKnowIsPassedOver) {
  with_mock([](Mock& mock) {
    mock.major = 99;
    EXPECT_EQ(tn::Device::best().id(), "cpu");
    EXPECT_THAT(tn::Device::open("cuda:0").info().cannot_plan, HasSubstr("compile for sm_996"));
  });
}

TEST_F(MockDriver, ALineOfTexelsTakesNoFilter) {
  with_mock([](Mock&) {
    const tn::Buffer buffer(tn::Device::open("cuda:0"), 64);
    EXPECT_NO_THROW(cu::Texture(buffer, {.width = 4}));
    EXPECT_REFUSED(TN_INVALID_ARGUMENT, "no filter",
                   cu::Texture(buffer, {.width = 4}, {TN_CUDA_SAMPLE_LINEAR_FILTER}));
  });
}

TEST_F(MockDriver, ManagedMemoryIsOfAnyGpu) {
  with_mock([](Mock&) {
    int value = 7;
    DLManagedTensorVersioned managed{{1, 0}};
    managed.dl_tensor = {&value, {kDLCUDAManaged, 0}, 0, {kDLInt, 32, 1}};
    EXPECT_THAT(tn::from_dlpack(&managed, cu::Gpu(1).open()).read<int>(), ElementsAre(7));
  });
}

TEST_F(MockDriver, TwoGpus) {
  with_mock([](Mock& mock) {
    const tn::Device first = cu::Gpu(0).open(), second = cu::Gpu(1).open();
    EXPECT_TRUE(cu::Gpu(0).can_access(cu::Gpu(1)));
    cu::set_peer_access(first, second);
    EXPECT_TRUE(mock.peer_access && mock.pool_access);
    cu::set_peer_access(first, second, false);
    EXPECT_FALSE(mock.peer_access || mock.pool_access);
    EXPECT_REFUSED(TN_UNSUPPORTED, "no direct path", cu::set_peer_access(second, first));

    const tn::Tensor copy(second, tn::i32, {2});
    copy.copy_from(tn::Tensor(first, tn::i32, {2}, std::vector{4, 2}));
    EXPECT_THAT(copy.read<int>(), ElementsAre(4, 2));

    cu::make_current(second);
    EXPECT_EQ(cu::info(tn::Stream(first)).native_context, cu::Context::primary(first).native());
    EXPECT_EQ(cu::Gpu::current().index(), 1);
  });
}

TEST_F(MockDriver, AForkedChildGetsAnError) {
  with_mock([](Mock&) {
    const tn::Device device = tn::Device::open("cuda:0");
    const cu::Memory memory = cu::memory(device);
    if (fork() == 0) _exit(tn_cuda_memory_trim(memory.get()));
    int status = 0;
    wait(&status);
    EXPECT_EQ(WEXITSTATUS(status), TN_UNAVAILABLE);
  });
}

}  // namespace
}  // namespace tenon::test
