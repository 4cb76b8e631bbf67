// `tenon compile`: compiles GPU source, and links it if there are several files. It needs no GPU.
#include <fmt/core.h>
#include <tenon/cuda.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "apps/cli/command.h"
#include "apps/cli/json.h"
#include "apps/text/text_file.h"

namespace tenon::cli {
namespace {

// By tn_cuda_code_kind.
const std::vector<std::string> target_names{"cubin", "ptx", "ltoir"};

std::string file_suffix(const std::string& path) {
  std::string suffix = std::filesystem::path(path).extension();
  std::ranges::transform(suffix, suffix.begin(), [](unsigned char c) { return std::tolower(c); });
  return suffix.empty() ? suffix : suffix.substr(1);
}

bool is_object_file(const std::string& path) {
  const std::string suffix = file_suffix(path);
  return std::ranges::count(std::array{"cubin", "ltoir", "fatbin", "o", "a"}, suffix) != 0;
}

std::string read_bitcode(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  return {std::istreambuf_iterator<char>(file), {}};
}

class Compile : public Command {
  void declare(Options& options) override {
    options
        .add("FILE", inputs_,
             "CUDA C++, PTX (.ptx) or NVVM IR (.ll, .bc); several files, or objects "
             "(.cubin, .ltoir, .fatbin, .o, .a), are linked")
        .required();
    options.add("-o,--output", output_, "The file to write").value("OUT").required();
    options.add("--arch", arch_, "Such as sm_90 (default: this machine's GPU)").value("ARCH");
    options.add("--target", target_, "What to make (default: as OUT's suffix says, else cubin)")
        .choices(target_names);
    options.add("-I,--include-path", includes_, "A folder of headers").value("DIR");
    options.add("-D,--define", macros_, "A macro").value("NAME[=VALUE]");
    options.add("--name", names_, "A template to instantiate, such as 'saxpy<float>'")
        .value("EXPRESSION");
    options.add("--option", options_, "One of the compiler's own, as in --option=--use_fast_math");
    options.flag("--lto", lto_, "Optimise across the files when linking");
    options.flag("--no-cache", no_cache_, "Leave the disk cache alone");
  }

  void run(Context& context) override {
    for (const std::string& input : inputs_) {
      std::error_code missing;
      if (std::filesystem::equivalent(input, output_, missing)) {
        throw std::runtime_error(fmt::format("the output {} is also an input", output_));
      }
    }
    const auto named =
        std::ranges::find(target_names, target_.empty() ? file_suffix(output_) : target_);
    const auto target = static_cast<tn_cuda_code_kind>(
        named == target_names.end() ? 0 : named - target_names.begin());
    if (arch_.empty() && context.device_id.starts_with("cuda"))
      arch_ = tn::cuda::Gpu(context.device()).arch();
    const bool links = inputs_.size() > 1 || is_object_file(inputs_[0]);
    if (!names_.empty() && links)
      throw UsageError("--name takes one source file; compile it, then link");
    const tn::cuda::Code code = links ? link(target) : compile(inputs_[0], target, false);
    code.to_file(output_);

    Json lowered = Json::object();
    for (const std::string& name : names_) {
      lowered.set(name, code.lowered_name(name));
      if (!context.json) fmt::print("{}\t{}\n", name, code.lowered_name(name));
    }
    if (context.json) {
      Json::object({{"output", output_},
                    {"target", target_names[target]},
                    {"bytes", code.info().bytes},
                    {"from_cache", code.info().from_cache != 0},
                    {"names", lowered},
                    {"log", log_}})
          .print();
    }
  }

  tn::cuda::Code logged(const tn::cuda::Code& code) {
    const std::string log = code.log();
    if (!log.empty()) note(log.substr(0, log.find_last_not_of('\n') + 1));
    log_ += log;
    return code;
  }

  tn::cuda::Code compile(const std::string& path, tn_cuda_code_kind target, bool to_link) {
    const std::string suffix = file_suffix(path);
    const tn_cuda_language language = suffix == "ptx"                    ? TN_CUDA_SOURCE_PTX
                                      : suffix == "ll" || suffix == "bc" ? TN_CUDA_SOURCE_NVVM
                                                                         : TN_CUDA_SOURCE_CPP;
    tn::cuda::CompileOptions options{target, arch_, options_, names_, !no_cache_};
    if (language == TN_CUDA_SOURCE_CPP) {
      for (const std::string& folder : includes_) options.options.push_back("-I" + folder);
      for (const std::string& macro : macros_) options.options.push_back("-D" + macro);
      if (to_link) options.options.emplace_back("-rdc=true");
    }
    const std::string source = suffix == "bc" ? read_bitcode(path) : text::read_text_file(path);
    return logged(tn::cuda::Program(source, {language, path}).compile(options));
  }

  tn::cuda::Code link(tn_cuda_code_kind target) {
    std::vector<tn::cuda::Code> parts;
    for (const std::string& input : inputs_) {
      const bool ready = is_object_file(input) || file_suffix(input) == "ptx";
      parts.push_back(ready ? tn::cuda::Code::from_file(input)
                            : compile(input,
                                      lto_ || target == TN_CUDA_CODE_PTX ? TN_CUDA_CODE_LTOIR
                                                                         : TN_CUDA_CODE_PTX,
                                      true));
    }
    return logged(tn::cuda::link(parts, {.target = target, .arch = arch_}));
  }

  std::vector<std::string> inputs_, includes_, macros_, names_, options_;
  std::string output_, arch_, target_, log_;
  bool lto_ = false;
  bool no_cache_ = false;
};

const Registration<Compile> compile_command(
    "compile", "Compile CUDA C++, PTX or NVVM IR, with or without a GPU");

}  // namespace
}  // namespace tenon::cli
