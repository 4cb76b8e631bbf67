// What must be known of a file before dlopen(), which dies of SIGBUS on a truncated library and
// calls one for another CPU "not found".
#pragma once

#include <string>

namespace tenon::loader {

// Throws unless the file is a whole ELF object for this process's CPU.
void check_elf(const std::string& path);

}  // namespace tenon::loader
