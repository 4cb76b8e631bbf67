#include "apps/model/commands/model_options.h"

#include "apps/cli/progress.h"
#include "apps/model/failure.h"

namespace tenon::model {

void ModelOptions::declare(cli::Options& options, bool path_required) {
  options.add("-m,--model", path_, "The model, a GGUF file").value("FILE").is_required =
      path_required;
  options
      .add("-ngl,--n-gpu-layers,--gpu-layers", gpu_layers_,
           "Run only the last N layers on the device, and the others on the CPU (default: all)")
      .range(-1);
  options.add("-b,--batch-size", batch_, "The most tokens in a step (default: 2048, on a CPU 512)")
      .range(1);
}

void ModelOptions::declare_explain(cli::Options& options) {
  options.add("--explain", explain_, "Print the compiled plans instead of running them")
      .choices({"text", "dot"})
      .if_bare("text");
}

Model ModelOptions::load(const tn::File& file, cli::Context& context) const {
  Placement placement{context.device()};
  const int64_t layers = Config(file).layers;
  if (gpu_layers_ >= 0 && gpu_layers_ < layers && placement.main.id() != "cpu") {
    placement = {context.device(), context.cpu(), *gpu_layers_};
    cli::note(fmt::format("{} of {} layers are on {}, and the rest on the CPU", *gpu_layers_,
                          layers, placement.main.id()));
  }
  uint64_t bytes = 0;
  for (const tn::FileTensor& tensor : file.tensors()) bytes += tensor.bytes;
  cli::Progress progress("loading", bytes);
  try {
    return {file, placement, [&](uint64_t loaded) { progress.advance(loaded); }};
  } catch (const tn::Error& error) {
    if (error.status() != TN_OUT_OF_MEMORY || placement.main.id() == "cpu") throw;
    reject("{}; with -ngl N, only N layers go on {}", error.what(), placement.main.id());
  }
}

int64_t ModelOptions::batch(const Model& model) const {
  return batch_.value_or(model.devices.front().info().kind == TN_DEVICE_CPU ? 512 : 2048);
}

bool ModelOptions::explains(const std::vector<Pass*>& passes) const {
  if (explain_.empty()) return false;
  const tn_explain_format format = explain_ == "dot" ? TN_EXPLAIN_GRAPHVIZ : TN_EXPLAIN_TEXT;
  for (Pass* pass : passes) {
    fmt::print("// tokens in a step: at most {}\n{}\n", pass->limits().tokens,
               pass->plan().explain(format));
  }
  return true;
}

text::Tokenizer load_tokenizer(const tn::File& file) {
  const Config config(file);
  text::Tokenizer tokenizer(file);
  if (tokenizer.size() != config.vocabulary) {
    reject("{}: the tokenizer has {} tokens, but token_embd.weight has {} rows", file.path(),
           tokenizer.size(), config.vocabulary);
  }
  return tokenizer;
}

tn::Writer open_output(const std::string& path, const tn::File& model,
                       std::vector<std::string> other_inputs) {
  for (const std::string& part : model.paths()) other_inputs.push_back(part);
  return tn::Writer(path, {.inputs = std::move(other_inputs)});
}

void warn_of_long_context(const Model& model, int64_t context) {
  if (context <= model.config.context || model.position_embedding.weight) return;
  cli::note(fmt::format("warning: the context is {} tokens, and the model was trained for {}",
                        context, model.config.context));
}

}  // namespace tenon::model
