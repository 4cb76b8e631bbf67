// What the CUDA tests share.
#pragma once

#include <tenon/cuda.hpp>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "plugins/cuda/driver/driver.h"
#include "tests/cuda/refusal.h"

namespace tenon::test {

namespace fs = std::filesystem;
namespace cu = tn::cuda;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

// Each test has a folder, and in it a cache, of its own.
class InFolder : public testing::Test {
 protected:
  InFolder() {
    std::string pattern = fs::temp_directory_path() / "tenon-XXXXXX";
    folder = mkdtemp(pattern.data());
    setenv("TENON_CACHE_DIR", (folder / "cache").c_str(), 1);
  }
  ~InFolder() override { fs::remove_all(folder); }

  std::string write(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }
  static std::string contents(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  // Runs `body` in a new process, in which CUDA has not started and may be ruined.
  void in_fresh_process(const std::function<void()>& body) const {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto run = [&] {
      body();
      const testing::TestResult& result =
          *testing::UnitTest::GetInstance()->current_test_info()->result();
      for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
      fs::remove_all(folder);
      std::exit(result.Failed() ? 1 : 0);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), testing::Eq(""));
  }

  fs::path folder;
};

inline std::string why_no_gpu() {
  uint32_t count = 0;
  return tn_cuda_gpu_count(nullptr, &count) == TN_OK ? "" : tn_last_error();
}

class OnGpu : public InFolder {
 protected:
  void SetUp() override {
    if (const std::string reason = why_no_gpu(); !reason.empty()) GTEST_SKIP() << reason;
    device = gpu.open();
    stream = tn::Stream(device);
  }

  // `source` is the rest of a kernel's definition, after its name.
  cu::Kernel kernel(const std::string& source, const std::string& before = "") const {
    return {device, cu::Program(before + "\nextern \"C\" __global__ void k" + source).compile(),
            "k"};
  }

  // Keeps the stream busy for about 50 ms.
  void stall(const tn::Stream& on) {
    if (!spin_) spin_ = kernel("() { for (long long t = clock64(); clock64() - t < 100000000;); }");
    spin_.launch({1, 1}, {}, on);
  }

  tn::Tensor ints(int64_t count) const { return tn::Tensor::zeros(device, tn::i32, {count}); }
  tn::Tensor floats(const std::vector<float>& values) const {
    return {device, tn::f32, {std::ssize(values)}, values};
  }

  CUcontext primary() const {
    return static_cast<CUcontext>(cu::Context::primary(device).native());
  }
  static CUcontext current() {
    CUcontext context = nullptr;
    TN_CU(CtxGetCurrent, &context);
    return context;
  }

  const cu::Gpu gpu{0};
  tn::Device device;
  tn::Stream stream;

 private:
  cu::Kernel spin_;
};

inline constexpr const char* saxpy_source = R"(
template <class T> __global__ void saxpy(int n, T a, const T* x, T* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
})";

inline constexpr const char* empty_source = "extern \"C\" __global__ void k() {}";

// Stores the square root of 9, which it takes from libdevice.
inline constexpr const char* root_nvvm = R"(
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
declare float @__nv_sqrtf(float)
define void @root(float* %out) {
  %root = call float @__nv_sqrtf(float 9.0)
  store float %root, float* %out
  ret void
}
@llvm.used = appending global [1 x i8*] [i8* bitcast (void (float*)* @root to i8*)], section "llvm.metadata"
!nvvm.annotations = !{!0}
!0 = !{void (float*)* @root, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
)";

inline constexpr const char* caller_source =
    "__device__ int triple(int); extern \"C\" __global__ void caller(int* p) { *p = triple(14); }";
inline constexpr const char* callee_source = "__device__ int triple(int x) { return 3 * x; }";

}  // namespace tenon::test
