#include "formats/json_walk.h"

#include <nlohmann/json.hpp>

#include "formats/caps.h"
#include "formats/file.h"

namespace tenon::formats {
namespace {

// The events of nlohmann's parser.
struct JsonWalker {
  const Mapping& file;
  const std::function<void(const JsonLeaf&)>& visit;
  std::vector<std::string> keys;
  uint64_t member = 0;
  bool just_opened = false;
  uint64_t held_bytes = 0;

  // The parser holds all that it reads from one string or number to the next, and an error copies
  // that several times, with eight bytes for each control character.
  void hold(char byte) {
    held_bytes += static_cast<uint8_t>(byte) < ' ' ? 8 : 1;
    if (held_bytes <= max_json_token_bytes) return;
    file.refuse("its JSON has a string, a number or a gap over the limit of ",
                max_json_token_bytes >> 20, " MiB");
  }

  bool leaf(const std::string* text = nullptr, std::optional<uint64_t> number = std::nullopt,
            bool is_empty_list = false) {
    just_opened = false;
    if (!keys.empty()) visit({keys, member, is_empty_list, text, number});
    return true;
  }
  bool token(const std::string* text = nullptr, std::optional<uint64_t> number = std::nullopt) {
    held_bytes = 0;
    return leaf(text, number);
  }
  bool null() { return leaf(); }
  bool boolean(bool /*value*/) { return leaf(); }
  bool binary(const nlohmann::json::binary_t& /*value*/) { return leaf(); }
  bool number_integer(int64_t /*negative*/) { return token(); }
  bool number_unsigned(uint64_t value) { return token(nullptr, value); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return token(); }
  bool string(const std::string& text) { return token(&text); }

  bool key(const std::string& name) {
    check_name(file, name);
    held_bytes = 0;
    if (keys.size() == 1) ++member;
    keys.back() = name;
    return true;
  }
  bool start_object(size_t /*members*/) {
    if (keys.size() == max_nesting) file.refuse("its JSON nests more than ", max_nesting, " deep");
    keys.emplace_back();
    just_opened = true;
    return true;
  }
  bool start_array(size_t elements) { return start_object(elements); }
  bool end(bool is_list) {
    keys.pop_back();
    return !just_opened || leaf(nullptr, std::nullopt, is_list);
  }
  bool end_object() { return end(false); }
  bool end_array() { return end(true); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const std::exception& /*error*/) const {
    file.refuse("its JSON is damaged or cut short, at byte ", position);
  }
};

// Shows the walker each byte that the parser takes.
struct JsonCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return *at; }
  JsonCursor& operator++() {
    walker->hold(*at++);
    return *this;
  }
  bool operator==(const JsonCursor& other) const { return at == other.at; }

  const char* at;
  JsonWalker* walker;
};

}  // namespace

void walk_json(const Mapping& file, std::string_view json,
               const std::function<void(const JsonLeaf&)>& visit) {
  if (json.size() > max_json_bytes) {
    file.refuse("it has ", json.size(), " bytes of JSON; the limit is ", max_json_bytes);
  }
  JsonWalker walker{file, visit};
  nlohmann::json::sax_parse(JsonCursor{json.data(), &walker}, JsonCursor{json.data() + json.size()},
                            &walker);
}

}  // namespace tenon::formats
