#include "apps/cli/command.h"
#include "apps/cli/json.h"
#include "apps/tools/commands/quoted.h"
#include "apps/tools/weights/source.h"

namespace tenon::tools {
namespace {

cli::Json meta_json(const tn::Meta& meta) {
  const auto element = []<class T>(const T& value) -> cli::Json {
    if constexpr (std::is_same_v<T, tn::Meta>) {
      return meta_json(value);
    } else {
      return value;
    }
  };
  if (meta.is_array == 0) return meta.visit(0, element);
  cli::Json list = cli::Json::array();
  for (uint64_t i = 0; i < meta.count; ++i) list.push(meta.visit(i, element));
  return list;
}

// Long arrays and strings are cut.
std::string meta_text(const tn::Meta& meta) {
  const auto element = []<class T>(const T& value) -> std::string {
    if constexpr (std::is_same_v<T, tn::Meta>) {
      return meta_text(value);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      return quoted_text(value.substr(0, 60)) + (value.size() > 60 ? "..." : "");
    } else {
      return fmt::format("{}", +value);
    }
  };
  if (meta.type == TN_META_BOOL && meta.is_array == 0) return *meta.as<bool>() ? "true" : "false";
  if (meta.is_array == 0) return meta.visit(0, element);
  std::vector<std::string> shown;
  for (uint64_t i = 0; i < std::min<uint64_t>(meta.count, 5); ++i)
    shown.push_back(meta.visit(i, element));
  if (shown.size() < meta.count) shown.push_back(fmt::format("... {} in all", meta.count));
  return fmt::format("[{}]", fmt::join(shown, ", "));
}

const char* format_name(const tn::File& file) {
  return file.format() == TN_FILE_GGUF ? "GGUF" : "safetensors";
}

void print_as_json(const tn::File& file) {
  cli::Json metadata = cli::Json::object();
  for (const tn::Meta& meta : file.metadata()) metadata.set(meta.key, meta_json(meta));
  cli::Json tensors = cli::Json::array();
  for (const tn::FileTensor& tensor : file.tensors()) {
    tensors.push(cli::Json::object({{"name", tensor.name},
                                    {"type", tensor.type_name},
                                    {"shape", Source(tensor).shape},
                                    {"bytes", tensor.bytes}}));
  }
  cli::Json::object({{"format", format_name(file)},
                     {"files", file.paths()},
                     {"metadata", metadata},
                     {"tensors", tensors}})
      .print();
}

void print_as_text(const tn::File& file) {
  for (const tn::Meta& meta : file.metadata())
    fmt::print("{:<44} {}\n", printable(meta.key), meta_text(meta));
  fmt::print("\n");
  double elements = 0;
  double bytes = 0;
  const std::vector<tn::FileTensor> tensors = file.tensors();
  for (const tn::FileTensor& tensor : tensors) {
    fmt::print("{:<44} {:<8} {}\n", printable(tensor.name), tensor.type_name,
               shape_text(Source(tensor).shape));
    elements += static_cast<double>(tensor.elements());
    bytes += static_cast<double>(tensor.bytes);
  }
  fmt::print("\n{}: {} tensors, {:.1f} million elements, {:.1f} MB, {:.2f} bits an element\n",
             format_name(file), tensors.size(), elements / 1e6, bytes / 1e6,
             bytes * 8 / std::max(elements, 1.0));
}

class Inspect : public cli::Command {
  void declare(cli::Options& options) override {
    options.add("FILE", path_, "A GGUF or safetensors file, or a folder of the latter").required();
  }

  void run(cli::Context& context) override {
    (context.json ? print_as_json : print_as_text)(tn::File(path_));
  }

  std::string path_;
};

const cli::Registration<Inspect> inspect_command("inspect", "List a file's metadata and tensors");

}  // namespace
}  // namespace tenon::tools
