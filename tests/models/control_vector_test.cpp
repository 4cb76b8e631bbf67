#include <cmath>

#include "apps/model/direction.h"
#include "apps/model/eigenvector.h"
#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

using model::Method;

auto floats_near(const std::vector<float>& expected) {
  return testing::Pointwise(testing::FloatNear(1e-6), expected);
}

// The mean, or plain power iteration in float64 from the mean.
Row plain_direction(const Rows& rows, bool pca) {
  const size_t width = rows[0].size();
  Row mean(width);
  Rows moments(width, mean);
  for (const Row& row : rows) {
    for (size_t i = 0; i < width; ++i) mean[i] += row[i];
    for (size_t i = 0; i < width * width; ++i)
      moments[i / width][i % width] += row[i / width] * row[i % width];
  }
  Row axis = mean;
  for (int round = 0; pca && round < 2000; ++round) {
    model::make_unit(axis);
    const Row before = axis;
    for (size_t i = 0; i < width; ++i) axis[i] = model::dot(moments[i], before);
  }
  model::make_unit(axis);
  return axis;
}

class ControlVector : public OnDevice {
 protected:
  std::vector<float> direction(const std::vector<float>& rows, int64_t width, Method method) const {
    model::Differences differences(device, width, method);
    differences.add(rows);
    return differences.direction();
  }

  TinyModel tiny;
};

TEST_P(ControlVector, PointsTowardThePositivePrompts) {
  for (const Method method : {Method::pca, Method::mean}) {
    EXPECT_THAT(direction({1, 0, 2, 0, 3, 0}, 2, method), floats_near({1, 0}));
    EXPECT_THAT(direction({-1, 0, -2, 0, -3, 0}, 2, method), floats_near({-1, 0}));
    EXPECT_THAT(direction({0, 0, 0, 0}, 2, method), floats_near({0, 0}));
  }
}

TEST_P(ControlVector, FindsTheTopComponentAmongCloseOnesAndAwayFromTheMean) {
  // Axis i has rows of +-(1 - i/1000), and the mean is almost all on the last axis.
  constexpr int width = 200;
  std::vector<float> rows(2 * width * width);
  for (int i = 0; i < width; ++i) {
    rows[2 * i * width + i] = 1 - i / 1000.F;
    rows[(2 * i + 1) * width + i] = i == width - 1 ? 0.5F : i / 1000.F - 0.9999F;
  }
  EXPECT_GT(direction(rows, width, Method::pca)[0], 0.9999);
}

TEST_P(ControlVector, MatchesFloat64AtEachBlocksOutput) {
  tiny.write("m.gguf");
  const Words positive{"be very glad", random_text(70), "two\nlines"};
  const Words negative{"be sad", random_text(60, 2), "one line only"};
  write_bytes("p.txt", positive[0] + "\n" + positive[1] + "\ntwo\\nlines\n");
  write_bytes("n.txt", negative[0] + "\n" + negative[1] + "\n" + negative[2]);
  std::vector<Rows> differences(TinyModel::layers);
  for (size_t i = 0; i < positive.size(); ++i) {
    const auto blocks = [&](std::string text) {
      text.resize(std::max(positive[i].size(), negative[i].size()), ' ');
      return reference_forward(tiny, tokens_of(text, true)).blocks;
    };
    const std::vector<Rows> up = blocks(positive[i]), down = blocks(negative[i]);
    for (int block = 0; block < TinyModel::layers; ++block) {
      for (size_t t = 0; t < up[block].size(); ++t) {
        Row& row = differences[block].emplace_back(up[block][t]);
        for (size_t j = 0; j < row.size(); ++j) row[j] -= down[block][t][j];
      }
    }
  }
  for (const std::string method : {"pca", "mean"}) {
    tenon({"control-vector", "-m", "m.gguf", "--positive-file", "p.txt", "--negative-file", "n.txt",
           "-o", "v.gguf", "--method", method, "-b", "64"});
    const tn::File file("v.gguf");
    EXPECT_EQ(file.get<std::string>("controlvector.model_hint"), "llama");
    EXPECT_EQ(file.get<int>("controlvector.layer_count"), 2);
    EXPECT_EQ(file.tensors().size(), 2);
    for (int block = 1; block < TinyModel::layers; ++block) {
      EXPECT_LT(relative_error(read_floats("v.gguf", "direction." + std::to_string(block)),
                               Rows{plain_direction(differences[block], method == "pca")}),
                1e-4)
          << method << " " << block;
    }
  }
}

void write_directions(const std::string& path, const std::map<std::string, Array>& directions) {
  const auto metadata = [](tn::Writer& writer) {
    writer.set("general.architecture", "controlvector");
  };
  write_gguf(path, metadata, directions);
}

TEST_P(ControlVector, IsAddedToEachBlocksOutputWithScalesAndARange) {
  tiny.write("m.gguf");
  const Array first = random_array({64}, 1), second = random_array({64}, 2);
  write_directions("v.gguf", {{"direction.1", first}, {"direction.2", second}});
  const auto error_against = [&](const std::map<int, Row>& steering, Words flags) {
    flags.insert(flags.begin(),
                 {"generate", "-m", "m.gguf", "-p", "words", "-n", "1", "--save-logits", "l.gguf"});
    tenon(flags);
    return relative_error(read_floats("l.gguf", "logits"),
                          reference_forward(tiny, tokens_of("words", true), steering).logits);
  };
  EXPECT_LT(error_against({{1, first.values}, {2, second.values}}, {"--control-vector", "v.gguf"}),
            1e-5);
  Row scaled = second.values;
  for (double& value : scaled) value *= -2;
  EXPECT_LT(error_against({{2, scaled}}, {"--control-vector", "v.gguf", "--control-vector-scaled",
                                          "v.gguf:-3", "--control-vector-layer-range", "2", "2"}),
            1e-5);
}

TENON_ON_EVERY_DEVICE(ControlVector);

class PromptFiles : public InFolder {
 protected:
  Outcome make(const std::string& positive, const std::string& negative,
               const std::string& output = "v.gguf") const {
    TinyModel().write("m.gguf");
    write_bytes("p.txt", positive);
    write_bytes("n.txt", negative);
    return run({"control-vector", "-m", "m.gguf", "--positive-file", "p.txt", "--negative-file",
                "n.txt", "-o", output});
  }
};

TEST_F(PromptFiles, CrlfAByteOrderMarkAndBlankLinesChangeNothing) {
  ASSERT_EQ(make("glad\nmerry\n", "sad\nglum\n", "clean.gguf").code, 0);
  ASSERT_EQ(make("\xEF\xBB\xBFglad\r\nmerry\r\n\r\n \r\n", "sad\n\nglum").code, 0);
  EXPECT_EQ(read_bytes("v.gguf"), read_bytes("clean.gguf"));
}

TEST_F(PromptFiles, SwappedTheyGiveTheOppositeVector) {
  ASSERT_EQ(make("glad\nmerry\n", "sad\nglum\n", "forth.gguf").code, 0);
  ASSERT_EQ(make("sad\nglum\n", "glad\nmerry\n", "back.gguf").code, 0);
  std::vector<float> opposite = read_floats("forth.gguf", "direction.2");
  for (float& value : opposite) value = -value;
  EXPECT_THAT(read_floats("back.gguf", "direction.2"), floats_near(opposite));
}

TEST_F(PromptFiles, EmptyUnequalIdenticalOrTooLong) {
  EXPECT_TRUE(failed_with(make("\n\n", "sad\n"), {"p.txt is empty"}));
  EXPECT_TRUE(failed_with(make("glad\nmerry\n", "sad\n"), {"p.txt has 2", "n.txt has 1"}));
  EXPECT_TRUE(failed_with(make("glad\n", "glad\r\n"), {"identical"}));
  EXPECT_TRUE(failed_with(make("glad\n", random_text(128)), {"n.txt: line 1", "129", "128"}));
  EXPECT_EQ(files(), (Words{"m.gguf", "n.txt", "p.txt"}));
  EXPECT_EQ(make("glad\n", random_text(127)).code, 0);
}

TEST_F(PromptFiles, AreNeverReplaced) {
  EXPECT_TRUE(failed_with(make("glad\n", "sad\n", "./n.txt"), {"n.txt", "input"}));
  EXPECT_EQ(read_bytes("n.txt"), "sad\n");
}

using BadControlVector = InFolder;

TEST_F(BadControlVector, IsRefusedWithItsCause) {
  TinyModel().write("m.gguf");
  const auto apply = [&](const std::string& name, const Array& direction, const char* last = "2") {
    write_directions("v.gguf", {{name, direction}});
    return run({"generate", "-m", "m.gguf", "-p", "a", "--control-vector", "v.gguf",
                "--control-vector-layer-range", "2", last});
  };
  const Array good = random_array({64}, 1);
  EXPECT_TRUE(
      failed_with(apply("direction.2", random_array({32}, 1)), {"direction.2", "[32]", "[64]"}));
  EXPECT_TRUE(failed_with(apply("direction.3", good), {"v.gguf", "direction.3"}));
  EXPECT_TRUE(failed_with(apply("direction.2", {{64}, Row(64, NAN)}), {"direction.2", "NaN"}));
  EXPECT_TRUE(failed_with(apply("direction.1", good), {"--control-vector-layer-range"}));
  EXPECT_TRUE(failed_with(apply("direction.2", good, "1"), {"--control-vector-layer-range"}, 2));
  EXPECT_TRUE(
      failed_with(run({"generate", "-m", "m.gguf", "-p", "a", "--control-vector", "m.gguf"}),
                  {"m.gguf is not a control vector"}));
}

}  // namespace
}  // namespace tenon::test
