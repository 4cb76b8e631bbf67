// The man page, made from the commands' own options.
#pragma once

#include <string>

namespace tenon::cli {

// tenon(1), in roff.
std::string manual_page();

}  // namespace tenon::cli
