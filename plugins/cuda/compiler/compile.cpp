#include "plugins/cuda/compiler/compile.h"

#include "common/error.h"
#include "plugins/cuda/compiler/cache.h"
#include "plugins/cuda/compiler/nvrtc.h"

namespace tenon::cuda {
namespace {

std::string cache_key(const Compilation& compilation, const std::string& compiler) {
  KeyHasher key;
  key.add(cat(compiler, " ", static_cast<int>(compilation.target), " ", compilation.arch, " ",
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
  if (!compilation.cached) return compile_with_nvrtc(compilation);
  const DiskCache cache;
  const std::string key = cache_key(compilation, nvrtc_identity());
  std::vector<std::string> fields = cache.find(key);
  if (fields.size() == 2 + compilation.name_expressions.size()) {
    return {std::move(fields[0]), std::move(fields[1]), {fields.begin() + 2, fields.end()}, true};
  }
  Compiled compiled = compile_with_nvrtc(compilation);
  std::vector<std::string_view> entry{compiled.code, compiled.log};
  entry.insert(entry.end(), compiled.lowered_names.begin(), compiled.lowered_names.end());
  cache.store(key, entry);
  return compiled;
}

std::string why_no_compiler() {
  try {
    nvrtc_identity();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace tenon::cuda
