// Compiling and linking, which need no GPU.
#include <nvrtc.h>

#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

using Programs = InFolder;

cu::CompileOptions for_hopper(tn_cuda_code_kind target, std::vector<std::string> options = {}) {
  return {target, "sm_90", std::move(options)};
}

TEST_F(Programs, CppCompilesToEveryTarget) {
  const cu::Program program(saxpy_source);
  EXPECT_EQ(program.backend(), "NVRTC");
  for (const tn_cuda_code_kind target :
       {TN_CUDA_CODE_CUBIN, TN_CUDA_CODE_PTX, TN_CUDA_CODE_LTOIR}) {
    const cu::Code code = program.compile({target, "sm_90", {}, {"saxpy<float>", "saxpy<double>"}});
    EXPECT_EQ(code.lowered_name("saxpy<float>"), "_Z5saxpyIfEviT_PKS0_PS0_");
    EXPECT_EQ(code.lowered_name("saxpy<double>"), "_Z5saxpyIdEviT_PKS0_PS0_");
    EXPECT_REFUSED(TN_NOT_FOUND, "saxpy<int>", code.lowered_name("saxpy<int>"));

    const std::string path = folder / "code";
    code.to_file(path);
    EXPECT_EQ(cu::Code::from_file(path).kind(), target);
    EXPECT_EQ(cu::Code::from_file(path).bytes(), code.bytes());
  }
}

TEST_F(Programs, OptionsAndHeadersReachTheCompiler) {
  const cu::Program program(
      "\xef\xbb\xbf#include \"a.h\"\r\n#include <cuda_fp16.h>\r\n#include <cuda/std/cstdint>\r\n"
      "__global__ void k(cuda::std::int32_t* p) { *p = A * B * sizeof(__half); }",
      {.headers = {{"a.h", "#define A 1000"}}});
  const std::string ptx = program.compile({TN_CUDA_CODE_PTX, "compute_86", {"-DB=21"}}).bytes();
  EXPECT_THAT(ptx, HasSubstr("42000"));
  EXPECT_THAT(ptx, HasSubstr(".target sm_86"));
}

TEST_F(Programs, AVirtualArchitectureStillYieldsACubin) {
  EXPECT_THAT(cu::Program(empty_source).compile({.arch = "compute_90"}).bytes(),
              HasSubstr(".text.k"));
}

TEST_F(Programs, TheLogTellsOfWarningsAndErrors) {
  const cu::Program warned("__global__ void k() { int unused; }");
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(warned.compile(for_hopper(TN_CUDA_CODE_PTX)).log(),
                HasSubstr("\"unused\" was declared"));
    EXPECT_THAT(warned.log(), HasSubstr("\"unused\" was declared"));
  }
  const cu::Program broken("\n__global__ void k() { nothing(); }", {.name = "mine.cu"});
  EXPECT_REFUSED(TN_COMPILE_ERROR, "mine.cu(2): error",
                 broken.compile(for_hopper(TN_CUDA_CODE_CUBIN)));
  EXPECT_THAT(broken.log(), HasSubstr("\"nothing\" is undefined"));
}

TEST_F(Programs, BadRequestsAreRefused) {
  const cu::Program program(empty_source);
  EXPECT_REFUSED(TN_COMPILE_ERROR, "--frobnicate",
                 program.compile(for_hopper(TN_CUDA_CODE_PTX, {"--frobnicate"})));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "'hopper' is not an architecture",
                 program.compile({.arch = "hopper"}));
  EXPECT_REFUSED(TN_COMPILE_ERROR, "architecture", program.compile({.arch = "sm_11"}));
  EXPECT_REFUSED(TN_UNSUPPORTED, "the target must be",
                 program.compile(for_hopper(TN_CUDA_CODE_FATBIN)));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "zero bytes", cu::Program(std::string("i\0n\0t", 5)));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "two headers",
                 cu::Program("", {.headers = {{"a", ""}, {"a", ""}}}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "argument 1 is NULL", cu::Program().compile());
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "argument 3 is NULL",
                 tn::check(tn_cuda_program_compile(program.get(), nullptr, nullptr)));
}

TEST_F(Programs, AnotherBackendSaysUnsupported) {
  const tn::Device cpu = tn::Device::open("cpu");
  EXPECT_REFUSED(TN_UNSUPPORTED, "'cpu' has no extension", cu::create_stream(cpu));
  EXPECT_REFUSED(TN_UNSUPPORTED, "'cpu' has no extension", cu::native(tn::Stream(cpu)));
  EXPECT_REFUSED(TN_UNSUPPORTED, "'cpu' has no extension", cu::native(tn::Event(cpu)));
}

TEST_F(Programs, PtxCompilesOnlyToACubin) {
  const cu::Program ptx(cu::Program(empty_source).compile(for_hopper(TN_CUDA_CODE_PTX)).bytes(),
                        {TN_CUDA_SOURCE_PTX});
  EXPECT_EQ(ptx.backend(), "nvJitLink");
  EXPECT_THAT(ptx.compile(for_hopper(TN_CUDA_CODE_CUBIN)).bytes(), HasSubstr(".text.k"));
  EXPECT_REFUSED(TN_UNSUPPORTED, "only to a cubin", ptx.compile(for_hopper(TN_CUDA_CODE_LTOIR)));
  EXPECT_REFUSED(TN_COMPILE_ERROR, "--frobnicate",
                 ptx.compile(for_hopper(TN_CUDA_CODE_CUBIN, {"--frobnicate"})));
  EXPECT_REFUSED(TN_COMPILE_ERROR, "syntax error",
                 cu::Program(".version 8.0\n.target sm_90\n???", {TN_CUDA_SOURCE_PTX})
                     .compile(for_hopper(TN_CUDA_CODE_CUBIN)));
}

TEST_F(Programs, NvvmCompilesToEveryTarget) {
  const cu::Program program(root_nvvm, {TN_CUDA_SOURCE_NVVM});
  EXPECT_EQ(program.backend(), "NVVM");
  EXPECT_THAT(program.compile(for_hopper(TN_CUDA_CODE_PTX)).bytes(), HasSubstr(".entry root"));
  EXPECT_THAT(program.compile(for_hopper(TN_CUDA_CODE_CUBIN)).bytes(), HasSubstr(".text.root"));
  const cu::Code ltoir =
      cu::Code::from_bytes(program.compile(for_hopper(TN_CUDA_CODE_LTOIR)).bytes());
  EXPECT_THAT(cu::link({ltoir}, for_hopper(TN_CUDA_CODE_CUBIN)).bytes(), HasSubstr(".text.root"));
  EXPECT_REFUSED(
      TN_COMPILE_ERROR, "cannot compile program.ll",
      cu::Program("define ?", {TN_CUDA_SOURCE_NVVM}).compile(for_hopper(TN_CUDA_CODE_PTX)));
}

TEST_F(Programs, NativeHandlesGoOutAndComeIn) {
  for (const auto& [language, source] :
       {std::pair{TN_CUDA_SOURCE_CPP, empty_source}, {TN_CUDA_SOURCE_NVVM, root_nvvm}}) {
    const cu::Program owner(source, {language});
    int releases = 0;
    EXPECT_THAT(cu::Program::wrap(language, owner.native(), count_release, &releases)
                    .compile(for_hopper(TN_CUDA_CODE_PTX))
                    .bytes(),
                HasSubstr(".entry"));
    EXPECT_EQ(releases, 1);
  }

  const cu::Program program(empty_source);
  program.compile(for_hopper(TN_CUDA_CODE_PTX));
  auto* native = static_cast<nvrtcProgram>(program.native());
  const cu::Code code = program.compile(for_hopper(TN_CUDA_CODE_PTX));
  decltype(&nvrtcGetPTXSize) get_size = nullptr;
  cuda::Library::of_toolkit("NVRTC", "nvrtc").bind(get_size, "nvrtcGetPTXSize");
  size_t size = 0;
  ASSERT_EQ(get_size(native, &size), NVRTC_SUCCESS);
  EXPECT_EQ(size, code.bytes().size() + 1);
}

TEST_F(Programs, LinkingResolvesCallsAndLtoFoldsThem) {
  const auto part = [](const char* source, tn_cuda_code_kind kind) {
    return cu::Program(source).compile(for_hopper(kind, {"-rdc=true"}));
  };
  const cu::Code caller = part(caller_source, TN_CUDA_CODE_CUBIN),
                 callee = part(callee_source, TN_CUDA_CODE_PTX);
  EXPECT_THAT(cu::link({caller, callee}, for_hopper(TN_CUDA_CODE_CUBIN)).bytes(),
              HasSubstr(".text._Z6triplei"));
  EXPECT_REFUSED(TN_COMPILE_ERROR, "_Z6triplei",
                 cu::link({caller}, for_hopper(TN_CUDA_CODE_CUBIN)));
  EXPECT_REFUSED(TN_UNSUPPORTED, "LTO-IR",
                 cu::link({caller, callee}, for_hopper(TN_CUDA_CODE_PTX)));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "nothing to link",
                 cu::link({}, for_hopper(TN_CUDA_CODE_CUBIN)));

  const std::string folded =
      cu::link({part(caller_source, TN_CUDA_CODE_LTOIR), part(callee_source, TN_CUDA_CODE_LTOIR)},
               for_hopper(TN_CUDA_CODE_PTX))
          .bytes();
  EXPECT_THAT(folded, HasSubstr(", 42;"));
  EXPECT_THAT(folded, testing::Not(HasSubstr("call.uni")));
}

TEST_F(Programs, SavingFollowsALinkAndLeavesIt) {
  const cu::Code code = cu::Program(empty_source).compile(for_hopper(TN_CUDA_CODE_PTX));
  fs::create_symlink(write("target", "earlier"), folder / "link");
  code.to_file((folder / "link").string());
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(contents(folder / "target"), code.bytes());
}

TEST_F(Programs, DamagedCodeIsRefused) {
  const cu::Code code = cu::Program(empty_source).compile(for_hopper(TN_CUDA_CODE_CUBIN));
  const std::string cubin = code.bytes();
  for (const size_t kept : {size_t{5}, cubin.size() / 2, cubin.size() - 1}) {
    EXPECT_REFUSED(TN_BAD_FILE, "cut short", cu::Code::from_bytes(cubin.substr(0, kept)));
  }
  EXPECT_REFUSED(TN_BAD_FILE, "cut short",
                 cu::Code::from_bytes(contents(MOCK_NVML).substr(0, 500)));
  EXPECT_REFUSED(TN_BAD_FILE, "not GPU code", cu::Code::from_bytes(""));
  EXPECT_REFUSED(TN_BAD_FILE, "page.html is not GPU code",
                 cu::Code::from_file(write("page.html", "<html>")));
  EXPECT_REFUSED(TN_IO_ERROR, "No such file", cu::Code::from_file((folder / "absent").string()));
  EXPECT_REFUSED(TN_IO_ERROR, "Is a directory", cu::Code::from_file(folder.string()));
  EXPECT_REFUSED(TN_IO_ERROR, "cannot write", code.to_file((folder / "absent/out").string()));
}

}  // namespace
}  // namespace tenon::test
