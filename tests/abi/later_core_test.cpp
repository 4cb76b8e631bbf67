// Today's plugins, and one from 1.0, under the core of the made-up later version. The test plays
// that core: its structs are all longer, and it asks for what no plugin knows yet.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <tenon/plugin.h>

#include <array>

namespace {

const tn_host later_host{.size = sizeof(tn_host),
                         .abi_version = TN_ABI_VERSION,
                         .fail = tn_set_error,
                         .log = [](tn_log_level, const char*) {},
                         .last_error = tn_last_error,
                         .op_name = [](tn_op) { return "op"; },
                         .type_name = [](tn_type) { return "type"; },
                         .type_block_size = tn_type_block_size,
                         .type_block_bytes = tn_type_block_bytes,
                         .later = UINT64_MAX};

// Its part copies an input to an output.
class LaterCore : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    void* open = dlsym(dlopen(GetParam(), RTLD_NOW | RTLD_LOCAL), "tn_plugin_open");
    ASSERT_NE(open, nullptr);
    ASSERT_EQ(reinterpret_cast<decltype(&tn_plugin_open)>(open)(&later_host, &plugin), TN_OK);
    uint32_t count = 0;
    ASSERT_EQ(plugin->device_count(plugin->backend, &count), TN_OK);
    ASSERT_EQ(plugin->device_open(plugin->backend, 0, "", &device), TN_OK);
  }
  void TearDown() override {
    if (plan != nullptr) plugin->plan_destroy(plan);
    if (device != nullptr) plugin->device_close(device);
    if (plugin != nullptr) plugin->close(plugin->backend);
  }

  tn_node node(tn_op op, uint32_t index) const {
    return {.size = sizeof(tn_node),
            .op = op,
            .type = TN_F32,
            .rank = 1,
            .shape = &length,
            .input_count = index,
            .inputs = nodes.data(),
            .name = "",
            .index = index,
            .slot = index,
            .later = UINT64_MAX};
  }

  const tn_plugin* plugin = nullptr;
  void* device = nullptr;
  void* plan = nullptr;
  uint64_t arena_bytes = 0;
  const tn_dim length = 4;
  const std::array<const tn_node*, 2> nodes{&input, &output};
  tn_node input = node(TN_OP_INPUT, 0);
  tn_node output = node(TN_OP_OUTPUT, 1);
  tn_part part{.size = sizeof part,
               .nodes = nodes.data(),
               .node_count = 2,
               .slot_count = 2,
               .later = UINT64_MAX};
};

TEST_P(LaterCore, RunsAPartWhoseStructsAreLonger) {
  EXPECT_FALSE(TN_HAS_FIELD(tn_plugin, plugin, later));
  tn_device_info info{sizeof info};
  ASSERT_EQ(plugin->device_describe(plugin->backend, 0, &info), TN_OK);
  EXPECT_NE(info.name, nullptr);
  EXPECT_EQ(info.later, 0U);

  ASSERT_EQ(plugin->supports(device, &output), TN_OK);
  ASSERT_EQ(plugin->plan_create(device, &part, &plan, &arena_bytes), TN_OK) << tn_last_error();
  alignas(256) std::array<char, 4096> arena{};
  ASSERT_LE(arena_bytes, arena.size());
  alignas(16) std::array<float, 4> x{1, 2, 3, 4}, y{};
  void* const addresses[] = {x.data(), y.data()};
  const tn_run run{
      .size = sizeof run, .addresses = addresses, .arena = arena.data(), .later = UINT64_MAX};
  ASSERT_EQ(plugin->plan_run(plan, &run, nullptr), TN_OK);
  EXPECT_EQ(y, x);
}

TEST_P(LaterCore, IsRefusedANewOp) {
  output.op = TN_LATER;
  EXPECT_EQ(plugin->supports(device, &output), TN_UNSUPPORTED);
}

TEST_P(LaterCore, IsRefusedANewType) {
  input.type = output.type = TN_LATER;
  EXPECT_EQ(plugin->supports(device, &output), TN_UNSUPPORTED);
}

TEST_P(LaterCore, IsRefusedANewAttribute) {
  const tn_attr attr{TN_LATER, 1, &length};
  output.attrs = &attr;
  output.attr_count = 1;
  EXPECT_EQ(plugin->supports(device, &output), TN_UNSUPPORTED);
}

// The tag is known, but this op has never had it.
TEST_P(LaterCore, IsRefusedAnOldAttributeOnAnotherOp) {
  const tn_attr attr{TN_ATTR_SCALE, 0, nullptr, 2};
  output.attrs = &attr;
  output.attr_count = 1;
  EXPECT_EQ(plugin->supports(device, &output), TN_UNSUPPORTED);
}

TEST_P(LaterCore, IsRefusedANewFlag) {
  part.flags = TN_LATER;
  EXPECT_EQ(plugin->plan_create(device, &part, &plan, &arena_bytes), TN_UNSUPPORTED);
}

TEST_P(LaterCore, IsRefusedANewKindOfMemory) {
  if (plugin->allocate == nullptr) GTEST_SKIP() << "this plugin leaves memory to the core";
  void *memory = nullptr, *address = nullptr;
  EXPECT_EQ(plugin->allocate(device, TN_LATER, 8, nullptr, &memory, &address), TN_UNSUPPORTED);
}

std::string plugin_name(const testing::TestParamInfo<const char*>& info) {
  return std::array{"cpu", "example", "frozen"}[info.index];
}

INSTANTIATE_TEST_SUITE_P(, LaterCore, testing::Values(CPU_PLUGIN, EXAMPLE_PLUGIN, FROZEN_PLUGIN),
                         plugin_name);

}  // namespace
