#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

Words imatrix_words(Words more) {
  more.insert(more.begin(), {"imatrix", "-m", "m.gguf", "-f", "t.txt", "-c", "16"});
  return more;
}

class Imatrix : public OnDevice {
 protected:
  // Checks every entry of the file against the reference on some chunks of `text`.
  void expect_sums(const std::string& path, const TinyModel& tiny, const std::vector<int>& chunks,
                   size_t matrices) const {
    const bool bos = tiny.architecture == "llama";
    const std::vector<int32_t> tokens = tokens_of(text, bos);
    std::map<std::string, Row> sums;
    for (const int chunk : chunks) {
      std::vector<int32_t> part(&tokens[16 * chunk], &tokens[16 * chunk] + 16);
      if (bos) part[0] = TinyModel::bos;
      for (const auto& [name, rows] : reference_forward(tiny, part).inputs) {
        Row& sum = sums[name];
        sum.resize(rows[0].size());
        for (const Row& row : rows) {
          for (size_t i = 0; i < row.size(); ++i) sum[i] += row[i] * row[i];
        }
      }
    }
    const tn::File file(path);
    EXPECT_EQ(file.get<std::string>("general.type"), "imatrix");
    EXPECT_EQ(file.get<size_t>("imatrix.chunk_count"), chunks.size());
    EXPECT_EQ(file.get<int>("imatrix.chunk_size"), 16);
    EXPECT_EQ(file.tensors().size(), 2 * matrices);
    for (const auto& [name, sum] : sums) {
      if (!name.starts_with("blk.") && matrices < sums.size()) continue;
      EXPECT_LT(relative_error(read_floats(path, name + ".in_sum2"), Rows{sum}), 1e-5) << name;
      EXPECT_THAT(read_floats(path, name + ".counts"), testing::ElementsAre(16 * chunks.size()));
    }
  }

  const std::string text = random_text(70);
};

TEST_P(Imatrix, SumsMatchFloat64) {
  write_bytes("t.txt", text);
  const TinyModel tiny;
  tiny.write("m.gguf");
  tenon(imatrix_words({"-o", "i.gguf", "-b", "48"}));  // three chunks at once, and then one
  expect_sums("i.gguf", tiny, {0, 1, 2, 3}, 21);
}

TEST_P(Imatrix, TakesSomeChunksAndTheOutput) {
  write_bytes("t.txt", text);
  const TinyModel llama, gpt2("gpt2");
  llama.write("m.gguf");
  tenon(imatrix_words({"-o", "i.gguf", "--process-output", "--chunk", "1", "--chunks", "2", "-b",
                       "5", "-ngl", "1"}));
  expect_sums("i.gguf", llama, {1, 2}, 22);
  gpt2.write("m.gguf");
  tenon(imatrix_words({"-o", "i.gguf", "--process-output"}));
  expect_sums("i.gguf", gpt2, {0, 1, 2, 3}, 13);
}

TEST_P(Imatrix, CombinesFilesWithOrWithoutNewText) {
  write_bytes("t.txt", text);
  const TinyModel tiny;
  tiny.write("m.gguf");
  tenon(imatrix_words({"-o", "first.gguf", "--chunks", "1"}));
  tenon(imatrix_words({"-o", "rest.gguf", "--chunk", "1"}));
  tenon({"imatrix", "--in-file", "first.gguf", "--in-file", "rest.gguf", "-o", "both.gguf"});
  expect_sums("both.gguf", tiny, {0, 1, 2, 3}, 21);
  tenon(imatrix_words({"--in-file", "first.gguf", "--chunk", "3", "-o", "more.gguf"}));
  expect_sums("more.gguf", tiny, {0, 3}, 21);
}

TENON_ON_EVERY_DEVICE(Imatrix);

class ImatrixFiles : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    TinyModel().write("m.gguf");
    write_bytes("t.txt", random_text(40));
  }

  static void write_sums(const std::string& path, const Row& sums) {
    const auto metadata = [](tn::Writer& writer) {
      writer.set("general.type", "imatrix");
      writer.set("imatrix.datasets", Words{"text"});
      writer.set("imatrix.chunk_count", 1U);
      writer.set("imatrix.chunk_size", 2U);
    };
    write_gguf(path, metadata,
               {{"blk.0.attn_q.weight.in_sum2", {{std::ssize(sums)}, sums}},
                {"blk.0.attn_q.weight.counts", {{1}, {2}}}});
  }
};

TEST_F(ImatrixFiles, StatisticsAreOfTheMeanSquares) {
  write_sums("i.gguf", {0, 4, 4, 0});
  const Outcome outcome = tenon({"imatrix", "--in-file", "i.gguf", "--show-statistics", "--json"});
  EXPECT_EQ(outcome.text("/statistics/0/name"), "blk.0.attn_q.weight");
  const std::map<std::string, double> expected{{"tokens", 2}, {"min", 0},      {"max", 2},
                                               {"mean", 1},   {"active", 0.5}, {"entropy_bits", 1}};
  for (const auto& [key, value] : expected) {
    EXPECT_DOUBLE_EQ(outcome.number("/statistics/0/" + key), value) << key;
  }
}

TEST_F(ImatrixFiles, AnotherModelsFileIsRefused) {
  write_sums("i.gguf", {1, 2});
  EXPECT_TRUE(failed_with(run(imatrix_words({"--in-file", "i.gguf", "-o", "o.gguf"})),
                          {"i.gguf", "blk.0.attn_q.weight"}));
  EXPECT_TRUE(failed_with(run(imatrix_words({"--in-file", "m.gguf", "-o", "o.gguf"})), {"m.gguf"}));
  EXPECT_EQ(files(), (Words{"i.gguf", "m.gguf", "t.txt"}));
}

TEST_F(ImatrixFiles, AFileOfAnotherDepthIsRefused) {
  tenon(imatrix_words({"-o", "deep.gguf"}));
  write_sums("shallow.gguf",
             Row(tn::File("m.gguf").tensor("blk.0.attn_q.weight").dims().back(), 1));
  EXPECT_TRUE(failed_with(run(imatrix_words({"--in-file", "shallow.gguf", "-o", "o.gguf"})),
                          {"shallow.gguf", "layers is 1", "m.gguf"}));
  EXPECT_TRUE(failed_with(
      run({"imatrix", "--in-file", "deep.gguf", "--in-file", "shallow.gguf", "-o", "o.gguf"}),
      {"shallow.gguf", "layers is 1", "deep.gguf"}));
}

TEST_F(ImatrixFiles, AFileGivenTwiceIsRefused) {
  tenon(imatrix_words({"-o", "i.gguf"}));
  EXPECT_TRUE(
      failed_with(run({"imatrix", "--in-file", "i.gguf", "--in-file", "./i.gguf", "-o", "o.gguf"}),
                  {"./i.gguf", "twice"}));
}

TEST_F(ImatrixFiles, ATextTooShortForOneChunk) {
  write_bytes("t.txt", "");
  EXPECT_TRUE(failed_with(run(imatrix_words({"-o", "i.gguf"})), {"t.txt is too short"}));
}

TEST_F(ImatrixFiles, TheOutputIsAnInputOrItsFolderIsMissing) {
  tenon(imatrix_words({"-o", "i.gguf"}));
  for (const char* input : {"m.gguf", "t.txt", "i.gguf"}) {
    const std::string before = read_bytes(input);
    EXPECT_TRUE(
        failed_with(run(imatrix_words({"--in-file", "i.gguf", "-o", input})), {input, "input"}));
    EXPECT_EQ(read_bytes(input), before);
  }
  EXPECT_TRUE(failed_with(run(imatrix_words({"-o", "nowhere/i.gguf"})), {"nowhere"}));
}

TEST_F(ImatrixFiles, AFullDiskOrCtrlCLeavesTheEarlierOutput) {
  write_bytes("i.gguf", "earlier");
  EXPECT_TRUE(failed_with(run(imatrix_words({"-o", "i.gguf"}), "ulimit -f 2;"), {"i.gguf"}));
  write_bytes("t.txt", random_text(500'000));
  EXPECT_NE(run(imatrix_words({"-o", "i.gguf", "-b", "1"}), "timeout -s INT 0.5").code, 0);
  EXPECT_EQ(read_bytes("i.gguf"), "earlier");
  EXPECT_EQ(files(), (Words{"i.gguf", "m.gguf", "t.txt"}));
}

}  // namespace
}  // namespace tenon::test
