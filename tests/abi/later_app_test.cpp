// An app and a plugin from the made-up later version, where they need more than today's core has.
#include <gmock/gmock.h>

#include <tenon/cuda.h>
#include <tenon/formats.h>
#include <tenon/tenon.hpp>

namespace {

using testing::HasSubstr;

// Whether a call was refused as unsupported, with a message that has these words.
testing::AssertionResult refused(tn_status status, const std::string& words) {
  const std::string message = tn_last_error();
  if (status == TN_UNSUPPORTED && message.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << tn_status_name(status) << ": " << message;
}

template <class Request>
Request with_later_field(Request request = {}) {
  request.size = sizeof request;
  request.later = 1;
  return request;
}

class LaterApp : public testing::Test {
 protected:
  tn_status status_of(const tn_value* value) const {
    EXPECT_EQ(value, nullptr);
    const tn_status status = tn_graph_check(graph.get());
    tn_graph_clear_error(graph.get());
    return status;
  }

  const tn::Device device = tn::Device::open("cpu");
  tn_device* const cpu = device.get();
  const tn::Graph graph;
  tn_value* const x = graph.fill(tn::f32, {1, 2, 2}, 1).get();
  tn_value* const position = graph.fill(tn::i32, {}, 0).get();
  tn_runtime* runtime = nullptr;
  tn_plan* plan = nullptr;
  tn_tensor* tensor = nullptr;
  tn_buffer* buffer = nullptr;
};

TEST_F(LaterApp, SeesAnOlderCoreOfItsMajorVersion) {
  EXPECT_EQ(TN_ABI_MAJOR_OF(tn_abi_version()), TN_ABI_MAJOR);
  EXPECT_LT(tn_abi_version(), TN_ABI_VERSION);
}

TEST_F(LaterApp, GetsZerosInNewFieldsAndNothingPastThem) {
  struct {
    tn_device_info info = with_later_field<tn_device_info>();
    uint64_t after = 7;
  } reply;
  ASSERT_EQ(tn_device_describe(cpu, &reply.info), TN_OK);
  EXPECT_STREQ(reply.info.id, "cpu");
  EXPECT_EQ(reply.info.size, sizeof reply.info);
  EXPECT_EQ(reply.info.later, 0U);
  EXPECT_EQ(reply.after, 7U);
}

TEST_F(LaterApp, CanTellThatAStructOfTheCoresLacksANewField) {
  graph.output("y", -tn::Value(x));
  const tn::Tensor y(device, tn::f32, {1, 2, 2});
  const tn_binding binding{"y", y.get(), 0};
  int old_reports = 0;
  const auto count = [](void* reports, const tn_group_profile* group) {
    *static_cast<int*>(reports) += TN_HAS_FIELD(tn_group_profile, group, seconds) &&
                                   !TN_HAS_FIELD(tn_group_profile, group, later);
  };
  ASSERT_EQ(tn_plan_profile(tn::Plan(graph, device).get(), &binding, 1, count, &old_reports),
            TN_OK);
  EXPECT_EQ(old_reports, 1);
}

TEST_F(LaterApp, IsRefusedEachNewFieldThatItSets) {
  const char* const words = "sets a field from a later version";
  const auto searching = with_later_field<tn_runtime_options>();
  EXPECT_TRUE(refused(tn_runtime_create(&searching, &runtime), words));
  const auto planning = with_later_field<tn_plan_options>();
  EXPECT_TRUE(refused(tn_plan_create(graph.get(), &cpu, 1, &planning, &plan), words));
  const auto spec = with_later_field<tn_tensor_spec>({.type = TN_F32});
  const tn_tensor_spec* const specs[] = {&spec};
  EXPECT_TRUE(refused(tn_tensor_create_set(cpu, specs, 1, &tensor), words));

  const auto attending = with_later_field<tn_attention_options>();
  EXPECT_TRUE(refused(status_of(tn_attention(x, x, x, &attending)), words));
  const auto turning = with_later_field<tn_rope_options>();
  EXPECT_TRUE(refused(status_of(tn_rope(x, position, &turning)), words));
  const auto sliding = with_later_field<tn_window_options>();
  EXPECT_TRUE(refused(status_of(tn_conv(x, x, &sliding)), words));
  const auto custom = with_later_field<tn_custom_op>({.type = TN_F32, .device = cpu});
  EXPECT_TRUE(refused(status_of(tn_custom(graph.get(), &custom, &x, 1)), words));

  tn_writer* writer = nullptr;
  const auto writing = with_later_field<tn_writer_options>();
  EXPECT_TRUE(refused(tn_writer_create("later.gguf", &writing, &writer), words));
}

TEST_F(LaterApp, IsRefusedEachNewFlagAndConstantByItsNumber) {
  const std::string number = std::to_string(TN_LATER);
  const tn_runtime_options searching{sizeof searching, TN_LATER};
  EXPECT_TRUE(refused(tn_runtime_create(&searching, &runtime), number));
  const tn_plan_options planning{sizeof planning, TN_LATER};
  EXPECT_TRUE(refused(tn_plan_create(graph.get(), &cpu, 1, &planning, &plan), number));
  tn_event* event = nullptr;
  EXPECT_TRUE(refused(tn_event_create(cpu, TN_LATER, &event), number));
  EXPECT_TRUE(refused(tn_buffer_wrap(cpu, &event, 8, TN_LATER, nullptr, nullptr, &buffer), number));
  EXPECT_TRUE(refused(tn_buffer_create(cpu, TN_LATER, 8, nullptr, &buffer), number));
  EXPECT_TRUE(refused(tn_tensor_create(cpu, TN_LATER, 0, nullptr, &tensor), number));
  const char* text = nullptr;
  EXPECT_TRUE(refused(tn_plan_explain(tn::Plan(graph, device).get(), TN_LATER, &text), number));

  const tn_attention_options attending{sizeof attending, TN_LATER};
  EXPECT_TRUE(refused(status_of(tn_attention(x, x, x, &attending)), number));
  const tn_rope_options turning{sizeof turning, TN_LATER};
  EXPECT_TRUE(refused(status_of(tn_rope(x, position, &turning)), number));
  EXPECT_TRUE(refused(status_of(tn_cast(x, TN_LATER)), number));
  EXPECT_TRUE(refused(status_of(tn_resize(x, 4, 4, TN_LATER)), number));

  EXPECT_EQ(tn_op_name(TN_LATER), nullptr);
  EXPECT_EQ(tn_type_name(TN_LATER), nullptr);
  EXPECT_NE(tn_status_name(TN_LATER), nullptr);
}

TEST_F(LaterApp, IsRefusedANewExtensionByItsName) {
  const void* table = nullptr;
  EXPECT_TRUE(refused(tn_device_extension(cpu, "tenon.later.1", &table), "tenon.later.1"));
}

TEST_F(LaterApp, IsRefusedACudaCallThatThePluginsTableLacks) {
  const tn::Runtime older = tn::Runtime::create({.search = false});
  older.load_plugin(OLD_CUDA_PLUGIN);
  uint32_t count = 0;
  EXPECT_TRUE(refused(tn_cuda_gpu_count(older.get(), &count),
                      "tn_cuda_gpu_count: the CUDA plugin is older than this call"));
}

TEST(LaterPlugin, ThatNeedsMoreIsOnTheLoadReportAndTheRestWork) {
  const tn::Runtime runtime = tn::Runtime::create();
  EXPECT_TRUE(refused(tn_runtime_load_plugin(runtime.get(), NEEDY_PLUGIN), "needs Tenon 1.99"));
  EXPECT_THAT(runtime.plugins().back().reason, HasSubstr("needy needs Tenon 1.99"));
  EXPECT_EQ(tn::Device::open("cpu", {}, runtime).id(), "cpu");
}

}  // namespace
