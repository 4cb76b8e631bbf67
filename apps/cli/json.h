// A JSON value to report. It keeps nlohmann's header, which is slow to compile, out of commands.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::cli {

// Json::object({{"text", text}, {"ids", ids}}).print();
// Bytes that are not UTF-8 become U+FFFD, and numbers that are not finite become null.
class Json {
 public:
  Json();  // null
  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  // NOLINTBEGIN(google-explicit-constructor)
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Json(Number number) : Json() {
    using Whole = std::conditional_t<std::is_signed_v<Number>, int64_t, uint64_t>;
    using Wide = std::conditional_t<std::is_integral_v<Number>, Whole, double>;
    assign(static_cast<std::conditional_t<std::is_same_v<Number, bool>, bool, Wide>>(number));
  }

  template <class Element>
  Json(const std::vector<Element>& elements) : Json(array()) {
    for (const Element& element : elements) push(element);
  }
  // NOLINTEND(google-explicit-constructor)

  static Json array();
  static Json object(std::initializer_list<std::pair<std::string, Json>> members = {});
  Json& push(const Json& element);
  Json& set(const std::string& key, const Json& value);

  std::string text() const;
  void print() const;  // to stdout

 private:
  void assign(bool value);
  void assign(int64_t value);
  void assign(uint64_t value);
  void assign(double value);

  struct Tree;
  std::unique_ptr<Tree> tree_;
};

}  // namespace tenon::cli
