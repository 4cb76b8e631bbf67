#include "apps/tools/weights/mix.h"

#include <algorithm>
#include <charconv>

namespace tenon::tools {
namespace {

// clang-format off
constexpr Mix mixes[] = {
    {"F32", 0, tn::f32}, {"F16", 1, tn::f16}, {"BF16", 32, tn::bf16},
    {"Q8_0", 7, tn::q8_0}, {"Q6_K", 18, tn::q6_k},
    {"Q5_K_M", 17, tn::q5_k, tn::q6_k}, {"Q5_K_S", 16, tn::q5_k}, {"Q5_K", 17, tn::q5_k, tn::q6_k},
    {"Q4_K_M", 15, tn::q4_k, tn::q6_k}, {"Q4_K_S", 14, tn::q4_k, tn::q5_k}, {"Q4_K", 15, tn::q4_k, tn::q6_k},
    {"Q5_1", 9, tn::q5_1}, {"Q5_0", 8, tn::q5_0}, {"Q4_1", 3, tn::q4_1}, {"Q4_0", 2, tn::q4_0}};

// Norms, routers, tables of positions, convolutions and small mixing matrices.
constexpr std::string_view kept_parts[] = {
    "_norm.", "ffn_gate_inp.", "ffn_router", "position_embd", "pos_embd", "token_types", "rel_pos",
    "attn_rel_b", "patch_embd", "patch_merger", "conv1d", "conv2d", "conv_dw", "conv.", "altup",
    "laurel", "per_layer_model_proj", "time_mix_first", "time_mix_lerp", "time_mix_decay_w",
    "time_mix_w0", "time_mix_w1", "time_mix_w2", "time_mix_v0", "time_mix_v1", "time_mix_v2",
    "time_mix_a0", "time_mix_a1", "time_mix_a2", "time_mix_g1", "time_mix_g2"};
// clang-format on

template <class Matches>
const Mix* find_mix(Matches matches) {
  const Mix* found = std::find_if(std::begin(mixes), std::end(mixes), matches);
  return found == std::end(mixes) ? nullptr : found;
}

}  // namespace

std::vector<std::string> mix_names() {
  std::vector<std::string> names;
  for (const Mix& mix : mixes) names.emplace_back(mix.name);
  return names;
}

const Mix& mix_named(const std::string& name) {
  const Mix* found = find_mix([&](const Mix& mix) { return mix.name == name; });
  if (found == nullptr) throw tn::Error(TN_NOT_FOUND, "there is no file type " + name);
  return *found;
}

const Mix* mix_numbered(uint32_t file_type) {
  return find_mix([&](const Mix& mix) { return mix.file_type == file_type; });
}

const Mix* mix_mostly(tn::Type type) {
  return find_mix([&](const Mix& mix) { return mix.type == type; });
}

int64_t layer_of(const std::string& name) {
  int32_t layer = -1;
  if (name.starts_with("blk.")) std::from_chars(name.data() + 4, name.data() + name.size(), layer);
  return layer;
}

bool is_quantizable(const std::string& name, const tn::Shape& shape) {
  const Extent extent(shape);
  return extent.matrices * extent.rows > 1 && name.ends_with("weight") &&
         std::none_of(std::begin(kept_parts), std::end(kept_parts),
                      [&](std::string_view part) { return name.find(part) != name.npos; });
}

tn::Type type_in_mix(const Mix& mix, const ModelFacts& model, const std::string& name) {
  if (!tn::is_quantized(mix.type) || mix.type == tn::q8_0) return mix.type;
  if (name == "output.weight" || (model.is_tied && name == "token_embd.weight")) return tn::q6_k;

  const auto is = [&](const char* part) { return name.find(part) != name.npos; };
  const int64_t layer = layer_of(name);
  if (layer < 0) return mix.type;
  const int64_t eighth = model.layers / 8;
  const bool is_early = layer < eighth;
  const bool matters = is_early || layer >= 7 * model.layers / 8 || (layer - eighth) % 3 == 2;
  const bool is_small_mix = std::string_view(mix.name).ends_with("_S");
  const bool holds_values = is("attn_v.") || is("attn_qkv.") || is("attn_kv_b.");

  // Beside eight experts, or in 80 layers with shared heads, attention's bits cost little.
  if (model.experts == 8 && (holds_values || is("attn_k."))) return tn::q8_0;
  if (model.experts == 8 && is("attn_output.") && mix.type == tn::q4_k) return tn::q5_k;
  if (holds_values) {
    if (is_small_mix ? layer < 4 : matters) return mix.promoted;
    return model.layers == 80 && mix.type == tn::q4_k ? tn::q5_k : mix.type;
  }
  if (is("ffn_down")) {
    if (is_early && model.has_importance && mix.type == tn::q4_0) return tn::q4_1;
    if (is_early && model.has_importance && mix.type == tn::q5_0) return tn::q5_1;
    if (is_small_mix ? is_early : matters) return mix.promoted;
  }
  return mix.type;
}

tn::Type type_that_fits(tn::Type type, int64_t columns) {
  if (columns % tn::block_size(type) == 0) return type;
  // clang-format off
  constexpr std::pair<tn::Type, tn::Type> shorter_blocks[] = {
      {tn::q2_k, tn::q4_0}, {tn::q3_k, tn::q4_0}, {tn::iq4_xs, tn::iq4_nl},
      {tn::q4_k, tn::q5_0}, {tn::q5_k, tn::q5_1}, {tn::q6_k, tn::q8_0}};
  // clang-format on
  for (const auto& pair : shorter_blocks) {
    if (pair.first == type) return type_that_fits(pair.second, columns);
  }
  return tn::f16;
}

}  // namespace tenon::tools
