// The example networks, on small random weights. tests/peers/check_networks.py has the real ones.
#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <tenon/formats.hpp>

#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

using Shapes = std::vector<std::pair<std::string, Sizes>>;

class ExampleNetworks : public testing::Test {
 protected:
  void TearDown() override {
    for (const std::string& path : paths_) std::remove(path.c_str());
  }

  std::string new_path() {
    return paths_.emplace_back(testing::TempDir() + "tenon-network-" + std::to_string(getpid()) +
                               "-" + std::to_string(paths_.size()));
  }

  std::string write_weights(const Shapes& shapes) {
    tn::Writer writer(new_path());
    for (const auto& [name, shape] : shapes) writer.add(name, TN_F32, shape);
    for (const auto& [name, shape] : shapes) {
      Random random(name);
      const Data data =
          shape.size() == 1 ? uniform(0.5, 1) : weight_data(product(shape) / shape[0]);
      const Bytes bytes = draw_bytes(TN_F32, product(shape), data, random);
      writer.write(bytes.data(), bytes.size());
    }
    return writer.commit().at(0);
  }

  std::string write_file(const std::string& contents) {
    std::string path = new_path();
    std::ofstream(path) << contents;
    return path;
  }

  // The lines that the program prints, errors included.
  std::vector<std::string> run(const std::string& program, const std::string& arguments) {
    const std::string path = new_path();
    const std::string command =
        "'" + program + "' --device cpu " + arguments + " >" + path + " 2>&1";
    succeeded = std::system(command.c_str()) == 0;
    std::vector<std::string> lines;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    return lines;
  }

  bool succeeded = false;

 private:
  std::vector<std::string> paths_;
};

Values numbers_in(const std::string& line) {
  std::istringstream text(line.substr(line.find(':') + 1));
  return {std::istream_iterator<double>(text), {}};
}

Shapes minilm_shapes() {
  Shapes shapes;
  const auto add = [&](const std::string& name, const Sizes& shape) {
    shapes.insert(shapes.end(), {{name + ".weight", shape}, {name + ".bias", {24}}});
  };
  for (const std::string kind : {"word", "position", "token_type"}) {
    add("embeddings." + kind + "_embeddings", {6, 24});
  }
  add("embeddings.LayerNorm", {24});
  for (int i = 0; i < 6; ++i) {
    const std::string layer = "encoder.layer." + std::to_string(i) + ".";
    for (const char* name : {"attention.self.query", "attention.self.key", "attention.self.value",
                             "attention.output.dense", "intermediate.dense", "output.dense"}) {
      add(layer + name, {24, 24});
    }
    for (const char* name : {"attention.output.", "output."}) add(layer + name + "LayerNorm", {24});
  }
  return shapes;
}

Shapes resnet_shapes() {
  Shapes shapes{{"fc.weight", {10, 4}}, {"fc.bias", {10}}};
  const auto add = [&](const std::string& conv, const std::string& norm, int64_t in, int64_t side) {
    shapes.push_back({conv + ".weight", {4, in, side, side}});
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) {
      shapes.push_back({norm + part, {4}});
    }
  };
  add("conv1", "bn1", 3, 7);
  for (int i = 0; i < 8; ++i) {
    const std::string block =
        "layer" + std::to_string(1 + i / 2) + "." + std::to_string(i % 2) + ".";
    add(block + "conv1", block + "bn1", 4, 3);
    add(block + "conv2", block + "bn2", 4, 3);
    add(block + "downsample.0", block + "downsample.1", 4, 1);
  }
  return shapes;
}

TEST_F(ExampleNetworks, MiniLmIgnoresPaddingAndRefusesBadIds) {
  const std::string model = write_weights(minilm_shapes());
  const Values alone = numbers_in(run(MINILM, model + " 1,2").at(0));
  const std::vector<std::string> batch = run(MINILM, model + " 5,4,3,2,1 1,2");
  ASSERT_EQ(alone.size(), 24);
  EXPECT_NEAR(root_mean_square(alone), 1 / std::sqrt(24), 1e-6);
  EXPECT_THAT(numbers_in(batch.at(1)), testing::Pointwise(testing::DoubleNear(1e-5), alone));
  EXPECT_NE(batch[0], batch[1]);

  const std::map<std::string, std::string> refusals{
      {"1,,2", "not a list of token ids"}, {"1,6", "index"}, {"1,1,1,1,1,1,1", "at most 6 tokens"}};
  for (const auto& [ids, reason] : refusals) {
    EXPECT_THAT(run(MINILM, model + " " + ids).at(0), testing::HasSubstr(reason));
    EXPECT_FALSE(succeeded);
  }
}

TEST_F(ExampleNetworks, ResNetReadsImagesOfAnySize) {
  const std::string model = write_weights(resnet_shapes());
  const std::string grey = write_file("P6 1 1 255\n" + std::string(3, 'a'));
  const std::string wide = write_file("P6\n# a comment\n30 20\n255\n" + std::string(1800, 'a'));
  const std::string white = write_file("P6 1 1 255\n" + std::string(3, '\xff'));
  const std::vector<std::string> lines = run(RESNET18, label({model, grey, wide, white}));
  ASSERT_EQ(lines.size(), 3);
  ASSERT_EQ(numbers_in(lines[0]).size(), 10);
  EXPECT_THAT(numbers_in(lines[1]),
              testing::Pointwise(testing::DoubleNear(1e-4), numbers_in(lines[0])));
  EXPECT_NE(lines[2], lines[0]);

  for (const char* bad : {"P6 2 2 255\nabc", "P3 1 1 255\n1 2 3", "\x89PNG"}) {
    EXPECT_THAT(run(RESNET18, label({model, write_file(bad)})).at(0),
                testing::ContainsRegex("cut short|not a binary PPM"));
    EXPECT_FALSE(succeeded);
  }
}

}  // namespace
}  // namespace tenon::conform
