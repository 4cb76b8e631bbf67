#include "plugins/cuda/compiler/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "common/error.h"

namespace tenon::cuda {
namespace {

constexpr size_t largest_file = size_t{2} << 30;

// Returns 0 or the reason for failure.
int write_to_file(const std::string& path, int flags, mode_t mode, std::string_view bytes) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, mode);
  if (descriptor < 0) return errno;
  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  return close(descriptor) != 0 && error == 0 ? errno : error;
}

}  // namespace

std::string read_whole_file(const std::string& path) {
  FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) fail(TN_IO_ERROR, "cannot read ", path, ": ", std::strerror(errno));
  const std::shared_ptr<FILE> owner(file, std::fclose);
  struct stat status {};
  fstat(fileno(file), &status);
  std::string bytes;
  char chunk[1 << 14];
  while (const size_t count = std::fread(chunk, 1, sizeof chunk, file)) {
    bytes.append(chunk, count);
    if (std::max<size_t>(bytes.size(), status.st_size) > largest_file) {
      fail(TN_IO_ERROR, path, " is over the limit of 2 GiB for GPU code");
    }
  }
  if (std::ferror(file) != 0) fail(TN_IO_ERROR, "cannot read ", path, ": ", std::strerror(errno));
  return bytes;
}

int replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
  static std::atomic<uint64_t> drafts = std::chrono::steady_clock::now().time_since_epoch().count();
  const std::string draft = cat(path, ".", getpid(), ".", drafts++);
  int error = write_to_file(draft, O_CREAT | O_EXCL, mode, bytes);
  if (error == 0 && std::rename(draft.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) unlink(draft.c_str());
  return error;
}

void write_whole_file(const std::string& path, std::string_view bytes) {
  struct stat status {};
  const bool special = stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  char target[PATH_MAX];
  const int error =
      special
          ? write_to_file(path, 0, 0, bytes)
          : replace_file(realpath(path.c_str(), target) != nullptr ? target : path, bytes, 0666);
  if (error != 0) fail(TN_IO_ERROR, "cannot write ", path, ": ", std::strerror(error));
}

}  // namespace tenon::cuda
