#include "apps/tools/hugging_face/hyperparameters.h"

#include <numbers>

namespace tenon::tools {
namespace {

// A setting may be absent, or have one of the values that the architecture assumes.
void require(const Settings& setting, std::initializer_list<nlohmann::json> allowed) {
  if (setting && std::find(allowed.begin(), allowed.end(), setting.json()) == allowed.end()) {
    setting.refuse_as_unsupported();
  }
}

float positive(const Settings& setting, std::optional<float> fallback = std::nullopt) {
  const float value = fallback ? setting.get(*fallback) : setting.get<float>();
  if (!(value > 0) || std::isinf(value))
    refuse(setting.path(), "{} must be a positive number", setting.key());
  return value;
}

// Llama 3 leaves short waves alone, slows long ones by `factor`, and blends between the two.
std::vector<float> llama3_factors(const Settings& rope, double base, uint32_t head_size) {
  const double factor = positive(rope["factor"]);
  const double low = positive(rope["low_freq_factor"]);
  const double high = positive(rope["high_freq_factor"]);
  const double trained = rope["original_max_position_embeddings"].count();
  std::vector<float> factors;
  for (uint32_t i = 0; i < head_size; i += 2) {
    const double turns = trained / (2 * std::numbers::pi * std::pow(base, 1.0 * i / head_size));
    const double kept = turns >= high ? 1 : turns <= low ? 0 : (turns - low) / (high - low);
    factors.push_back(static_cast<float>(1 / ((1 - kept) / factor + kept)));
  }
  return factors;
}

void convert_rope(const Settings& config, Hyperparameters& model, tn::Writer& writer) {
  const std::string prefix = model.architecture + ".rope.";
  const Settings rope = config["rope_scaling"] ? config["rope_scaling"] : config["rope_parameters"];
  const float base = positive(rope["rope_theta"], positive(config["rope_theta"], 10000));
  require(config["partial_rotary_factor"], {1});
  require(rope["partial_rotary_factor"], {1});
  require(config["rope_interleaved"], {false});
  writer.set(prefix + "freq_base", base);
  writer.set(prefix + "dimension_count", model.head_size);

  const Settings kind = rope["rope_type"] ? rope["rope_type"] : rope["type"];
  if (kind.text() == "llama3" && model.architecture == "llama") {
    model.rope_factors = llama3_factors(rope, base, model.head_size);
    return;
  }
  require(kind, {"default", "linear", "yarn"});
  if (!kind || kind.text() == "default") return;
  writer.set(prefix + "scaling.type", kind.text());
  writer.set(prefix + "scaling.factor", positive(rope["factor"]));
  if (kind.text() == "yarn") {
    for (const char* key : {"attention_factor", "mscale", "mscale_all_dim"}) require(rope[key], {});
    require(rope["beta_fast"], {32});
    require(rope["beta_slow"], {1});
    require(rope["truncate"], {true});
    writer.set(prefix + "scaling.original_context_length",
               rope["original_max_position_embeddings"].count(model.positions));
  }
}

void read_gpt2(const Settings& config, Hyperparameters& model, tn::Writer& writer) {
  require(config["activation_function"], {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"});
  require(config["scale_attn_weights"], {true});
  require(config["scale_attn_by_inverse_layer_idx"], {false});
  model.layers = config["n_layer"].count();
  model.width = config["n_embd"].count();
  model.hidden = config["n_inner"].count(4 * model.width);
  model.heads = model.key_heads = config["n_head"].count();
  if (model.width % model.heads != 0) refuse(config.path(), "n_embd must be a multiple of n_head");
  model.head_size = model.width / model.heads;
  model.positions = config["n_positions"].count(config["n_ctx"].count(1024));
  writer.set("gpt2.attention.layer_norm_epsilon", positive(config["layer_norm_epsilon"], 1e-5F));
}

void read_llama_family(const Settings& config, Hyperparameters& model, tn::Writer& writer) {
  require(config["hidden_act"], {"silu", "swish"});
  model.layers = config["num_hidden_layers"].count();
  model.width = config["hidden_size"].count();
  model.hidden = config["intermediate_size"].count();
  model.heads = config["num_attention_heads"].count();
  model.key_heads = config["num_key_value_heads"].count(model.heads);
  model.head_size =
      config["head_dim"].count(model.architecture == "qwen3" ? 128 : model.width / model.heads);
  model.positions =
      config["max_position_embeddings"].count(model.architecture == "llama" ? 2048 : 32768);
  if (model.heads % model.key_heads != 0) {
    refuse(config.path(), "num_attention_heads must be a multiple of num_key_value_heads");
  }
  const bool slides =
      config["model_type"].text() == "mistral" || config["use_sliding_window"].is_on();
  if (slides && config["sliding_window"].count(model.positions) < model.positions) {
    config["sliding_window"].refuse_as_unsupported();
  }

  const std::string prefix = model.architecture + ".attention.";
  writer.set(prefix + "head_count_kv", model.key_heads);
  writer.set(prefix + "key_length", model.head_size);
  writer.set(prefix + "value_length", model.head_size);
  writer.set(prefix + "layer_norm_rms_epsilon", positive(config["rms_norm_eps"], 1e-6F));
  convert_rope(config, model, writer);
}

}  // namespace

int64_t Hyperparameters::size_of(Size size) const {
  const int64_t head = head_size;
  const int64_t by_size[] = {1,      width, heads * head, key_heads * head, 3 * width,
                             hidden, head,  tokens,       positions};
  return by_size[static_cast<int>(size)];
}

Hyperparameters convert_config(const Settings& config, tn::Writer& writer) {
  Hyperparameters model{config["model_type"].get<std::string>()};
  if (model.architecture == "mistral") model.architecture = "llama";
  if (modules_of(model.architecture).empty()) {
    throw tn::Error(TN_UNSUPPORTED, fmt::format("{}: the architecture '{}' is unknown; Tenon "
                                                "converts llama, mistral, qwen2, qwen3 and gpt2",
                                                config.path(), model.architecture));
  }
  require(config["quantization_config"], {});
  writer.set("general.architecture", model.architecture);
  writer.set("general.type", "model");

  const bool is_gpt2 = model.architecture == "gpt2";
  (is_gpt2 ? read_gpt2 : read_llama_family)(config, model, writer);
  model.tokens = config["vocab_size"].count();
  model.is_tied = config["tie_word_embeddings"].get(is_gpt2);
  writer.set(model.architecture + ".block_count", model.layers);
  writer.set(model.architecture + ".context_length", model.positions);
  writer.set(model.architecture + ".embedding_length", model.width);
  writer.set(model.architecture + ".feed_forward_length", model.hidden);
  writer.set(model.architecture + ".attention.head_count", model.heads);
  writer.set(model.architecture + ".vocab_size", model.tokens);
  return model;
}

}  // namespace tenon::tools
