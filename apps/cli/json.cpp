#include "apps/cli/json.h"

#include <cstdio>
#include <nlohmann/json.hpp>

namespace tenon::cli {

struct Json::Tree {  // NOLINT(bugprone-exception-escape): a null value allocates nothing
  nlohmann::ordered_json root;
};

Json::Json() : tree_(std::make_unique<Tree>()) {}
Json::Json(const Json& other) : tree_(std::make_unique<Tree>(*other.tree_)) {}
Json::Json(std::string_view text) : Json() { tree_->root = std::string(text); }
Json::~Json() = default;

Json& Json::operator=(const Json& other) {
  if (this != &other) *tree_ = *other.tree_;
  return *this;
}

void Json::assign(bool value) { tree_->root = value; }
void Json::assign(int64_t value) { tree_->root = value; }
void Json::assign(uint64_t value) { tree_->root = value; }
void Json::assign(double value) { tree_->root = value; }

Json Json::array() {
  Json json;
  json.tree_->root = nlohmann::ordered_json::array();
  return json;
}

Json Json::object(std::initializer_list<std::pair<std::string, Json>> members) {
  Json json;
  json.tree_->root = nlohmann::ordered_json::object();
  for (const auto& member : members) json.set(member.first, member.second);
  return json;
}

Json& Json::push(const Json& element) {
  tree_->root.push_back(element.tree_->root);
  return *this;
}

Json& Json::set(const std::string& key, const Json& value) {
  tree_->root[key] = value.tree_->root;
  return *this;
}

std::string Json::text() const {
  return tree_->root.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void Json::print() const { std::puts(text().c_str()); }

}  // namespace tenon::cli
