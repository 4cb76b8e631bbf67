#include "tests/cpu/support.h"

namespace tenon::cpu_tests {
namespace {

// Two matrices, each with a part of a panel and a part of a chunk.
const tn::Shape ragged{2, 37, 768};
constexpr int64_t ragged_count = 2 * 37 * 768;

TEST(CpuConstants, GiveBackEveryBit) {
  const tn::Device device = tn::Device::open("cpu");
  std::minstd_rand random(1);
  for (const TypeInfo& info : type_table) {
    for (const tn::Shape& shape :
         {ragged, tn::Shape{256}, tn::Shape{64, 1024}, tn::Shape{0, 256}}) {
      std::vector<u8> bytes(tn::type_bytes(info.type, shape));
      for (u8& byte : bytes) byte = random() >> 8;
      EXPECT_EQ(tn::Constant(device, info.type, shape, bytes).read<u8>(), bytes) << info.name;
    }
  }
}

TEST(CpuConstants, DecodeExactlyWhetherPackedOrNot) {
  const tn::Device device = tn::Device::open("cpu");
  for (const tn::Type type : quantized_types()) {
    SCOPED_TRACE(tn::type_name(type));
    const RandomBlocks weights(type, ragged_count);
    const tn::Graph packed, plain;
    EXPECT_EQ(
        evaluate(cast(constant(packed, device, type, ragged, weights.bytes), tn::f32), device),
        weights.values);
    EXPECT_EQ(evaluate(cast(plain.input("w", type, ragged), tn::f32), device,
                       {{"w", tn::Tensor(device, type, ragged, weights.bytes)}}),
              weights.values);
  }
}

TEST(CpuConstants, GatherRowsFromPanels) {
  const tn::Device device = tn::Device::open("cpu");
  const std::vector<int32_t> rows{73, 0, 31, 32, 73};
  for (const tn::Type type : quantized_types()) {
    const RandomBlocks table(type, ragged_count);
    Floats expected;
    for (const int32_t row : rows)
      expected.insert(expected.end(), &table.values[row * 768], &table.values[row * 768] + 768);
    const tn::Graph graph;
    const tn::Value gathered = gather(constant(graph, device, type, {74, 768}, table.bytes),
                                      constant(graph, device, tn::i32, {5}, rows));
    EXPECT_EQ(evaluate(gathered, device), expected) << tn::type_name(type);
  }
}

TEST(CpuConstants, EveryTargetEncodesTheSameBytes) {
  const Floats values = random_floats(4 * 512, 1);
  for (const tn::Type type : quantized_types()) {
    std::vector<u8> first;
    on_each_target([&](const tn::Device& device) {
      const tn::Graph graph;
      graph.output("blocks", quantize(constant(graph, device, tn::f32, {4, 512}, values), type));
      const std::vector<u8> bytes = tn::compute(graph, device)["blocks"].read<u8>();
      if (first.empty()) first = bytes;
      EXPECT_EQ(bytes, first) << tn::type_name(type);
    });
  }
}

}  // namespace
}  // namespace tenon::cpu_tests
