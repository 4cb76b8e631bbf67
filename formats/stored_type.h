// The element types that files hold, which are more than Tenon computes with.
#pragma once

#include <tenon/types.h>

#include <span>
#include <string>
#include <string_view>

namespace tenon::formats {

struct StoredType {
  const char* name;     // safetensors spells its types the same way
  int64_t gguf_number;  // -1 if GGUF lacks it
  int64_t block_size;
  int64_t block_bytes;
  tn_type type = 0;

  // GGUF's blocks end with each row. Safetensors packs its small floats across rows.
  bool has_gguf_blocks() const { return block_size > 1 && gguf_number >= 0; }
};

// NULL if unknown.
const StoredType* stored_type_named(std::string_view name);
const StoredType* stored_type_numbered(uint32_t gguf_number);

// The bytes of a tensor. An impossible shape fails with `status`, and `subject` starts the message.
uint64_t stored_bytes(const StoredType& type, std::span<const int64_t> shape, tn_status status,
                      const std::string& subject);

}  // namespace tenon::formats
