#include <fmt/format.h>

#include "apps/cli/command.h"
#include "apps/cli/json.h"
#include "apps/text/text_file.h"
#include "apps/text/tokenizer.h"
#include "apps/tools/commands/quoted.h"

namespace tenon::tools {
namespace {

class Tokenize : public cli::Command {
  void declare(cli::Options& options) override {
    options.add("-m,--model", model_, "A GGUF file with a vocabulary").value("FILE").required();
    options.add("-p,--prompt", prompt_, "The text");
    options.add("-f,--file", file_, "A file with the text").value("FILE");
    options.flag("--ids", ids_only_, "Print the ids alone, as a list");
    options.flag("--no-bos", without_special_,
                 "Add no BOS or EOS, even if the model asks for them");
    options.flag("--no-parse-special", plain_, "Read <|im_end|> and the like as plain text");
  }

  void run(cli::Context& context) override {
    if (prompt_.has_value() == file_.has_value())
      throw cli::UsageError("give either -p TEXT or -f FILE");
    const text::Tokenizer tokenizer{tn::File(model_)};
    const std::vector<text::Token> ids =
        tokenizer.encode(prompt_ ? *prompt_ : text::read_text_file(*file_),
                         {.add_special = !without_special_, .parse_special = !plain_});
    if (context.json) return cli::Json::object({{"ids", ids}}).print();
    if (ids_only_) return fmt::print("[{}]\n", fmt::join(ids, ", "));
    for (const text::Token id : ids)
      fmt::print("{:>6} {}\n", id, quoted_text(tokenizer.piece(id, true)));
  }

  std::string model_;
  std::optional<std::string> prompt_;
  std::optional<std::string> file_;
  bool ids_only_ = false;
  bool without_special_ = false;
  bool plain_ = false;
};

const cli::Registration<Tokenize> tokenize_command("tokenize", "Show the tokens of a text");

}  // namespace
}  // namespace tenon::tools
