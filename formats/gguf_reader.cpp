#include <algorithm>
#include <cstring>

#include "formats/caps.h"
#include "formats/file.h"
#include "formats/gguf.h"
#include "formats/identify.h"

namespace tenon::formats {
namespace {

// Reads one file: first its metadata, which tells which shard it is, and later its tensors.
class GgufShard {
 public:
  GgufShard(Contents& contents, const Mapping& mapping) : contents_(contents), file_(mapping) {
    if (identify(file_) != Kind::gguf) file_.refuse("this shard is not a GGUF file");
    take(4);
    check_version(read<uint32_t>());
    tensor_count_ = read_count("tensors", max_shard_tensors);
    for (uint64_t left = read_count("entries of metadata", max_entries); left > 0; --left) {
      Entry& entry = contents_.new_entry(file_, read_text());
      place_ = entry.key;
      read_value(entry, read_type(), 0);
      entries_.push_back(&entry);
    }
  }

  std::optional<uint64_t> number(std::string_view key) const {
    const tn_meta* meta = find(key);
    if (meta == nullptr) return std::nullopt;
    const std::optional<uint64_t> value = whole_number(*meta);
    if (!value) file_.refuse(key, " is not a whole number");
    return value;
  }

  void publish_metadata() const {
    for (const Entry* entry : entries_) contents_.publish(file_, *entry);
  }

  void read_tensors() {
    const size_t first = contents_.tensors().size();
    place_ = "the list of tensors";
    for (uint64_t i = 0; i < tensor_count_; ++i) contents_.add_tensor(file_, read_tensor());
    const tn_meta* stated = find(alignment_key);
    const uint64_t alignment =
        stated != nullptr ? alignment_in(*stated, TN_BAD_FILE, file_.path()) : default_alignment;
    contents_.place_tensors(file_, first, padded(position_, alignment), alignment);
  }

 private:
  const tn_meta* find(std::string_view key) const {
    for (const Entry* entry : entries_) {
      if (entry->key == key) return &entry->meta;
    }
    return nullptr;
  }

  void need(uint64_t bytes) const {
    if (bytes <= file_.bytes().size() - position_) return;
    file_.refuse("the file is cut short or damaged: it has ", file_.bytes().size(), " bytes, and ",
                 place_, " needs ", bytes, " from byte ", position_, " on");
  }

  const char* take(uint64_t bytes) {
    need(bytes);
    position_ += bytes;
    return file_.bytes().data() + position_ - bytes;
  }

  template <class Number>
  Number read() {
    Number value;
    std::memcpy(&value, take(sizeof value), sizeof value);
    return value;
  }

  std::string_view read_text() {
    const auto bytes = read<uint64_t>();
    return {take(bytes), bytes};
  }

  uint64_t read_count(const char* what, uint64_t limit) {
    const auto count = read<uint64_t>();
    if (count > limit) file_.refuse("it claims ", count, " ", what, "; the limit is ", limit);
    return count;
  }

  void check_version(uint32_t version) const {
    if (version == 2 || version == 3) return;
    if (version != 0 && (version & 0xffffff) == 0) {
      fail(TN_UNSUPPORTED, file_.path(), ": this is a big-endian GGUF file; use the model's ",
           "little-endian file, or convert it with gguf-convert-endian");
    }
    fail(TN_UNSUPPORTED, file_.path(), ": this is GGUF version ", version,
         ", and Tenon reads versions 2 and 3");
  }

  tn_meta_type read_type() {
    const auto number = read<uint32_t>();
    if (number >= TN_META_F64) file_.refuse(place_, " has the unknown kind of value ", number);
    return static_cast<tn_meta_type>(number + 1);
  }

  void read_value(Entry& entry, tn_meta_type type, int depth) {
    if (depth == max_nesting)
      file_.refuse(place_, " nests arrays more than ", max_nesting, " deep");
    tn_meta& meta = entry.meta;
    meta.is_array = type == TN_META_ARRAY ? 1 : 0;
    meta.type = meta.is_array != 0 ? read_type() : type;
    meta.count = meta.is_array != 0 ? read<uint64_t>() : 1;
    if (meta.count > (max_array_bytes - contents_.array_bytes) / element_bytes(meta.type)) {
      file_.refuse(place_, " claims ", meta.count, " elements; the limit for all metadata is ",
                   max_array_bytes >> 20, " MiB");
    }
    need(meta.count);
    const uint64_t bytes = meta.count * element_bytes(meta.type);
    contents_.array_bytes += bytes;

    if (meta.type == TN_META_STRING) {
      std::generate_n(entry.allocate<tn_string>(bytes), meta.count, [&] {
        const std::string_view text = read_text();
        return tn_string{text.data(), text.size()};
      });
    } else if (meta.type == TN_META_ARRAY) {
      std::generate_n(entry.allocate<const tn_meta*>(bytes), meta.count, [&] {
        Entry& inner = contents_.new_entry(file_, "");
        read_value(inner, TN_META_ARRAY, depth + 1);
        return &inner.meta;
      });
    } else {
      const char* elements = take(bytes);
      std::memcpy(entry.allocate<char>(bytes), elements, bytes);
      if (has_stray_bool(meta)) file_.refuse(place_, " has a BOOL that is neither 0 nor 1");
    }
  }

  StoredTensor read_tensor() {
    const std::string_view name = read_text();
    StoredTensor tensor{std::string(name.substr(0, max_name_bytes + 1))};
    const auto rank = read<uint32_t>();
    if (rank > TN_MAX_RANK) {
      file_.refuse("the tensor ", name.substr(0, 200), " claims ", rank, " axes; the limit is ",
                   TN_MAX_RANK);
    }
    tensor.shape.resize(rank);
    std::generate(tensor.shape.rbegin(), tensor.shape.rend(), [&] { return read<int64_t>(); });
    const auto type = read<uint32_t>();
    tensor.type = stored_type_numbered(type);
    if (tensor.type == nullptr) {
      fail(TN_UNSUPPORTED, file_.path(), ": the tensor ", tensor.name, " has the unknown type ",
           type);
    }
    tensor.offset = read<uint64_t>();
    return tensor;
  }

  Contents& contents_;
  const Mapping& file_;
  uint64_t position_ = 0;
  std::string_view place_ = "the header";  // what is being read, for errors
  uint64_t tensor_count_ = 0;
  std::vector<const Entry*> entries_;
};

}  // namespace

void read_gguf(Contents& contents, const Mapping& mapping) {
  GgufShard given(contents, mapping);
  const uint64_t count = given.number(shard_count_key).value_or(0);
  if (count <= 1) {
    given.publish_metadata();
    given.read_tensors();
    return;
  }

  const uint64_t own = given.number(shard_number_key).value_or(0);
  const std::string suffix = shard_suffix(own, count);
  if (count > max_shards || own >= count)
    mapping.refuse("it claims to be shard ", own + 1, " of ", count);
  if (!mapping.path().ends_with(suffix)) {
    mapping.refuse("it is shard ", own + 1, " of ", count, ", so its name must end in ", suffix,
                   " for the others to be found");
  }
  const std::string prefix = mapping.path().substr(0, mapping.path().size() - suffix.size());
  const std::optional<uint64_t> total = given.number(shard_tensors_key);
  for (uint64_t number = 0; number < count; ++number) {
    const std::string path = prefix + shard_suffix(number, count);
    GgufShard shard =
        number == own ? given : GgufShard(contents, contents.map_shard(path, mapping));
    if (shard.number(shard_number_key) != number || shard.number(shard_count_key) != count ||
        shard.number(shard_tensors_key) != total) {
      fail(TN_BAD_FILE, path, ": this is not shard ", number + 1, " of the same model as ",
           mapping.path());
    }
    if (number == 0) shard.publish_metadata();
    shard.read_tensors();
  }
  if (total && *total != contents.tensors().size()) {
    mapping.refuse("its shards should hold ", *total, " tensors, but hold ",
                   contents.tensors().size());
  }
}

}  // namespace tenon::formats
