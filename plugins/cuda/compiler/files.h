// Whole files. Both functions throw TN_IO_ERROR.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace tenon::cuda {

// Refuses more than 2 GiB.
std::string read_whole_file(const std::string& path);

// Writes a draft, whose name starts with `path`, and renames it: no reader sees a part.
void write_whole_file(const std::string& path, std::string_view bytes, mode_t mode);

}  // namespace tenon::cuda
