// Whole files.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace tenon::cuda {

// Throws TN_IO_ERROR, also for more than 2 GiB.
std::string read_whole_file(const std::string& path);

// Writes a draft, whose name starts with `path`, and renames it, so that no reader sees a part.
// Returns 0, or the errno of a failure.
int replace_file(const std::string& path, std::string_view bytes, mode_t mode);

// The same for a file that the user names: it follows links, writes into a pipe or a device instead
// of replacing it, and throws TN_IO_ERROR.
void write_whole_file(const std::string& path, std::string_view bytes);

}  // namespace tenon::cuda
