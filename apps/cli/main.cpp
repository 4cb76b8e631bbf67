// Parses the command line, runs the command that it names, and turns failures into exit codes.
#include <tenon/base.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "apps/cli/catalog.h"
#include "apps/cli/completion.h"
#include "apps/cli/manual.h"

namespace tenon::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

// llama.cpp has names such as -ngl, which CLI11 knows only with two dashes.
bool is_short_word(const std::string& name) {
  return name.size() > 2 && name[0] == '-' && name[1] != '-';
}

void add_to_parser(CLI::App& parser, const Option& option) {
  std::vector<std::string> names = option.spellings();
  for (std::string& name : names) {
    if (is_short_word(name)) name.insert(0, "-");
  }
  const auto accept_all = [&option](const CLI::results_t& texts) {
    try {
      for (const std::string& text : texts) option.accept(text);
    } catch (const UsageError& error) {
      throw CLI::ValidationError(option.names, error.what());
    }
    return true;
  };
  const std::string joined = CLI::detail::join(names);
  CLI::Option* added = option.value_count == 0 ? parser.add_flag(joined, option.help)
                                               : parser.add_option(joined, accept_all, option.help);
  if (option.value_count == 0) {
    added->each([accept_all](const std::string& text) { accept_all({text}); });
    return;
  }
  const bool positional = option.is_positional();
  added->required(option.is_required)->type_size(option.value_count);
  std::string shown = positional ? "" : option.value_name;
  if (option.implied) shown = "[" + shown + "]";
  if (option.has_default()) shown += "=" + option.default_text;
  added->option_text(option.is_required ? shown + " (required)" : shown);
  if (option.implied) added->expected(0, 1);
  if (option.splits) added->delimiter(',');
  if (option.repeats) added->take_all();
  if (option.repeats && positional) added->expected(1, -1)->allow_extra_args();
}

// Respells the names of `options` for CLI11, and leaves their values alone.
void respell(std::vector<std::string>& words, const Options& options) {
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const Option* option = options.find(words[i]);
    if (option == nullptr) continue;
    if (is_short_word(words[i])) words[i].insert(0, "-");
    if (!option->implied) i += option->value_count;
  }
}

std::string help_text(const CLI::App& parser, const Options& options) {
  std::string text = parser.help();
  for (const Option& option : options.all()) {
    const std::string name = option.spellings()[0];
    if (is_short_word(name)) text = CLI::detail::find_and_replace(text, "-" + name, " " + name);
  }
  return text;
}

void log_to_stderr(void* context, tn_log_level level, const char* message) {
  if (level <= TN_LOG_WARNING || static_cast<Context*>(context)->verbose) note(message);
}

void run_command(const Listing& listing, std::vector<std::string> words) {
  static Context context;  // the log may be called until the process ends
  Options options;
  declare_own(options, context, listing);
  declare_shared(options, context);

  CLI::App parser(listing.summary, "tenon " + listing.name);
  parser.get_formatter()->column_width(38);
  for (const Option& option : options.all()) add_to_parser(parser, option);
  respell(words, options);
  std::reverse(words.begin(), words.end());
  try {
    parser.parse(words);
  } catch (const CLI::CallForHelp&) {
    std::fputs(help_text(parser, options).c_str(), stdout);
    return;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  tn_set_log(log_to_stderr, &context);
  listing.command->run(context);
}

void print_commands(std::FILE* to) {
  std::fputs("Usage: tenon COMMAND [OPTIONS]\n\nCommands:\n", to);
  for (const Listing& listing : sorted_commands()) {
    std::fprintf(to, "  %-16s%s\n", listing.name.c_str(), listing.summary.c_str());
  }
  std::fputs("\n'tenon COMMAND --help' lists a command's options.\n", to);
}

int run_program(const std::vector<std::string>& words) {
  if (words.empty()) {
    print_commands(stderr);
    return exit_usage;
  }
  const std::string& name = words[0];
  const Listing* listing = find_command(name);
  const std::string program = listing == nullptr ? "tenon" : "tenon " + name;
  try {
    if (listing != nullptr) {
      run_command(*listing, {words.begin() + 1, words.end()});
    } else if (name == "--help" || name == "-h" || name == "help") {
      print_commands(stdout);
    } else if (name == "--version") {
      std::printf("tenon %s\n", tn_version());
    } else if (name == "--manual") {
      std::fputs(manual_page().c_str(), stdout);
    } else if (name == "--complete") {
      std::fputs(completions({words.begin() + 1, words.end()}).c_str(), stdout);
    } else {
      throw UsageError("there is no command '" + name + "'");
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::runtime_error(std::string("cannot write the result: ") + std::strerror(errno));
    }
    return 0;
  } catch (const UsageError& error) {
    note(program + ": " + error.what() + "\nSee '" + program + " --help'.");
    return exit_usage;
  } catch (const std::bad_alloc&) {
    note(program + ": out of host memory");
  } catch (const std::exception& error) {
    note(program + ": " + error.what());
  }
  return exit_failure;
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error, like a full disk
  return tenon::cli::run_program({argv + 1, argv + argc});
}
