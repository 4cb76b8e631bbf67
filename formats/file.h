// What a file holds, in either format, over all of its shards.
#pragma once

#include <tenon/formats.h>

#include <deque>
#include <map>
#include <vector>

#include "formats/mapping.h"
#include "formats/stored_type.h"

namespace tenon::formats {

// Metadata, with the memory that its `meta` points to. Strings stay in the mapping.
struct Entry {
  std::string key;
  tn_meta meta{sizeof(tn_meta)};
  std::vector<uint64_t> storage;

  template <class Element>
  Element* allocate(uint64_t bytes) {
    storage.resize(bytes / sizeof(uint64_t) + 1);
    meta.data = storage.data();
    return reinterpret_cast<Element*>(storage.data());
  }
};

struct StoredTensor {
  std::string name;
  const StoredType* type = nullptr;
  std::vector<int64_t> shape;
  uint64_t offset = 0;  // from the start of its file's data
  uint64_t bytes = 0;
  const char* data = nullptr;
};

class Contents {
 public:
  explicit Contents(const std::string& path);
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;

  tn_file_format format() const { return format_; }
  const std::vector<const char*>& paths() const { return paths_; }
  const std::vector<const tn_meta*>& metadata() const { return metadata_; }
  const std::deque<StoredTensor>& tensors() const { return tensors_; }
  int64_t find_meta(std::string_view key) const { return number_in(meta_numbers_, key); }
  int64_t find_tensor(std::string_view name) const { return number_in(tensor_numbers_, name); }

  // For the readers. `from` is the file that errors blame.
  const Mapping& map(const std::string& path);
  const Mapping& map_shard(const std::string& path, const Mapping& named_by);
  Entry& new_entry(const Mapping& from, std::string_view key);
  void publish(const Mapping& from, const Entry& entry);
  const StoredTensor& add_tensor(const Mapping& from, StoredTensor tensor);

  // Points the tensors from number `first` on into the file, and checks that it holds them.
  void place_tensors(const Mapping& from, size_t first, uint64_t data_start, uint64_t alignment);

  uint64_t array_bytes = 0;  // what the entries hold so far

 private:
  using Numbers = std::map<std::string_view, int64_t>;
  static int64_t number_in(const Numbers& numbers, std::string_view name);

  tn_file_format format_ = TN_FILE_SAFETENSORS;
  std::deque<Mapping> mappings_;
  std::vector<const char*> paths_;
  std::deque<Entry> entries_;
  std::vector<const tn_meta*> metadata_;
  std::deque<StoredTensor> tensors_;
  Numbers meta_numbers_;
  Numbers tensor_numbers_;
};

// Refuses a key or a tensor's name that is too long, or that C could not pass on.
void check_name(const Mapping& from, std::string_view name);

void read_gguf(Contents& contents, const Mapping& mapping);
void read_safetensors(Contents& contents, const Mapping& mapping);
void read_safetensors_index(Contents& contents, const Mapping& index);

}  // namespace tenon::formats
