// Files put together byte by byte, and what opening them says.
#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "tests/models/fixture.h"

namespace tenon::test {

template <class... Numbers>
std::string packed(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

inline std::string counted(const std::string& text) { return packed(uint64_t{text.size()}) + text; }

inline std::string safetensors(const std::string& header, const std::string& data) {
  return counted(header) + data;
}

inline std::string bytes_in(const tn::FileTensor& tensor) {
  return {static_cast<const char*>(tensor.data), tensor.bytes};
}

// Success if `action` throws a tn::Error that says all of `phrases`.
inline testing::AssertionResult is_refused(const std::function<void()>& action,
                                           const Words& phrases) {
  try {
    action();
  } catch (const tn::Error& error) {
    return failed_with({1, "", error.what()}, phrases);
  }
  return testing::AssertionFailure() << "it succeeded";
}

inline testing::AssertionResult cannot_open(const std::string& path, const Words& phrases) {
  return is_refused([&] { const tn::File file(path); }, phrases);
}

inline testing::AssertionResult cannot_read(const std::string& bytes, Words phrases) {
  write_bytes("bad.model", bytes);
  phrases.emplace_back("bad.model");
  return cannot_open("bad.model", phrases);
}

// Fails the test if the process's peak memory has grown by 100 MB when this ends.
class LittleMemory {
 public:
  ~LittleMemory() { EXPECT_LT(peak_kilobytes() - before_, 100'000); }

 private:
  static int64_t peak_kilobytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  }

  int64_t before_ = peak_kilobytes();
};

}  // namespace tenon::test
