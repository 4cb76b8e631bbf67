// What GGUF's reader and writer share.
#pragma once

#include <tenon/formats.h>

#include <bit>
#include <optional>
#include <string>

namespace tenon::formats {

static_assert(std::endian::native == std::endian::little,
              "tensors are used as the files hold them");

constexpr uint64_t default_alignment = 32;
constexpr const char* alignment_key = "general.alignment";
constexpr const char* shard_number_key = "split.no";
constexpr const char* shard_count_key = "split.count";
constexpr const char* shard_tensors_key = "split.tensors.count";

constexpr uint64_t padded(uint64_t bytes, uint64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

// The bytes of one element in memory, or 0 for an unknown type.
uint64_t element_bytes(tn_meta_type type);

// The value of a single integer that is not negative.
std::optional<uint64_t> whole_number(const tn_meta& meta);

// GGUF allows a BOOL only 0 and 1.
bool has_stray_bool(const tn_meta& meta);

// The value of general.alignment; one that is no good fails with `status`.
uint64_t alignment_in(const tn_meta& meta, tn_status status, const std::string& path);

// "-00001-of-00003.gguf", for the number 0.
std::string shard_suffix(uint64_t number, uint64_t count);

}  // namespace tenon::formats
