#include <bit>

#include "apps/cli/progress.h"
#include "apps/model/commands/model_options.h"
#include "apps/model/failure.h"
#include "apps/model/steering.h"
#include "apps/text/text_file.h"

namespace tenon::model {
namespace {

// A prompt takes one line, so its own line ends are written as \n.
std::string unescape_prompt(const std::string& line) {
  constexpr std::string_view written = "nrt\\'\"", meant = "\n\r\t\\'\"";
  std::string text;
  for (size_t i = 0; i < line.size(); ++i) {
    const size_t escape = line[i] == '\\' ? written.find(line[i + 1]) : std::string_view::npos;
    text += escape == std::string_view::npos ? line[i] : meant[escape];
    if (escape != std::string_view::npos) ++i;
  }
  return text;
}

std::vector<std::vector<Token>> read_prompts(const std::string& path,
                                             const text::Tokenizer& tokenizer, int64_t context) {
  std::vector<std::vector<Token>> prompts;
  const std::vector<std::string> lines = text::read_lines(path);
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].find_first_not_of(" \t") == std::string::npos) continue;
    prompts.push_back(tokenizer.encode(unescape_prompt(lines[i]), {.parse_special = true}));
    if (std::ssize(prompts.back()) <= context) continue;
    reject("{}: line {} has {} tokens, which is more than the model's context of {}", path, i + 1,
           prompts.back().size(), context);
  }
  if (prompts.empty()) reject("{} is empty: it needs one prompt a line", path);
  return prompts;
}

class MakeControlVector : public cli::Command {
 public:
  void declare(cli::Options& options) override {
    model_.declare(options);
    options.add("--positive-file", positive_path_, "Prompts that have the trait, one a line")
        .value("FILE")
        .required();
    options.add("--negative-file", negative_path_, "Their opposites, line by line")
        .value("FILE")
        .required();
    options.add("-o,--output", output_path_, "The control vector to write")
        .value("FILE")
        .required();
    options.add("--method", method_, "How the differences become one direction")
        .choices({"pca", "mean"});
  }

  void run(cli::Context& context) override {
    const tn::File file(model_.path());
    const Config config(file);
    if (config.layers < 2)
      reject("{} has one layer, and directions start at the second", file.path());
    const text::Tokenizer tokenizer = load_tokenizer(file);
    auto positive = read_prompts(positive_path_, tokenizer, config.context);
    auto negative = read_prompts(negative_path_, tokenizer, config.context);
    if (positive.size() != negative.size()) {
      reject("prompts pair up by line, but {} has {} and {} has {}", positive_path_,
             positive.size(), negative_path_, negative.size());
    }

    const Token space = tokenizer.encode(" ", {.add_special = false}).back();
    size_t longest = 0;
    size_t total = 0;
    for (size_t i = 0; i < positive.size(); ++i) {
      const size_t length = std::max(positive[i].size(), negative[i].size());
      positive[i].resize(length, space);
      negative[i].resize(length, space);
      longest = std::max(longest, length);
      total += length;
    }
    if (positive == negative) {
      reject("{} and {} have identical prompts, so there is no difference to measure",
             positive_path_, negative_path_);
    }
    tn::Writer writer = open_output(output_path_, file, {positive_path_, negative_path_});

    const Model model = model_.load(file, context);
    Contrast contrast(model, std::min<int64_t>(std::bit_ceil(longest), config.context),
                      model_.batch(model), method_ == "pca" ? Method::pca : Method::mean);
    {
      cli::Progress progress("prompts", total);
      for (size_t i = 0; i < positive.size(); ++i) {
        contrast.add(positive[i], negative[i]);
        progress.advance(positive[i].size());
      }
    }
    ControlVector directions(config.layers);
    cli::Progress progress("directions", config.layers - 1);
    for (size_t block = 1; block < directions.size(); ++block) {
      directions[block] = contrast.direction(block);
      if (directions[block] == std::vector<float>(config.width)) {
        reject("the prompts' differences cancel out at layer {}, so they give no direction", block);
      }
      progress.advance();
    }
    write_control_vector(writer, directions, config);
    cli::note(fmt::format("wrote {}: {} directions from {} pairs of prompts", output_path_,
                          config.layers - 1, positive.size()));
  }

 private:
  ModelOptions model_;
  std::string positive_path_;
  std::string negative_path_;
  std::string output_path_;
  std::string method_ = "pca";
};

const cli::Registration<MakeControlVector> control_vector_command(
    "control-vector", "Find a direction that steers a model, from pairs of prompts",
    cli::Reports::no);

}  // namespace
}  // namespace tenon::model
