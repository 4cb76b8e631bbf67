// A file that has no name until it is whole, so that no way of ending the process leaves a part of
// it. On file systems without O_TMPFILE, such as NFS, it has a hidden name meanwhile.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenon::formats {

// Fails unless `path` could be created or replaced, and is none of `inputs`.
void check_output(const std::string& path, const std::vector<std::string>& inputs);

class PendingFile {
 public:
  explicit PendingFile(std::string path);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const std::string& path() const { return path_; }

  // Sets the size, so that a full disk shows before the work is done. What is not written is zero.
  void reserve(uint64_t bytes);
  void write_at(uint64_t offset, const void* data, uint64_t bytes);

  // Committing takes three steps, each done for all shards before the next, so that what is slow or
  // likely to fail comes before any name appears.
  void flush();
  void stage();
  void publish();

 private:
  std::string path_;
  std::string target_;  // where `path_` leads, if it is a symbolic link
  std::string hidden_;  // its temporary name, while it has one
  int descriptor_ = -1;
};

}  // namespace tenon::formats
