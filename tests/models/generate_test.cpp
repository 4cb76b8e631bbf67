#include <cmath>

#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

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

TEST_F(GenerateText, APromptFileLosesItsByteOrderMarkAndLastLineEnd) {
  write_chain('b', 'c');
  write_bytes("p.txt", "\xEF\xBB\xBFone\r\ntwo a\r\n");
  EXPECT_EQ(tenon({"generate", "-m", "m.gguf", "-f", "p.txt"}).out, "one\ntwo abc\n");
}

}  // namespace
}  // namespace tenon::test
