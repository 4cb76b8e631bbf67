#include "apps/text/text_file.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "apps/text/refuse.h"
#include "apps/text/unicode.h"

namespace tenon::text {

std::string read_bytes(const std::string& path) {
  constexpr size_t limit = size_t{1} << 30;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes;
  char buffer[1 << 16];
  while (const size_t count = file ? std::fread(buffer, 1, sizeof buffer, file.get()) : 0) {
    if (bytes.size() + count > limit) refuse(path, "it is larger than the limit of 1 GiB");
    bytes.append(buffer, count);
  }
  if (!file || std::ferror(file.get()) != 0) {
    const int error = errno;
    throw tn::Error(error == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR,
                    fmt::format("cannot read {}: {}", path, std::strerror(error)));
  }
  return bytes;
}

std::string read_text_file(const std::string& path) {
  std::string text = read_bytes(path);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    refuse(path, "the text is UTF-16; save it as UTF-8");
  }
  const size_t valid = std::min(valid_prefix(text), text.find('\0'));
  if (valid < text.size()) {
    refuse(path, "line {} is not UTF-8 text: it has the byte 0x{:02X}{}; save the file as UTF-8",
           std::count(text.data(), text.data() + valid, '\n') + 1,
           static_cast<uint8_t>(text[valid]),
           text[valid] == '\0' ? ", as UTF-16 and binary files do" : "");
  }

  size_t kept = 0;
  for (size_t i = text.starts_with("\xef\xbb\xbf") ? 3 : 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

std::vector<std::string> read_lines(const std::string& path) {
  const std::string text = read_text_file(path);
  std::vector<std::string> lines;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    lines.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  while (!lines.empty() && lines.back().find_first_not_of(" \t") == std::string::npos)
    lines.pop_back();
  return lines;
}

}  // namespace tenon::text
