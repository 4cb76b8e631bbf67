#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "tests/tools/weights.h"

namespace tenon::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;

// A TinyModel as transformers would save it.
struct SavedModel {
  explicit SavedModel(const std::string& architecture = "llama") : model(architecture) {
    model.tensors.erase("rope_freqs.weight");
    const bool gpt2 = architecture == "gpt2";
    for (const auto& [name, array] : model.tensors) {
      const bool rotated =
          architecture == "llama" && (name.ends_with("_q.weight") || name.ends_with("_k.weight"));
      const bool turned = gpt2 && name.starts_with("blk") && array.shape.size() == 2;
      weights[their_name(name, gpt2)] = rotated  ? in_halves(array, model.head_size)
                                        : turned ? transposed(array)
                                                 : array;
    }
    config =
        gpt2
            ? json{{"n_embd", 64},
                   {"n_layer", 3},
                   {"n_head", 4},
                   {"n_inner", 96},
                   {"n_positions", 128}}
            : json{{"hidden_size", 64},           {"num_hidden_layers", 3},
                   {"num_attention_heads", 4},    {"num_key_value_heads", 2},
                   {"head_dim", model.head_size}, {"intermediate_size", 96},
                   {"rope_theta", 500},           {"tie_word_embeddings", architecture != "llama"}};
    config.update({{"model_type", architecture}, {"vocab_size", 259}, {"eos_token_id", {4, 2}}});
  }

  static std::string their_name(std::string name, bool gpt2) {
    const Words renames[] = {{"token_embd", "model.embed_tokens", "wte"},
                             {"position_embd", "", "wpe"},
                             {"output_norm", "model.norm", "ln_f"},
                             {"attn_norm", "input_layernorm", "ln_1"},
                             {"ffn_norm", "post_attention_layernorm", "ln_2"},
                             {"attn_qkv", "", "attn.c_attn"},
                             {"attn_output", "self_attn.o_proj", "attn.c_proj"},
                             {"attn_q_norm", "self_attn.q_norm", ""},
                             {"attn_k_norm", "self_attn.k_norm", ""},
                             {"attn_q", "self_attn.q_proj", ""},
                             {"attn_k", "self_attn.k_proj", ""},
                             {"attn_v", "self_attn.v_proj", ""},
                             {"ffn_gate", "mlp.gate_proj", ""},
                             {"ffn_up", "mlp.up_proj", "mlp.c_fc"},
                             {"ffn_down", "mlp.down_proj", "mlp.c_proj"},
                             {"output", "lm_head", ""},
                             {"blk", "model.layers", "h"}};
    for (const Words& rename : renames) {
      const size_t at = name.find(rename[0]);
      if (at != name.npos) name.replace(at, rename[0].size(), rename[gpt2 ? 2 : 1]);
    }
    return name;
  }

  void save() const {
    mkdir("hf", 0700);
    write_bytes("hf/config.json", "\xef\xbb\xbf" + config.dump() + "\r\n");
    write_safetensors("hf/model.safetensors", weights);
    if (!tokenizer.is_null()) write_bytes("hf/tokenizer.json", tokenizer.dump());
  }

  TinyModel model;
  Arrays weights;
  json config;
  json tokenizer = json::parse(R"({
    "added_tokens": [{"id": 4, "content": "<end>", "special": true}, {"id": 5, "content": "<tool>"}],
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
      {"type": "Digits", "individual_digits": true}, {"type": "ByteLevel", "add_prefix_space": false}]},
    "post_processor": {"single": [{"SpecialToken": {"id": "<end>"}}, {"Sequence": {"id": "A"}}]},
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "\u0120": 2, "ab": 3}, "merges": [["a", "b"]]}})");
};

class Converting : public OnDevice {
 protected:
  Outcome convert(const SavedModel& saved, Words more = {}) const {
    saved.save();
    more.insert(more.begin(), {"convert", "hf", "-o", "m.gguf"});
    return run(more);
  }

  testing::AssertionResult refuses(const std::function<void(SavedModel&)>& change,
                                   const Words& phrases) const {
    SavedModel saved;
    change(saved);
    const Outcome outcome = convert(saved);
    EXPECT_THAT(files(), ElementsAre("hf"));
    return failed_with(outcome, phrases);
  }

  std::vector<int32_t> ids_of(const std::string& text) const {
    return tenon({"tokenize", "-m", "m.gguf", "-p", text, "--json"}).tokens("/ids");
  }
};
TENON_ON_EVERY_DEVICE(Converting);

TEST_P(Converting, GivesTheTensorsOfEachArchitecture) {
  for (const char* architecture : {"llama", "qwen2", "qwen3", "gpt2"}) {
    const SavedModel saved(architecture);
    ASSERT_EQ(convert(saved).code, 0) << convert(saved);
    const tn::File file("m.gguf");
    EXPECT_EQ(file.get<int>(std::string(architecture) + ".feed_forward_length"), 96);
    EXPECT_EQ(file.get<int>("general.file_type"), 0);
    EXPECT_EQ(file.tensors().size(), saved.model.tensors.size());
    for (const auto& [name, array] : saved.model.tensors) {
      EXPECT_EQ(error_between(decoded("m.gguf", name), array), 0) << architecture << " " << name;
    }
  }
}

TEST_P(Converting, TypesMatricesAlone) {
  const SavedModel saved("gpt2");
  for (const char* type : {"BF16", "Q8_0"}) {
    ASSERT_EQ(convert(saved, {"--type", type}).code, 0);
    const std::string name = "blk.1.ffn_up.weight";
    EXPECT_EQ(type_in("m.gguf", name), type);
    EXPECT_LT(error_between(decoded("m.gguf", name), saved.model.tensors.at(name)), 0.005);
    EXPECT_EQ(type_in("m.gguf", "position_embd.weight"), "F32");
    EXPECT_EQ(type_in("m.gguf", "blk.1.ffn_up.bias"), "F32");
  }
}

TEST_P(Converting, TurnsLlama3ScalingIntoFactors) {
  SavedModel saved;
  saved.config["rope_parameters"] = {
      {"rope_type", "llama3"}, {"rope_theta", 10000},   {"factor", 8},
      {"low_freq_factor", 1},  {"high_freq_factor", 4}, {"original_max_position_embeddings", 128}};
  ASSERT_EQ(convert(saved).code, 0);
  EXPECT_EQ(tn::File("m.gguf").get<float>("llama.rope.freq_base"), 10000);
  const std::vector<float> factors = read_floats("m.gguf", "rope_freqs.weight");
  ASSERT_EQ(factors.size(), 16);
  EXPECT_EQ(factors[2], 1);
  EXPECT_NEAR(factors[4], 2.3392, 1e-3);  // 2.037 turns in 128 positions
  EXPECT_EQ(factors[6], 8);
}

TEST_P(Converting, CarriesTheTokenizerOver) {
  SavedModel saved;
  saved.save();
  write_bytes("hf/tokenizer_config.json",
              R"({"bos_token": {"content": "<end>"}, "chat_template": "{{x}}"})");
  ASSERT_EQ(convert(saved).code, 0);
  EXPECT_THAT(ids_of("ab a<tool><end>"), ElementsAre(4, 3, 2, 0, 5, 4));
  const tn::File file("m.gguf");
  EXPECT_EQ(file.get<std::string>("tokenizer.ggml.pre"), "smollm");
  EXPECT_EQ(file.get<std::string>("tokenizer.chat_template"), "{{x}}");
  EXPECT_EQ(file.get<int>("tokenizer.ggml.eot_token_id"), 2);
  EXPECT_EQ(file.get<Words>("tokenizer.ggml.tokens").at(258), "[PAD258]");
}

TEST_P(Converting, ReadsSentencePieceInBothForms) {
  SavedModel saved;
  saved.tokenizer = json::parse(R"({
    "added_tokens": [{"id": 1, "content": "<s>", "special": true}],
    "pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "first"},
    "post_processor": {"single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]},
    "model": {"byte_fallback": true, "unk_token": "<unk>", "merges": ["a b", "\u2581 a"], "vocab":
      {"<unk>": 0, "<s>": 1, "<0x0A>": 2, "\u2581": 3, "a": 4, "b": 5, "\u2581a": 6, "ab": 7}}})");
  ASSERT_EQ(convert(saved).code, 0);
  EXPECT_THAT(ids_of("ab a\n"), ElementsAre(1, 3, 7, 6, 2));

  const auto field = [](char tag, const std::string& bytes) {
    return tag + (static_cast<char>(bytes.size()) + bytes);
  };
  const auto piece = [&](const std::string& text, float score, char kind) {
    return field('\x0a', field('\x0a', text) + '\x15' + packed(score) + '\x18' + kind);
  };
  const std::string pieces = piece("<unk>", 0, 2) + piece("<s>", 0, 3) + piece("<0x0A>", 0, 6) +
                             piece("\u2581", -9, 1) + piece("a", -9, 1) + piece("b", -9, 1) +
                             piece("\u2581a", -1, 1) + piece("ab", -2, 1);
  write_bytes("hf/tokenizer.model", pieces + field('\x12', "\x18\x02"));
  ASSERT_EQ(convert(saved).code, 0);
  EXPECT_THAT(ids_of("ab a\n"), ElementsAre(1, 6, 5, 6, 2));
  write_bytes("hf/tokenizer.model", pieces);
  EXPECT_TRUE(failed_with(convert(saved), {"unigram"}));
  write_bytes("hf/tokenizer.model", pieces.substr(0, pieces.size() - 1));
  EXPECT_TRUE(failed_with(convert(saved), {"tokenizer.model", "cut short"}));
}

TEST_P(Converting, RefusesByNameWhatItCannotHonour) {
  EXPECT_TRUE(
      refuses([](SavedModel& m) { m.tokenizer = nullptr; }, {"no tokenizer.json", "--no-vocab"}));
  for (const double id : {1.5, 6e39}) {
    EXPECT_TRUE(refuses([&](SavedModel& m) { m.tokenizer["model"]["vocab"]["a"] = id; },
                        {"a is", "whole number"}));
  }
  EXPECT_TRUE(refuses([](SavedModel& m) { m.config["model_type"] = "mamba"; }, {"'mamba'"}));
  EXPECT_TRUE(
      refuses([](SavedModel& m) { m.config["hidden_act"] = "relu"; }, {"hidden_act", "relu"}));
  EXPECT_TRUE(
      refuses([](SavedModel& m) { m.config["rope_scaling"]["type"] = "dynamic"; }, {"dynamic"}));
  EXPECT_TRUE(refuses([](SavedModel& m) { m.config["quantization_config"]["bits"] = 4; },
                      {"quantization_config"}));
  EXPECT_TRUE(
      refuses([](SavedModel& m) { m.config["num_attention_heads"] = 0; }, {"num_attention_heads"}));
  EXPECT_TRUE(refuses([](SavedModel& m) { m.config["hidden_size"] = "wide"; },
                      {"hidden_size", "wrong type"}));
  EXPECT_TRUE(refuses([](SavedModel& m) { m.config["intermediate_size"] = 64; },
                      {"gate_proj", "[96, 64]", "[64, 64]"}));
  EXPECT_TRUE(
      refuses([](SavedModel& m) { m.config["num_hidden_layers"] = 2; }, {"layers.2", "no place"}));
  EXPECT_TRUE(refuses([](SavedModel& m) { m.weights.erase("lm_head.weight"); },
                      {"lm_head.weight", "missing"}));
  EXPECT_TRUE(refuses([](SavedModel& m) { m.tokenizer["normalizer"]["type"] = "Lowercase"; },
                      {"Lowercase"}));
  EXPECT_TRUE(
      refuses([](SavedModel& m) { m.tokenizer["model"]["vocab"]["z"] = 259; }, {"259 embeddings"}));
  EXPECT_TRUE(failed_with(run({"convert", "hf", "-o", "hf/model.safetensors"}), {"is the input"}));
  EXPECT_TRUE(failed_with(run({"convert", "hf", "-o", "hf/config.json"}), {"is the input"}));
  EXPECT_TRUE(
      failed_with(run({"convert", "absent", "-o", "m.gguf"}), {"absent", "no such folder"}));
}

}  // namespace
}  // namespace tenon::test
