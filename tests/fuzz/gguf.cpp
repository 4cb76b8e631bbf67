// The GGUF reader. An input is one file, or the two shards of one.
#include <cstring>

#include "tests/fuzz/harness.h"

namespace tenon::fuzz {
namespace {

void declare_metadata(tn::Writer& writer) {
  writer.set("u8", uint8_t{1});
  writer.set("i16", int16_t{-2});
  writer.set("i64", int64_t{-3});
  writer.set("f64", 0.5);
  writer.set("bool", true);
  writer.set("text", "words");
  writer.set("floats", std::vector<float>{1, 2});
  writer.set("texts", Parts{"a", "", "bc"});
  const int32_t numbers[] = {7, 8};
  const tn_meta inner{sizeof inner, TN_META_I32, "", numbers, 2, 1};
  const tn_meta* const lists[] = {&inner, &inner};
  writer.set({sizeof(tn_meta), TN_META_ARRAY, "lists", lists, 2, 1});
}

constexpr uint64_t declared_bytes = 24 + 2 + 34;
void declare_tensors(tn::Writer& writer) {
  writer.add("matrix", TN_F32, {2, 3});
  writer.add("scalar", TN_F16, {});
  writer.add("empty", TN_I32, {4, 0});
  writer.add("block", TN_Q8_0, {1, 32});
}

// What the writer takes, the reader must give back.
void check_copy(const tn::File& file) {
  const std::vector<tn::FileTensor> tensors = file.tensors();
  tn::Writer writer(scratch_path("copy.gguf"));
  for (const tn::Meta& meta : file.metadata()) writer.set(meta);
  for (const tn::FileTensor& tensor : tensors) writer.add(tensor);
  for (const tn::FileTensor& tensor : tensors) writer.write(tensor.data, tensor.bytes);
  const std::string path = writer.commit()[0];
  try {
    const tn::File copy(path);
    for (const tn::FileTensor& tensor : tensors) {
      const tn::FileTensor again = copy.tensor(tensor.name);
      demand(again.bytes == tensor.bytes && std::memcmp(again.data, tensor.data, again.bytes) == 0,
             "a copy has the same tensors");
    }
  } catch (const tn::Error&) {
    demand(false, "a copy can be read");
  }
}

}  // namespace

std::vector<std::string> seeds() {
  const auto aligned = [](tn::Writer& writer) {
    writer.set("general.alignment", 8U);
    declare_tensors(writer);
  };
  return {gguf_shards(declare_metadata)[0], gguf_shards(declare_tensors, declared_bytes)[0],
          gguf_shards(aligned, declared_bytes)[0],
          joined(gguf_shards(aligned, declared_bytes, {.shard_tensors = 2}))};
}

bool accepts(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input);
  put_file("m-00002-of-00002.gguf", parts.size() > 1 ? parts[1] : "");
  const tn::File file(put_file("m-00001-of-00002.gguf", parts[0]));
  examine(file, input);
  check_copy(file);
  return true;
}

}  // namespace tenon::fuzz
