#include "formats/gguf_writer.h"

#include <algorithm>

#include "common/structs.h"
#include "formats/caps.h"

namespace tenon::formats {
namespace {

template <class Number>
void put(std::string& out, Number value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_text(std::string& out, std::string_view text) {
  put<uint64_t>(out, text.size());
  out += text;
}

void put_value(std::string& out, const tn_meta* meta, const std::string& subject, int depth) {
  const bool is_sound =
      element_bytes(meta->type) != 0 && (meta->data != nullptr || meta->count == 0) &&
      (meta->is_array != 0 || (meta->count == 1 && meta->type != TN_META_ARRAY && depth == 0));
  if (!is_sound) fail(TN_INVALID_ARGUMENT, subject, " has a wrong type, count or data");
  if (depth == max_nesting || meta->count > max_array_bytes / element_bytes(meta->type)) {
    fail(TN_INVALID_ARGUMENT, subject, " is too long or nests too deep to be read again");
  }
  if (has_stray_bool(*meta)) fail(TN_INVALID_ARGUMENT, subject, " has a BOOL other than 0 and 1");

  if (meta->is_array != 0 && depth == 0) put<uint32_t>(out, TN_META_ARRAY - 1);
  put<uint32_t>(out, meta->type - 1);
  if (meta->is_array != 0) put<uint64_t>(out, meta->count);
  if (meta->type == TN_META_STRING) {
    for (const tn_string& text :
         std::span(static_cast<const tn_string*>(meta->data), meta->count)) {
      if (text.data == nullptr && text.bytes > 0)
        fail(TN_INVALID_ARGUMENT, subject, " has a NULL string");
      put_text(out, {text.data, text.bytes});
    }
  } else if (meta->type == TN_META_ARRAY) {
    for (const tn_meta* inner :
         std::span(static_cast<const tn_meta* const*>(meta->data), meta->count)) {
      const tn_meta known = read_request(inner, "an inner array");
      put_value(out, &known, subject, depth + 1);
    }
  } else {
    out.append(static_cast<const char*>(meta->data), meta->count * element_bytes(meta->type));
  }
}

template <class Number>
std::string number_entry(const char* key, tn_meta_type type, Number value) {
  std::string entry;
  put_text(entry, key);
  put<uint32_t>(entry, type - 1);
  put(entry, value);
  return entry;
}

}  // namespace

GgufWriter::GgufWriter(std::string path, const tn_writer_options& options)
    : path_(std::move(path)),
      shard_tensors_(options.shard_tensors != 0 ? options.shard_tensors : UINT64_MAX),
      shard_bytes_(options.shard_bytes != 0 ? options.shard_bytes : UINT64_MAX) {
  for (uint64_t i = 0; i < options.input_count; ++i) {
    if (options.inputs == nullptr || options.inputs[i] == nullptr) misuse("an input is NULL");
    inputs_.emplace_back(options.inputs[i]);
  }
  check_output(path_, inputs_);
}

void GgufWriter::expect(Stage stage) const {
  if (stage_ == stage) return;
  if (stage_ == Stage::writing)
    misuse("metadata and tensors must be declared before any is written");
  misuse(stage_ == Stage::failed ? "the writer has already failed" : "it is already committed");
}

void GgufWriter::set_meta(const tn_meta& meta) {
  expect(Stage::declaring);
  const std::string key = meta.key != nullptr ? meta.key : "";
  if (key.empty() || key.size() > max_name_bytes) misuse("a key is empty or too long");
  if (key == shard_number_key || key == shard_count_key || key == shard_tensors_key) return;
  std::string entry;
  put_text(entry, key);
  put_value(entry, &meta, path_ + ": " + key, 0);
  if (key == alignment_key) {
    alignment_ = alignment_in(meta, TN_INVALID_ARGUMENT, path_);
    entry = number_entry<uint32_t>(alignment_key, TN_META_U32, alignment_);  // its only valid type
  }

  stage_ = Stage::failed;  // if memory runs out halfway
  const size_t number = entry_numbers_.emplace(key, entries_.size()).first->second;
  entries_.resize(entry_numbers_.size());
  entries_[number] = std::move(entry);
  stage_ = Stage::declaring;
}

void GgufWriter::add_tensor(const tn_file_tensor& tensor) {
  expect(Stage::declaring);
  const std::string name = tensor.name != nullptr ? tensor.name : "";
  if (name.empty() || name.size() > max_name_bytes) misuse("a tensor's name is empty or too long");
  if (slots_.size() == max_tensors) misuse("the limit is ", max_tensors, " tensors");
  if (tensor.rank > TN_MAX_RANK || (tensor.rank > 0 && tensor.shape == nullptr)) {
    misuse("the tensor ", name, " needs a shape of at most ", TN_MAX_RANK, " axes");
  }
  const char* type_name = tensor.type != 0 ? tn_type_name(tensor.type) : tensor.type_name;
  const StoredType* type = type_name != nullptr ? stored_type_named(type_name) : nullptr;
  if (type == nullptr || type->gguf_number < 0) {
    fail(TN_UNSUPPORTED, path_, ": GGUF cannot hold the tensor ", name, ", whose type is ",
         type_name != nullptr ? type_name : "unknown");
  }
  StoredTensor stored{name, type, {tensor.shape, tensor.shape + tensor.rank}};
  stored.bytes =
      stored_bytes(*type, stored.shape, TN_INVALID_ARGUMENT, path_ + ": the tensor " + name);
  if (tensor_names_.contains(name)) misuse("the tensor ", name, " is added twice");
  stage_ = Stage::failed;
  tensor_names_.insert(name);
  bytes_left_ += stored.bytes;
  slots_.push_back({std::move(stored)});
  stage_ = Stage::declaring;
}

// The number of each shard's first tensor, and then the number of tensors.
std::vector<size_t> GgufWriter::shard_starts() const {
  std::vector<size_t> starts{0};
  uint64_t bytes = 0;
  for (size_t i = 0; i < slots_.size(); ++i) {
    bytes += slots_[i].tensor.bytes;
    if (i > starts.back() && (bytes > shard_bytes_ || i - starts.back() == shard_tensors_)) {
      starts.push_back(i);
      bytes = slots_[i].tensor.bytes;
    }
  }
  starts.push_back(slots_.size());
  return starts;
}

void GgufWriter::open_shard(size_t number, size_t count, size_t first, size_t last) {
  if (last - first > max_shard_tensors) {
    misuse("one file holds at most ", max_shard_tensors, " tensors; set shard_tensors");
  }
  std::string path = path_;
  std::vector<std::string> entries = number == 0 ? std::move(entries_) : std::vector<std::string>();
  if (count > 1) {
    if (path.ends_with(".gguf")) path.resize(path.size() - 5);
    path += shard_suffix(number, count);
    entries.push_back(number_entry<uint16_t>(shard_number_key, TN_META_U16, number));
    entries.push_back(number_entry<uint16_t>(shard_count_key, TN_META_U16, count));
    entries.push_back(number_entry<int32_t>(shard_tensors_key, TN_META_I32, slots_.size()));
  }
  if (number > 0 && alignment_ != default_alignment) {
    entries.push_back(number_entry<uint32_t>(alignment_key, TN_META_U32, alignment_));
  }

  std::string header = "GGUF";
  put<uint32_t>(header, 3);
  put<uint64_t>(header, last - first);
  put<uint64_t>(header, entries.size());
  for (const std::string& entry : entries) header += entry;
  const std::span<Slot> slots = std::span(slots_).subspan(first, last - first);
  uint64_t data_bytes = 0;
  for (Slot& slot : slots) {
    const std::vector<int64_t>& shape = slot.tensor.shape;
    put_text(header, slot.tensor.name);
    put<uint32_t>(header, shape.size());
    std::for_each(shape.rbegin(), shape.rend(), [&](int64_t dim) { put(header, dim); });
    put<uint32_t>(header, slot.tensor.type->gguf_number);
    put(header, data_bytes);
    slot.shard = number;
    slot.position = data_bytes;
    data_bytes += padded(slot.tensor.bytes, alignment_);
  }
  const uint64_t data_start = padded(header.size(), alignment_);
  for (Slot& slot : slots) slot.position += data_start;

  check_output(path, inputs_);
  PendingFile& file = files_.emplace_back(path);
  file.reserve(data_start + data_bytes);
  file.write_at(0, header.data(), header.size());
}

void GgufWriter::open_files() {
  if (stage_ == Stage::declaring) {
    stage_ = Stage::failed;
    const std::vector<size_t> starts = shard_starts();
    const size_t count = starts.size() - 1;
    if (count > max_shards) misuse("it would have ", count, " shards; the limit is ", max_shards);
    for (size_t i = 0; i < count; ++i) open_shard(i, count, starts[i], starts[i + 1]);
    stage_ = Stage::writing;
  }
  expect(Stage::writing);
}

void GgufWriter::write(const char* data, uint64_t bytes) {
  open_files();
  if (bytes > bytes_left_)
    misuse(bytes, " bytes were given, but the tensors lack only ", bytes_left_);
  stage_ = Stage::failed;
  bytes_left_ -= bytes;
  while (bytes > 0) {
    const Slot& slot = slots_[slot_];
    const uint64_t part = std::min(bytes, slot.tensor.bytes - slot_written_);
    files_[slot.shard].write_at(slot.position + slot_written_, data, part);
    data += part;
    bytes -= part;
    slot_written_ += part;
    if (slot_written_ == slot.tensor.bytes) {
      ++slot_;
      slot_written_ = 0;
    }
  }
  stage_ = Stage::writing;
}

void GgufWriter::commit() {
  open_files();
  if (bytes_left_ > 0) {
    misuse(bytes_left_, " bytes are missing, from the tensor ", slots_[slot_].tensor.name, " on");
  }
  stage_ = Stage::failed;
  for (PendingFile& file : files_) file.flush();
  for (PendingFile& file : files_) file.stage();
  for (PendingFile& file : files_) file.publish();
  stage_ = Stage::committed;
}

const char* GgufWriter::committed_path(uint64_t index) const {
  return stage_ == Stage::committed && index < files_.size() ? files_[index].path().c_str()
                                                             : nullptr;
}

}  // namespace tenon::formats
