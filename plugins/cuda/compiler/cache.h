// The disk cache of compiled code, which processes share. A cache that cannot be used is no error:
// it finds nothing and keeps nothing.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cuda {

// Makes a key out of a list of strings.
class KeyHasher {
 public:
  void add(std::string_view field);
  std::string finish() const;

 private:
  std::vector<uint64_t> digests_;
};

// An entry is a list of strings.
class DiskCache {
 public:
  // In TENON_CACHE_DIR, else in the XDG cache; of TENON_CACHE_MB megabytes, else 1024.
  DiskCache();

  // Empty if the entry is missing, damaged or another user's.
  std::vector<std::string> find(const std::string& key) const;

  void store(const std::string& key, const std::vector<std::string_view>& fields) const;

 private:
  uint64_t evict() const;  // returns the room that is left

  std::string directory_;  // empty if there is no cache
  uint64_t capacity_;
};

}  // namespace tenon::cuda
