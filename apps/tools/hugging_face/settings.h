// A value in a JSON file of settings, whose errors name the file and the key.
#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

#include "apps/text/refuse.h"

namespace tenon::tools {

bool file_exists(const std::string& path);
void refuse_lfs_pointer(const std::string& path, std::string_view contents);

class Settings {
 public:
  static Settings read(const std::string& path);
  static Settings read_if_present(const std::string& path);

  const std::string& path() const { return document_->path; }
  const std::string& key() const { return key_; }
  const nlohmann::json& json() const { return *value_; }

  // Whether it is there and not null.
  explicit operator bool() const { return !value_->is_null(); }

  // Whether Python would take it as true.
  bool is_on() const {
    return value_->is_string() ? !text().empty()
                               : !value_->empty() && *value_ != false && *value_ != 0;
  }

  // A member, which is null if there is none.
  Settings operator[](const std::string& key) const;

  // Of an array or an object.
  std::vector<Settings> members() const;

  template <class T>
  T get() const {
    if constexpr (std::is_same_v<T, int64_t>) check_whole();
    try {
      return value_->get<T>();
    } catch (const nlohmann::json::exception&) {
      refuse(path(), "{} {}", key_, *this ? "has the wrong type" : "is missing");
    }
  }
  template <class T>
  T get(T fallback) const {
    return *this ? get<T>() : std::move(fallback);
  }
  std::string text() const { return get(std::string()); }

  // A whole number from 1 to 2^24.
  uint32_t count() const;
  uint32_t count(uint32_t fallback) const { return *this ? count() : fallback; }

  [[noreturn]] void refuse_as_unsupported() const;

 private:
  void check_whole() const;

  struct Document {
    std::string path;
    nlohmann::json root;
  };
  Settings(std::shared_ptr<const Document> document, const nlohmann::json& value, std::string key)
      : document_(std::move(document)), value_(&value), key_(std::move(key)) {}

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string key_;
};

}  // namespace tenon::tools
