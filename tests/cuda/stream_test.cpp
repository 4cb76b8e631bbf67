// Streams and events.
#include <thread>

#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

using Streams = OnGpu;

TEST_F(Streams, HaveTheirOptions) {
  const int highest = cu::Context::primary(device).info().highest_priority;
  ASSERT_LT(highest, 0);
  const tn_cuda_stream_info urgent =
      cu::info(cu::create_stream(device, {.priority = -1000, .blocking = true}));
  EXPECT_EQ(urgent.priority, highest);
  EXPECT_TRUE(urgent.blocking);
  EXPECT_EQ(cu::info(stream).priority, 0);
  EXPECT_FALSE(cu::info(stream).blocking);
}

TEST_F(Streams, TheDefaultOneFollowsTheSetting) {
  EXPECT_EQ(cu::native(cu::default_stream(device)), CU_STREAM_LEGACY);
  const tn::Tensor value = ints(1);
  stall(cu::create_stream(device, {.blocking = true}));
  cu::fill(cu::default_stream(device), value.buffer(), 5);
  cu::default_stream(device).wait();
  EXPECT_THAT(value.read<int>(), ElementsAre(5));

  const tn::Stream own = cu::default_stream(gpu.open("default_stream=per-thread"));
  EXPECT_EQ(cu::native(own), CU_STREAM_PER_THREAD);
  std::atomic<bool> done = false;
  const auto slow = [&] {
    usleep(50000);
    done = true;
  };
  cu::call(own, &slow);
  std::thread([&] { own.wait(); }).join();
  EXPECT_TRUE(done);
}

TEST_F(Streams, AForeignOneKeepsItsOwnerAlive) {
  const tn::Tensor value = ints(1);
  int releases = 0;
  tn::Stream wrapped = cu::wrap_stream(device, cu::native(stream), count_release, &releases);
  stall(stream);
  cu::fill(stream, value.buffer(), 5);
  wrapped.wait();
  EXPECT_THAT(value.read<int>(), ElementsAre(5));
  EXPECT_EQ(releases, 0);
  wrapped = {};
  EXPECT_EQ(releases, 1);
}

TEST_F(Streams, HostCallsRunInOrder) {
  const tn::Buffer shared(device, sizeof(int), {.kind = TN_MEMORY_PINNED});
  int* value = static_cast<int*>(shared.address());
  *value = 1;
  const cu::Kernel times_ten = kernel("(int* p) { *p *= 10; }");
  const auto add_two = [&] { *value += 2; };
  stall(stream);
  times_ten.launch({1, 1}, {shared}, stream);
  cu::call(stream, &add_two);
  times_ten.launch({1, 1}, {shared}, stream);
  stream.wait();
  EXPECT_EQ(*value, 120);
}

TEST_F(Streams, EventsOrderAndTimeThem) {
  const tn::Event start(device, {.timing = true}), end(device, {.timing = true, .blocking = true});
  const tn::Tensor value = ints(1);
  const cu::Kernel twice = kernel("(int* p) { *p *= 2; }");
  const tn::Stream other(device);
  EXPECT_TRUE(end.reached());
  start.record(stream);
  stall(stream);
  cu::fill(stream, value.buffer(), 21);
  end.record(stream);
  EXPECT_FALSE(end.reached());
  other.wait(cu::wrap_event(device, cu::native(end)));
  twice.launch({1, 1}, {value}, other);
  other.wait();
  EXPECT_TRUE(end.reached());
  EXPECT_THAT(value.read<int>(), ElementsAre(42));
  EXPECT_GT(end.seconds_since(start), 0.02);  // 10^8 cycles, at no more than 5 GHz

  // An event in a released one's place starts afresh.
  stall(stream);
  tn::Event(device).record(stream);
  const tn::Event fresh(device);
  EXPECT_TRUE(fresh.reached());
  EXPECT_EQ(cuda::driver().EventQuery(static_cast<CUevent>(cu::native(fresh))), CUDA_SUCCESS);
}

TEST_F(Streams, AnEventCrossesProcesses) {
  // The second process runs this test again from its start, and finds the folder of the first.
  if (const char* shared = std::getenv("TENON_TEST_SHARED")) {
    return in_fresh_process([&] {
      tn_cuda_event_token token{};
      contents(fs::path(shared) / "token").copy(reinterpret_cast<char*>(token.bytes), sizeof token);
      const tn::Event event = cu::import_event(device, token);
      EXPECT_FALSE(event.reached());
      std::ofstream(fs::path(shared) / "go") << "";
      event.wait();
      EXPECT_TRUE(fs::exists(fs::path(shared) / "done"));
    });
  }
  const cu::SharedEvent event = cu::create_shared_event(device);
  write("token", {std::begin(event.token.bytes), std::end(event.token.bytes)});
  const auto hold = [&] {
    while (!fs::exists(folder / "go")) usleep(1000);
    usleep(20000);
    write("done", "");
  };
  cu::call(stream, &hold);
  event.event.record(stream);
  setenv("TENON_TEST_SHARED", folder.c_str(), 1);
  in_fresh_process({});
  unsetenv("TENON_TEST_SHARED");
  write("go", "");
  stream.wait();
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "names no event", cu::import_event(device, event.token));
}

TEST_F(Streams, ThreadsWorkAtOnce) {
  const cu::Kernel add = kernel("(int* p, int n) { *p += n; }");
  std::vector<std::thread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      for (int round = 0; round < 50; ++round) {
        const tn::Stream own(device);
        const tn::Buffer buffer(device, sizeof(int), {.stream = own});
        const cu::Builder builder(device);
        add.launch({1, 1}, {buffer, id}, builder.stream());
        cu::fill(own, buffer, round);
        cu::Graph(builder).launch(own);
        int sum = 0;
        buffer.read(0, &sum, sizeof sum, own);
        own.wait();
        EXPECT_EQ(sum, round + id);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace tenon::test
