// Times Tenon's CUDA calls beside the bare driver calls that do the same, in turns.
#include <tenon/cuda.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "plugins/cuda/driver/driver.h"

namespace tenon::bench {
namespace {

namespace cu = tn::cuda;

constexpr const char* saxpy = R"(
extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
})";

struct Repeats {
  int rounds = 201;
  int calls = 200;  // few enough not to fill the driver's queue
};

class Race {
 public:
  explicit Race(const tn::Device& device)
      : device_(device), context_(cu::Context::primary(device)) {
    std::printf("%s; median microseconds a call\n%-34s %10s %10s %12s\n", device.name().c_str(), "",
                "driver", "Tenon", "no context");
  }

  // Tenon is timed twice: with the context current, as the driver needs it, and with none.
  template <class Bare, class Ours>
  void run(const char* name, Bare bare, Ours ours, Repeats repeats = {}) const {
    std::vector<double> times[3];
    for (int round = 0; round < repeats.rounds; ++round) {
      cu::make_current(device_, context_);
      times[0].push_back(time(bare, repeats.calls));
      times[1].push_back(time(ours, repeats.calls));
      cu::make_current(device_, {});
      times[2].push_back(time(ours, repeats.calls));
    }
    std::printf("%-34s %10.3f %10.3f %12.3f\n", name, median(times[0]), median(times[1]),
                median(times[2]));
  }

  template <class Ours>
  void run_alone(const char* name, Ours ours) const {
    std::vector<double> times(21);
    for (double& one : times) one = time(ours, 1);
    std::printf("%-34s %10s %10.3f\n", name, "", median(times));
  }

 private:
  template <class Call>
  double time(Call call, int calls) const {
    device_.wait();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
               .count() /
           calls;
  }

  static double median(std::vector<double> times) {
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  tn::Device device_;
  cu::Context context_;
};

void time_calls() {
  const tn::Device device = tn::Device::open("cuda:0");
  const tn::Stream stream(device), other(device);
  auto* native = static_cast<CUstream>(cu::native(other));
  const auto wait_native = [&] { TN_CU(StreamSynchronize, native); };
  const Race race(device);

  const cu::Kernel kernel(device, cu::Program(saxpy).compile(), "saxpy");
  const tn::Buffer x(device, 256 << 20), y(device, 1024);
  auto* function = static_cast<CUfunction>(kernel.native());
  int n = 0;
  float a = 2;
  CUdeviceptr addresses[] = {cuda::device_pointer(x.address()), cuda::device_pointer(y.address())};
  void* arguments[] = {&n, &a, &addresses[0], &addresses[1]};
  race.run(
      "launch a kernel",
      [&] { TN_CU(LaunchKernel, function, 1, 1, 1, 32, 1, 1, 0, native, arguments, nullptr); },
      [&] {
        kernel.launch({1, 32}, {n, a, x, y}, stream);
      });

  auto* pool = static_cast<CUmemoryPool>(cu::memory(device).info().native);
  const tn::BufferOptions on_stream{.stream = stream};
  race.run(
      "allocate and free 1 MiB",
      [&] {
        CUdeviceptr address = 0;
        TN_CU(MemAllocFromPoolAsync, &address, 1 << 20, pool, native);
        TN_CU(MemFreeAsync, address, native);
      },
      [&] { const tn::Buffer buffer(device, 1 << 20, on_stream); });

  race.run(
      "create, record and free an event",
      [&] {
        CUevent event = nullptr;
        TN_CU(EventCreate, &event, CU_EVENT_DISABLE_TIMING);
        TN_CU(EventRecord, event, native);
        TN_CU(EventDestroy, event);
      },
      [&] { tn::Event(device).record(stream); });

  std::vector<char> host(x.bytes(), 1);
  for (const uint64_t bytes : {uint64_t{16}, uint64_t{16} << 20, x.bytes()}) {
    const Repeats repeats = bytes == 16 ? Repeats{51, 20} : Repeats{7, 1};
    race.run(
        cat("upload ", bytes, " bytes and wait").c_str(),
        [&] {
          TN_CU(MemcpyHtoDAsync, addresses[0], host.data(), bytes, native);
          wait_native();
        },
        [&] { x.write(0, host.data(), bytes); }, repeats);
    race.run(
        cat("download ", bytes, " bytes").c_str(),
        [&] {
          TN_CU(MemcpyDtoHAsync, host.data(), addresses[0], bytes, native);
          wait_native();
        },
        [&] { x.read(0, host.data(), bytes); }, repeats);
  }

  race.run_alone("compile a small kernel", [] { cu::Program(saxpy).compile({.cache = false}); });
  race.run_alone("the same from the cache", [] { cu::Program(saxpy).compile(); });
}

}  // namespace
}  // namespace tenon::bench

int main() try { tenon::bench::time_calls(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
