#include <cmath>

#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

using testing::HasSubstr;

// For each generated token, how many others the reference finds likelier.
std::vector<int64_t> ranks_of(const Outcome& outcome, const TinyModel& tiny) {
  std::vector<int32_t> tokens = outcome.tokens("/prompt_ids");
  const size_t first = tokens.size();
  for (const int32_t token : outcome.tokens("/ids")) tokens.push_back(token);
  const Rows logits = reference_forward(tiny, tokens).logits;
  std::vector<int64_t> ranks;
  for (size_t i = first; i < tokens.size(); ++i) {
    const Row& row = logits[i - 1];
    ranks.push_back(
        std::count_if(row.begin(), row.end(), [&](double x) { return x > row[tokens[i]]; }));
  }
  return ranks;
}

class Generate : public OnDevice {
 protected:
  Outcome generate(Words more) const {
    tiny.write("m.gguf");
    more.insert(more.begin(), {"generate", "-m", "m.gguf", "--json", "--ignore-eos"});
    return tenon(more);
  }

  TinyModel tiny;
};

TEST_P(Generate, GreedyTokensAreTheReferences) {
  const Outcome outcome = generate({"-p", "some words", "-n", "24", "--temp", "0", "-b", "4"});
  EXPECT_EQ(outcome.tokens("/prompt_ids"), tokens_of("some words", true));
  EXPECT_EQ(ranks_of(outcome, tiny), std::vector<int64_t>(24, 0));
}

TEST_P(Generate, TopKBoundsTheRankAndZeroLiftsTheBound) {
  const auto worst_rank = [&](const char* k) {
    const auto ranks = ranks_of(generate({"-p", "a", "-n", "60", "--top-k", k, "--top-p", "1",
                                          "--min-p", "0", "--temp", "5", "-s", "1"}),
                                tiny);
    return *std::max_element(ranks.begin(), ranks.end());
  };
  EXPECT_EQ(worst_rank("3"), 2);
  EXPECT_GT(worst_rank("0"), 200);
}

TEST_P(Generate, TheSeedDecidesTheText) {
  const auto ids = [&](const char* seed) {
    return generate({"-p", "a", "-n", "20", "--seed", seed}).tokens("/ids");
  };
  EXPECT_EQ(ids("7"), ids("7"));
  EXPECT_NE(ids("7"), ids("8"));
}

TEST_P(Generate, SavesTheLogitsOfEveryTokenThatWasFed) {
  const Outcome outcome =
      generate({"-p", "some words", "-n", "4", "-b", "8", "-ngl", "1", "--save-logits", "l.gguf"});
  std::vector<int32_t> fed = tokens_of("some words", true);
  for (const int32_t token : outcome.tokens("/ids")) fed.push_back(token);
  fed.pop_back();
  EXPECT_LT(relative_error(read_floats("l.gguf", "logits"), reference_forward(tiny, fed).logits),
            1e-5);
}

TEST_P(Generate, StopsWhenTheContextIsFull) {
  const Outcome outcome = generate({"-p", "abc", "-c", "10"});
  EXPECT_EQ(outcome.tokens("/ids").size(), 7);
  EXPECT_EQ(outcome.text("/stop"), "context");
}

TEST_P(Generate, WeightsWithNanAreAnError) {
  tiny.tensors["blk.1.ffn_up.weight"].values[5] = NAN;
  tiny.write("m.gguf");
  for (const char* temperature : {"0", "1"}) {
    EXPECT_TRUE(
        failed_with(run({"generate", "-m", "m.gguf", "-p", "a", "--temp", temperature, "--json"}),
                    {"not finite"}));
  }
}

TENON_ON_EVERY_DEVICE(Generate);

class GenerateText : public InFolder {
 protected:
  // A model that follows 'a' with `first`, that with `second`, and that with the end of the text.
  static void write_chain(int first, int second) {
    TinyModel tiny;
    for (auto& [name, array] : tiny.tensors) {
      if (array.shape.size() == 2) array.values.assign(array.values.size(), 0);
    }
    const int chain[] = {'a', first, second, TinyModel::eos};
    for (int i = 0; i < 3; ++i) {
      tiny.tensors["token_embd.weight"].values[chain[i] * TinyModel::width + i] = 1;
      tiny.tensors["output.weight"].values[chain[i + 1] * TinyModel::width + i] = 10;
    }
    tiny.write("m.gguf");
  }
};

TEST_F(GenerateText, PrintsThePromptAndTheTextUpToItsEnd) {
  write_chain('b', 'c');
  EXPECT_EQ(tenon({"generate", "-m", "m.gguf", "-p", "-ngl a"}).out, "-ngl abc\n");
  EXPECT_EQ(tenon({"generate", "-m", "m.gguf", "-p", "a", "--no-display-prompt"}).out, "bc\n");
}

TEST_F(GenerateText, JsonIsValidWhateverTheBytes) {
  write_chain('"', 0xFF);
  const Outcome outcome = tenon({"generate", "-m", "m.gguf", "-p", "a", "--json"});
  EXPECT_EQ(outcome.text("/text"), "\"\uFFFD");
  EXPECT_EQ(outcome.text("/stop"), "end");
}

TEST_F(GenerateText, APromptIsTakenAsItIs) {
  write_chain('b', 'c');
  for (const char* prompt : {"-ngl", "--json", "[a,b]", "{}", "%%", "a\\nb", ""}) {
    const Outcome outcome = tenon({"generate", "-m", "m.gguf", "-p", prompt, "-n", "0", "--json"});
    EXPECT_EQ(outcome.tokens("/prompt_ids"), tokens_of(prompt, true)) << prompt;
  }
}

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
  EXPECT_THAT(tenon({"generate", "--help"}).out, HasSubstr(" -ngl,"));
}

TEST_F(Usage, ADeviceThatIsNotThereIsNeverReplaced) {
  TinyModel().write("m.gguf");
  device_id = "npu:3";
  EXPECT_TRUE(failed_with(run({"generate", "-m", "m.gguf", "-p", "a"}), {"npu"}));
}

}  // namespace
}  // namespace tenon::test
