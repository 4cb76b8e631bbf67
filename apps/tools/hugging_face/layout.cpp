#include "apps/tools/hugging_face/layout.h"

#include "apps/text/refuse.h"

namespace tenon::tools {

std::vector<Module> modules_of(std::string_view architecture) {
  using enum Size;
  if (architecture == "gpt2") {
    return {{"wte", "token_embd", tokens, width},
            {"wpe", "position_embd", positions, width},
            {"h.{}.ln_1", "blk.{}.attn_norm", width, none, Bias::yes},
            {"h.{}.attn.c_attn", "blk.{}.attn_qkv", three_widths, width, Bias::yes},
            {"h.{}.attn.c_proj", "blk.{}.attn_output", width, width, Bias::yes},
            {"h.{}.ln_2", "blk.{}.ffn_norm", width, none, Bias::yes},
            {"h.{}.mlp.c_fc", "blk.{}.ffn_up", hidden, width, Bias::yes},
            {"h.{}.mlp.c_proj", "blk.{}.ffn_down", width, hidden, Bias::yes},
            {"ln_f", "output_norm", width, none, Bias::yes},
            {"lm_head", "output", tokens, width}};
  }
  if (architecture != "llama" && architecture != "qwen2" && architecture != "qwen3") return {};
  const Bias input_bias = architecture == "qwen3" ? Bias::no : Bias::optional;
  const Bias other_bias = architecture == "llama" ? Bias::optional : Bias::no;
  std::vector<Module> modules{
      {"embed_tokens", "token_embd", tokens, width},
      {"layers.{}.input_layernorm", "blk.{}.attn_norm", width},
      {"layers.{}.self_attn.q_proj", "blk.{}.attn_q", queries, width, input_bias},
      {"layers.{}.self_attn.k_proj", "blk.{}.attn_k", keys, width, input_bias},
      {"layers.{}.self_attn.v_proj", "blk.{}.attn_v", keys, width, input_bias},
      {"layers.{}.self_attn.o_proj", "blk.{}.attn_output", width, queries, other_bias},
      {"layers.{}.post_attention_layernorm", "blk.{}.ffn_norm", width},
      {"layers.{}.mlp.gate_proj", "blk.{}.ffn_gate", hidden, width, other_bias},
      {"layers.{}.mlp.up_proj", "blk.{}.ffn_up", hidden, width, other_bias},
      {"layers.{}.mlp.down_proj", "blk.{}.ffn_down", width, hidden, other_bias},
      {"norm", "output_norm", width},
      {"lm_head", "output", tokens, width}};
  if (architecture == "qwen3") {
    modules.push_back({"layers.{}.self_attn.q_norm", "blk.{}.attn_q_norm", head});
    modules.push_back({"layers.{}.self_attn.k_norm", "blk.{}.attn_k_norm", head});
  }
  return modules;
}

std::string_view without_model_prefix(std::string_view name) {
  for (const std::string_view prefix : {"base_model.model.", "model.", "transformer."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name;
}

std::optional<std::string> gguf_module_name(std::string_view architecture,
                                            std::string_view theirs) {
  theirs = without_model_prefix(theirs);
  const std::string_view rest = theirs.substr(theirs.find('.') + 1);
  const std::string_view layer = rest.substr(0, rest.find('.'));
  for (const Module& module : modules_of(architecture)) {
    if (fmt::format(fmt::runtime(module.theirs), layer) == theirs) {
      return fmt::format(fmt::runtime(module.ours), layer);
    }
  }
  return std::nullopt;
}

Source in_gguf_order(std::string_view architecture, std::string_view name, const Source& source,
                     int64_t head_size) {
  const bool is_rotated = name.ends_with(".attn_q") || name.ends_with(".attn_k");
  if (architecture != "llama" || !is_rotated) return source;
  if (source.shape.empty() || head_size <= 0 || head_size % 2 != 0 ||
      source.shape[0] % head_size != 0) {
    refuse(source.name, "the shape {} does not hold whole heads of the even size {}",
           shape_text(source.shape), head_size);
  }
  return source.interleaved(head_size);
}

bool is_saved_transposed(std::string_view architecture, std::string_view name) {
  return architecture == "gpt2" && name.starts_with("blk.");
}

}  // namespace tenon::tools
