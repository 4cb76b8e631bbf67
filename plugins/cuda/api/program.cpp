// Compiling and linking for the app.
#include <algorithm>
#include <array>

#include "plugins/cuda/api/code.h"
#include "plugins/cuda/compiler/linker.h"
#include "plugins/cuda/compiler/nvrtc.h"
#include "plugins/cuda/compiler/source.h"

struct tn_cuda_program : tenon::cuda::api::Handle {
  tn_cuda_language language = TN_CUDA_SOURCE_CPP;
  std::map<std::string, std::string> headers;
  tenon::cuda::Compilation source;  // all but what tn_cuda_compile_options adds
  tenon::cuda::api::Loan loan;

  std::mutex mutex;
  std::shared_ptr<void> own_native;
  std::string log;
};

namespace tenon::cuda::api {
namespace {

std::shared_ptr<tn_cuda_program> new_program(tn_cuda_language language) {
  if (language < TN_CUDA_SOURCE_CPP || language > TN_CUDA_SOURCE_NVVM) {
    fail(TN_UNSUPPORTED, "unknown language ", language);
  }
  auto program = make<tn_cuda_program>();
  program->language = language;
  program->source.language = std::array{Language::cuda, Language::ptx, Language::nvvm}[language];
  program->source.name = std::array{"program.cu", "program.ptx", "program.ll"}[language];
  return program;
}

std::vector<std::string> given_texts(const char* const* texts, uint64_t count, const char* name) {
  std::vector<std::string> copies;
  for (const char* text : given_array(texts, count, name))
    copies.emplace_back(given_text(text, name));
  return copies;
}

std::string chosen_arch(const char* asked) {
  if (asked == nullptr) {
    if (usable_driver_version() == 0) {
      fail(TN_INVALID_ARGUMENT,
           "there is no GPU to compile for; name an architecture, such as sm_90");
    }
    uint32_t index = 0;
    gpu_current(nullptr, &index);
    return Gpu(index).arch();
  }
  std::string number = asked;
  std::ranges::transform(number, number.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? c + 32 : c; });
  for (const std::string_view prefix : {"sm_", "compute_"}) {
    if (number.starts_with(prefix)) number.erase(0, prefix.size());
  }
  const size_t digits = std::min(number.find_first_not_of("0123456789"), number.size());
  if (digits < 2 || digits > 3 || number.size() > digits + 1) {
    fail(TN_INVALID_ARGUMENT, "'", asked, "' is not an architecture, such as sm_90 or sm_90a");
  }
  return "sm_" + number;
}

// Fills in what compiling and linking share, and returns the kind of the result.
tn_cuda_code_kind apply_options(const tn_cuda_compile_options* options, Compilation& job) {
  const tn_cuda_compile_options asked = read_request(options, "options");
  check_flags(asked.flags, TN_CUDA_COMPILE_NO_CACHE);
  if (asked.target < TN_CUDA_CODE_CUBIN || asked.target > TN_CUDA_CODE_LTOIR) {
    fail(TN_UNSUPPORTED, "the target must be a cubin, PTX or LTO-IR, not kind ", asked.target);
  }
  job.target = std::array{Target::cubin, Target::ptx, Target::ltoir}[asked.target];
  job.arch = chosen_arch(asked.arch);
  job.options = given_texts(asked.options, asked.option_count, "an option");
  job.name_expressions = given_texts(asked.names, asked.name_count, "a name expression");
  job.cached = (asked.flags & TN_CUDA_COMPILE_NO_CACHE) == 0;
  return asked.target;
}

}  // namespace

void program_create(tn_runtime* /*runtime*/, const tn_cuda_source* source,
                    tn_cuda_program** out_program) {
  const tn_cuda_source asked = read_request(&TN_GIVEN(source), "source");
  const auto program = new_program(asked.language);
  const char* text = given_text(asked.text, "the source's text");
  if (asked.bytes > UINT32_MAX)
    fail(TN_INVALID_ARGUMENT, asked.bytes, " bytes are over the limit of 4 GiB");
  Compilation& job = program->source;
  job.source =
      plain_source(asked.bytes == 0 ? std::string_view(text) : std::string_view(text, asked.bytes));
  if (asked.name != nullptr) job.name = asked.name;
  if (job.language != Language::nvvm) {
    job.source.erase(job.source.find_last_not_of('\0') + 1);
    if (job.source.find('\0') != std::string::npos) {
      fail(TN_INVALID_ARGUMENT, job.name, " has zero bytes, so it is not UTF-8 text");
    }
  }
  for (const tn_cuda_header& header : given_array(asked.headers, asked.header_count, "headers")) {
    const auto [kept, fresh] =
        program->headers.emplace(given_text(header.name, "a header's name"),
                                 plain_source(given_text(header.text, "a header's text")));
    if (!fresh) fail(TN_INVALID_ARGUMENT, "two headers are named '", header.name, "'");
    job.headers.push_back({kept->first.c_str(), kept->second.c_str()});
  }
  *out_program = hand_out(program);
}

void program_wrap(tn_runtime* /*runtime*/, tn_cuda_language language, void* native,
                  tn_release_fn release, void* owner, tn_cuda_program** out_program) {
  if (native == nullptr) fail(TN_INVALID_ARGUMENT, "native is NULL");
  if (language == TN_CUDA_SOURCE_PTX) fail(TN_UNSUPPORTED, "PTX has no program to borrow");
  const auto program = new_program(language);
  program->source.native = native;
  program->loan.begin(release, owner);
  *out_program = hand_out(program);
}

void program_compile(tn_cuda_program* program, const tn_cuda_compile_options* options,
                     tn_cuda_code** out_code) {
  std::unique_lock lock(program->mutex);
  Compilation job = program->source;
  // Only a native program is changed by compiling it.
  if (job.native == nullptr) lock.unlock();
  const auto keep_log = [&](const std::string& log) {
    if (!lock) lock.lock();
    program->log = log;
  };

  const tn_cuda_code_kind kind = apply_options(options, job);
  if (job.language == Language::cuda) {
    job.cached = job.cached && !may_touch_files(job);
    job.options.insert(job.options.end(), toolkit_include_options().begin(),
                       toolkit_include_options().end());
  }
  Compiled compiled;
  try {
    compiled = compile(job);
  } catch (const Error& error) {
    keep_log(error.what());
    throw;
  }
  keep_log(compiled.log);
  const auto code = make<tn_cuda_code>(job.name, kind, std::move(compiled));
  for (size_t i = 0; i < job.name_expressions.size(); ++i) {
    code->lowered_names[job.name_expressions[i]] = code->compiled.lowered_names[i];
  }
  *out_code = hand_out(code);
}

void program_describe(tn_cuda_program* program, tn_cuda_program_info* out_info) {
  const char* backend = std::array{"NVRTC", "nvJitLink", "NVVM"}[program->language];
  const std::lock_guard lock(program->mutex);
  write_reply(out_info, {0, program->language, backend, program->log.c_str()}, "out_info");
}

void program_native(tn_cuda_program* program, void** out_native) {
  const std::lock_guard lock(program->mutex);
  if (program->source.native == nullptr) {
    program->own_native = create_native_program(program->source);
    program->source.native = program->own_native.get();
  }
  *out_native = program->source.native;
}

void link(tn_runtime* /*runtime*/, tn_cuda_code* const* inputs, uint32_t count,
          const tn_cuda_compile_options* options, tn_cuda_code** out_code) {
  Compilation job;
  const tn_cuda_code_kind kind = apply_options(options, job);
  if (count == 0) fail(TN_INVALID_ARGUMENT, "there is nothing to link");
  if (!job.name_expressions.empty()) {
    fail(TN_INVALID_ARGUMENT, "name expressions are given when compiling, and linking keeps them");
  }
  const auto linked = make<tn_cuda_code>("the linked code", kind, Compiled{});
  std::vector<LinkInput> parts;
  for (const tn_cuda_code* input : given_array(inputs, count, "inputs")) {
    parts.push_back({TN_GIVEN(input).name, input->kind, input->compiled.code});
    linked->lowered_names.insert(input->lowered_names.begin(), input->lowered_names.end());
  }
  linked->compiled = link_code(parts, job.arch, job.target, job.options);
  *out_code = hand_out(linked);
}

}  // namespace tenon::cuda::api
