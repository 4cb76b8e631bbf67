#include <fmt/format.h>

#include <algorithm>

#include "apps/text/refuse.h"
#include "apps/tools/weights/model_writer.h"

namespace tenon::tools {
namespace {

class Quantize : public cli::Command {
  void declare(cli::Options& options) override {
    options.add("IN", input_, "A GGUF model, best in F16, BF16 or F32").required();
    options.add("OUT", output_, "The GGUF file to write").required();
    options.add("TYPE", mix_, fmt::format("One of {}", fmt::join(mix_names(), ", ")))
        .choices(mix_names())
        .required();
    options.flag("--allow-requantize", requantizes_,
                 "Do not warn of weights that are already quantised");
    writer_.declare(options);
  }

  void run(cli::Context& context) override {
    const tn::File model = open_model(input_);
    writer_.open_like(model, output_, {});
    std::vector<OutputTensor> tensors = unchanged_tensors(model);
    const std::vector<bool> chosen = writer_.choose_types(tensors, mix_);
    if (std::find(chosen.begin(), chosen.end(), true) == chosen.end()) {
      refuse(input_, "it has no matrix that can be quantised");
    }
    const auto is_requantized = [](const OutputTensor& tensor) {
      return tn::is_quantized(tensor.source.type) && tn::is_quantized(tensor.type) &&
             tensor.type != tensor.source.type;
    };
    if (!requantizes_ && std::any_of(tensors.begin(), tensors.end(), is_requantized)) {
      cli::note(
          input_ +
          " is already quantised, so the errors add up; the original would give a better file.");
    }
    writer_.finish(tensors, context);
  }

  std::string input_;
  std::string output_;
  std::optional<std::string> mix_;
  bool requantizes_ = false;
  ModelWriter writer_;
};

const cli::Registration<Quantize> quantize_command("quantize",
                                                   "Store a model's weights in fewer bits");

}  // namespace
}  // namespace tenon::tools
