// Streams and events, and the rule that queued work keeps what it needs.
#include <future>

#include "tests/core/support.h"

namespace {

using Streams = Machine;

tn::Plan doubling(const tn::Device& device) {
  const tn::Graph graph;
  graph.output("y", graph.input("x", tn::f32, {2}) * 2);
  return {graph, device};
}

TEST_F(Streams, EventsOrderTwoStreams) {
  const tn::Stream first(gpu), second(gpu);
  const tn::Event event(gpu);
  const tn::Tensor a(gpu, tn::f32, {2}), b(gpu, tn::f32, {2});
  const Floats data{1, 2};
  EXPECT_TRUE(event.reached());
  a.write(data, first);
  event.record(first);
  EXPECT_FALSE(event.reached());
  second.wait(event);
  b.copy_from(a, second);
  second.wait();
  EXPECT_TRUE(event.reached());
  EXPECT_EQ(b.read<float>(), data);

  a.write(data, first);
  event.record(first);
  cpu.stream().wait(event);
  EXPECT_TRUE(event.reached());
}

TEST_F(Streams, TheCoreTimesEventsForAPluginWithout) {
  const tn::Event start(example, {.timing = true}), end(example, {.timing = true}), plain(example);
  EXPECT_INVALID("recorded", end.seconds_since(start));
  start.record();
  end.record();
  plain.record();
  EXPECT_GE(end.seconds_since(start), 0);
  EXPECT_LE(start.seconds_since(end), 0);
  EXPECT_INVALID("TN_EVENT_TIMING", plain.seconds_since(start));
  EXPECT_INVALID("the stream is of", plain.record(gpu.stream()));
}

TEST_F(Streams, ABufferOnOneStreamCostsNoEventAndNoWait) {
  const tn::Stream stream(gpu);
  const int64_t before = mock.events_recorded + mock.waits;
  tn::Buffer(gpu, 1024, {.stream = stream}).fill(0, 1, 1024, stream);
  EXPECT_EQ(mock.events_recorded + mock.waits, before);
  EXPECT_EQ(mock.live_bytes, 1024);
  stream.wait();
  EXPECT_EQ(mock.live_bytes, 0);
}

TEST_F(Streams, QueuedRunsCostNoEventAndNoWait) {
  const tn::Plan plan = doubling(gpu);
  const tn::Stream stream(gpu);
  const tn::Tensor x = row(gpu, {1, 2});
  const tn::Tensor y = plan.run({{"x", x}})["y"];
  const int64_t before = mock.events_recorded + mock.waits;
  for (int i = 0; i < 3; ++i)
    plan.run({{"x", i % 2 == 0 ? x : y}, {"y", i % 2 == 0 ? y : x}}, stream);
  EXPECT_EQ(mock.events_recorded + mock.waits, before);
  stream.wait();
  EXPECT_EQ(y.read<float>(), Floats({8, 16}));
}

TEST_F(Streams, ReleaseIsOrderedAfterEveryStreamThatUsedTheBuffer) {
  const tn::Tensor a(gpu, tn::f32, {2}), b(gpu, tn::f32, {2});
  const tn::Stream last(gpu);
  {
    const tn::Tensor source = row(gpu, {3, 4});
    a.copy_from(source, tn::Stream(gpu));
    b.copy_from(source, last);
  }
  last.wait();
  EXPECT_EQ(a.read<float>(), Floats({3, 4}));
  EXPECT_EQ(b.read<float>(), Floats({3, 4}));
}

TEST_F(Streams, QueuedWorkOutlivesAllOfItsHandles) {
  const tn::Tensor y(gpu, tn::f32, {2});
  doubling(gpu).run({{"x", row(cpu, {1, 2})}, {"y", y}}, tn::Stream(gpu));
  gpu.wait();
  EXPECT_EQ(y.read<float>(), Floats({2, 4}));
}

TEST_F(Streams, BorrowedMemoryGoesBackAfterItsWork) {
  Floats data{5, 6};
  const tn::Buffer target(gpu, 8);
  const tn_release_fn spoil = [](void* owner) { *static_cast<Floats*>(owner) = {0, 0}; };
  target.copy_from(0, tn::Buffer::wrap(cpu, data.data(), 8, spoil, &data), 0, 8, gpu.stream());
  EXPECT_EQ(data, Floats({0, 0}));
  EXPECT_EQ(tn::Tensor::view(target, 0, tn::f32, {2}).read<float>(), Floats({5, 6}));

  target.copy_from(0, tn::Buffer::wrap(cpu, data.data(), 8), 0, 8, gpu.stream());
  data = {7, 8};
  EXPECT_EQ(tn::Tensor::view(target, 0, tn::f32, {2}).read<float>(), Floats({0, 0}));
}

TEST_F(Streams, ReleasedStreamsDoNotPileUp) {
  const tn::Buffer buffer(gpu, 8);
  for (int i = 0; i < 1000; ++i) {
    const tn::Stream stream(gpu);
    buffer.fill(0, 1, 8, stream);
    stream.wait();
  }
  EXPECT_LT(mock.live_objects, 40);
}

TEST_F(Streams, AFailureComesOnceAtTheNextWait) {
  const tn::Graph graph;
  graph.output("y", gather(graph.arange(tn::f32, 4), graph.input("i", tn::i32, {1})));
  const tn::Tensor index(gpu, tn::i32, {1}, Ints{4});
  const tn::Stream stream(gpu);
  tn::Plan(graph, gpu)
      .run({{"i", index}}, stream);  // the plan's release waits, and must not lose it
  EXPECT_FAILS(TN_OUT_OF_RANGE, "queued work failed", stream.wait());
  stream.wait();
}

TEST_F(Streams, ThreadsWithoutAStreamGetTheirOwnFailures) {
  const auto failures = [&](int32_t index) {
    const tn::Graph graph;
    graph.output("y", gather(graph.arange(tn::f32, 4), graph.fill(tn::i32, {1}, index)));
    const tn::Plan plan(graph, gpu);
    const tn::Tensor y(gpu, tn::f32, {1});
    const tn_binding binding{"y", y.get()};
    int count = 0;
    for (int run = 0; run < 3000; ++run)
      count += tn_plan_run(plan.get(), &binding, 1, nullptr) != TN_OK ? 1 : 0;
    return count;
  };
  auto innocent = std::async(std::launch::async, failures, 0);
  EXPECT_EQ(failures(4), 3000);
  EXPECT_EQ(innocent.get(), 0);
}

TEST_F(Streams, ARecordingOwnsWhatItsWorkNeeds) {
  const tn::Stream stream(gpu);
  const tn::Tensor y(gpu, tn::f32, {2});
  {
    const tn::Plan plan = doubling(gpu);
    const tn::Tensor x = row(gpu, {1, 2});
    const tn::Buffer earlier(gpu, 8, {.stream = stream});
    const tn::Tensor pinned =
        tn::Tensor::view({gpu, 8, {.kind = TN_MEMORY_PINNED}}, 0, tn::f32, {2});
    plan.run({{"x", y}}, stream);
    mock.begin_capture(stream.get());
    plan.run({{"x", x}, {"y", y}}, stream);
    EXPECT_FAILS(TN_UNSUPPORTED, "capture", pinned.write(Floats{1, 2}, stream));
  }
  mock.end_capture(stream.get());
  gpu.wait();
  mock.replay();
  EXPECT_EQ(y.read<float>(), Floats({2, 4}));
  mock.drop_recording();
}

}  // namespace
