#include "plugins/cuda/compiler/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "plugins/cuda/compiler/files.h"

namespace tenon::cuda {
namespace {

// A file is its fields, each after its length, and then a checksum that also covers the key.
constexpr std::string_view entry_suffix = ".tnk1";

struct CloseFile {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, CloseFile>;

std::string_view environment(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::string cache_directory() {
  if (const auto own = environment("TENON_CACHE_DIR"); !own.empty()) return std::string(own);
  if (const auto xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    return std::string(xdg) + "/tenon";
  }
  const auto home = environment("HOME");
  return home.starts_with('/') ? std::string(home) + "/.cache/tenon" : "";
}

uint64_t cache_capacity() {
  uint32_t megabytes = 1024;
  const std::string_view text = environment("TENON_CACHE_MB");
  std::from_chars(text.data(), text.data() + text.size(), megabytes);
  return uint64_t{megabytes} << 20;
}

void make_private_directories(const std::string& path) {
  for (size_t slash = 0; slash != std::string::npos;) {
    slash = path.find('/', slash + 1);
    mkdir(path.substr(0, slash).c_str(), 0700);
  }
}

uint64_t entry_checksum(const std::string& key, std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size()) ^ XXH3_64bits(key.data(), key.size());
}

void append_word(std::string& bytes, uint64_t word) {
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

uint64_t word_at(std::string_view bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

}  // namespace

void KeyHasher::add(std::string_view field) {
  const XXH128_hash_t digest = XXH3_128bits(field.data(), field.size());
  digests_.insert(digests_.end(), {digest.low64, digest.high64});
}

std::string KeyHasher::finish() const {
  const XXH128_hash_t digest = XXH3_128bits(digests_.data(), digests_.size() * sizeof(uint64_t));
  char text[33];
  std::snprintf(text, sizeof text, "%016lx%016lx", digest.high64, digest.low64);
  return text;
}

DiskCache::DiskCache() : capacity_(cache_capacity()) {
  if (capacity_ != 0) directory_ = cache_directory();
}

std::vector<std::string> DiskCache::find(const std::string& key) const {
  if (directory_.empty()) return {};
  const std::string path = (directory_ + "/" + key).append(entry_suffix);
  const File file(fdopen(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), "rb"));
  struct stat status {};
  // Code that someone else could have written is never run.
  if (!file || fstat(fileno(file.get()), &status) != 0 || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 || status.st_size < 8 ||
      static_cast<uint64_t>(status.st_size) > capacity_) {
    return {};
  }
  std::string bytes(status.st_size, '\0');
  if (std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) return {};
  std::string_view rest(bytes.data(), bytes.size() - 8);
  if (word_at(std::string_view(bytes).substr(rest.size())) != entry_checksum(key, rest)) return {};

  std::vector<std::string> fields;
  while (rest.size() >= 8) {
    fields.emplace_back(rest.substr(8, word_at(rest)));
    rest.remove_prefix(8 + fields.back().size());
  }
  futimens(fileno(file.get()), nullptr);  // eviction takes the longest unused
  return fields;
}

void DiskCache::store(const std::string& key, const std::vector<std::string_view>& fields) const {
  std::string bytes;
  for (const std::string_view field : fields) {
    append_word(bytes, field.size());
    bytes += field;
  }
  append_word(bytes, entry_checksum(key, bytes));
  if (directory_.empty() || bytes.size() > capacity_) return;

  make_private_directories(directory_);
  if (replace_file((directory_ + "/" + key).append(entry_suffix), bytes, 0600) != 0) return;

  // Listing the folder costs as much as compiling, so it is done only when this process may have
  // used up its share of the room that it last found.
  static auto& mutex = *new std::mutex;
  static auto& allowances = *new std::map<std::pair<std::string, uint64_t>, uint64_t>;
  const std::lock_guard lock(mutex);
  uint64_t& allowance = allowances[{directory_, capacity_}];
  allowance = bytes.size() < allowance ? allowance - bytes.size() : evict() / 16;
}

uint64_t DiskCache::evict() const {
  DIR* listing = opendir(directory_.c_str());
  if (listing == nullptr) return 0;
  const std::shared_ptr<DIR> owner(listing, closedir);
  std::vector<std::tuple<time_t, long, uint64_t, std::string>> entries;
  uint64_t total = 0;
  while (const dirent* entry = readdir(listing)) {
    // Only entries and abandoned drafts count: the user may keep other files in the folder.
    struct stat status {};
    if (std::string_view(entry->d_name).find(entry_suffix) != 32 ||
        fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
                         entry->d_name);
    total += status.st_size;
  }
  if (total <= capacity_) return capacity_ - total;
  std::ranges::sort(entries);
  for (const auto& [seconds, nanoseconds, size, name] : entries) {
    if (total <= capacity_ - capacity_ / 16) break;
    unlinkat(dirfd(listing), name.c_str(), 0);
    total -= size;
  }
  return capacity_ - total;
}

}  // namespace tenon::cuda
