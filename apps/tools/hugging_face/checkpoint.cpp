#include "apps/tools/hugging_face/checkpoint.h"

#include <climits>

#include "apps/tools/hugging_face/hyperparameters.h"
#include "apps/tools/hugging_face/vocabulary.h"

namespace tenon::tools {
namespace {

std::string checked_folder(std::string folder) {
  if (!file_exists(folder)) refuse(folder, "there is no such folder");
  if (!folder.ends_with('/')) folder += '/';
  if (!file_exists(folder))
    refuse(folder, "this is a file; give the folder that holds config.json");
  if (!file_exists(folder + "config.json") && file_exists(folder + "adapter_config.json")) {
    refuse(folder, "this is a PEFT adapter, which --lora takes as it is");
  }
  return folder;
}

std::string folder_name(const std::string& folder) {
  char resolved[PATH_MAX];
  const std::string path = realpath(folder.c_str(), resolved) != nullptr ? resolved : folder;
  return path.substr(path.rfind('/') + 1);
}

// Buffers that old checkpoints saved, and that follow from the settings.
bool is_derived(std::string_view name) {
  return name.ends_with(".inv_freq") || name.ends_with(".attn.bias") ||
         name.ends_with(".masked_bias");
}

class TensorMapper {
 public:
  TensorMapper(const tn::File& weights, const Hyperparameters& model)
      : weights_(weights), model_(model) {
    for (const tn::FileTensor& tensor : weights.tensors()) {
      if (!is_derived(tensor.name))
        left_.emplace(without_model_prefix(tensor.name), Source(tensor));
    }
  }

  std::vector<OutputTensor> map() {
    const std::vector<Module> modules = modules_of(model_.architecture);
    const bool has_head =
        !model_.is_tied || !drop_tied_head(std::string(modules[0].theirs) + ".weight");
    for (const Module& module : modules) {
      if (!module.ours.starts_with("blk.") && (has_head || module.ours != "output")) add(module, 0);
    }
    for (uint32_t layer = 0; layer < model_.layers; ++layer) {
      for (const Module& module : modules) {
        if (module.ours.starts_with("blk.")) add(module, layer);
      }
    }
    if (!left_.empty()) {
      refuse(weights_.path(), "the tensor {} has no place in a {} model of {} layers",
             left_.begin()->second.name, model_.architecture, model_.layers);
    }
    return std::move(tensors_);
  }

 private:
  // A tied matrix may be saved under either name or both. Two that differ are both kept.
  bool drop_tied_head(const std::string& table_name) {
    const auto head = left_.find("lm_head.weight");
    if (head == left_.end()) return true;
    const Source& table = left_.emplace(table_name, head->second).first->second;
    if (std::string_view(table.data, table.bytes) !=
        std::string_view(head->second.data, head->second.bytes))
      return false;
    left_.erase(head);
    return true;
  }

  void add(const Module& module, uint32_t layer) {
    const std::string theirs = fmt::format(fmt::runtime(module.theirs), layer);
    const std::string ours = fmt::format(fmt::runtime(module.ours), layer);
    tn::Shape shape{model_.size_of(module.rows)};
    if (module.columns != Size::none) shape.push_back(model_.size_of(module.columns));
    add_part(theirs, ours, ".weight", shape);
    if (module.bias == Bias::yes ||
        (module.bias == Bias::optional && left_.contains(theirs + ".bias"))) {
      add_part(theirs, ours, ".bias", {shape[0]});
    }
  }

  void add_part(const std::string& theirs, const std::string& ours, const char* part,
                const tn::Shape& shape) {
    const auto found = left_.extract(theirs + part);
    if (!found) refuse(weights_.path(), "the tensor {}{} is missing", theirs, part);
    Source source = found.mapped();
    if (is_saved_transposed(model_.architecture, ours)) source = source.transposed();
    if (source.shape != shape) {
      refuse(weights_.path(), "the tensor {} is {}, but config.json makes it {}", source.name,
             shape_text(source.shape), shape_text(shape));
    }
    if (!tn::is_float(source.type)) {
      refuse(weights_.path(), "the tensor {} is {}; Tenon converts F32, F16 and BF16", source.name,
             source.type_name);
    }
    tensors_.push_back({ours + part,
                        in_gguf_order(model_.architecture, ours, source, model_.head_size),
                        is_quantizable(ours + part, shape) ? source.type : tn::f32});
  }

  const tn::File& weights_;
  const Hyperparameters& model_;
  std::map<std::string, Source> left_;
  std::vector<OutputTensor> tensors_;
};

}  // namespace

Checkpoint::Checkpoint(std::string folder)
    : folder_(checked_folder(std::move(folder))), weights_(folder_) {}

std::vector<std::string> Checkpoint::paths() const {
  std::vector<std::string> paths = weights_.paths();
  paths.push_back(folder_ + "config.json");
  for (const char* name : vocabulary_files) paths.push_back(folder_ + name);
  return paths;
}

std::vector<OutputTensor> Checkpoint::convert(tn::Writer& writer, bool with_vocabulary) {
  const Settings config = Settings::read(folder_ + "config.json");
  const Hyperparameters model = convert_config(config, writer);
  writer.set("general.name", folder_name(folder_));
  std::vector<OutputTensor> tensors = TensorMapper(weights_, model).map();
  rope_factors_ = model.rope_factors;
  if (!rope_factors_.empty()) {
    const char* name = "rope_freqs.weight";
    tensors.push_back(
        {name, Source(name, tn::f32, {std::ssize(rope_factors_)}, rope_factors_.data())});
  }
  if (with_vocabulary) {
    convert_vocabulary(folder_, config, model.tokens, writer);
  } else {
    writer.set("tokenizer.ggml.model", "none");
  }
  return tensors;
}

}  // namespace tenon::tools
