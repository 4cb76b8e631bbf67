// Every family of kernels compiles for every generation of GPU. None of this needs a GPU.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <tenon/tenon.hpp>

namespace {

tn::Value zeros(const tn::Graph& graph, const tn::Device& device, tn::Type type, int64_t rows,
                int64_t columns) {
  const int64_t bytes = rows * columns / tn_type_block_size(type) * tn_type_block_bytes(type);
  return graph.constant(
      tn::Constant(device, type, {rows, columns}, std::vector<char>(bytes).data(), bytes));
}

// The products and attention, in all the variants that a number of tokens can select.
void add_layer(const tn::Graph& graph, const tn::Device& device) {
  const tn::Dim tokens = graph.symbol("tokens", 2048);
  const tn::Value x = graph.input("x", tn::f32, {tokens, 256});
  const tn::Value positions = graph.input("positions", tn::i32, {tokens});
  const tn::Value heads = reshape(
      linear(rms_norm(x, -1, 1e-5), zeros(graph, device, tn::q4_k, 256, 256)), {tokens, 4, 64});
  const tn::Value queries = rope(heads, positions, {.halves = true});
  graph.output("widest tiles", linear(x, zeros(graph, device, tn::q4_k, 8192, 256)));
  const tn::Value cache = graph.input("cache", tn::f16, {2048, 2, 64});
  graph.output("flash", attention(queries, cache, cache, {.causal = true}));
  const tn::Value exact = graph.input("exact", tn::f32, {64, 2, 64});
  graph.output("general", attention(queries, exact, exact));

  const tn::Value few = graph.input("few", tn::f32, {graph.symbol("rows", 16), 256});
  graph.output("gated", silu(linear(few, zeros(graph, device, tn::q6_k, 64, 256))) *
                            linear(few, zeros(graph, device, tn::q6_k, 64, 256)));
  graph.output("sliced", linear(rms_norm(repeat(few, {1, 16}), -1, 1e-5),
                                zeros(graph, device, tn::q4_0, 32, 4096)));
  graph.output("table", linear(few, zeros(graph, device, tn::iq4_nl, 32, 256)));
  graph.output("dense", linear(few, zeros(graph, device, tn::bf16, 48, 256)));
  graph.output("library", relu(linear(graph.input("many", tn::f32, {512, 256}),
                                      zeros(graph, device, tn::f16, 256, 256))));
}

void add_other_ops(const tn::Graph& graph) {
  const tn::Value x = graph.input("matrix", tn::f32, {128, 256});
  const tn::Value line = graph.input("line", tn::f32, {1 << 20});
  graph.output("transposed", transpose(x));
  graph.output("softmax", softmax(x));
  graph.output("columns", sum(x, 0));
  graph.output("pieces", argmax(line));
  graph.output("scan", cumsum(x));
  graph.output("sorted", argsort(line));
  graph.output("scattered", scatter(x, graph.input("indices", tn::i64, {128, 256}), x, 1, true));
  const tn::Value image = graph.input("image", tn::f16, {1, 8, 64, 64});
  graph.output("windows",
               conv(image, graph.input("filters", tn::f16, {32, 8, 3, 3}), {.padding = 1}));
  graph.output("quantized", cast(x, tn::q4_0));
  graph.output("small", matmul(graph.input("left", tn::f32, {8, 128}), x));
}

std::string dumped_sources(const std::filesystem::path& directory) {
  std::string all;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().extension() != ".cu") continue;
    std::ifstream file(entry.path());
    all.append(std::istreambuf_iterator<char>(file), {});
  }
  return all;
}

// A device that leaves its kernels' sources in the directory `dump`.
class Compiling : public testing::Test {
 protected:
  void SetUp() override {
    try {
      runtime.load_plugin(COMPILING_PLUGIN);
    } catch (const tn::Error& error) {
      if (error.status() != TN_UNAVAILABLE) throw;
      GTEST_SKIP() << error.what();
    }
  }

  tn::Device open(const std::string& dump, int capability) const {
    std::filesystem::remove_all(dump);
    std::filesystem::create_directory(dump);
    return tn::Device::open("compiling",
                            "dump=" + dump + ",capability=" + std::to_string(capability), runtime);
  }

  tn::Runtime runtime = tn::Runtime::create({.search = false});
};

TEST_F(Compiling, GroupsThatDifferOnlyInOffsetsShareAKernel) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {41, 8});
  std::vector<tn::Value> rows;
  for (int64_t i = 1; i <= 40; ++i) rows.push_back(tanh(narrow(x, 0, i, 1)));
  graph.output("y", tn::concat(rows, 0));
  const tn::Plan plan(graph, open("kernels-offsets", 80));

  // The first part's offset is 0. Each kernel leaves its source and its code.
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("kernels-offsets"), {}), 2 * 2);
}

TEST_F(Compiling, CachesOfOtherLengthsShareTheirKernels) {
  const tn::Device device = open("kernels-caches", 90);
  const auto files_after_planning = [&](int64_t length) {
    const tn::Graph graph;
    const tn::Value row = graph.input("row", tn::f32, {1, 2, 64});
    const tn::Value position = graph.input("position", tn::i32, {1});
    const tn::Value cache =
        write_rows(graph.state(tn::Tensor(device, tn::f16, {length, 2, 64})), position, row);
    graph.output("seen", attention(row, cache, cache, {.lengths = position + 1}));
    const tn::Plan plan(graph, device);
    return std::distance(std::filesystem::directory_iterator("kernels-caches"), {});
  };
  const auto files = files_after_planning(4096);
  EXPECT_GT(files, 0);
  EXPECT_EQ(files_after_planning(9000), files);
}

class Kernels : public Compiling, public testing::WithParamInterface<int> {};

TEST_P(Kernels, EveryFamilyCompiles) {
  const std::string dump = "kernels-" + std::to_string(GetParam());
  const tn::Device device = open(dump, GetParam());

  const tn::Graph graph;
  add_layer(graph, device);
  add_other_ops(graph);
  const tn::Plan plan(graph, device);

  const std::string sources = dumped_sources(dump);
  for (const char* family : {"map_in_order<",
                             "map_in_tiles<",
                             "reduce_rows<",
                             "reduce_pieces<",
                             "FloatRow<",
                             "IntegerRow<",
                             "GroupRows<",

                             "multiply_tiles<",
                             "FragmentOrder<",
                             "RowMajorOrder",
                             "multiply_general<",
                             "PlainCore<",
                             "TensorCore<",
                             "finish_products<",
                             "FlashAttention<S, 1",
                             "FlashAttention<S, 4",
                             "GeneralAttention<",
                             "scan_by_blocks<",
                             "sort_runs<",
                             "merge_runs<",
                             "by_bids<",
                             "quantize<",
                             " pack<",
                             "unpack<"}) {
    EXPECT_NE(sources.find(family), std::string::npos) << family;
  }
  EXPECT_TRUE(GetParam() != 90 || sources.find("tokens = 128") != std::string::npos);
  // Its rings of dense weights need more than 64 KB.
  EXPECT_EQ(sources.find("HalfRows<") != std::string::npos, GetParam() > 75);
  EXPECT_EQ(sources.find("ranks = 8") != std::string::npos, GetParam() == 90);
  EXPECT_EQ(sources.find("warpgroups = true") != std::string::npos, GetParam() == 90);
  // The assembler says this where it has to make Hopper's asynchronous products wait for each
  // other.
  EXPECT_EQ(sources.find("Potential Performance Loss"), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(Chips, Kernels, testing::Values(75, 80, 89, 90, 120),
                         [](const auto& chip) { return "sm_" + std::to_string(chip.param); });

}  // namespace
