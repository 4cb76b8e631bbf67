// Programs and compiled code.
#pragma once

#include <tenon/cuda.h>
#include <string_view>
#include <tenon/cpp/device.hpp>

namespace tn::inline TN_CPP_VERSION::cuda {

struct CompileOptions {
  tn_cuda_code_kind target = TN_CUDA_CODE_CUBIN;
  std::string arch = {};  // empty for the current GPU's
  std::vector<std::string> options = {};
  std::vector<std::string> names = {};
  bool cache = true;

  // Calls `use` with the C form.
  template <class Use>
  auto with_raw(Use use) const {
    std::vector<const char*> texts;
    for (const auto* list : {&options, &names}) {
      for (const std::string& text : *list) texts.push_back(text.c_str());
    }
    const tn_cuda_compile_options raw{sizeof raw,
                                      target,
                                      cache ? 0U : uint32_t{TN_CUDA_COMPILE_NO_CACHE},
                                      arch.empty() ? nullptr : arch.c_str(),
                                      texts.data(),
                                      options.size(),
                                      texts.data() + options.size(),
                                      names.size()};
    return use(&raw);
  }
};

class Code : public Handle<Code, tn_cuda_code, tn_cuda_code_retain, tn_cuda_code_release> {
 public:
  static Code from_bytes(std::string_view bytes, const Runtime& runtime = {}) {
    return adopt(detail::result<tn_cuda_code*>(tn_cuda_code_from_bytes, runtime.get(), bytes.data(),
                                               bytes.size()));
  }
  static Code from_file(Text path, const Runtime& runtime = {}) {
    return adopt(detail::result<tn_cuda_code*>(tn_cuda_code_from_file, runtime.get(), path.get()));
  }
  void to_file(Text path) const { check(tn_cuda_code_to_file(get(), path.get())); }

  tn_cuda_code_info info() const {
    return detail::result<tn_cuda_code_info>(tn_cuda_code_describe, get());
  }
  tn_cuda_code_kind kind() const { return info().kind; }
  std::string log() const { return info().log; }
  std::string bytes() const {
    const tn_cuda_code_info described = info();
    return {static_cast<const char*>(described.data), described.bytes};
  }
  std::string lowered_name(Text expression) const {
    return detail::result<const char*>(tn_cuda_code_lowered_name, get(), expression.get());
  }
};

inline Code link(List<Code> inputs, const CompileOptions& options = {},
                 const Runtime& runtime = {}) {
  return options.with_raw([&](const tn_cuda_compile_options* raw) {
    return Code::adopt(detail::result<tn_cuda_code*>(
        tn_cuda_link, runtime.get(), detail::raw_handles(inputs).data(), inputs.size(), raw));
  });
}

struct SourceOptions {
  tn_cuda_language language = TN_CUDA_SOURCE_CPP;
  std::string name = {};
  std::vector<std::pair<std::string, std::string>> headers = {};  // names and texts
  Runtime runtime = {};
};

class Program
    : public Handle<Program, tn_cuda_program, tn_cuda_program_retain, tn_cuda_program_release> {
 public:
  Program() = default;
  explicit Program(std::nullptr_t) {}
  explicit Program(std::string_view text, const SourceOptions& options = {}) {
    std::vector<tn_cuda_header> headers;
    headers.reserve(options.headers.size());
    for (const auto& [name, contents] : options.headers)
      headers.push_back({name.c_str(), contents.c_str()});
    const tn_cuda_source source{sizeof source,
                                options.language,
                                text.empty() ? "" : text.data(),
                                text.size(),
                                options.name.empty() ? nullptr : options.name.c_str(),
                                headers.data(),
                                headers.size()};
    check(tn_cuda_program_create(options.runtime.get(), &source, out()));
  }
  static Program wrap(tn_cuda_language language, void* native, tn_release_fn release = nullptr,
                      void* owner = nullptr, const Runtime& runtime = {}) {
    return adopt(detail::result<tn_cuda_program*>(tn_cuda_program_wrap, runtime.get(), language,
                                                  native, release, owner));
  }

  Code compile(const CompileOptions& options = {}) const {
    return options.with_raw([&](const tn_cuda_compile_options* raw) {
      return Code::adopt(detail::result<tn_cuda_code*>(tn_cuda_program_compile, get(), raw));
    });
  }

  tn_cuda_program_info info() const {
    return detail::result<tn_cuda_program_info>(tn_cuda_program_describe, get());
  }
  std::string backend() const { return info().backend; }
  std::string log() const { return info().log; }
  void* native() const { return detail::result<void*>(tn_cuda_program_native, get()); }
};

}  // namespace tn::inline TN_CPP_VERSION::cuda
