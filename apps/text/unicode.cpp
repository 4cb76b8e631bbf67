#include "apps/text/unicode.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>

namespace tenon::text {
namespace {

const utf8proc_uint8_t* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

void append_composed(std::string& out, std::string_view text) {
  utf8proc_uint8_t* result = nullptr;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  const auto bytes = utf8proc_map(unsigned_bytes(text), std::ssize(text), &result, options);
  if (bytes < 0) throw std::bad_alloc();
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  out.append(reinterpret_cast<const char*>(result), bytes);
}

}  // namespace

Character first_character(std::string_view text) {
  int32_t code = static_cast<uint8_t>(text[0]);
  if (code < 0x80) return {code, 1};
  const auto bytes = utf8proc_iterate(unsigned_bytes(text), std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<uint32_t>(bytes)} : Character{-1, 1};
}

size_t valid_prefix(std::string_view text) {
  size_t end = 0;
  while (end < text.size()) {
    const Character next = first_character(text.substr(end));
    if (next.code < 0) break;
    end += next.bytes;
  }
  return end;
}

std::string utf8_of(int32_t code) {
  utf8proc_uint8_t bytes[4];
  return {bytes, bytes + utf8proc_encode_char(code, bytes)};
}

std::string composed(std::string_view text) {
  // Nothing below the first combining mark changes, or combines with what comes before it.
  constexpr int32_t first_mark = 0x300;
  // utf8proc sorts a run of marks in quadratic time, so a run longer than any language's is cut.
  constexpr int longest_run = 64;

  std::string out;
  size_t start = 0;
  bool may_change = false;
  int marks = 0;
  const auto flush = [&](size_t end) {
    if (may_change) {
      append_composed(out, text.substr(start, end - start));
    } else {
      out += text.substr(start, end - start);
    }
    start = end;
    may_change = false;
    marks = 0;
  };
  for (size_t at = 0; at < text.size();) {
    const Character next = first_character(text.substr(at));
    if (next.code < first_mark || marks == longest_run) flush(at);
    if (next.code >= first_mark) {
      const utf8proc_category_t category = utf8proc_category(next.code);
      marks = category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ? marks + 1 : 0;
      may_change = true;
    }
    at += next.bytes;
  }
  flush(text.size());
  return out;
}

}  // namespace tenon::text
