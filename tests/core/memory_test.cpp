// Buffers, tensors and constants.
#include <array>

#include "tests/core/support.h"

namespace {

using Memory = Machine;

TEST_F(Memory, BuffersWorkInPartsOnEveryKindOfDevice) {
  for (const tn::Device& device : {cpu, example, gpu}) {
    for (const tn_memory_kind kind : {TN_MEMORY_DEVICE, TN_MEMORY_PINNED}) {
      const tn::Buffer buffer(device, 8, {.kind = kind});
      EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.address()) % 256, 0U);
      std::string text(8, ' ');
      buffer.fill(0, '.', 8);
      buffer.write(1, "abc", 3);
      buffer.copy_from(5, buffer, 2, 2);
      buffer.read(0, text.data(), 8);
      EXPECT_EQ(text, ".abc.bc.");
      EXPECT_INVALID("do not fit", buffer.write(7, "ab", 2));
      EXPECT_INVALID("do not fit", buffer.read(UINT64_MAX, text.data(), 2));
      EXPECT_INVALID("overlap", buffer.copy_from(1, buffer, 0, 2));
    }
    tn::Buffer(device, 0).write(0, nullptr, 0);
    EXPECT_FAILS(TN_OUT_OF_MEMORY, "overflows", tn::Buffer(device, UINT64_MAX));
  }
}

TEST_F(Memory, ConstMemoryIsBorrowedReadOnly) {
  const Floats data{1, 2};
  const tn::Tensor x = tn::Tensor::wrap(cpu, data.data(), tn::f32, {2});
  const tn::Graph graph;
  graph.output("y", -graph.input("x", tn::f32, {2}));
  EXPECT_EQ(tn::compute(graph, cpu, {{"x", x}})["y"].read<float>(), Floats({-1, -2}));
  EXPECT_INVALID("read-only", x.write(Floats{3, 4}));
  EXPECT_INVALID("read-only", tn::compute(graph, cpu, {{"x", row(cpu, {5, 6})}, {"y", x}}));
  EXPECT_EQ(data, Floats({1, 2}));
}

TEST_F(Memory, ANarrowedTensorSharesItsMemory) {
  for (const tn::Device& device : {cpu, gpu}) {
    const tn::Tensor x = counting(device, {3, 4});
    EXPECT_TRUE(x.narrow(0, 1, 2).contiguous());
    EXPECT_EQ(x.narrow(0, 1, 2).narrow(-1, 2, 2).read<float>(), Floats({6, 7, 10, 11}));
    x.narrow(1, 3, 1).write(Floats{-1, -2, -3});
    EXPECT_EQ(x.narrow(0, 2, 1).read<float>(), Floats({8, 9, 10, -3}));
    const tn::Tensor reversed = tn::Tensor::view(x.buffer(), 8, tn::f32, {3}, {-1});
    EXPECT_EQ(reversed.narrow(0, 1, 2).read<float>(), Floats({1, 0}));
    EXPECT_EQ(reversed.narrow(0, 3, 0).elements(), 0);
    EXPECT_INVALID("has no axis 2", x.narrow(2, 0, 1));
    EXPECT_INVALID("do not lie inside", x.narrow(0, 2, 2));
    EXPECT_INVALID("do not lie inside", x.narrow(0, -1, 1));
    EXPECT_INVALID("do not lie inside", x.narrow(0, INT64_MAX, INT64_MAX));
  }
  const tn::Tensor blocks(cpu, tn::q8_0, {3, 64});
  EXPECT_EQ(blocks.narrow(0, 2, 1).narrow(1, 32, 32).offset(), 5 * 34U);
  EXPECT_INVALID("inside a block", blocks.narrow(0, 0, 1).narrow(1, 8, 32));
  EXPECT_INVALID("contiguous", blocks.narrow(1, 0, 32));
}

TEST_F(Memory, TensorsCopyBetweenAnyDevicesWithAnyStrides) {
  const tn::Device stranger = tn::Device::open("mock", {}, runtime_with({MOCK_PLUGIN}));
  const std::array devices{cpu, example, gpu, gpu1, stranger};
  for (const tn::Device& from : devices) {
    for (const tn::Device& to : devices) {
      SCOPED_TRACE(from.id() + " to " + to.id());
      const tn::Tensor source =
          tn::Tensor::view(counting(from, {7}).buffer(), 4, tn::f32, {3, 2}, {1, 3});
      for (const tn::Stream& stream : {tn::Stream(), tn::Stream(from), tn::Stream(to)}) {
        const tn::Tensor dense(to, tn::f32, {3, 2});
        const tn::Tensor under = tn::Tensor::zeros(to, tn::f32, {8});
        dense.copy_from(source, stream);
        if (stream) stream.wait();
        EXPECT_EQ(dense.read<float>(), Floats({1, 4, 2, 5, 3, 6}));
        tn::Tensor::view(under.buffer(), 28, tn::f32, {3, 2}, {-2, -1}).copy_from(source, stream);
        if (stream) stream.wait();
        EXPECT_EQ(under.read<float>(), Floats({0, 0, 6, 3, 5, 2, 4, 1}));
      }
    }
  }
}

TEST_F(Memory, StridedTensorsAreReadAndWrittenInPart) {
  for (const tn::Device& device : {example, gpu}) {
    const tn::Tensor whole = counting(device, {3, 4});
    const tn::Tensor columns = tn::Tensor::view(whole.buffer(), 4, tn::f32, {3, 2}, {4, 1});
    EXPECT_FALSE(columns.contiguous());
    Floats part(3);
    columns.read(4, part.data(), 12);
    EXPECT_EQ(part, Floats({2, 5, 6}));
    columns.write(12, part.data(), 12);
    EXPECT_EQ(whole.read<float>(), Floats({0, 1, 2, 3, 4, 5, 2, 7, 8, 5, 6, 11}));

    const tn::Tensor repeated = tn::Tensor::view(whole.buffer(), 4, tn::f32, {2, 2}, {0, 1});
    EXPECT_EQ(repeated.read<float>(), Floats({1, 2, 1, 2}));
    EXPECT_INVALID("overlap itself", repeated.write(Floats(4)));
  }
}

TEST_F(Memory, AMatrixCanBeTransposedOntoItself) {
  for (const tn::Device& device : {cpu, gpu}) {
    const tn::Tensor matrix = counting(device, {2, 2});
    const tn::Tensor flipped = tn::Tensor::view(matrix.buffer(), 0, tn::f32, {2, 2}, {1, 2});
    flipped.copy_from(matrix);
    EXPECT_EQ(matrix.read<float>(), Floats({0, 2, 1, 3}));
    matrix.copy_from(flipped);
    EXPECT_EQ(matrix.read<float>(), Floats({0, 1, 2, 3}));
  }
}

TEST_F(Memory, ViewsAndShapesAreChecked) {
  const tn::Buffer buffer(cpu, 64);
  EXPECT_INVALID("do not fit", tn::Tensor::view(buffer, 4, tn::f32, {16}));
  EXPECT_INVALID("do not fit", tn::Tensor::view(buffer, 0, tn::f32, {2}, {16}));
  EXPECT_INVALID("before the start", tn::Tensor::view(buffer, 0, tn::f32, {2}, {-1}));
  EXPECT_INVALID("overflow", tn::Tensor::view(buffer, 0, tn::f32, {3}, {INT64_MIN}));
  EXPECT_INVALID("aligned", tn::Tensor::view(buffer, 1, tn::f32, {2}, {2}));
  EXPECT_INVALID("contiguous", tn::Tensor::view(buffer, 0, tn::q4_0, {32}, {2}));
  EXPECT_INVALID("overflows", tn::Tensor(cpu, tn::f32, {1LL << 40, 1LL << 40}));
  EXPECT_INVALID("negative", tn::Tensor(cpu, tn::f32, {-1}));
  EXPECT_INVALID("whole blocks", tn::Tensor(cpu, tn::q4_k, {256, 32}));
  EXPECT_INVALID("limit of 8", tn::Tensor(cpu, tn::f32, tn::Shape(9, 1)));
  EXPECT_FAILS(TN_UNSUPPORTED, "type 99", tn::Tensor(cpu, 99, {1}));
  EXPECT_INVALID("F32 [2] to F32 [3]", counting(cpu, {3}).copy_from(counting(cpu, {2})));
  EXPECT_INVALID("does not hold F32", counting(cpu, {2}).read<int32_t>());
  EXPECT_INVALID("12 bytes", counting(cpu, {2}).write(Floats(3)));
}

TEST_F(Memory, ASetSharesOneBuffer) {
  const std::vector<tn::Tensor> set =
      tn::Tensor::create_set(gpu, {{tn::f32, {65}}, {tn::i8, {0}}, {tn::q8_0, {2, 32}}});
  EXPECT_EQ(set[0].buffer(), set[2].buffer());
  EXPECT_EQ(set[2].offset(), 512U);
  EXPECT_EQ(set[2].bytes(), 68U);
  const tn::Tensor like = tn::Tensor::like(set[2]);
  EXPECT_EQ(like.shape(), tn::Shape({2, 32}));
  EXPECT_EQ(like.type(), tn::q8_0);
  EXPECT_EQ(like.device(), gpu);
}

TEST_F(Memory, ConstantsGiveBackTheirBytes) {
  const Floats data{1, 2, 3, 4, 5, 6};
  for (const tn::Device& device : {cpu, example, gpu}) {
    EXPECT_EQ(tn::Constant(device, tn::f32, {2, 3}, data).read<float>(), data);
    EXPECT_TRUE(tn::Constant(device, tn::f32, {0, 3}, Floats()).read<float>().empty());
    EXPECT_INVALID("takes 16 bytes, not 24", tn::Constant(device, tn::f32, {2, 2}, data));
  }
}

}  // namespace
