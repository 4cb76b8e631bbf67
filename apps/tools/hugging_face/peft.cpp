#include "apps/tools/hugging_face/peft.h"

#include <cmath>

#include "apps/text/pattern.h"
#include "apps/tools/hugging_face/layout.h"
#include "apps/tools/hugging_face/settings.h"

namespace tenon::tools {
namespace {

enum class Part { a, b, table_a, table_b, weight, bias };

constexpr std::pair<std::string_view, Part> part_suffixes[] = {{".lora_A.weight", Part::a},
                                                               {".lora_B.weight", Part::b},
                                                               {".lora_embedding_A", Part::table_a},
                                                               {".lora_embedding_B", Part::table_b},
                                                               {".base_layer.weight", Part::weight},
                                                               {".base_layer.bias", Part::bias},
                                                               {".weight", Part::weight},
                                                               {".bias", Part::bias}};

void check_peft_config(const Settings& config) {
  if (config["peft_type"].get<std::string>("LORA") != "LORA")
    config["peft_type"].refuse_as_unsupported();
  if (config["use_dora"].is_on()) refuse(config.path(), "Tenon cannot honour DoRA (use_dora)");
  for (const char* key :
       {"lora_bias", "layer_replication", "alora_invocation_tokens", "trainable_token_indices",
        "target_parameters", "use_qalora", "use_bdlora", "arrow_config"}) {
    if (config[key].is_on()) config[key].refuse_as_unsupported();
  }
  // These change the base model before training, so the adapter does not fit the original.
  const Settings start = config["init_lora_weights"];
  for (const char* method : {"pissa", "olora", "corda", "loftq", "lora_ga"}) {
    if (start.json().is_string() && start.text().starts_with(method)) start.refuse_as_unsupported();
  }
}

// The alpha of each module: that of a key of alpha_pattern that ends its name, else lora_alpha.
class Alphas {
 public:
  explicit Alphas(const Settings& config) : usual_(config["lora_alpha"].get(8.0F)) {
    for (const Settings& member : config["alpha_pattern"].members()) {
      patterns_.emplace_back(text::Pattern("^(.*\\.)?(" + member.key() + ")$"),
                             member.get<float>());
    }
  }

  float of(std::string_view module) const {
    constexpr std::string_view wrapper = "base_model.model.";
    if (module.starts_with(wrapper)) module.remove_prefix(wrapper.size());
    for (const auto& [pattern, alpha] : patterns_) {
      if (pattern.occurs_in(module)) return alpha;
    }
    return usual_;
  }

 private:
  float usual_;
  std::vector<std::pair<text::Pattern, float>> patterns_;
};

int64_t head_size_of(const tn::File& model, const std::string& architecture) {
  if (const auto stated = model.find<uint32_t>(architecture + ".attention.key_length"))
    return *stated;
  return model.get<uint32_t>(architecture + ".embedding_length", 0) /
         std::max(model.get<uint32_t>(architecture + ".attention.head_count", 1), 1U);
}

}  // namespace

std::string adapter_weights_path(const std::string& path) {
  if (!file_exists(path + "/.")) return path;
  std::string weights = path + "/adapter_model.safetensors";
  if (!file_exists(weights) && file_exists(path + "/adapter_model.bin")) {
    refuse(path, "adapter_model.bin is a PyTorch checkpoint; save the adapter as safetensors");
  }
  return weights;
}

std::string peft_config_path(const tn::File& weights) {
  return weights.path().substr(0, weights.path().rfind('/') + 1) + "adapter_config.json";
}

std::map<std::string, Adapter::Change> read_peft(const tn::File& weights, const tn::File& base) {
  const Settings config = Settings::read(peft_config_path(weights));
  check_peft_config(config);
  const Alphas alphas(config);
  const auto architecture = base.get<std::string>("general.architecture");
  if (modules_of(architecture).empty()) {
    refuse(
        weights.path(),
        "Tenon does not know PEFT's names for the architecture '{}'; convert the adapter to GGUF",
        architecture);
  }
  const int64_t head_size = head_size_of(base, architecture);

  std::map<std::string, Adapter::Change> changes;
  for (const tn::FileTensor& tensor : weights.tensors()) {
    const Source source(tensor);
    const auto* suffix =
        std::find_if(std::begin(part_suffixes), std::end(part_suffixes),
                     [&](const auto& each) { return source.name.ends_with(each.first); });
    const bool has_part = suffix != std::end(part_suffixes);
    const std::string module =
        has_part ? source.name.substr(0, source.name.size() - suffix->first.size()) : "";
    const std::optional<std::string> name = gguf_module_name(architecture, module);
    if (!name)
      refuse(weights.path(), "{} matches nothing in a {} model", source.name, architecture);
    if (!tn::is_float(source.type))
      refuse(weights.path(), "{} has the type {}", source.name, source.type_name);

    const Part part = suffix->second;
    Adapter::Change& change = changes[*name + (part == Part::bias ? ".bias" : ".weight")];
    if (part == Part::a) change.a = source;
    if (part == Part::b) change.b = in_gguf_order(architecture, *name, source, head_size);
    if (part == Part::table_a) change.b = source.transposed();
    if (part == Part::table_b) change.a = source.transposed();
    if (part == Part::weight || part == Part::bias) {
      change.replacement = is_saved_transposed(architecture, *name)
                               ? source.transposed()
                               : in_gguf_order(architecture, *name, source, head_size);
    }
    if (part == Part::a || part == Part::table_a) {
      const auto rank = static_cast<float>(Extent(source.shape).rows);
      change.factor = alphas.of(module) / (config["use_rslora"].is_on() ? std::sqrt(rank) : rank);
    }
  }
  return changes;
}

}  // namespace tenon::tools
