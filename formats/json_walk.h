// Reads JSON without building a tree, so that memory does not depend on what a file claims.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "formats/mapping.h"

namespace tenon::formats {

struct JsonLeaf {
  const std::vector<std::string>& keys;  // of the objects around it; an array adds an empty one
  uint64_t member;                       // counts the outermost object's keys, from 1
  bool is_empty_list;
  const std::string* text;         // if it is a string
  std::optional<uint64_t> number;  // if it is a whole number that is not negative
};

// Calls `visit` for each value in `json`, a part of `file`, that holds no others.
void walk_json(const Mapping& file, std::string_view json,
               const std::function<void(const JsonLeaf&)>& visit);

}  // namespace tenon::formats
