#include <cstring>
#include <set>

#include "formats/caps.h"
#include "formats/file.h"
#include "formats/identify.h"
#include "formats/json_walk.h"

namespace tenon::formats {
namespace {

// The fields of one tensor, which may come in any order.
struct TensorFields {
  uint64_t member;
  std::string name;
  std::string dtype;
  bool has_shape = false;
  std::vector<int64_t> shape;
  std::vector<int64_t> range;

  void take(const Mapping& file, const JsonLeaf& leaf) {
    const std::string& field = leaf.keys[1];
    if (field == "dtype" && leaf.text != nullptr) dtype = leaf.text->substr(0, 64);
    if (field != "shape" && field != "data_offsets") return;
    has_shape |= field == "shape";
    if (leaf.is_empty_list && leaf.keys.size() == 2) return;
    std::vector<int64_t>& list = field == "shape" ? shape : range;
    if (leaf.keys.size() != 3 || !leaf.number || *leaf.number > INT64_MAX ||
        list.size() == TN_MAX_RANK) {
      file.refuse("the ", field, " of the tensor ", name, " must be up to ", TN_MAX_RANK,
                  " whole numbers");
    }
    list.push_back(static_cast<int64_t>(*leaf.number));
  }

  // Returns the tensor's bytes.
  uint64_t add_to(Contents& contents, const Mapping& file) const {
    if (dtype.empty() || !has_shape || range.size() != 2) {
      file.refuse("the tensor ", name, " lacks its dtype, its shape or its two data_offsets");
    }
    const StoredType* type = stored_type_named(dtype);
    if (type == nullptr || type->has_gguf_blocks()) {
      fail(TN_UNSUPPORTED, file.path(), ": the tensor ", name, " has the unknown type ", dtype);
    }
    const uint64_t bytes =
        contents.add_tensor(file, {name, type, shape, static_cast<uint64_t>(range[0])}).bytes;
    if (range[1] - range[0] != static_cast<int64_t>(bytes)) {
      file.refuse("the tensor ", name, " has ", range[1] - range[0], " bytes, but its shape needs ",
                  bytes);
    }
    return bytes;
  }
};

// Of several shards' entries with one key, the first counts.
void add_text_entry(Contents& contents, const Mapping& file, const std::string& key,
                    const std::string& text) {
  if (contents.find_meta(key) >= 0) return;
  Entry& entry = contents.new_entry(file, key);
  entry.meta.type = TN_META_STRING;
  entry.meta.count = 1;
  auto* string = entry.allocate<tn_string>(sizeof(tn_string) + text.size());
  auto* characters = reinterpret_cast<char*>(string + 1);
  *string = {characters, text.copy(characters, text.size())};
  contents.publish(file, entry);
}

}  // namespace

void read_safetensors(Contents& contents, const Mapping& mapping) {
  uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, mapping.bytes().data(), sizeof header_bytes);
  const uint64_t data_start = sizeof header_bytes + header_bytes;
  if (data_start > mapping.bytes().size()) {
    mapping.refuse("the file is cut short or damaged: it has ", mapping.bytes().size(),
                   " bytes, and its header needs ", data_start);
  }

  const size_t first = contents.tensors().size();
  std::optional<TensorFields> fields;
  uint64_t used = data_start;
  const std::string_view header = mapping.bytes().substr(sizeof header_bytes, header_bytes);
  walk_json(mapping, header, [&](const JsonLeaf& leaf) {
    const std::string& name = leaf.keys[0];
    if (name == "__metadata__") {
      if (leaf.keys.size() == 2 && leaf.text != nullptr) {
        add_text_entry(contents, mapping, leaf.keys[1], *leaf.text);
      }
      return;
    }
    if (leaf.keys.size() < 2) mapping.refuse("the entry ", name, " does not describe a tensor");
    if (!fields || fields->member != leaf.member) {
      if (fields) used += fields->add_to(contents, mapping);
      if (contents.tensors().size() - first == max_shard_tensors) {
        mapping.refuse("it has more than the limit of ", max_shard_tensors, " tensors in one file");
      }
      fields = TensorFields{leaf.member, name};
    }
    fields->take(mapping, leaf);
  });
  if (fields) used += fields->add_to(contents, mapping);
  contents.place_tensors(mapping, first, data_start, 1);
  if (used != mapping.bytes().size()) {
    mapping.refuse("the file is damaged: ", mapping.bytes().size() - used,
                   " of its bytes belong to no tensor");
  }
}

void read_safetensors_index(Contents& contents, const Mapping& index) {
  std::set<std::string> shards;
  walk_json(index, index.bytes(), [&](const JsonLeaf& leaf) {
    if (leaf.keys.size() != 2 || leaf.keys[0] != "weight_map" || leaf.text == nullptr) return;
    const std::string& name = *leaf.text;
    check_name(index, name);
    if (name.starts_with('/') || ("/" + name).find("/../") != name.npos) {
      index.refuse("the shard ", name, " lies outside the model's folder");
    }
    if (shards.insert(name).second) {
      const Mapping& shard = contents.map_shard(folder_of(index.path()) + name, index);
      if (identify(shard) != Kind::safetensors)
        shard.refuse("this shard is not a safetensors file");
      if (shards.size() > max_shards) index.refuse("it has over ", max_shards, " shards");
      // Or an index could have one large header read again and again, under many names.
      const size_t before = contents.tensors().size();
      read_safetensors(contents, shard);
      if (contents.tensors().size() == before) shard.refuse("this shard holds no tensor");
    }
    if (contents.find_tensor(leaf.keys[1]) < 0) {
      index.refuse("the tensor ", leaf.keys[1], " is missing from ", name);
    }
  });
  if (shards.empty()) {
    index.refuse("this is neither GGUF nor safetensors: it is JSON, and not an index of shards");
  }
}

}  // namespace tenon::formats
