// The rules of the C boundary, which the C++ wrapper hides.
#include <thread>

#include "tests/core/support.h"

namespace {

using CApi = Machine;

TEST_F(CApi, TypesHaveNamesAndSizes) {
  EXPECT_EQ(tn::find_type("q4_k"), TN_Q4_K);
  EXPECT_STREQ(tn_type_name(TN_BF16), "BF16");
  EXPECT_EQ(tn_type_name(0), nullptr);
  EXPECT_EQ(tn_op_name(0), nullptr);
  EXPECT_TRUE(tn::is_quantized(TN_MXFP4));
  EXPECT_FALSE(tn::is_quantized(TN_I8));
  EXPECT_EQ(tn::type_bytes(TN_Q4_K, {3, 512}), 6 * 144U);
  EXPECT_FAILS(TN_NOT_FOUND, "the types are F32, F16", tn::find_type("Q9"));
  EXPECT_STREQ(tn_status_name(TN_INTERNAL_ERROR), "internal error");
  EXPECT_STREQ(tn_status_name(-1), "unknown status");
}

TEST_F(CApi, TheFirstErrorIsPassedAlong) {
  const tn::Graph graph;
  const tn_dim shape[] = {4, 3};
  tn_value* x = tn_graph_input(graph.get(), "x", TN_F32, 2, shape);
  tn_value* y = tn_softmax(tn_add(x, tn_relu(tn_matmul(x, x))), 0);
  EXPECT_EQ(y, nullptr);
  EXPECT_EQ(tn_transpose(x, 0, 5), nullptr);
  EXPECT_EQ(tn_graph_output(graph.get(), "y", y), TN_INVALID_ARGUMENT);
  EXPECT_INVALID("tn_matmul", tn::Plan(graph, cpu));
  tn_graph_clear_error(graph.get());
  EXPECT_EQ(tn_graph_output(graph.get(), "y", x), TN_OK);
}

TEST_F(CApi, AFailedOptionalOperandIsNotTakenForNone) {
  const tn::Graph graph;
  tn_value* q = graph.fill(tn::f32, {1, 1, 32}, 0).get();
  tn_attention_options options{sizeof options, TN_ATTENTION_MASK};
  EXPECT_EQ(tn_attention(q, q, q, &options), nullptr);
  options = {sizeof options, 0, nullptr, q};
  tn_graph_clear_error(graph.get());
  EXPECT_EQ(tn_attention(q, q, q, &options), nullptr);
  EXPECT_INVALID("TN_ATTENTION_MASK", graph.check());
}

TEST_F(CApi, TheLastErrorIsTheThreadsOwnAndSurvivesSuccess) {
  tn_set_error(TN_IO_ERROR, "mine");
  const char* text = tn_last_error();
  std::thread([] { tn_set_error(TN_IO_ERROR, "theirs"); }).join();
  const tn::Graph graph;
  graph.output("y", exp(graph.arange(tn::f32, 2)));
  tn::Plan(graph, {example, cpu}).run();  // the example plugin fails each `supports`
  EXPECT_EQ(tn_last_error(), text);
  tn_set_error(TN_IO_ERROR, text);
  EXPECT_STREQ(tn_last_error(), "mine");
}

TEST_F(CApi, StructsFromALaterVersionWorkUnlessTheyAskForMore) {
  struct {
    tn_plan_options options;
    uint64_t later;
  } request{{sizeof request}, 0};
  const tn::Graph graph;
  const auto create = [&] {
    tn_device* device = cpu.get();
    tn_plan* plan = nullptr;
    tn::check(tn_plan_create(graph.get(), &device, 1, &request.options, &plan));
    tn_plan_release(plan);
  };
  create();
  request.later = 1;
  EXPECT_FAILS(TN_UNSUPPORTED, "later version", create());
  request = {{sizeof request, 64}, 0};
  EXPECT_FAILS(TN_UNSUPPORTED, "flags 64", create());
  request = {};
  EXPECT_INVALID("size 0", create());

  struct {
    tn_device_info info;
    uint64_t later, beyond;
  } reply{{sizeof reply - 8}, 1, 2};
  tn::check(tn_device_describe(cpu.get(), &reply.info));
  EXPECT_STREQ(reply.info.id, "cpu");
  EXPECT_EQ(reply.info.size, sizeof reply - 8);
  EXPECT_EQ(reply.later, 0U);
  EXPECT_EQ(reply.beyond, 2U);
}

TEST_F(CApi, NothingCannotBeConcatenated) {
  const tn::Graph graph;
  tn_value* x = graph.fill(tn::f32, {4}, 0).get();
  EXPECT_EQ(tn_concat(&x, 0, 0), nullptr);
}

}  // namespace
