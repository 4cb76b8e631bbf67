#include <sys/stat.h>

#include <cmath>

#include "tests/tools/weights.h"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Merging : public OnDevice {
 protected:
  static void write_adapter(const std::string& path, const Arrays& tensors, float alpha,
                            tn::Type type = tn::f32, const std::string& architecture = "llama") {
    const auto metadata = [&](tn::Writer& file) {
      file.set("general.architecture", architecture);
      file.set("general.type", "adapter");
      file.set("adapter.type", "lora");
      if (alpha != 0) file.set("adapter.lora.alpha", alpha);
    };
    write_gguf(path, metadata, tensors, type);
  }

  static void write_peft(const std::string& config, const Arrays& tensors) {
    mkdir("peft", 0700);
    write_bytes("peft/adapter_config.json", config);
    Arrays prefixed;
    for (const auto& [name, array] : tensors) prefixed["base_model.model." + name] = array;
    write_safetensors("peft/adapter_model.safetensors", prefixed);
  }

  Outcome merge(Words arguments) const {
    arguments.insert(arguments.begin(), {"lora-merge", "-m", "base.gguf", "-o", "out.gguf"});
    return run(arguments);
  }

  static double error_in(const std::string& name, const Array& expected) {
    return error_between(decoded("out.gguf", name), expected);
  }

  TinyModel model;
  const std::string up = "blk.1.ffn_up.weight";
  const Array a = random_array({32, 64}, 1);
  const Array b = random_array({96, 32}, 2);
  const Arrays pair{{up + ".lora_a", a}, {up + ".lora_b", b}};
};
TENON_ON_EVERY_DEVICE(Merging);

TEST_P(Merging, SumsAdaptersWithTheirOwnScalesTargetsAndTypes) {
  model.write("base.gguf");
  write_adapter("one.gguf", pair, 16, tn::q8_0);
  const Array thin_a = random_array({3, 64}, 3);
  const Array thin_b = random_array({96, 3}, 4);
  const Array rows = random_array({259, 3}, 5);
  write_adapter("two:2.gguf",
                {{up + ".lora_a", thin_a},
                 {up + ".lora_b", thin_b},
                 {"token_embd.weight.lora_a", rows},
                 {"token_embd.weight.lora_b", transposed(thin_a)}},
                0, tn::bf16);
  ASSERT_EQ(merge({"--lora", "one.gguf", "--lora-scaled", "two:2.gguf:-1.5"}).code, 0);

  EXPECT_LT(
      error_in(up, plus_product(plus_product(model.tensors[up], 0.5, b, a), -1.5, thin_b, thin_a)),
      1e-6);
  EXPECT_LT(error_in("token_embd.weight",
                     plus_product(model.tensors["token_embd.weight"], -1.5, rows, thin_a)),
            1e-6);
  for (const auto& [name, array] : model.tensors) {
    EXPECT_EQ(stored("out.gguf", name) != stored("base.gguf", name),
              name == up || name == "token_embd.weight")
        << name;
  }
  EXPECT_EQ(tn::File("out.gguf").metadata().size(), tn::File("base.gguf").metadata().size());
}

TEST_P(Merging, TakesAPeftFolder) {
  model.write("base.gguf");
  const Array query_b = random_array({128, 32}, 3);
  const Array norm = random_array({64}, 4);
  write_peft(
      R"({"peft_type": "LORA", "lora_alpha": 4, "use_rslora": true, "alpha_pattern": {"layers.\\d.mlp.up_proj": 2}})",
      {{"model.layers.0.self_attn.q_proj.lora_A.weight", a},
       {"model.layers.0.self_attn.q_proj.lora_B.weight", in_halves(query_b, 32)},
       {"model.layers.1.mlp.up_proj.lora_A.weight", a},
       {"model.layers.1.mlp.up_proj.lora_B.weight", b},
       {"model.norm.weight", norm}});
  ASSERT_EQ(merge({"--lora", "peft"}).code, 0);
  const std::string query = "blk.0.attn_q.weight";
  EXPECT_LT(error_in(query, plus_product(model.tensors[query], 4 / std::sqrt(32), query_b, a)),
            1e-6);
  EXPECT_LT(error_in(up, plus_product(model.tensors[up], 2 / std::sqrt(32), b, a)), 1e-6);
  EXPECT_EQ(error_in("output_norm.weight", norm), 0);
}

TEST_P(Merging, UntiesEmbeddingsThatChange) {
  model = TinyModel("qwen2");
  model.write("base.gguf");
  const Array rows = random_array({259, 32}, 3);
  write_peft(R"({"lora_alpha": 32})", {{"model.embed_tokens.lora_embedding_A", transposed(rows)},
                                       {"model.embed_tokens.lora_embedding_B", transposed(a)}});
  EXPECT_THAT(merge({"--lora", "peft"}).err, HasSubstr("tied"));
  const Array& table = model.tensors["token_embd.weight"];
  EXPECT_LT(error_in("token_embd.weight", plus_product(table, 1, rows, a)), 1e-6);
  EXPECT_EQ(error_in("output.weight", table), 0);
}

TEST_P(Merging, UpdatesEachExpertOfAnUnknownArchitecture) {
  const Array experts = random_array({3, 5, 8}, 3);
  const Array expert_a = random_array({3, 2, 8}, 4);
  const Array expert_b = random_array({3, 5, 2}, 5);
  write_gguf(
      "base.gguf", [](tn::Writer& file) { file.set("general.architecture", "novel"); },
      {{"e.weight", experts}}, tn::f16);
  write_adapter("one.gguf", {{"e.weight.lora_a", expert_a}, {"e.weight.lora_b", expert_b}}, 6,
                tn::f32, "novel");
  ASSERT_EQ(merge({"--lora", "one.gguf"}).code, 0);
  EXPECT_EQ(type_in("out.gguf", "e.weight"), "F16");
  EXPECT_LT(error_in("e.weight", plus_product(experts, 3, expert_b, expert_a)), 5e-4);
}

TEST_P(Merging, WidensATypeThatWouldRoundTheAdapterAway) {
  model.write("full.gguf");
  tenon({"quantize", "full.gguf", "base.gguf", "Q4_0"});
  write_adapter("one.gguf", pair, 0);
  const Array before = decoded("base.gguf", up);
  const std::pair<const char*, const char*> cases[] = {
      {"1", "Q4_0"}, {"0.05", "Q8_0"}, {"0.004", "F16"}};
  for (const auto& [scale, type] : cases) {
    const Outcome outcome = merge({"--lora-scaled", std::string("one.gguf:") + scale});
    EXPECT_EQ(type_in("out.gguf", up), type);
    EXPECT_EQ(outcome.err.find("adapter's effect") != std::string::npos,
              type != std::string("Q4_0"))
        << outcome;
    const Array exact = plus_product(before, std::stod(scale), b, a);
    EXPECT_LT(error_in(up, exact), 0.5 * error_between(before, exact));
    EXPECT_EQ(stored("out.gguf", "output.weight"), stored("base.gguf", "output.weight"));
    EXPECT_EQ(tn::File("out.gguf").get<int>("general.file_type"), 2);
  }
  EXPECT_THAT(merge({"--lora-scaled", "one.gguf:0.05", "--type", "Q4_0"}).err,
              HasSubstr("Warning"));
  EXPECT_EQ(type_in("out.gguf", up), "Q4_0");
  ASSERT_EQ(merge({"--lora", "one.gguf", "--type", "F16"}).code, 0);
  EXPECT_EQ(type_in("out.gguf", "output.weight"), "F16");
  EXPECT_EQ(tn::File("out.gguf").get<int>("general.file_type"), 1);
}

TEST_P(Merging, NamesTheTensorOfAFaultyAdapter) {
  model.write("base.gguf");
  const auto says = [&](const Arrays& tensors, const Words& phrases) {
    write_adapter("one.gguf", tensors, 1);
    return failed_with(merge({"--lora", "one.gguf"}), phrases);
  };
  Array faulty = b;
  faulty.values[40] = NAN;
  EXPECT_TRUE(says({{up + ".lora_a", random_array({32, 48}, 1)}, {up + ".lora_b", b}},
                   {up, "[32, 48]", "[96, 64]"}));
  EXPECT_TRUE(says({{"blk.7.ffn_up.weight.lora_a", a}, {"blk.7.ffn_up.weight.lora_b", b}},
                   {"blk.7.ffn_up.weight"}));
  EXPECT_TRUE(says({{"strange", a}}, {"strange"}));
  EXPECT_TRUE(says({{up + ".lora_a", a}}, {up, "other half"}));
  EXPECT_TRUE(
      says({{up + ".lora_a", a}, {up + ".lora_b", faulty}}, {"one.gguf", up + ".lora_b", "NaN"}));
  EXPECT_TRUE(says({}, {"no tensors"}));

  write_adapter("one.gguf", pair, 1, tn::f32, "qwen2");
  EXPECT_TRUE(failed_with(merge({"--lora", "one.gguf"}), {"'qwen2'", "'llama'"}));
  write_adapter("one.gguf", pair, 1);
  EXPECT_TRUE(
      failed_with(run({"lora-merge", "-m", "base.gguf", "--lora", "one.gguf", "-o", "one.gguf"}),
                  {"is the input"}));
  EXPECT_TRUE(
      failed_with(run({"lora-merge", "-m", "base.gguf", "--lora", "one.gguf", "-o", "base.gguf"}),
                  {"is the input"}));
  EXPECT_TRUE(failed_with(merge({"--lora", "base.gguf"}), {"not a LoRA adapter"}));
  EXPECT_TRUE(failed_with(merge({"--lora-scaled", "one.gguf"}), {"FILE:SCALE"}, 2));
  EXPECT_TRUE(failed_with(merge({}), {"--lora"}, 2));
  const std::string whole = read_bytes("one.gguf");
  write_bytes("one.gguf", whole.substr(0, whole.size() - 1));
  EXPECT_TRUE(failed_with(merge({"--lora", "one.gguf"}),
                          {"one.gguf", up + ".lora_b", std::to_string(whole.size())}));

  write_peft(R"({"use_dora": true})", {{"model.norm.weight", a}});
  EXPECT_TRUE(failed_with(merge({"--lora", "peft"}), {"DoRA"}));
  write_peft(R"({"peft_type": "IA3"})", {{"model.norm.weight", a}});
  EXPECT_TRUE(failed_with(merge({"--lora", "peft"}), {"IA3"}));
  write_peft("{}", {{"score.weight", a}});
  EXPECT_TRUE(failed_with(merge({"--lora", "peft"}), {"score.weight"}));
  EXPECT_THAT(files(), ElementsAre("base.gguf", "one.gguf", "peft"));
}

}  // namespace
}  // namespace tenon::test
