// A whole file, mapped read-only.
#pragma once

#include <string>
#include <string_view>

#include "common/error.h"

namespace tenon::formats {

class Mapping {
 public:
  explicit Mapping(std::string path);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  const std::string& path() const { return path_; }
  std::string_view bytes() const { return bytes_; }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(TN_BAD_FILE, path_, ": ", parts...);
  }

 private:
  std::string path_;
  std::string_view bytes_;
};

// Fails with the text of errno, as in "cannot open model.gguf: Permission denied".
[[noreturn]] void fail_on_file(const char* verb, const std::string& path);

// The part of a path up to and including its last slash.
inline std::string folder_of(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1);
}

}  // namespace tenon::formats
