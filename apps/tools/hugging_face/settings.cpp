#include "apps/tools/hugging_face/settings.h"

#include <unistd.h>

#include "apps/text/text_file.h"

namespace tenon::tools {

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void refuse_lfs_pointer(const std::string& path, std::string_view contents) {
  if (!contents.starts_with("version https://git-lfs")) return;
  refuse(path, "this is a Git LFS pointer; 'git lfs pull' fetches the real file");
}

Settings Settings::read(const std::string& path) {
  const std::string text = text::read_text_file(path);
  refuse_lfs_pointer(path, text);
  try {
    const auto document =
        std::make_shared<const Document>(Document{path, nlohmann::json::parse(text)});
    if (!document->root.is_object()) refuse(path, "it must hold a JSON object");
    return {document, document->root, ""};
  } catch (const nlohmann::json::exception& error) {
    refuse(path, "this is not valid JSON: {:.200}", error.what());
  }
}

Settings Settings::read_if_present(const std::string& path) {
  if (file_exists(path)) return read(path);
  const auto document = std::make_shared<const Document>(Document{path, nullptr});
  return {document, document->root, ""};
}

Settings Settings::operator[](const std::string& key) const {
  static const nlohmann::json absent;
  const auto found = value_->find(key);
  return {document_, found == value_->end() ? absent : *found, key};
}

std::vector<Settings> Settings::members() const {
  if (*this && !value_->is_structured()) refuse(path(), "{} must be a list or an object", key_);
  std::vector<Settings> all;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    all.push_back({document_, *member, value_->is_object() ? member.key() : key_});
  }
  return all;
}

// The library would cut a fraction off, and wrap a number that is too large.
void Settings::check_whole() const {
  const double number = value_->is_number() ? value_->get<double>() : 0;
  if (number == std::floor(number) && std::abs(number) < 0x1p53) return;
  refuse(path(), "{} is {}, but must be a whole number of at most 15 digits", key_, number);
}

uint32_t Settings::count() const {
  const auto number = get<double>();
  if (number < 1 || number > 1 << 24 || number != std::floor(number)) {
    refuse(path(), "{} is {}, but must be a whole number from 1 to {}", key_, number, 1 << 24);
  }
  return static_cast<uint32_t>(number);
}

void Settings::refuse_as_unsupported() const {
  const std::string value = value_->is_structured() ? "" : " = " + value_->dump();
  throw tn::Error(TN_UNSUPPORTED,
                  fmt::format("{}: Tenon cannot honour {}{:.200}", path(), key_, value));
}

}  // namespace tenon::tools
