#include "tests/fuzz/harness.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

namespace tenon::fuzz {
namespace {

constexpr std::string_view separator = "\n--next--\n";

struct ScratchFolder {
  ScratchFolder() { demand(mkdtemp(path.data()) != nullptr, "there is a temporary folder"); }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  std::string path = std::filesystem::temp_directory_path() / "tenon-fuzz-XXXXXX";
};

void write_file(const std::string& path, std::string_view bytes) {
  demand((std::ofstream(path) << bytes).good(), "a scratch file can be written");
}

uint64_t checksum(const tn::Meta& meta) {
  uint64_t sum = std::string_view(meta.key).size();
  for (uint64_t i = 0; i < meta.count; ++i) {
    sum += meta.visit(i, []<class Element>(Element element) -> uint64_t {
      if constexpr (std::is_same_v<Element, tn::Meta>) {
        return checksum(element);
      } else {
        return std::hash<Element>()(element);
      }
    });
  }
  return sum;
}

bool try_input(std::string_view input) try {
  return accepts(input);
} catch (const tn::Error& error) {
  demand(error.status() != TN_INTERNAL_ERROR, error.what());
  return false;
}

}  // namespace

void demand(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "finding: %s\nlast error: %s\n", promise, tn_last_error());
  std::abort();
}

std::string joined(const Parts& parts) {
  std::string input = parts[0];
  for (size_t i = 1; i < parts.size(); ++i) input.append(separator).append(parts[i]);
  return input;
}

std::vector<std::string_view> parts_of(std::string_view input) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = input.find(separator)) != input.npos;) {
    parts.push_back(input.substr(0, end));
    input.remove_prefix(end + separator.size());
  }
  parts.push_back(input);
  return parts;
}

std::string scratch_path(const std::string& name) {
  static const ScratchFolder folder;
  return folder.path + "/" + name;
}

std::string put_file(const std::string& name, std::string_view bytes) {
  std::string path = scratch_path(name);
  std::remove(path.c_str());
  if (!bytes.empty()) write_file(path, bytes);
  return path;
}

Parts gguf_shards(const std::function<void(tn::Writer&)>& fill, uint64_t tensor_bytes,
                  const tn::WriterOptions& options) {
  tn::Writer writer(scratch_path("seed.gguf"), options);
  fill(writer);
  std::vector<uint8_t> data(tensor_bytes);
  std::iota(data.begin(), data.end(), 1);
  writer.write(data.data(), data.size());
  Parts shards;
  for (const std::string& path : writer.commit()) {
    std::ifstream file(path);
    shards.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  return shards;
}

void examine(const tn::File& file, std::string_view input) {
  for (const tn::Meta& meta : file.metadata()) {
    demand(checksum(meta) == checksum(file.find_meta(meta.key).value()), "a key finds its entry");
  }
  for (const tn::FileTensor& tensor : file.tensors()) {
    demand(file.tensor(tensor.name).data == tensor.data, "a name finds its tensor");
    // AddressSanitizer does not watch the end of a mapped file.
    demand(input.find({static_cast<const char*>(tensor.data), tensor.bytes}) != input.npos,
           "a tensor lies inside its file");
    if (tensor.type == 0) continue;
    uint64_t bytes = 0;
    demand(tn_type_bytes(tensor.type, tensor.rank, tensor.shape, &bytes) == TN_OK &&
               bytes == tensor.bytes,
           "a tensor has the bytes that its shape needs");
  }
}

}  // namespace tenon::fuzz

// Puts the seeds in the corpus, which is the first argument that is no option.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  using namespace tenon::fuzz;
  char** end = *arguments + *count;
  char** corpus = std::find_if(*arguments + 1, end, [](const char* word) { return *word != '-'; });
  if (corpus == end || std::filesystem::is_regular_file(*corpus)) return 0;
  std::filesystem::create_directories(*corpus);
  int number = 0;
  for (const std::string& seed : seeds()) {
    demand(try_input(seed), "each seed is accepted");
    write_file(*corpus + ("/seed-" + std::to_string(++number)), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t bytes) {
  tenon::fuzz::try_input({data, bytes});
  return 0;
}
