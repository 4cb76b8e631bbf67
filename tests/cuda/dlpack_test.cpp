// DLPack on the CPU. The GPU's side is in plan_test.cpp.
#include "core/interop/dlpack_types.h"
#include "tests/cuda/refusal.h"

namespace tenon::test {
namespace {

using testing::ElementsAre;

class Dlpack : public testing::Test {
 protected:
  const tn::Device cpu = tn::Device::open("cpu");
  std::vector<float> values{0, 1, 2, 3, 4, 5, 6};
  int64_t shape[2] = {2, 3};
  int deletions = 0;
  DLManagedTensorVersioned managed{
      {1, 1},
      &deletions,
      [](DLManagedTensorVersioned* self) { count_release(self->manager_ctx); },
      0,
      {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, sizeof(float)}};
};

TEST_F(Dlpack, AnImportSharesMemoryUntilItsLastUserIsGone) {
  tn::Buffer buffer;
  {
    const tn::Tensor tensor = tn::from_dlpack(&managed);
    EXPECT_EQ(tensor.device(), cpu);
    EXPECT_THAT(tensor.read<float>(), ElementsAre(1, 2, 3, 4, 5, 6));
    tensor.write(std::vector<float>(6, 9));
    EXPECT_THAT(values, ElementsAre(0, 9, 9, 9, 9, 9, 9));
    buffer = tensor.buffer();
  }
  EXPECT_EQ(deletions, 0);
  buffer = {};
  EXPECT_EQ(deletions, 1);
}

TEST_F(Dlpack, StridesCountElementsAndMayBeNegative) {
  int64_t strides[] = {-1, 2};
  managed.dl_tensor.strides = strides;
  const tn::Graph graph;
  graph.output("y", graph.input("x", tn::f32, {2, 3}) * 10);
  EXPECT_THAT(compute(graph, cpu, {{"x", tn::from_dlpack(&managed, cpu)}})["y"].read<float>(),
              ElementsAre(10, 30, 50, 0, 20, 40));
}

TEST_F(Dlpack, ScalarsAndEmptyTensors) {
  managed.dl_tensor.ndim = 0;
  EXPECT_THAT(tn::from_dlpack(&managed).read<float>(), ElementsAre(1));
  shape[0] = 0;
  managed.dl_tensor = {nullptr, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape};
  EXPECT_EQ(tn::from_dlpack(tn::to_dlpack(tn::from_dlpack(&managed))).shape(), (tn::Shape{0, 3}));
  EXPECT_EQ(deletions, 2);
}

TEST_F(Dlpack, AnEmptyExportHasNoData) {
  const tn::Tensor empty = tn::Tensor::view(tn::Buffer(cpu, 16), 8, tn::f32, {0});
  DLManagedTensorVersioned* exported = tn::to_dlpack(empty);
  EXPECT_EQ(exported->dl_tensor.data, nullptr);
  exported->deleter(exported);
}

TEST_F(Dlpack, AddressesThatWrapAreRefused) {
  int64_t strides[] = {-(int64_t{1} << 56), 1};
  managed.dl_tensor.strides = strides;
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "overflow", tn::from_dlpack(&managed));
  managed.dl_tensor.strides = nullptr;
  managed.dl_tensor.byte_offset = -8;
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "overflow", tn::from_dlpack(&managed));
}

TEST_F(Dlpack, ReadOnlyMemoryStaysSo) {
  managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  const tn::Tensor tensor = tn::from_dlpack(tn::to_dlpack(tn::from_dlpack(&managed)));
  const tn::Graph graph;
  graph.output("y", graph.fill(tn::f32, {2, 3}, 7));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "read-only", tensor.write(std::vector<float>(6)));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "read-only", tensor.buffer().fill(0, 0, 4));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "read-only",
                 tensor.copy_from(tn::Tensor::zeros(cpu, tn::f32, {2, 3})));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "read-only", compute(graph, cpu, {{"y", tensor}}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "read-only", tn::to_legacy_dlpack(tensor));
  EXPECT_THAT(values, ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST_F(Dlpack, ARefusedImportStaysTheCallers) {
  const auto refused = [&](tn_status status, const char* text, auto change) {
    DLManagedTensorVersioned changed = managed;
    change(changed, changed.dl_tensor);
    EXPECT_REFUSED(status, text, tn::from_dlpack(&changed, cpu));
  };
  refused(TN_UNSUPPORTED, "DLPack 2", [](auto& whole, DLTensor&) { whole.version.major = 2; });
  refused(TN_UNSUPPORTED, "64 bits", [](auto&, DLTensor& tensor) { tensor.dtype.bits = 64; });
  refused(TN_UNSUPPORTED, "device type 7",
          [](auto&, DLTensor& tensor) { tensor.device = {kDLVulkan}; });
  refused(TN_INVALID_ARGUMENT, "on cuda:1, not on cpu", [](auto&, DLTensor& tensor) {
    tensor.device = {kDLCUDA, 1};
  });
  refused(TN_INVALID_ARGUMENT, "rank 9", [](auto&, DLTensor& tensor) { tensor.ndim = 9; });
  refused(TN_INVALID_ARGUMENT, "aligned", [](auto&, DLTensor& tensor) { tensor.byte_offset = 1; });
  EXPECT_EQ(deletions, 0);
}

TEST_F(Dlpack, AnExportOutlivesItsTensor) {
  DLManagedTensor* exported =
      tn::to_legacy_dlpack(tn::Tensor(cpu, tn::i32, {2, 2}, std::vector{1, 2, 3, 4}));
  const DLTensor& theirs = exported->dl_tensor;
  EXPECT_EQ(theirs.device.device_type, kDLCPU);
  EXPECT_EQ(theirs.dtype.code, kDLInt);
  EXPECT_EQ(theirs.dtype.bits, 32);
  EXPECT_THAT(std::vector(theirs.strides, theirs.strides + theirs.ndim), ElementsAre(2, 1));
  EXPECT_EQ(static_cast<int*>(theirs.data)[3], 4);
  EXPECT_THAT(tn::from_dlpack(exported).read<int>(), ElementsAre(1, 2, 3, 4));
}

TEST_F(Dlpack, EveryPlainTypeMakesTheRoundTrip) {
  for (const tn::Type type :
       {tn::f32, tn::f16, tn::bf16, tn::i8, tn::u8, tn::i32, tn::i64, tn::boolean}) {
    EXPECT_EQ(tn::from_dlpack(tn::to_dlpack(tn::Tensor(cpu, type, {3}))).type(), type);
  }
  EXPECT_REFUSED(TN_UNSUPPORTED, "Q8_0", tn::to_dlpack(tn::Tensor(cpu, tn::q8_0, {32})));
}

}  // namespace
}  // namespace tenon::test
