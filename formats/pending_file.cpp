#include "formats/pending_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "formats/mapping.h"

namespace tenon::formats {
namespace {

std::string resolved_path(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

std::string hidden_name_beside(const std::string& path) {
  std::random_device random;
  return cat(folder_of(path), ".tenon-", std::hex, random(), random(), ".part");
}

}  // namespace

void check_output(const std::string& path, const std::vector<std::string>& inputs) {
  if (path.empty()) fail(TN_INVALID_ARGUMENT, "the output's name is empty");
  const std::string folder = folder_of(resolved_path(path)) + ".";
  struct stat output {};
  if (stat(path.c_str(), &output) == 0) {
    if (!S_ISREG(output.st_mode)) {
      fail(TN_INVALID_ARGUMENT, "cannot write ", path, ": it is ",
           S_ISDIR(output.st_mode) ? "a folder" : "not a regular file");
    }
    for (const std::string& name : inputs) {
      struct stat input {};
      if (stat(name.c_str(), &input) == 0 && input.st_dev == output.st_dev &&
          input.st_ino == output.st_ino) {
        fail(TN_INVALID_ARGUMENT, "the output ", path, " is the input ", name,
             "; choose another name");
      }
    }
    if (access(path.c_str(), W_OK) != 0) fail_on_file("replace", path);
  } else if (errno != ENOENT) {
    fail_on_file("write", path);
  } else if (access(folder.c_str(), F_OK) != 0) {
    fail(TN_NOT_FOUND, "cannot write ", path, ": the folder ", folder_of(path), " does not exist");
  }
  if (access(folder.c_str(), W_OK | X_OK) != 0) fail_on_file("write", path);
}

PendingFile::PendingFile(std::string path) : path_(std::move(path)), target_(resolved_path(path_)) {
  // A file without a name can only be given one through /proc.
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = open((folder_of(target_) + ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
  if (descriptor_ >= 0) return;
  hidden_ = hidden_name_beside(target_);
  descriptor_ = open(hidden_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_on_file("write", path_);
}

PendingFile::~PendingFile() {
  close(descriptor_);
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

void PendingFile::reserve(uint64_t bytes) {
  const auto size = static_cast<off_t>(bytes);
  if (fallocate(descriptor_, 0, 0, size) == 0) return;
  const bool no_room = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  if (no_room || ftruncate(descriptor_, size) != 0) {
    fail_on_file("write", cat(path_, " (", bytes, " bytes)"));
  }
}

void PendingFile::write_at(uint64_t offset, const void* data, uint64_t bytes) {
  // Larger writes make Linux cache the file in huge pages, which a virtual machine is slow to
  // supply.
  constexpr uint64_t most = 256 << 10;
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t written = pwrite(descriptor_, static_cast<const char*>(data) + done,
                                   std::min(bytes - done, most), static_cast<off_t>(offset + done));
    if (written < 0 && errno != EINTR) fail_on_file("write", path_);
    if (written > 0) done += written;
  }
}

void PendingFile::flush() {
  struct stat earlier {};
  const bool replaces = stat(target_.c_str(), &earlier) == 0;
  if (replaces) fchmod(descriptor_, earlier.st_mode & 0777);
  // A power cut must not cost the earlier file, and NFS reports a full disk only now.
  if ((replaces || !hidden_.empty()) && fdatasync(descriptor_) != 0) fail_on_file("write", path_);
}

void PendingFile::stage() {
  if (!hidden_.empty()) return;
  std::string name = hidden_name_beside(target_);
  const std::string self = cat("/proc/self/fd/", descriptor_);
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail_on_file("write", path_);
  }
  hidden_ = std::move(name);
}

void PendingFile::publish() {
  if (std::rename(hidden_.c_str(), target_.c_str()) != 0) fail_on_file("write", path_);
  hidden_.clear();
}

}  // namespace tenon::formats
