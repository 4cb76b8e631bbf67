// `tenon devices` and `tenon compile`.
#include <sys/wait.h>

#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

class CudaCommands : public InFolder {
 protected:
  // Returns the exit code, and leaves stdout and stderr in `output`.
  int tenon(const std::string& arguments, const std::string& environment = "") {
    const int status = std::system(cat("cd ", folder, " && ", environment, " '" TENON_COMMAND "' ",
                                       arguments, " > output 2>&1")
                                       .c_str());
    output = contents(folder / "output");
    return WEXITSTATUS(status);
  }

  std::string output;
};

TEST_F(CudaCommands, DevicesListsTheCpuAndSaysWhyNoGpu) {
  ASSERT_EQ(tenon("devices --json", "CUDA_VISIBLE_DEVICES="), 0);
  EXPECT_THAT(output, testing::ContainsRegex("\"id\": ?\"cpu\""));
  EXPECT_THAT(output, testing::ContainsRegex("\"reason\": ?\"[^\"]*NVIDIA driver"));
}

TEST_F(CudaCommands, DevicesKeepsALongIdApartFromItsName) {
  ASSERT_EQ(tenon("devices", "TENON_PLUGIN_PATH='" EXAMPLE_PLUGIN_DIR "'"), 0);
  EXPECT_THAT(output, HasSubstr("  example:0  Example device in plain C\n"));
}

TEST_F(CudaCommands, DevicesShowsWhatNvmlReads) {
  ASSERT_EQ(tenon("devices -v", "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD='" MOCK_DRIVER
                                ":" MOCK_NVML "'"),
            0);
  EXPECT_THAT(output, HasSubstr("cuda:1  Mock GPU"));
  EXPECT_THAT(output, testing::ContainsRegex("temperature +50 C"));
  EXPECT_THAT(output, testing::Not(HasSubstr("power")));
}

TEST_F(CudaCommands, CompileMakesWhatTheSuffixSays) {
  write("n.h", "#define N 4321\r\n");
  write("k.cu", std::string("\xef\xbb\xbf#include \"n.h\"\r\n__device__ int n = N + M;\r\n") +
                    saxpy_source);
  ASSERT_EQ(tenon("compile k.cu --arch sm_90 -DM=1 --name 'saxpy<float>' -o k.PTX"), 0) << output;
  EXPECT_EQ(output, "saxpy<float>\t_Z5saxpyIfEviT_PKS0_PS0_\n");
  EXPECT_THAT(contents(folder / "k.PTX"), HasSubstr("4322"));
  ASSERT_EQ(tenon("compile k.PTX --arch sm_90 --target cubin -o k.bin"), 0) << output;
  EXPECT_EQ(cu::Code::from_file((folder / "k.bin").string()).kind(), TN_CUDA_CODE_CUBIN);
}

TEST_F(CudaCommands, CompileLinksSeveralFiles) {
  write("caller.cu", caller_source);
  write("callee.cu", callee_source);
  ASSERT_EQ(tenon("compile callee.cu --arch sm_90 -o callee.ltoir"), 0) << output;
  ASSERT_EQ(tenon("compile caller.cu callee.ltoir --arch sm_90 -o all.ptx"), 0) << output;
  EXPECT_THAT(contents(folder / "all.ptx"), HasSubstr(", 42;"));
  ASSERT_EQ(tenon("compile caller.cu callee.cu --arch sm_90 -o all.cubin"), 0) << output;
  EXPECT_THAT(contents(folder / "all.cubin"), HasSubstr(".text._Z6triplei"));
}

TEST_F(CudaCommands, AFailedCompileLosesNothing) {
  write("bad.cu", "oops");
  write("out.cubin", "earlier");
  EXPECT_EQ(tenon("compile bad.cu --arch sm_90 -o out.cubin"), 1);
  EXPECT_THAT(output, HasSubstr("bad.cu(1): error"));
  EXPECT_EQ(contents(folder / "out.cubin"), "earlier");
  EXPECT_EQ(tenon("compile bad.cu --arch sm_90 -o ./bad.cu"), 1);
  EXPECT_THAT(output, HasSubstr("also an input"));
  EXPECT_EQ(tenon("compile absent.cu --arch sm_90 -o out.cubin"), 1);
  EXPECT_EQ(tenon("compile bad.cu --target exe -o out.cubin"), 2);
}

}  // namespace
}  // namespace tenon::test
