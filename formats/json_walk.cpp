#include "formats/json_walk.h"

#include <nlohmann/json.hpp>

#include "formats/caps.h"

namespace tenon::formats {
namespace {

// The events of nlohmann's parser.
struct JsonWalker {
  const Mapping& file;
  const std::function<void(const JsonLeaf&)>& visit;
  std::vector<std::string> keys;

  bool leaf(const std::string* text = nullptr,
            std::optional<uint64_t> number = std::nullopt) const {
    visit({keys, text, number});
    return true;
  }
  bool null() const { return leaf(); }
  bool boolean(bool /*value*/) const { return leaf(); }
  bool number_integer(int64_t /*negative*/) const { return leaf(); }
  bool number_unsigned(uint64_t value) const { return leaf(nullptr, value); }
  bool number_float(double /*value*/, const std::string& /*text*/) const { return leaf(); }
  bool binary(const nlohmann::json::binary_t& /*value*/) const { return leaf(); }
  bool string(const std::string& text) const { return leaf(&text); }

  bool start_object(size_t /*members*/) {
    if (keys.size() == max_nesting) file.refuse("its JSON nests more than ", max_nesting, " deep");
    keys.emplace_back();
    return true;
  }
  bool key(const std::string& name) {
    keys.back() = name;
    return true;
  }
  bool end_object() {
    keys.pop_back();
    return true;
  }
  bool start_array(size_t elements) { return start_object(elements); }
  bool end_array() { return end_object(); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const std::exception& /*error*/) const {
    file.refuse("its JSON is damaged or cut short, at byte ", position);
  }
};

}  // namespace

void walk_json(const Mapping& file, std::string_view json,
               const std::function<void(const JsonLeaf&)>& visit) {
  if (json.size() > max_json_bytes) {
    file.refuse("it has ", json.size(), " bytes of JSON; the limit is ", max_json_bytes);
  }
  JsonWalker walker{file, visit};
  nlohmann::json::sax_parse(json.begin(), json.end(), &walker);
}

}  // namespace tenon::formats
