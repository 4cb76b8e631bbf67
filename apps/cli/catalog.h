// The commands with all of their options: what the parser, the manual and completion are made from.
#pragma once

#include <string>
#include <vector>

#include "apps/cli/command.h"

namespace tenon::cli {

// The registered commands, by name.
const std::vector<Listing>& sorted_commands();

// Null if there is none of that name.
const Listing* find_command(const std::string& name);

// Those that every command takes. They are stored in `context`.
void declare_shared(Options& options, Context& context);

// Those that the command adds to them.
void declare_own(Options& options, Context& context, const Listing& listing);

}  // namespace tenon::cli
