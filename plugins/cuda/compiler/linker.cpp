#include "plugins/cuda/compiler/linker.h"

#include <nvJitLink.h>

#include <algorithm>

#include "common/error.h"
#include "plugins/cuda/driver/library.h"

namespace tenon::cuda {
namespace {

// clang-format off
#define TN_LINKER_FUNCTIONS(X) \
  X(AddData) X(Complete) X(Create) X(Destroy) X(GetErrorLog) X(GetErrorLogSize) X(GetInfoLog) \
  X(GetInfoLogSize) X(GetLinkedCubin) X(GetLinkedCubinSize) X(GetLinkedPtx) X(GetLinkedPtxSize)
// clang-format on

struct JitLink {
  JitLink() {
    const Library library = Library::of_toolkit("nvJitLink", "nvJitLink");
    identity = library.identity();
#define TN_BIND(name) library.bind(name, "nvJitLink" #name);
    TN_LINKER_FUNCTIONS(TN_BIND)
#undef TN_BIND
  }

  std::string identity;
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TN_DECLARE(name) decltype(&nvJitLink##name) name = nullptr;
  TN_LINKER_FUNCTIONS(TN_DECLARE)
#undef TN_DECLARE
};

// By tn_cuda_code_kind.
constexpr nvJitLinkInputType input_types[] = {NVJITLINK_INPUT_CUBIN,  NVJITLINK_INPUT_PTX,
                                              NVJITLINK_INPUT_LTOIR,  NVJITLINK_INPUT_FATBIN,
                                              NVJITLINK_INPUT_OBJECT, NVJITLINK_INPUT_LIBRARY};

}  // namespace

const std::string& linker_identity() { return opened<JitLink>().identity; }

Compiled link_code(const std::vector<LinkInput>& inputs, const std::string& arch, Target target,
                   std::vector<std::string> options) {
  const auto is_ltoir = [](const LinkInput& input) { return input.kind == TN_CUDA_CODE_LTOIR; };
  if (target == Target::ltoir ||
      (target == Target::ptx && !std::ranges::all_of(inputs, is_ltoir))) {
    fail(TN_UNSUPPORTED, "linking yields a cubin, or PTX if all of the inputs are LTO-IR");
  }
  // With its own cache on, nvJitLink starts the driver.
  options.insert(options.end(), {"-arch=" + arch, "-no-cache"});
  if (std::ranges::any_of(inputs, is_ltoir)) options.emplace_back("-lto");
  if (target == Target::ptx) options.emplace_back("-ptx");

  const JitLink& api = opened<JitLink>();
  nvJitLinkHandle linker = nullptr;
  const std::shared_ptr<nvJitLinkHandle> owner(&linker, [&](nvJitLinkHandle* handle) {
    if (*handle != nullptr) api.Destroy(handle);
  });
  const auto check = [&](nvJitLinkResult result, const std::string& what) {
    // An undefined reference is an error in the log, which some versions do not return.
    const std::string log = fetch_text(linker, api.GetErrorLogSize, api.GetErrorLog);
    if (result == NVJITLINK_SUCCESS && !log.starts_with("error")) return;
    fail(TN_COMPILE_ERROR, "cannot ", what, " for ", arch, " (nvJitLink's error ",
         static_cast<int>(result), "):\n", log);
  };
  check(api.Create(&linker, options.size(), c_strings(options).data()), "link with these options");
  for (const LinkInput& input : inputs) {
    check(api.AddData(linker, input_types[input.kind], input.code.c_str(),
                      input.code.size() + (input.kind == TN_CUDA_CODE_PTX ? 1 : 0),
                      input.name.c_str()),
          "take " + input.name);
  }
  check(api.Complete(linker), "link");
  return {target == Target::ptx ? fetch_text(linker, api.GetLinkedPtxSize, api.GetLinkedPtx)
                                : fetch_bytes(linker, api.GetLinkedCubinSize, api.GetLinkedCubin),
          fetch_text(linker, api.GetInfoLogSize, api.GetInfoLog)};
}

}  // namespace tenon::cuda
