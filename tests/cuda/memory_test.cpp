#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

using GpuMemory = OnGpu;
constexpr uint64_t mebibyte = 1 << 20;

TEST_F(GpuMemory, CopiesOfEverySizeKeepTheirBytes) {
  for (const int64_t count : {1, 1000, 1 << 20, (21 << 18) + 5}) {
    std::vector<int> values(count), back(count);
    std::iota(values.begin(), values.end(), 1);
    const tn::Tensor first(device, tn::i32, {count}), second = tn::Tensor::like(first);
    stall(stream);
    first.write(values, stream);
    second.copy_from(first, stream);
    second.read(0, back.data(), second.bytes(), stream);
    stream.wait();
    EXPECT_TRUE(back == values) << count;
  }
}

TEST_F(GpuMemory, FillsTakePatterns) {
  const tn::Tensor words = ints(3);
  const uint16_t half = 0x1234;
  cu::fill(stream, words.buffer(), 0x01020304);
  tn::check(tn_cuda_stream_fill(stream.get(), words.buffer().get(), 4, 6, &half, 2));
  words.buffer().fill(11, 0x7f, 1, stream);
  stream.wait();
  EXPECT_THAT(words.read<int>(), ElementsAre(0x01020304, 0x12341234, 0x7f021234));
  EXPECT_REFUSED(
      TN_INVALID_ARGUMENT, "not aligned",
      tn::check(tn_cuda_stream_fill(stream.get(), words.buffer().get(), 1, 2, &half, 2)));
  EXPECT_REFUSED(
      TN_INVALID_ARGUMENT, "outside",
      tn::check(tn_cuda_stream_fill(stream.get(), words.buffer().get(), 8, 6, &half, 2)));
}

TEST_F(GpuMemory, AReleaseFollowsTheWorkOnEveryStream) {
  const tn::Stream other(device);
  const tn::Tensor copy = ints(mebibyte / 4);
  {
    const tn::Buffer source(device, mebibyte, {.stream = stream});
    cu::fill(stream, source, 7);
    stream.wait();
    stall(other);
    copy.buffer().copy_from(0, source, 0, mebibyte, other);
    source.read(0, std::array<char, 1>().data(), 1, stream);
  }
  for (const tn::Stream& on : {stream, tn::Stream(device)})
    cu::fill(on, tn::Buffer(device, mebibyte, {.stream = on}), -1);
  device.wait();
  EXPECT_THAT(copy.read<int>(), Each(7));
}

TEST_F(GpuMemory, EveryKindKeepsToItsLimit) {
  const cu::Kernel store = kernel("(int* p) { *p = 3; }");
  for (const tn_cuda_memory_kind kind :
       {TN_CUDA_MEMORY_POOL, TN_CUDA_MEMORY_PLAIN, TN_CUDA_MEMORY_PINNED}) {
    const cu::Memory memory(device, kind, 3 * mebibyte);
    cu::set_memory(device, memory);
    EXPECT_EQ(cu::memory(device).info().kind, kind);
    {
      const tn::Tensor tensor(device, tn::i32, {mebibyte / 2});
      store.launch({1, 1}, {tensor});
      EXPECT_EQ(tensor.read<int>()[0], 3);
      if (kind == TN_CUDA_MEMORY_PINNED) {
        EXPECT_EQ(*static_cast<int*>(tensor.buffer().address()), 3);
      }
      EXPECT_REFUSED(TN_OUT_OF_MEMORY, "limit of 3145728", tn::Buffer(device, 2 * mebibyte));
      EXPECT_EQ(memory.info().used_bytes, 2 * mebibyte);
    }
    EXPECT_EQ(memory.info().used_bytes, 0);
    EXPECT_EQ(memory.info().peak_bytes, 2 * mebibyte);
  }
}

TEST_F(GpuMemory, APoolKeepsMemoryUntilItIsTrimmed) {
  const cu::Memory pool = cu::memory(device);
  for (const uint64_t bytes : {mebibyte, 256 * mebibyte})
    tn::Buffer(device, bytes, {.stream = stream}).fill(0, 0, 1, stream);
  device.wait();
  EXPECT_GE(pool.info().reserved_bytes, 256 * mebibyte);
  pool.trim();
  EXPECT_EQ(pool.info().reserved_bytes, 0);
}

TEST_F(GpuMemory, TheAppsAllocatorIsUsedAndReleasedLast) {
  struct Slab {
    tn::Buffer memory;
    std::vector<std::string> calls;
  } slab{tn::Buffer(device, 1024)};
  const tn_cuda_memory_options options{
      sizeof options,
      TN_CUDA_MEMORY_CUSTOM,
      0,
      [](void* user, uint64_t bytes, void*) {
        static_cast<Slab*>(user)->calls.push_back(cat("allocate ", bytes));
        return bytes <= 1024 ? static_cast<Slab*>(user)->memory.address() : nullptr;
      },
      [](void* user, void*, uint64_t bytes, void*) {
        static_cast<Slab*>(user)->calls.push_back(cat("deallocate ", bytes));
      },
      [](void* user) { static_cast<Slab*>(user)->calls.emplace_back("release"); },
      &slab};
  const cu::Memory before = cu::memory(device);
  cu::set_memory(device, cu::Memory(device, options));
  tn::Buffer buffer(device, 512);
  EXPECT_EQ(buffer.address(), slab.memory.address());
  EXPECT_REFUSED(TN_OUT_OF_MEMORY, "2048 bytes", tn::Buffer(device, 2048));
  cu::set_memory(device, before);
  buffer = {};
  EXPECT_THAT(slab.calls,
              ElementsAre("allocate 512", "allocate 2048", "deallocate 512", "release"));
}

TEST_F(GpuMemory, RunningOutIsAnError) {
  EXPECT_REFUSED(TN_OUT_OF_MEMORY, "cuda:0 is out of memory",
                 tn::Buffer(device, uint64_t{1} << 50));
  EXPECT_REFUSED(TN_OUT_OF_MEMORY, "cuda:0 is out of memory",
                 tn::Buffer(device, gpu.info().memory_bytes));
  EXPECT_THAT(floats({1}).read<float>(), ElementsAre(1));
  EXPECT_GT(device.property("free_bytes"), gpu.info().memory_bytes / 10);
}

}  // namespace
}  // namespace tenon::test
