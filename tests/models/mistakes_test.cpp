// Faulty models and faulty command lines.
#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

class BadModel : public InFolder {
 protected:
  Outcome generate() const { return run({"generate", "-m", "m.gguf", "-p", "a"}); }

  TinyModel tiny;
};

TEST_F(BadModel, Missing) { EXPECT_TRUE(failed_with(generate(), {"m.gguf", "No such file"})); }

TEST_F(BadModel, CutShortByOneByte) {
  tiny.write("m.gguf");
  const std::string bytes = read_bytes("m.gguf");
  write_bytes("m.gguf", bytes.substr(0, bytes.size() - 1));
  EXPECT_TRUE(failed_with(generate(), {"m.gguf", "token_embd.weight"}));
}

TEST_F(BadModel, AWebPage) {
  write_bytes("m.gguf", "<!DOCTYPE html><html><body>Not found</body></html>");
  EXPECT_TRUE(failed_with(generate(), {"m.gguf", "HTML"}));
}

TEST_F(BadModel, UnknownArchitecture) {
  TinyModel("mamba").write("m.gguf");
  EXPECT_TRUE(failed_with(generate(), {"'mamba'", "llama, qwen2, qwen3, gpt2"}));
}

TEST_F(BadModel, TensorsThatAreMissingMisshapenOrSpare) {
  const auto changed = [&](const std::string& name, const std::vector<int64_t>& shape) {
    TinyModel other;
    other.tensors[name] = random_array(shape, 1);
    if (shape.empty()) other.tensors.erase(name);
    other.write("m.gguf");
    return generate();
  };
  EXPECT_TRUE(failed_with(changed("blk.1.ffn_up.weight", {}), {"blk.1.ffn_up.weight", "missing"}));
  EXPECT_TRUE(failed_with(changed("blk.0.attn_k.weight", {32, 64}),
                          {"blk.0.attn_k.weight", "[32, 64]", "[64, 64]"}));
  EXPECT_TRUE(failed_with(changed("blk.3.ffn_norm.weight", {64}), {"blk.3.ffn_norm.weight"}));
}

TEST_F(BadModel, SizesThatMakeNoSense) {
  const auto with = [&](const std::string& key, uint32_t value) {
    tiny.write("m.gguf", tn::f32, [&](tn::Writer& writer) { writer.set("llama." + key, value); });
    return generate();
  };
  EXPECT_TRUE(failed_with(with("attention.head_count", 0), {"llama.attention.head_count is 0"}));
  EXPECT_TRUE(failed_with(with("attention.head_count_kv", 3), {"4 heads", "3 key heads"}));
  EXPECT_TRUE(failed_with(with("block_count", 2'000'000'000), {"missing"}));
  EXPECT_TRUE(failed_with(with("attention.key_length", 2'000'000'000), {"the limit is 256"}));
  EXPECT_TRUE(failed_with(with("expert_count", 8), {"mixture of experts"}));
}

TEST_F(BadModel, APromptLongerThanTheContext) {
  tiny.write("m.gguf");
  EXPECT_TRUE(
      failed_with(run({"generate", "-m", "m.gguf", "-p", random_text(200)}), {"201", "128"}));
  EXPECT_TRUE(failed_with(run({"generate", "-m", "m.gguf", "-p", "abcdef", "-c", "5"}),
                          {"7 tokens", "context of 5"}));
  TinyModel("gpt2").write("m.gguf");
  EXPECT_TRUE(
      failed_with(run({"generate", "-m", "m.gguf", "-p", "a", "-c", "129"}), {"128 positions"}));
}

using Usage = InFolder;

TEST_F(Usage, MistakesExitWithTwo) {
  EXPECT_TRUE(failed_with(run({"frobnicate"}), {"frobnicate", "--help"}, 2));
  EXPECT_TRUE(failed_with(run({"generate", "-p", "a"}), {"--model"}, 2));
  EXPECT_TRUE(failed_with(run({"generate", "-m", "m.gguf"}), {"-p"}, 2));
  const std::vector<Words> mistakes{{"-n", "x"},       {"-n", "1.5"},        {"-n", "99999999999"},
                                    {"--temp", "nan"}, {"--top-p", "1.5"},   {"-t", "0"},
                                    {"-ngl", "many"},  {"--explain", "svg"}, {"--unheard-of", "1"}};
  for (const Words& mistake : mistakes) {
    const Outcome outcome = run({"generate", "-m", "m.gguf", "-p", "a", mistake[0], mistake[1]});
    EXPECT_TRUE(failed_with(outcome, {mistake[0]}, 2));
  }
}

TEST_F(Usage, HelpSpellsFlagsAsTheyAreTyped) {
  EXPECT_THAT(tenon({"generate", "--help"}).out, testing::HasSubstr(" -ngl,"));
}

TEST_F(Usage, ADeviceThatIsNotThereIsNeverReplaced) {
  TinyModel().write("m.gguf");
  device_id = "npu:3";
  EXPECT_TRUE(failed_with(run({"generate", "-m", "m.gguf", "-p", "a"}), {"npu"}));
}

}  // namespace
}  // namespace tenon::test
