// How a command declares its options. Only main.cpp sees the parser, which is slow to compile.
#pragma once

#include <charconv>
#include <cmath>
#include <deque>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace tenon::cli {

// Ends the command with exit code 2, where any other exception gives 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Number>
Number parse_number(const std::string& text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end || !std::isfinite(static_cast<double>(value))) {
    const char* kind = std::is_integral_v<Number> ? "a whole number in range" : "a finite number";
    throw UsageError("'" + text + "' is not " + kind);
  }
  return value;
}

std::string number_text(double value);

struct Option {
  std::string names;
  std::string help;
  std::string value_name;
  std::string default_text;
  std::function<void(const std::string&)> store;
  int value_count = 1;
  bool is_required = false;
  bool repeats = false;
  bool splits = false;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  std::vector<std::string> allowed;
  std::optional<std::string> implied;
  std::function<std::vector<std::string>()> suggest;  // values for a shell to complete

  Option& required();
  Option& value(std::string name);  // what the help calls the value, such as "FILE"
  Option& range(double lowest, double highest = std::numeric_limits<double>::infinity());
  Option& choices(std::vector<std::string> words);  // matched in any letter case
  Option& comma_separated();                        // for a list: "1,2,3"
  Option& values(int count);                        // for a list: each use takes this many
  Option& if_bare(std::string text);                // the value may be left out, and is then this

  std::vector<std::string> spellings() const;  // `names`, one by one
  bool is_positional() const { return names[0] != '-'; }
  bool has_default() const { return !is_required && !default_text.empty(); }

  // Checks one value from the command line and stores it.
  void accept(const std::string& text) const;
};

class Options {
 public:
  // `names` is "-m,--model", "-ngl,--gpu-layers" or, for a positional argument, "FILE". `target` is
  // a string, a number, or an optional or a vector of those. What it holds now is the default.
  template <class Target>
  Option& add(std::string names, Target& target, std::string help) {
    Option& option = all_.emplace_back(Option{std::move(names), std::move(help)});
    bind(option, target);
    return option;
  }

  void flag(std::string names, bool& target, std::string help);

  const std::deque<Option>& all() const { return all_; }

  // The option that has a name such as "-m", or null.
  const Option* find(const std::string& name) const;

 private:
  template <class T>
  static T parse(const std::string& text) {
    if constexpr (std::is_arithmetic_v<T>) {
      return parse_number<T>(text);
    } else {
      return text;
    }
  }

  template <class T>
  static void bind(Option& option, T& target) {
    option.store = [&target](const std::string& text) { target = parse<T>(text); };
    if constexpr (std::is_arithmetic_v<T>) {
      option.default_text = number_text(static_cast<double>(target));
    } else {
      option.default_text = target;
    }
    option.value_name = std::is_arithmetic_v<T> ? "N" : "TEXT";
  }

  template <class T>
  static void bind(Option& option, std::optional<T>& target) {
    option.store = [&target](const std::string& text) { target = parse<T>(text); };
    option.value_name = std::is_arithmetic_v<T> ? "N" : "TEXT";
  }

  template <class T>
  static void bind(Option& option, std::vector<T>& target) {
    option.store = [&target, first = true](const std::string& text) mutable {
      if (first) target.clear();
      first = false;
      target.push_back(parse<T>(text));
    };
    option.value_name = std::is_arithmetic_v<T> ? "N" : "TEXT";
    option.repeats = true;
  }

  std::deque<Option> all_;
};

}  // namespace tenon::cli
