#include "apps/cli/manual.h"

#include <fmt/format.h>
#include <tenon/base.h>

#include "apps/cli/catalog.h"

namespace tenon::cli {
namespace {

constexpr const char* page = R"(.TH TENON 1 "" "Tenon {version}" "User Commands"
.nh
.ad l
.SH NAME
tenon \- run, convert and quantise language models, and check Tenon's backends
.SH SYNOPSIS
.B tenon
.I command
.RI [ options ]
.br
.B tenon
.RI [ command ]
.B \-\-help
.br
.B tenon \-\-version
.SH DESCRIPTION
Tenon is a tensor runtime whose CPU and CUDA backends are plugins.
This program runs GGUF models on them, and makes such files.
Its options follow llama.cpp's where that has them.
.PP
Results go to standard output, and progress and notes to standard error.
An output file appears whole or not at all, and never replaces an input.
.SH OPTIONS
Every command takes these.
{shared}.SH COMMANDS
{commands}.SH EXIT STATUS
0 on success, 1 on a failure and 2 on wrong usage.
.SH ENVIRONMENT
.TP
.B TENON_PLUGIN_PATH
Directories, separated by colons, that are searched for plugins before the one beside the core
library.
.TP
.B TENON_CACHE_DIR
Where compiled CUDA kernels are kept.
The default is
.I tenon
in
.B XDG_CACHE_HOME
or in
.IR \(ti/.cache .
.TP
.B TENON_CACHE_MB
The most that this cache holds, in megabytes.
.TP
.BR CUDA_HOME ", " CUDA_PATH
A CUDA Toolkit to take NVRTC from, if the dynamic loader finds none.
.SH EXAMPLES
Convert a Hugging Face folder, quantise the result and continue a text:
.PP
.RS
.EX
tenon convert SmolLM2\-135M\-Instruct \-o model.gguf
tenon quantize model.gguf small.gguf Q4_K_M
tenon generate \-m small.gguf \-p \(dqOnce upon a time\(dq \-n 64
.EE
.RE
.PP
See which plugins loaded, and why any did not:
.PP
.RS
.EX
tenon devices
.EE
.RE
)";

// Text that roff prints as it is, and that can be pasted into a shell.
std::string roff(const std::string& text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '^':
        escaped += "\\(ha";
        break;
      case '|':
        escaped += "|\\:";
        break;  // a long list of choices may break here
      default:
        escaped += letter;
    }
  }
  return escaped;
}

// The option as it is typed, under the given names.
std::string typed_form(const Option& option, const std::vector<std::string>& names) {
  if (option.is_positional()) {
    return fmt::format("\\fI{}\\fR{}", roff(option.names), option.repeats ? "..." : "");
  }
  std::string text = "\\fB" + roff(fmt::format("{}", fmt::join(names, ", "))) + "\\fR";
  if (option.value_count == 0) return text;
  const std::string value = "\\fI" + roff(option.value_name) + "\\fR";
  return text + (option.implied ? " [" + value + "]" : " " + value);
}

std::string option_entries(const Options& options) {
  std::string text;
  for (const Option& option : options.all()) {
    text += fmt::format(".TP\n{}\n{}", typed_form(option, option.spellings()), roff(option.help));
    if (option.has_default()) text += " (default: " + roff(option.default_text) + ")";
    text += ".\n";
  }
  return text;
}

std::string command_section(const Listing& listing) {
  Context context;
  Options options;
  declare_own(options, context, listing);
  std::string required;
  std::string positionals;
  for (const Option& option : options.all()) {
    const std::string form = typed_form(option, {option.spellings()[0]});
    if (option.is_positional()) {
      positionals += option.is_required ? " " + form : " [" + form + "]";
    } else if (option.is_required) {
      required += " " + form;
    }
  }
  return fmt::format(".SS {0}\n\\fBtenon {0}\\fR{1} [\\fIoptions\\fR]{2}\n.PP\n{3}.\n{4}",
                     roff(listing.name), required, positionals, roff(listing.summary),
                     option_entries(options));
}

}  // namespace

std::string manual_page() {
  Context context;
  Options shared;
  declare_shared(shared, context);
  std::string sections;
  for (const Listing& listing : sorted_commands()) sections += command_section(listing);
  return fmt::format(fmt::runtime(page), fmt::arg("version", tn_version()),
                     fmt::arg("shared", option_entries(shared)), fmt::arg("commands", sections));
}

}  // namespace tenon::cli
