#include "plugins/cuda/compiler/nvrtc.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "common/error.h"
#include "plugins/cuda/driver/library.h"

namespace tenon::cuda {
namespace {

// clang-format off
#define TN_NVRTC_FUNCTIONS(X) \
  X(AddNameExpression) X(CompileProgram) X(CreateProgram) X(DestroyProgram) X(GetCUBIN) \
  X(GetCUBINSize) X(GetErrorString) X(GetLTOIR) X(GetLTOIRSize) X(GetLoweredName) X(GetPTX) \
  X(GetPTXSize) X(GetProgramLog) X(GetProgramLogSize) X(GetNumSupportedArchs) X(GetSupportedArchs) \
  X(Version)
// clang-format on

tn_status status_of(nvrtcResult failure) {
  return failure == NVRTC_ERROR_OUT_OF_MEMORY ? TN_OUT_OF_MEMORY : TN_COMPILE_ERROR;
}

struct Nvrtc {
  Nvrtc() {
#define TN_BIND(name) library.bind(name, "nvrtc" #name);
    TN_NVRTC_FUNCTIONS(TN_BIND)
#undef TN_BIND
    Version(&major, &minor);
    if (major == 12 && minor < 4) {
      fail(TN_UNAVAILABLE, library.path(), " is NVRTC 12.", minor, "; Tenon needs 12.4 or later");
    }
    int count = 0;
    check(GetNumSupportedArchs(&count));
    capabilities.resize(count);
    check(GetSupportedArchs(capabilities.data()));
    identity = cat(library.identity(), " ", major, ".", minor);
    if (const std::string header = library.find_in_toolkit("include/cuda_fp16.h");
        !header.empty()) {
      const std::string folder = header.substr(0, header.rfind('/'));
      include_options = {"-I" + folder, "-I" + folder + "/cccl"};
    }
  }

  // NVRTC looks for its built-in headers only on the library path, and they lie beside it.
  void load_builtins() const {
    std::call_once(builtins_loaded, [&] {
      const std::string folder = library.path().substr(0, library.path().rfind('/'));
      dlopen(cat(folder, "/libnvrtc-builtins.so.", major, ".", minor).c_str(), RTLD_LAZY);
    });
  }

  void check(nvrtcResult result) const {
    if (result == NVRTC_SUCCESS) return;
    fail(status_of(result), "NVRTC failed: ", GetErrorString(result));
  }

  Library library = Library::of_toolkit("NVRTC", "nvrtc");
  int major = 0;
  int minor = 0;
  std::vector<int> capabilities;
  std::string identity;
  std::vector<std::string> include_options;
  mutable std::once_flag builtins_loaded;
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TN_DECLARE(name) decltype(&nvrtc##name) name = nullptr;
  TN_NVRTC_FUNCTIONS(TN_DECLARE)
#undef TN_DECLARE
};

}  // namespace

const std::string& nvrtc_identity() { return opened<Nvrtc>().identity; }

void require_nvrtc_for(int capability) {
  const Nvrtc& api = opened<Nvrtc>();
  if (std::ranges::count(api.capabilities, capability) != 0) return;
  fail(TN_UNAVAILABLE, api.library.path(), " is NVRTC ", api.major, ".", api.minor,
       ", which cannot compile for sm_", capability,
       "; install a CUDA Toolkit that knows this GPU");
}

const std::vector<std::string>& toolkit_include_options() {
  return opened<Nvrtc>().include_options;
}

std::shared_ptr<void> create_nvrtc_program(const Compilation& compilation) {
  const Nvrtc& api = opened<Nvrtc>();
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : compilation.headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  api.check(api.CreateProgram(&program, compilation.source.c_str(), compilation.name.c_str(),
                              static_cast<int>(names.size()), texts.data(), names.data()));
  return {program, [&api](nvrtcProgram finished) { api.DestroyProgram(&finished); }};
}

Compiled compile_with_nvrtc(const Compilation& compilation) {
  const Nvrtc& api = opened<Nvrtc>();
  api.load_builtins();
  const auto own = compilation.native == nullptr ? create_nvrtc_program(compilation) : nullptr;
  auto* program = static_cast<nvrtcProgram>(own ? own.get() : compilation.native);
  for (const std::string& expression : compilation.name_expressions) {
    api.check(api.AddNameExpression(program, expression.c_str()));
  }

  const std::string number = compilation.arch.substr(compilation.arch.find('_') + 1);
  const std::string arch =
      (compilation.target == Target::cubin ? "-arch=sm_" : "-arch=compute_") + number;
  std::vector<const char*> options{arch.c_str()};
  if (compilation.target == Target::ltoir) options.push_back("-dlto");
  // From 12.9 NVRTC starts the driver to use its cache, which ours makes needless.
  if (api.major > 12 || api.minor >= 9) options.push_back("-no-cache");
  for (const std::string& option : compilation.options) options.push_back(option.c_str());
  const nvrtcResult result =
      api.CompileProgram(program, static_cast<int>(options.size()), options.data());

  Compiled compiled;
  compiled.log = fetch_text(program, api.GetProgramLogSize, api.GetProgramLog);
  if (result != NVRTC_SUCCESS) {
    fail(status_of(result), "cannot compile ", compilation.name, " (", api.GetErrorString(result),
         "):\n", compiled.log);
  }
  if (compilation.target == Target::ptx) {
    compiled.code = fetch_text(program, api.GetPTXSize, api.GetPTX);
  } else if (compilation.target == Target::cubin) {
    compiled.code = fetch_bytes(program, api.GetCUBINSize, api.GetCUBIN);
  } else {
    compiled.code = fetch_bytes(program, api.GetLTOIRSize, api.GetLTOIR);
  }
  for (const std::string& expression : compilation.name_expressions) {
    const char* lowered = nullptr;
    api.check(api.GetLoweredName(program, expression.c_str(), &lowered));
    compiled.lowered_names.emplace_back(lowered);
  }
  return compiled;
}

}  // namespace tenon::cuda
