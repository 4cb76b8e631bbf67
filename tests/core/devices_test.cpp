#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/core/support.h"

namespace {

using Devices = Machine;

TEST_F(Devices, AreListedAndRanked) {
  std::string ids;
  for (const tn_device_info& info : runtime.devices()) ids += std::string(info.id) + " ";
  EXPECT_EQ(ids, "cpu example:0 mock:0 mock:1 ");
  EXPECT_EQ(tn::Device::best({}, runtime), gpu);
  EXPECT_EQ(gpu.runtime(), runtime);
  EXPECT_EQ(example.info().flags, TN_DEVICE_HOST_MEMORY);
}

TEST_F(Devices, SameIdAndOptionsGiveTheSameObject) {
  EXPECT_EQ(tn::Device::open("MOCK", {}, runtime), gpu);
  EXPECT_EQ(tn::Device::open("cpu:0", "", runtime), cpu);
  const tn::Device three = tn::Device::open("cpu", "threads=3", runtime);
  EXPECT_NE(three, cpu);
  EXPECT_EQ(three.property("threads"), 3);
}

TEST_F(Devices, WhatIsNotThereIsAnError) {
  EXPECT_FAILS(TN_NOT_FOUND, "found mock:1", tn::Device::open("mock:2", {}, runtime));
  EXPECT_FAILS(TN_NOT_FOUND, "no plugin has the device", tn::Device::open("", {}, runtime));
  EXPECT_INVALID("thread", tn::Device::open("cpu", "thread=1", runtime));
  EXPECT_FAILS(TN_UNSUPPORTED, "no extension 'x.1'", example.extension<int>("x.1"));
  EXPECT_FAILS(TN_NOT_FOUND, "no property", example.property("threads"));
  EXPECT_INVALID("the stream is of mock:1", tn::Buffer(gpu, 4, {.stream = gpu1.stream()}));
}

TEST_F(Devices, ChildrenKeepParentsAlive) {
  const tn::Tensor tensor = row(gpu, {1, 2});
  const tn::Stream own = gpu1.stream();
  gpu = gpu1 = cpu = example = {};
  runtime = {};
  EXPECT_EQ(tensor.read<float>(), Floats({1, 2}));
  EXPECT_EQ(own.device().id(), "mock:1");
}

TEST_F(Devices, AForkedChildGetsErrorsAndCanOpenItsOwn) {
  const tn::Graph graph;
  graph.output("y", graph.arange(tn::f32, 3));
  tn::Plan plan(graph, cpu);
  tn::Tensor y = plan.run()["y"];
  const pid_t child = fork();
  if (child == 0) {
    bool right = fails_with(
                     [&] {
                       plan.run({{"y", y}});
                     },
                     TN_UNAVAILABLE, "forked") &&
                 fails_with([&] { y.read<float>(); }, TN_UNAVAILABLE, "forked") &&
                 fails_with([&] { gpu.wait(); }, TN_UNAVAILABLE, "forked");
    const tn::Device fresh = tn::Device::open("cpu", {}, runtime);
    plan = {};
    y = {};
    cpu = gpu = {};
    right = right && tn::compute(graph, fresh)["y"].read<float>() == Floats({0, 1, 2});
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Devices, AChildCanOpenOneWhateverOtherThreadsWereDoing) {
  const std::jthread busy([&](const std::stop_token& stop) {
    for (uint32_t count = 0; !stop.stop_requested();)
      tn_runtime_device_count(runtime.get(), &count);
  });
  for (int attempt = 0; attempt < 20; ++attempt) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);  // ends a child that waits for a lock
      _exit(tn::Device::open("example:0", {}, runtime) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
