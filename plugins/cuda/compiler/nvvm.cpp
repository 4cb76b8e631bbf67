#include "plugins/cuda/compiler/nvvm.h"

#include <nvvm.h>

#include "common/error.h"
#include "plugins/cuda/compiler/files.h"
#include "plugins/cuda/driver/library.h"

namespace tenon::cuda {
namespace {

// clang-format off
#define TN_NVVM_FUNCTIONS(X) \
  X(AddModuleToProgram) X(CompileProgram) X(CreateProgram) X(DestroyProgram) X(GetCompiledResult) \
  X(GetCompiledResultSize) X(GetErrorString) X(GetProgramLog) X(GetProgramLogSize) \
  X(LazyAddModuleToProgram) X(VerifyProgram)
// clang-format on

struct Nvvm {
  Nvvm() {
    const Library library("NVVM", {"libnvvm.so.4"},
                          "install the CUDA Toolkit, or name its folder in CUDA_HOME");
#define TN_BIND(name) library.bind(name, "nvvm" #name);
    TN_NVVM_FUNCTIONS(TN_BIND)
#undef TN_BIND
    const std::string path = library.find_in_toolkit("nvvm/libdevice/libdevice.10.bc");
    if (!path.empty()) libdevice = read_whole_file(path);
    identity = cat(library.identity(), " ", libdevice.size());
  }

  void check(nvvmResult result) const {
    if (result != NVVM_SUCCESS) fail(TN_COMPILE_ERROR, "NVVM failed: ", GetErrorString(result));
  }

  std::string identity;
  std::string libdevice;
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TN_DECLARE(name) decltype(&nvvm##name) name = nullptr;
  TN_NVVM_FUNCTIONS(TN_DECLARE)
#undef TN_DECLARE
};

}  // namespace

const std::string& nvvm_identity() { return opened<Nvvm>().identity; }

std::shared_ptr<void> create_nvvm_program(const Compilation& compilation) {
  const Nvvm& api = opened<Nvvm>();
  nvvmProgram program = nullptr;
  api.check(api.CreateProgram(&program));
  std::shared_ptr<void> owner(program,
                              [&api](nvvmProgram finished) { api.DestroyProgram(&finished); });
  api.check(api.AddModuleToProgram(program, compilation.source.data(), compilation.source.size(),
                                   compilation.name.c_str()));
  if (!api.libdevice.empty()) {
    api.check(api.LazyAddModuleToProgram(program, api.libdevice.data(), api.libdevice.size(),
                                         "libdevice"));
  }
  return owner;
}

Compiled compile_with_nvvm(const Compilation& compilation) {
  const Nvvm& api = opened<Nvvm>();
  const auto own = compilation.native == nullptr ? create_nvvm_program(compilation) : nullptr;
  auto* program = static_cast<nvvmProgram>(own ? own.get() : compilation.native);
  std::vector<std::string> options = compilation.options;
  options.push_back("-arch=compute" + compilation.arch.substr(compilation.arch.find('_')));
  if (compilation.target == Target::ltoir) options.emplace_back("-gen-lto");

  std::vector<const char*> pointers = c_strings(options);
  const int count = static_cast<int>(pointers.size());
  nvvmResult result = api.VerifyProgram(program, count, pointers.data());
  if (result == NVVM_SUCCESS) result = api.CompileProgram(program, count, pointers.data());
  std::string log = fetch_text(program, api.GetProgramLogSize, api.GetProgramLog);
  if (result != NVVM_SUCCESS) {
    fail(TN_COMPILE_ERROR, "cannot compile ", compilation.name, " (", api.GetErrorString(result),
         "):\n", log);
  }
  return {compilation.target == Target::ltoir
              ? fetch_bytes(program, api.GetCompiledResultSize, api.GetCompiledResult)
              : fetch_text(program, api.GetCompiledResultSize, api.GetCompiledResult),
          std::move(log)};
}

}  // namespace tenon::cuda
