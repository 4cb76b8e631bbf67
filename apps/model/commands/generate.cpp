#include <cstdio>

#include "apps/cli/json.h"
#include "apps/cli/progress.h"
#include "apps/model/commands/adjustments.h"
#include "apps/model/commands/model_options.h"
#include "apps/model/failure.h"
#include "apps/model/sampler.h"
#include "apps/model/statistics.h"
#include "apps/text/text_file.h"

namespace tenon::model {
namespace {

// With --save-logits, keeps the logits of every token that the model is given.
class LogitsFile {
 public:
  LogitsFile(const std::string& path, const tn::File& model,
             const std::vector<std::string>& inputs) {
    if (!path.empty()) writer_ = open_output(path, model, inputs);
  }

  explicit operator bool() const { return writer_.has_value(); }

  // The logits are the last of the pass's results.
  void take(const Pass& pass) {
    if (!writer_) return;
    const std::span<const float> rows = pass.result<float>(pass.result_count() - 1);
    logits_.insert(logits_.end(), rows.begin(), rows.end());
  }

  void commit(int64_t vocabulary) {
    if (!writer_) return;
    writer_->set("general.type", "logits");
    writer_->add("logits", tn::f32, {std::ssize(logits_) / vocabulary, vocabulary});
    writer_->write(logits_.data(), logits_.size() * sizeof(float));
    writer_->commit();
  }

 private:
  std::optional<tn::Writer> writer_;
  std::vector<float> logits_;
};

void print_now(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

struct Generation {
  std::vector<Token> prompt;
  double prompt_rate = 0;
  std::vector<Token> tokens = {};
  std::string text = {};
  double rate = 0;
  std::string stop = "limit";

  void report(uint64_t seed, bool json) const {
    if (json) {
      return cli::Json::object({{"text", text},
                                {"ids", tokens},
                                {"prompt_ids", prompt},
                                {"stop", stop},
                                {"seed", seed},
                                {"prompt_ts", prompt_rate},
                                {"generate_ts", rate}})
          .print();
    }
    print_now("\n");
    if (stop == "context") cli::note("stopped, since the context is full (-c sets its size)");
    cli::note(fmt::format("prompt: {} tokens, {:.1f} a second; generated: {} tokens{}",
                          prompt.size(), prompt_rate, tokens.size(),
                          rate > 0 ? fmt::format(", {:.1f} a second", rate) : ""));
  }
};

class Generate : public cli::Command {
 public:
  void declare(cli::Options& options) override {
    model_.declare(options);
    options.add("-p,--prompt", prompt_, "The text to continue");
    options.add("-f,--file", prompt_path_, "A file with the text to continue").value("FILE");
    options.add("-n,--n-predict", count_, "Tokens to generate; -1 is until the model stops")
        .range(-1);
    options
        .add("-c,--ctx-size", context_,
             "The most tokens in all; 0 is enough, up to the model's limit")
        .range(0);
    options.add("--temp", sampling_.temperature, "The temperature; 0 is greedy").range(0);
    options.add("--top-k", sampling_.top_k, "Keep the N likeliest tokens; 0 is off").range(0);
    options.add("--top-p", sampling_.top_p, "Keep this much probability; 1 is off").range(0, 1);
    options
        .add("--min-p", sampling_.min_p, "Drop tokens under this share of the likeliest; 0 is off")
        .range(0, 1);
    options.add("-s,--seed", seed_, "The random seed; -1 is a new one").range(-1);
    options.flag("--ignore-eos", ignore_eos_, "Go on after the model ends its text");
    options.flag("--no-display-prompt", hide_prompt_, "Print only the new text");
    options.add("--save-logits", logits_path_, "Write each position's logits to a GGUF file")
        .value("FILE");
    adjustments_.declare(options);
    model_.declare_explain(options);
  }

  void run(cli::Context& context) override {
    if (prompt_.has_value() == !prompt_path_.empty()) {
      throw cli::UsageError("give the prompt with either -p or -f");
    }
    const tn::File file(model_.path());
    const text::Tokenizer tokenizer = load_tokenizer(file);
    const std::string prompt_text = prompt_ ? *prompt_ : read_prompt_file();
    const std::vector<Token> prompt = encode_prompt(tokenizer, prompt_text);
    const int64_t room = context_size(Config(file), std::ssize(prompt));
    adjustments_.read(file, context);
    std::vector<std::string> inputs = adjustments_.paths();
    if (!prompt_) inputs.push_back(prompt_path_);
    LogitsFile logits(logits_path_, file, inputs);

    Model model = model_.load(file, context);
    adjustments_.apply(model, file, context);
    warn_of_long_context(model, room);
    Cache cache(model, room);
    sampling_.seed = seed_ >= 0 ? seed_ : std::random_device()();
    Sampler sampler(sampling_, model.config.vocabulary);
    const Readout readout = [&](const Activations& activations, tn::Value /*targets*/) {
      std::vector<tn::Value> results = sampler.candidates(activations.logits);
      if (logits) results.push_back(activations.logits);
      return results;
    };
    const tn::Arena arena = tn::Arena::create();
    Pass reading(model, cache, arena, {model_.batch(model), logits ? 0 : 1}, readout);
    Pass decoding(model, cache, arena, {}, readout);
    if (model_.explains({&reading, &decoding})) return;

    // Both, whatever this run needs, so that no later run has anything left to compile.
    compile_together({&reading, &decoding});
    Pass& first = prompt.size() == 1 ? decoding : reading;
    Stopwatch stopwatch;
    read_prompt(first, prompt, logits);
    Generation result{.prompt = prompt, .prompt_rate = prompt.size() / stopwatch.lap()};

    if (!context.json && !hide_prompt_) print_now(prompt_text);
    for (const Pass* last = &first; count_ != 0; last = &decoding) {
      const Token token = sampler.choose(*last);
      if (!ignore_eos_ && tokenizer.ends_generation(token)) {
        result.stop = "end";
        break;
      }
      result.tokens.push_back(token);
      const bool enough = std::ssize(result.tokens) == count_;
      const bool goes_on = !enough && cache.lengths[0] < cache.context;
      // The device works on the next token while this one is printed.
      if (goes_on) decoding.start({{&token, 1}});
      result.text += tokenizer.piece(token);
      if (!context.json) print_now(tokenizer.piece(token));
      if (!goes_on) {
        if (!enough) result.stop = "context";
        break;
      }
      decoding.wait();
      logits.take(decoding);
    }
    result.rate = (cache.lengths[0] - std::ssize(prompt)) / stopwatch.lap();
    logits.commit(model.config.vocabulary);
    result.report(sampling_.seed, context.json);
  }

 private:
  // An editor ends a file with a line end that is no part of the prompt.
  std::string read_prompt_file() const {
    std::string text = text::read_text_file(prompt_path_);
    if (text.ends_with('\n')) text.pop_back();
    return text;
  }

  static std::vector<Token> encode_prompt(const text::Tokenizer& tokenizer,
                                          const std::string& text) {
    std::vector<Token> tokens = tokenizer.encode(text, {.parse_special = true});
    if (!tokens.empty()) return tokens;
    const std::optional<Token> bos = tokenizer.bos();
    if (!bos) reject("the prompt is empty, and the model has no token that begins a text");
    return {*bos};
  }

  // Never shorter than a step can be, which would make another plan with kernels of its own.
  int64_t context_size(const Config& config, int64_t prompt_tokens) const {
    const int64_t wanted = count_ < 0 ? 4096 : count_;
    const int64_t needed = std::max<int64_t>(prompt_tokens + wanted, 4096);
    const int64_t size = context_ > 0 ? context_ : std::min(needed, config.context);
    if (prompt_tokens > size) {
      reject("the prompt has {} tokens, which is more than the {} of {}", prompt_tokens,
             context_ > 0 ? "context" : "model's context", size);
    }
    return size;
  }

  static void read_prompt(Pass& pass, std::span<const Token> prompt, LogitsFile& logits) {
    cli::Progress progress("prompt", prompt.size());
    while (!prompt.empty()) {
      const size_t count = std::min<size_t>(prompt.size(), pass.limits().tokens);
      pass.run({prompt.first(count)});
      logits.take(pass);
      prompt = prompt.subspan(count);
      if (!prompt.empty()) progress.advance(count);
    }
  }

  ModelOptions model_;
  Adjustments adjustments_;
  std::optional<std::string> prompt_;
  std::string prompt_path_;
  int32_t count_ = -1;
  int32_t context_ = 0;
  Sampling sampling_;
  int64_t seed_ = -1;
  bool ignore_eos_ = false;
  bool hide_prompt_ = false;
  std::string logits_path_;
};

const cli::Registration<Generate> generate_command("generate", "Continue a text with a model");

}  // namespace
}  // namespace tenon::model
