#include "apps/cli/completion.h"

#include <algorithm>

#include "apps/cli/catalog.h"

namespace tenon::cli {
namespace {

class Candidates {
 public:
  explicit Candidates(std::string typed) : typed_(std::move(typed)) {}

  void offer(const std::string& word, const std::string& description = "") {
    if (word.starts_with(typed_)) text_ += word + '\t' + description + '\n';
  }

  const std::string& text() const { return text_; }

 private:
  std::string typed_;
  std::string text_ = "words\n";
};

std::string complete_command(const std::string& typed) {
  Candidates candidates(typed);
  for (const Listing& listing : sorted_commands()) candidates.offer(listing.name, listing.summary);
  if (typed.starts_with('-')) {
    candidates.offer("--help", "List the commands");
    candidates.offer("--version", "Print the version");
  }
  return candidates.text();
}

std::string complete_name(const Options& options, const std::string& typed) {
  Candidates candidates(typed);
  for (const Option& option : options.all()) {
    if (option.is_positional()) continue;
    for (const std::string& name : option.spellings()) candidates.offer(name, option.help);
  }
  candidates.offer("--help", "List the options");
  return candidates.text();
}

std::string complete_value(const Option& option, const std::string& typed) {
  Candidates candidates(typed);
  const std::vector<std::string> words = option.suggest ? option.suggest() : option.allowed;
  for (const std::string& word : words) candidates.offer(word);
  if (option.suggest || !words.empty()) return candidates.text();

  const std::string& label = option.is_positional() ? option.names : option.value_name;
  if (label == "DIR") return "folders\n";
  const bool is_path =
      option.is_positional() || label == "FILE" || label == "OUT" || label.starts_with("PATH");
  return is_path ? "files\n" : candidates.text();
}

// The positional argument that comes after `count` others, if any.
const Option* positional_after(const Options& options, int count) {
  for (const Option& option : options.all()) {
    if (option.is_positional() && (option.repeats || count-- == 0)) return &option;
  }
  return nullptr;
}

std::string complete_argument(const Options& options, const std::vector<std::string>& words) {
  const std::string& typed = words.back();
  int positionals = 0;
  bool names_ended = false;
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    if (names_ended || !words[i].starts_with('-')) {
      ++positionals;
    } else if (words[i] == "--") {
      names_ended = true;
    } else if (const Option* option = options.find(words[i])) {
      if (option->implied && words[i + 1].starts_with('-')) continue;
      i += option->value_count;
      if (i + 1 >= words.size()) return complete_value(*option, typed);
    }
  }
  if (names_ended || !typed.starts_with('-')) {
    const Option* positional = positional_after(options, positionals);
    if (positional != nullptr) return complete_value(*positional, typed);
  } else if (const size_t equals = typed.find('='); equals != std::string::npos) {
    const Option* option = options.find(typed.substr(0, equals));
    if (option != nullptr) return complete_value(*option, typed.substr(equals + 1));
  }
  return complete_name(options, typed);
}

}  // namespace

std::string completions(const std::vector<std::string>& words) {
  if (words.size() < 2) return complete_command(words.empty() ? "" : words[0]);
  const Listing* listing = find_command(words[0]);
  if (listing == nullptr) return Candidates("").text();
  Context context;
  Options options;
  declare_own(options, context, *listing);
  declare_shared(options, context);
  return complete_argument(options, words);
}

}  // namespace tenon::cli
