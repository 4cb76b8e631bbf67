// A command of the `tenon` program. Its file derives from Command and defines one Registration, and
// its directory's CMakeLists.txt adds that file to the target tenon-cli.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "apps/cli/context.h"
#include "apps/cli/options.h"

namespace tenon::cli {

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Options& options) = 0;

  // Fails by throwing: the message is printed, and the exit code is 1, or 2 for a UsageError.
  virtual void run(Context& context) = 0;
};

// Whether a command takes --json.
enum class Reports { no, yes };

struct Listing {
  std::string name;
  std::string summary;
  Reports reports;
  std::unique_ptr<Command> command;
};

inline std::vector<Listing>& commands() {
  static std::vector<Listing> all;
  return all;
}

template <class Derived>
struct Registration {
  Registration(const char* name, const char* summary, Reports reports = Reports::yes) {
    commands().push_back({name, summary, reports, std::make_unique<Derived>()});
  }
};

}  // namespace tenon::cli
