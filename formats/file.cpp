#include "formats/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "formats/caps.h"
#include "formats/gguf.h"
#include "formats/identify.h"

namespace tenon::formats {
namespace {

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string weights_in_folder(std::string folder) {
  if (!folder.ends_with('/')) folder += '/';
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (path_exists(folder + name)) return folder + name;
  }
  const bool pickled = path_exists(folder + "pytorch_model.bin") ||
                       path_exists(folder + "pytorch_model.bin.index.json");
  fail(TN_NOT_FOUND, folder, " is a folder without model.safetensors or its index",
       pickled ? "; it has a PyTorch checkpoint, which must first be saved as safetensors" : "");
}

}  // namespace

void check_name(const Mapping& from, std::string_view name) {
  if (name.size() > max_name_bytes) {
    from.refuse("a name has ", name.size(), " bytes; the limit is ", max_name_bytes);
  }
  if (name.find('\0') != name.npos) from.refuse("a name holds a zero byte, so the file is damaged");
}

Contents::Contents(const std::string& path) {
  struct stat status {};
  const bool is_folder = stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  const Mapping& mapping = map(is_folder ? weights_in_folder(path) : path);
  switch (identify(mapping)) {
    case Kind::gguf:
      format_ = TN_FILE_GGUF;
      read_gguf(*this, mapping);
      break;
    case Kind::safetensors:
      read_safetensors(*this, mapping);
      break;
    case Kind::json:
      read_safetensors_index(*this, mapping);
      break;
  }
}

int64_t Contents::number_in(const Numbers& numbers, std::string_view name) {
  const auto found = numbers.find(name);
  return found == numbers.end() ? -1 : found->second;
}

const Mapping& Contents::map(const std::string& path) {
  const Mapping& mapping = mappings_.emplace_back(path);
  paths_.push_back(mapping.path().c_str());
  return mapping;
}

const Mapping& Contents::map_shard(const std::string& path, const Mapping& named_by) {
  if (!path_exists(path)) fail(TN_NOT_FOUND, named_by.path(), ": the shard ", path, " is missing");
  return map(path);
}

Entry& Contents::new_entry(const Mapping& from, std::string_view key) {
  if (entries_.size() == max_entries) {
    from.refuse("its metadata has more than the limit of ", max_entries, " entries");
  }
  check_name(from, key);
  Entry& entry = entries_.emplace_back();
  entry.key = key;
  entry.meta.key = entry.key.c_str();
  return entry;
}

void Contents::publish(const Mapping& from, const Entry& entry) {
  if (!meta_numbers_.emplace(entry.key, metadata_.size()).second) {
    from.refuse("the key '", entry.key, "' appears twice");
  }
  metadata_.push_back(&entry.meta);
}

const StoredTensor& Contents::add_tensor(const Mapping& from, StoredTensor tensor) {
  if (tensors_.size() == max_tensors) {
    from.refuse("it has more than the limit of ", max_tensors, " tensors");
  }
  check_name(from, tensor.name);
  tensor.bytes = stored_bytes(*tensor.type, tensor.shape, TN_BAD_FILE,
                              from.path() + ": the tensor " + tensor.name);
  const StoredTensor& added = tensors_.emplace_back(std::move(tensor));
  if (!tensor_numbers_.emplace(added.name, tensors_.size() - 1).second) {
    from.refuse("the tensor '", added.name, "' appears twice");
  }
  return added;
}

void Contents::place_tensors(const Mapping& from, size_t first, uint64_t data_start,
                             uint64_t alignment) {
  std::vector<StoredTensor*> by_offset;
  for (size_t i = first; i < tensors_.size(); ++i) by_offset.push_back(&tensors_[i]);
  std::sort(by_offset.begin(), by_offset.end(), [](const StoredTensor* a, const StoredTensor* b) {
    return std::pair(a->offset, a->bytes) < std::pair(b->offset, b->bytes);
  });

  const uint64_t size = from.bytes().size();
  uint64_t taken = 0;
  for (StoredTensor* tensor : by_offset) {
    const bool overlaps = tensor->bytes > 0 && tensor->offset < taken;
    if (overlaps || tensor->offset % alignment != 0 || tensor->offset >> 62 != 0) {
      from.refuse("the tensor ", tensor->name, " has the offset ", tensor->offset, ", which ",
                  overlaps ? "lies inside another tensor" : "is misaligned or absurd");
    }
    taken = std::max(taken, tensor->offset + tensor->bytes);
    // A writer may leave out the last tensor's padding, but none leaves out a part of it.
    const uint64_t end =
        data_start + (size == data_start + taken ? taken : padded(taken, alignment));
    if (end > size) {
      from.refuse("the file is cut short: it has ", size, " bytes, and the tensor ", tensor->name,
                  " needs it to have ", end);
    }
    tensor->data = from.bytes().data() + data_start + tensor->offset;
  }
}

}  // namespace tenon::formats
