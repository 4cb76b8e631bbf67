// The little that tokenizers need to know of UTF-8.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tenon::text {

struct Character {
  int32_t code;  // negative for a byte that starts no character
  uint32_t bytes;
};

// `text` is not empty.
Character first_character(std::string_view text);

// The length of the longest start of `text` that is UTF-8.
size_t valid_prefix(std::string_view text);

std::string utf8_of(int32_t code);

// Unicode's normal form C of valid UTF-8.
std::string composed(std::string_view text);

}  // namespace tenon::text
