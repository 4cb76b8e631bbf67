// The commands that measure a model: perplexity and bench.
#include <cmath>

#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

// The log-probabilities, and the true tokens, of the predictions that count in chunks of 16.
std::vector<std::pair<Row, int32_t>> scored_predictions(const TinyModel& tiny,
                                                        const std::string& text) {
  const bool bos = tiny.architecture == "llama";
  const std::vector<int32_t> tokens = tokens_of(text, bos);
  std::vector<std::pair<Row, int32_t>> all;
  for (size_t start = 0; start + 16 <= tokens.size(); start += 16) {
    std::vector<int32_t> chunk(&tokens[start], &tokens[start] + 16);
    if (bos) chunk[0] = TinyModel::bos;
    const Rows logits = reference_forward(tiny, chunk).logits;
    for (int i = 8; i < 15; ++i) all.emplace_back(log_probabilities(logits[i]), chunk[i + 1]);
  }
  return all;
}

double perplexity_of(const TinyModel& tiny, const std::string& text) {
  const auto predictions = scored_predictions(tiny, text);
  double loss = 0;
  for (const auto& [row, token] : predictions) loss -= row[token];
  return std::exp(loss / predictions.size());
}

class Measure : public OnDevice {
 protected:
  Outcome perplexity(Words more) const {
    more.insert(more.begin(), {"perplexity", "-m", "m.gguf", "-f", "t.txt", "-c", "16", "--json"});
    return tenon(more);
  }

  const std::string text = random_text(53);
};

TEST_P(Measure, PerplexityMatchesFloat64AtAnyBatchSize) {
  write_bytes("t.txt", text);
  for (const char* architecture : {"llama", "gpt2"}) {
    const TinyModel tiny(architecture);
    tiny.write("m.gguf");
    const double expected = perplexity_of(tiny, text);
    for (const char* batch : {"512", "5", "1"}) {
      EXPECT_NEAR(perplexity({"-b", batch}).number("/perplexity") / expected, 1, 1e-5) << batch;
    }
    const double first = perplexity_of(tiny, text.substr(0, 16));
    EXPECT_NEAR(perplexity({"--chunks", "1"}).number("/perplexity") / first, 1, 1e-5);
  }
}

TEST_P(Measure, KlDivergenceMatchesFloat64) {
  const TinyModel tiny("llama", 1), base("llama", 2);
  tiny.write("m.gguf");
  base.write("base.gguf");
  write_bytes("t.txt", text);
  const auto q = scored_predictions(tiny, text), p = scored_predictions(base, text);
  double expected = 0;
  for (size_t i = 0; i < p.size(); ++i) {
    for (int64_t j = 0; j < TinyModel::vocabulary; ++j) {
      expected += std::exp(p[i].first[j]) * (p[i].first[j] - q[i].first[j]) / p.size();
    }
  }
  const Outcome other = perplexity({"--kl-model", "base.gguf", "-b", "5"});
  EXPECT_NEAR(other.number("/kl_divergence") / expected, 1, 1e-5);
  EXPECT_NEAR(other.number("/reference_perplexity") / perplexity_of(base, text), 1, 1e-5);
  EXPECT_LT(other.number("/same_top_token"), 0.5);
  const Outcome same = perplexity({"--kl-model", "m.gguf"});
  EXPECT_NEAR(same.number("/kl_divergence"), 0, 1e-6);
  EXPECT_EQ(same.number("/same_top_token"), 1);
}

TEST_P(Measure, BenchRunsEachCaseAtEachDepth) {
  TinyModel().write("m.gguf");
  const Outcome outcome = tenon({"bench", "-m", "m.gguf", "-p", "2,40", "-n", "3", "-d", "0,20",
                                 "-r", "2", "--parallel", "2", "-b", "64", "-o", "json"});
  const int cases[][3] = {{2, 0, 0}, {40, 0, 0}, {0, 3, 0}, {2, 0, 20}, {40, 0, 20}, {0, 3, 20}};
  for (int i = 0; i < 6; ++i) {
    const auto field = [&](const char* name) {
      return outcome.number("/" + std::to_string(i) + "/" + name);
    };
    EXPECT_EQ(field("n_prompt"), cases[i][0]);
    EXPECT_EQ(field("n_gen"), cases[i][1]);
    EXPECT_EQ(field("n_depth"), cases[i][2]);
    EXPECT_NEAR(field("samples_ts/1") * field("samples_ns/1") / 1e9,
                2 * (cases[i][0] + cases[i][1]), 0.01);
    EXPECT_DOUBLE_EQ(field("avg_ts"), (field("samples_ts/0") + field("samples_ts/1")) / 2);
  }
}

TEST_P(Measure, TheProfileCountsTheWorkOfItsOwnStep) {
  TinyModel().write("m.gguf");
  const auto operations = [&](const char* tokens) {
    const Outcome trace = tenon({"bench", "-m", "m.gguf", "-p", tokens, "-n", "0", "--trace"});
    double total = 0;
    for (size_t i = 1; i < trace.count("/traceEvents"); ++i) {
      const std::string event = "/traceEvents/" + std::to_string(i);
      EXPECT_GE(trace.number(event + "/dur"), 0);
      total += trace.number(event + "/args/operations");
    }
    return total;
  };
  // Two operations for each weight and token, and a little for everything else.
  constexpr double weights = 3 * (2 * 128 * 64 + 2 * 64 * 64 + 3 * 96 * 64) + 259 * 64;
  EXPECT_NEAR(operations("2") / (2 * 2 * weights), 1.05, 0.05);
  EXPECT_NEAR(operations("8") / (8 * 2 * weights), 1.05, 0.05);
}

TEST_P(Measure, ExplainPrintsThePlan) {
  TinyModel().write("m.gguf");
  EXPECT_THAT(tenon({"bench", "-m", "m.gguf", "-p", "0", "--explain"}).out,
              testing::HasSubstr(device_id));
  EXPECT_THAT(tenon({"generate", "--explain", "dot", "-m", "m.gguf", "-p", "a"}).out,
              testing::HasSubstr("digraph"));
}

TENON_ON_EVERY_DEVICE(Measure);

class PerplexityText : public InFolder {
 protected:
  Outcome perplexity(const std::string& text) const {
    TinyModel().write("m.gguf");
    write_bytes("t.txt", text);
    return run({"perplexity", "-m", "m.gguf", "-f", "t.txt", "-c", "16"});
  }
};

TEST_F(PerplexityText, CrlfAndAByteOrderMarkChangeNothing) {
  const Outcome clean = perplexity("the first line\nand the second line\n");
  EXPECT_EQ(clean.code, 0);
  EXPECT_EQ(perplexity("\xEF\xBB\xBFthe first line\r\nand the second line\r\n").out, clean.out);
}

TEST_F(PerplexityText, TooShortForOneChunk) {
  EXPECT_TRUE(failed_with(perplexity("too short"), {"t.txt is too short", "10 tokens", "16"}));
}

}  // namespace
}  // namespace tenon::test
