#include "plugins/cuda/compiler/compile.h"

#include "common/error.h"
#include "plugins/cuda/compiler/cache.h"
#include "plugins/cuda/compiler/linker.h"
#include "plugins/cuda/compiler/nvrtc.h"
#include "plugins/cuda/compiler/nvvm.h"

namespace tenon::cuda {
namespace {

std::string compiler_identity(const Compilation& compilation) {
  switch (compilation.language) {
    case Language::cuda:
      return nvrtc_identity();
    case Language::nvvm:
      return nvvm_identity() + (compilation.target == Target::cubin ? linker_identity() : "");
    default:
      return linker_identity();
  }
}

Compiled compile_afresh(const Compilation& compilation) {
  if (compilation.language == Language::cuda) return compile_with_nvrtc(compilation);
  if (!compilation.name_expressions.empty() || !compilation.headers.empty()) {
    fail(TN_INVALID_ARGUMENT, compilation.name, ": only CUDA C++ has headers and name expressions");
  }
  if (compilation.language == Language::ptx) {
    if (compilation.target != Target::cubin) {
      fail(TN_UNSUPPORTED, compilation.name, " is PTX, which compiles only to a cubin");
    }
    return link_code({{compilation.name, TN_CUDA_CODE_PTX, compilation.source}}, compilation.arch,
                     Target::cubin, compilation.options);
  }
  Compiled compiled = compile_with_nvvm(compilation);
  if (compilation.target != Target::cubin) return compiled;
  Compiled cubin = link_code({{compilation.name, TN_CUDA_CODE_PTX, compiled.code}},
                             compilation.arch, Target::cubin, {});
  cubin.log.insert(0, compiled.log);
  return cubin;
}

std::string cache_key(const Compilation& compilation) {
  KeyHasher key;
  key.add(compiler_identity(compilation));
  key.add(cat(static_cast<int>(compilation.target), " ", compilation.arch, " ",
              compilation.headers.size(), " ", compilation.options.size()));
  key.add(compilation.name);
  key.add(compilation.source);
  for (const Header& header : compilation.headers) {
    key.add(header.name);
    key.add(header.text);
  }
  for (const std::string& option : compilation.options) key.add(option);
  for (const std::string& expression : compilation.name_expressions) key.add(expression);
  return key.finish();
}

}  // namespace

Compiled compile(const Compilation& compilation) {
  if (!compilation.cached || compilation.native != nullptr) return compile_afresh(compilation);
  const DiskCache cache;
  const std::string key = cache_key(compilation);
  std::vector<std::string> fields = cache.find(key);
  if (fields.size() == 2 + compilation.name_expressions.size()) {
    return {std::move(fields[0]), std::move(fields[1]), {fields.begin() + 2, fields.end()}, true};
  }
  Compiled compiled = compile_afresh(compilation);
  std::vector<std::string_view> entry{compiled.code, compiled.log};
  entry.insert(entry.end(), compiled.lowered_names.begin(), compiled.lowered_names.end());
  cache.store(key, entry);
  return compiled;
}

std::shared_ptr<void> create_native_program(const Compilation& compilation) {
  if (compilation.language == Language::ptx) {
    fail(TN_UNSUPPORTED, compilation.name, " is PTX, for which nvJitLink keeps no program");
  }
  return compilation.language == Language::cuda ? create_nvrtc_program(compilation)
                                                : create_nvvm_program(compilation);
}

std::string why_no_compiler(int capability) {
  try {
    require_nvrtc_for(capability);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace tenon::cuda
