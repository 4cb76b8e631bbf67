#include "apps/cli/options.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <sstream>

namespace tenon::cli {

std::string number_text(double value) { return fmt::format("{:.7g}", value); }

Option& Option::required() {
  is_required = true;
  return *this;
}

Option& Option::value(std::string name) {
  value_name = std::move(name);
  return *this;
}

Option& Option::range(double lowest, double highest) {
  low = lowest;
  high = highest;
  return *this;
}

Option& Option::choices(std::vector<std::string> words) {
  allowed = std::move(words);
  return value(fmt::format("{}", fmt::join(allowed, "|")));
}

Option& Option::comma_separated() {
  splits = true;
  return value(value_name + ",...");
}

Option& Option::values(int count) {
  value_count = count;
  return *this;
}

Option& Option::if_bare(std::string text) {
  implied = std::move(text);
  return *this;
}

std::vector<std::string> Option::spellings() const {
  std::vector<std::string> each;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) each.push_back(name);
  return each;
}

void Option::accept(const std::string& text) const {
  if (text.empty() && implied) return store(*implied);
  if (!allowed.empty()) {
    const auto word = std::find_if(allowed.begin(), allowed.end(), [&](const std::string& choice) {
      return strcasecmp(choice.c_str(), text.c_str()) == 0;
    });
    if (word == allowed.end()) {
      throw UsageError(fmt::format("'{}' is not one of {}", text, fmt::join(allowed, ", ")));
    }
    return store(*word);
  }
  if (std::isfinite(low)) {
    const auto number = parse_number<double>(text);
    if (number < low) throw UsageError(fmt::format("{} is less than {}", text, low));
    if (number > high) throw UsageError(fmt::format("{} is more than {}", text, high));
  }
  store(text);
}

void Options::flag(std::string names, bool& target, std::string help) {
  Option& option = all_.emplace_back(Option{std::move(names), std::move(help)});
  option.store = [&target](const std::string& text) {
    if (text != "true") throw UsageError("it takes no value");
    target = true;
  };
  option.value_count = 0;
}

const Option* Options::find(const std::string& name) const {
  for (const Option& option : all_) {
    if (option.is_positional()) continue;
    const std::vector<std::string> names = option.spellings();
    if (std::find(names.begin(), names.end(), name) != names.end()) return &option;
  }
  return nullptr;
}

}  // namespace tenon::cli
