// The safetensors reader. An input is a file or an index, and then the shards "a" and "b".
#include "tests/fuzz/harness.h"

namespace tenon::fuzz {
namespace {

// A header's length is hard to mutate along with it, so "=" at the start stands for the right one.
std::string with_length(std::string_view part) {
  if (!part.starts_with('=')) return std::string(part);
  part.remove_prefix(1);
  const uint64_t length = part.rfind('}') + 1;
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(part);
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string first = R"(={"__metadata__":{"format":"pt"},)"
                            R"("w":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
                            R"("none":{"dtype":"BF16","shape":[0,3],"data_offsets":[8,8]}})"
                            "abcdefgh";
  const std::string second = R"(={"\u00e9":{"data_offsets":[2,3],"shape":[],"dtype":"BOOL"},)"
                             R"("f":{"dtype":"F8_E4M3","shape":[2],"data_offsets":[0,2]}})"
                             "xyz";
  const std::string index =
      R"({"metadata":{"total_size":1.1e1,"x":[null,true,-1]},"weight_map":{"w":"a","f":"b"}})";
  return {first, second, with_length(first), joined({index, first, second})};
}

bool accepts(std::string_view input) {
  std::vector<std::string_view> parts = parts_of(input);
  parts.resize(3);
  const Parts files{with_length(parts[0]), with_length(parts[1]), with_length(parts[2])};
  put_file("a", files[1]);
  put_file("b", files[2]);
  examine(tn::File(put_file("model", files[0])), joined(files));
  return true;
}

}  // namespace tenon::fuzz
