#include "apps/tools/hugging_face/checkpoint.h"

namespace tenon::tools {
namespace {

class Convert : public cli::Command {
  void declare(cli::Options& options) override {
    options.add("DIR", folder_, "A folder with config.json, safetensors and a tokenizer")
        .required();
    options.add("-o,--output,--outfile", output_, "The GGUF file to write")
        .value("FILE")
        .required();
    options.add("--type,--outtype", mix_, "The type of the matrices (default: as they are saved)")
        .choices(mix_names());
    options.flag("--no-vocab", without_vocabulary_, "Leave the tokenizer out");
    writer_.declare(options);
  }

  void run(cli::Context& context) override {
    Checkpoint checkpoint(folder_);
    writer_.open(output_, checkpoint.paths());
    std::vector<OutputTensor> tensors = checkpoint.convert(writer_.file(), !without_vocabulary_);
    writer_.choose_types(tensors, mix_);
    writer_.finish(tensors, context);
  }

  std::string folder_;
  std::string output_;
  std::optional<std::string> mix_;
  bool without_vocabulary_ = false;
  ModelWriter writer_;
};

const cli::Registration<Convert> convert_command("convert",
                                                 "Turn a Hugging Face folder into a GGUF file");

}  // namespace
}  // namespace tenon::tools
