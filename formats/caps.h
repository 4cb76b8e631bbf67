// What a file may claim. Each limit is far above what real models need; docs/files.md lists them.
#pragma once

#include <cstdint>

namespace tenon::formats {

constexpr uint64_t max_tensors = 1 << 19;  // in all shards
constexpr uint64_t max_shard_tensors = 1 << 17;
constexpr uint64_t max_entries = 1 << 16;       // of metadata, counting arrays inside arrays
constexpr uint64_t max_array_bytes = 32 << 20;  // all arrays together; a string counts as 16
constexpr uint64_t max_name_bytes = 65535;
constexpr int max_nesting = 8;
constexpr uint64_t max_json_bytes = 32 << 20;
constexpr uint64_t max_json_token_bytes = 4 << 20;  // a string or a number, and what follows it
constexpr uint64_t max_shards = 65535;
constexpr uint64_t max_alignment = 1 << 21;
constexpr uint64_t max_tensor_elements = uint64_t{1} << 40;

}  // namespace tenon::formats
