// Writes GGUF as a stream. <tenon/formats.h> describes the calls.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "formats/file.h"
#include "formats/gguf.h"
#include "formats/pending_file.h"

namespace tenon::formats {

class GgufWriter {
 public:
  GgufWriter(std::string path, const tn_writer_options& options);

  void set_meta(const tn_meta& meta);
  void add_tensor(const tn_file_tensor& tensor);
  void write(const char* data, uint64_t bytes);
  void commit();
  const char* committed_path(uint64_t index) const;

 private:
  enum class Stage { declaring, writing, failed, committed };

  struct Slot {
    StoredTensor tensor;
    size_t shard = 0;
    uint64_t position = 0;  // in the shard's file
  };

  template <class... Parts>
  [[noreturn]] void misuse(const Parts&... parts) const {
    fail(TN_INVALID_ARGUMENT, path_, ": ", parts...);
  }
  void expect(Stage stage) const;
  std::vector<size_t> shard_starts() const;
  void open_files();
  void open_shard(size_t number, size_t count, size_t first, size_t last);

  std::string path_;
  std::vector<std::string> inputs_;
  uint64_t shard_tensors_;
  uint64_t shard_bytes_;
  uint64_t alignment_ = default_alignment;
  Stage stage_ = Stage::declaring;

  std::vector<std::string> entries_;  // as the file will hold them
  std::map<std::string, size_t> entry_numbers_;
  std::vector<Slot> slots_;
  std::set<std::string> tensor_names_;
  uint64_t bytes_left_ = 0;

  std::deque<PendingFile> files_;
  size_t slot_ = 0;  // the one being written
  uint64_t slot_written_ = 0;
};

}  // namespace tenon::formats
