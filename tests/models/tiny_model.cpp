#include "tests/models/tiny_model.h"

#include <cmath>
#include <random>

#include "common/scalar.h"

namespace tenon::test {
namespace {

constexpr double weight_step = 1.0 / 512;

std::string encode_array(const Array& array, tn::Type type) {
  std::string bytes;
  const auto append = [&](auto element) {
    bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
  };
  for (size_t i = 0; i < array.values.size(); ++i) {
    const auto value = static_cast<float>(array.values[i]);
    if (type == tn::f32) append(value);
    if (type == tn::f16) append(to_f16(value));
    if (type == tn::bf16) append(to_bf16(value));
    if (type == tn::q8_0 && i % 32 == 0) append(to_f16(weight_step));
    if (type == tn::q8_0) append(static_cast<int8_t>(value / weight_step));
  }
  return bytes;
}

// Byte-level BPE spells the bytes that cannot be printed as the code points from 256 on.
std::vector<std::string> byte_tokens() {
  std::vector<std::string> tokens;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool printed = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    const int code = printed ? byte : spare++;
    tokens.push_back(code < 128 ? std::string{static_cast<char>(code)}
                                : std::string{static_cast<char>(0xC0 | code >> 6),
                                              static_cast<char>(0x80 | (code & 63))});
  }
  return tokens;
}

void set_tokenizer(tn::Writer& writer, bool adds_bos) {
  std::vector<std::string> tokens = byte_tokens();
  const std::string one = tokens[1];
  tokens.insert(tokens.end(), {one + one, "<s>", "</s>"});
  std::vector<int32_t> kinds(tokens.size(), 1);
  kinds[TinyModel::bos] = kinds[TinyModel::eos] = 3;
  writer.set("tokenizer.ggml.model", "gpt2");
  writer.set("tokenizer.ggml.pre", "gpt-2");
  writer.set("tokenizer.ggml.tokens", tokens);
  writer.set("tokenizer.ggml.token_type", kinds);
  writer.set("tokenizer.ggml.merges", std::vector{one + " " + one});
  writer.set("tokenizer.ggml.bos_token_id", uint32_t{TinyModel::bos});
  writer.set("tokenizer.ggml.eos_token_id", uint32_t{TinyModel::eos});
  writer.set("tokenizer.ggml.add_bos_token", adds_bos);
}

}  // namespace

Array random_array(const std::vector<int64_t>& shape, uint32_t seed) {
  std::mt19937 random(seed);
  Array array{shape, std::vector<double>(tn::type_bytes(tn::u8, shape))};
  for (double& value : array.values) value = (static_cast<int>(random() % 255) - 127) * weight_step;
  return array;
}

void write_gguf(const std::string& path, const Metadata& metadata,
                const std::map<std::string, Array>& tensors, tn::Type type) {
  tn::Writer writer(path);
  metadata(writer);
  std::string bytes;
  for (const auto& [name, array] : tensors) {
    const tn::Type stored = array.shape.size() > 1 ? type : tn::f32;
    writer.add(name, stored, array.shape);
    bytes += encode_array(array, stored);
  }
  writer.write(bytes.data(), bytes.size());
  writer.commit();
}

TinyModel::TinyModel(std::string name, uint32_t seed)
    : architecture(std::move(name)),
      key_heads(architecture == "gpt2" ? heads : 2),
      head_size(architecture == "qwen3"  ? 64
                : architecture == "gpt2" ? width / heads
                                         : 32) {
  const bool gpt2 = architecture == "gpt2";
  const auto add = [&](const std::string& tensor, const std::vector<int64_t>& shape) -> Array& {
    return tensors[tensor] = random_array(shape, seed * 1000 + tensors.size());
  };
  const auto linear = [&](const std::string& stem, int64_t out, int64_t in, bool bias) {
    add(stem + ".weight", {out, in});
    if (bias) add(stem + ".bias", {out});
  };
  const auto norm = [&](const std::string& stem, int64_t size) {
    for (double& value : add(stem + ".weight", {size}).values) value += 1;
    if (gpt2) add(stem + ".bias", {size});
  };

  linear("token_embd", vocabulary, width, false);
  norm("output_norm", width);
  if (gpt2) linear("position_embd", context, width, false);
  if (architecture == "llama") {
    linear("output", vocabulary, width, false);
    for (double& value : add("rope_freqs.weight", {head_size / 2}).values) value = 2 + 4 * value;
  }
  for (int i = 0; i < layers; ++i) {
    const std::string block = "blk." + std::to_string(i) + ".";
    norm(block + "attn_norm", width);
    norm(block + "ffn_norm", width);
    if (gpt2) {
      linear(block + "attn_qkv", 3 * width, width, true);
    } else {
      linear(block + "attn_q", heads * head_size, width, architecture == "qwen2");
      linear(block + "attn_k", key_heads * head_size, width, architecture == "qwen2");
      linear(block + "attn_v", key_heads * head_size, width, architecture == "qwen2");
      linear(block + "ffn_gate", hidden, width, false);
    }
    if (architecture == "qwen3") {
      norm(block + "attn_q_norm", head_size);
      norm(block + "attn_k_norm", head_size);
    }
    linear(block + "attn_output", width, heads * head_size, gpt2);
    linear(block + "ffn_up", hidden, width, gpt2);
    linear(block + "ffn_down", width, hidden, gpt2);
  }
}

void TinyModel::write(const std::string& path, tn::Type type, const Metadata& more) const {
  const auto metadata = [&](tn::Writer& writer) {
    const auto size = [&](const char* key, uint32_t value) {
      writer.set(architecture + key, value);
    };
    const auto real = [&](const char* key, float value) { writer.set(architecture + key, value); };
    writer.set("general.architecture", architecture);
    size(".context_length", context);
    size(".embedding_length", width);
    size(".block_count", layers);
    size(".feed_forward_length", hidden);
    size(".attention.head_count", heads);
    if (architecture == "gpt2") {
      real(".attention.layer_norm_epsilon", epsilon);
    } else {
      size(".attention.head_count_kv", key_heads);
      size(".attention.key_length", head_size);
      real(".attention.layer_norm_rms_epsilon", epsilon);
      real(".rope.freq_base", rope_base);
      if (rope_scale != 1) real(".rope.scaling.factor", 1 / rope_scale);
    }
    set_tokenizer(writer, architecture == "llama");
    if (more) more(writer);
  };
  write_gguf(path, metadata, tensors, type);
}

}  // namespace tenon::test
