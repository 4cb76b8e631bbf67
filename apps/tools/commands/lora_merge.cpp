#include <fmt/format.h>

#include "apps/tools/weights/merging.h"

namespace tenon::tools {
namespace {

// A type keeps an adapter's effect if its rounding error is at most this share of the change.
constexpr double most_loss = 0.5;

class LoraMerge : public cli::Command {
  void declare(cli::Options& options) override {
    options.add("-m,--model", model_, "The base model, in GGUF").value("FILE").required();
    options.add("--lora", plain_, "An adapter: a GGUF file or a PEFT folder").value("PATH");
    options.add("--lora-scaled", scaled_, "An adapter and its scale").value("PATH:SCALE");
    options.add("-o,--output", output_, "The GGUF file to write").value("FILE").required();
    options.add("--type", mix_, "The type of all matrices (default: each keeps its own)")
        .choices(mix_names());
    writer_.declare(options);
  }

  void run(cli::Context& context) override {
    std::vector<std::pair<std::string, float>> requests;
    for (const std::string& path : plain_) requests.emplace_back(path, 1);
    for (const std::string& text : scaled_) requests.push_back(parse_scaled(text));
    if (requests.empty()) throw cli::UsageError("give an adapter, with --lora or --lora-scaled");

    const tn::File model = open_model(model_);
    std::deque<Adapter> adapters;
    std::vector<std::string> inputs;
    for (const auto& [path, scale] : requests) {
      const Adapter& adapter = adapters.emplace_back(path, scale, model, context.cpu());
      inputs.insert(inputs.end(), adapter.paths().begin(), adapter.paths().end());
    }
    writer_.open_like(model, output_, inputs);
    std::vector<OutputTensor> tensors = merged_tensors(model, adapters);
    keep_effect(tensors, writer_.choose_types(tensors, mix_), context);
    writer_.finish(tensors, context);
  }

  // Gives more bits to tensors whose own type would round the change away. A type that the user
  // chose stays, with a warning.
  void keep_effect(std::vector<OutputTensor>& tensors, const std::vector<bool>& chosen,
                   cli::Context& context) const {
    Recoder recoder(context.cpu());
    std::map<std::string, int> widened;
    int at_risk = 0;
    for (size_t i = 0; i < tensors.size(); ++i) {
      OutputTensor& tensor = tensors[i];
      // Rounding to a grid that the base does not already lie on adds noise, but takes nothing
      // back.
      if (!tensor.change || !tn::is_quantized(tensor.type) || tensor.type != tensor.source.type)
        continue;
      Recoding recoding{
          {{tensor.source}}, tensor.type, {}, writer_.importance_for(tensor, tensor.type)};
      tensor.change(recoding);
      if (rounding_loss(recoding, recoder) <= most_loss) continue;
      if (chosen[i]) {
        ++at_risk;
        continue;
      }
      recoding.type = tn::q8_0;
      tensor.type = rounding_loss(recoding, recoder) <= most_loss ? tn::q8_0 : tn::f16;
      ++widened[tn::type_name(tensor.type)];
    }
    for (const auto& [type, count] : widened) {
      cli::note(fmt::format(
          "Writing {} of the tensors as {}: in their own types, rounding would lose most of "
          "the adapter's effect. --type overrides this.",
          count, type));
    }
    if (at_risk > 0) {
      cli::note(
          fmt::format("Warning: in {} tensors, rounding to the chosen type loses most of the "
                      "adapter's effect. Merge into the unquantised model, or leave the type out.",
                      at_risk));
    }
  }

  std::string model_;
  std::vector<std::string> plain_;
  std::vector<std::string> scaled_;
  std::string output_;
  std::optional<std::string> mix_;
  ModelWriter writer_;
};

const cli::Registration<LoraMerge> lora_merge_command("lora-merge",
                                                      "Fold LoRA adapters into a model");

}  // namespace
}  // namespace tenon::tools
