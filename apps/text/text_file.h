// Text files as people save them.
#pragma once

#include <string>
#include <vector>

namespace tenon::text {

// All of a file or a pipe, up to 1 GiB.
std::string read_bytes(const std::string& path);

// The UTF-8 text of a file or a pipe, without a byte-order mark and with CRLF or CR as LF. Throws
// tn::Error if it cannot be read, or is UTF-16 or otherwise not UTF-8.
std::string read_text_file(const std::string& path);

// The same as lines, without their ends and without the blank lines that end the file.
std::vector<std::string> read_lines(const std::string& path);

}  // namespace tenon::text
