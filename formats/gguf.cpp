#include "formats/gguf.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "common/error.h"
#include "formats/caps.h"

namespace tenon::formats {

uint64_t element_bytes(tn_meta_type type) {
  constexpr uint64_t by_type[] = {0, 1, 1, 2, 2, 4, 4, 4, 1, sizeof(tn_string), sizeof(void*),
                                  8, 8, 8};
  return type >= 0 && type <= TN_META_F64 ? by_type[type] : 0;
}

std::optional<uint64_t> whole_number(const tn_meta& meta) {
  const bool is_integer =
      meta.type <= TN_META_I32 || meta.type == TN_META_U64 || meta.type == TN_META_I64;
  if (!is_integer || meta.is_array != 0) return std::nullopt;
  const uint64_t bytes = element_bytes(meta.type);
  uint64_t value = 0;
  std::memcpy(&value, meta.data, bytes);
  const bool is_signed = meta.type % 2 == 0;
  if (is_signed && std::bit_width(value) == bytes * 8) return std::nullopt;
  return value;
}

bool has_stray_bool(const tn_meta& meta) {
  const auto* bytes = static_cast<const uint8_t*>(meta.data);
  return meta.type == TN_META_BOOL &&
         std::any_of(bytes, bytes + meta.count, [](uint8_t byte) { return byte > 1; });
}

uint64_t alignment_in(const tn_meta& meta, tn_status status, const std::string& path) {
  const uint64_t alignment = whole_number(meta).value_or(0);
  if (alignment == 0 || alignment > max_alignment ||
      (alignment % 8 != 0 && !std::has_single_bit(alignment))) {
    fail(status, path, ": ", alignment_key, " must be a power of two or a multiple of 8, up to ",
         max_alignment);
  }
  return alignment;
}

std::string shard_suffix(uint64_t number, uint64_t count) {
  char suffix[64];
  std::snprintf(suffix, sizeof suffix, "-%05" PRIu64 "-of-%05" PRIu64 ".gguf", number + 1, count);
  return suffix;
}

}  // namespace tenon::formats
