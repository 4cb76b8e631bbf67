#include "formats/stored_type.h"

#include <algorithm>
#include <vector>

#include "common/types.h"
#include "formats/caps.h"

namespace tenon::formats {
namespace {

int64_t gguf_number_of(tn_type type) {
  constexpr std::pair<tn_type, int> plain[] = {{TN_F32, 0},  {TN_F16, 1},  {TN_I8, 24},
                                               {TN_I32, 26}, {TN_I64, 27}, {TN_BF16, 30}};
  for (const auto& pair : plain) {
    if (pair.first == type) return pair.second;
  }
  return type >= 256 ? type - 256 : -1;
}

const std::vector<StoredType>& stored_types() {
  static const std::vector<StoredType> all = [] {
    std::vector<StoredType> types{
        {"Q8_1", 9, 32, 36},      {"Q8_K", 15, 256, 292},   {"IQ2_XXS", 16, 256, 66},
        {"IQ2_XS", 17, 256, 74},  {"IQ3_XXS", 18, 256, 98}, {"IQ1_S", 19, 256, 50},
        {"IQ3_S", 21, 256, 110},  {"IQ2_S", 22, 256, 82},   {"I16", 25, 1, 2},
        {"F64", 28, 1, 8},        {"IQ1_M", 29, 256, 56},   {"TQ1_0", 34, 256, 54},
        {"TQ2_0", 35, 256, 66},   {"NVFP4", 40, 64, 36},    {"Q1_0", 41, 128, 18},
        {"Q2_0", 42, 64, 18},     {"F8_E4M3", 43, 1, 1},    {"F8_E5M2", -1, 1, 1},
        {"F8_E8M0", -1, 1, 1},    {"F4", -1, 2, 1},         {"U16", -1, 1, 2},
        {"U32", -1, 1, 4},        {"U64", -1, 1, 8},        {"C64", -1, 1, 8},
        {"F6_E2M3", -1, 4, 3},    {"F6_E3M2", -1, 4, 3},    {"F8_E4M3FNUZ", -1, 1, 1},
        {"F8_E5M2FNUZ", -1, 1, 1}};
    for (const TypeInfo& info : type_table) {
      types.push_back(
          {info.name, gguf_number_of(info.type), info.block_size, info.block_bytes, info.type});
    }
    return types;
  }();
  return all;
}

template <class Matches>
const StoredType* find_stored_type(Matches matches) {
  const auto found = std::find_if(stored_types().begin(), stored_types().end(), matches);
  return found == stored_types().end() ? nullptr : &*found;
}

}  // namespace

const StoredType* stored_type_named(std::string_view name) {
  return find_stored_type([&](const StoredType& type) { return type.name == name; });
}

const StoredType* stored_type_numbered(uint32_t gguf_number) {
  return find_stored_type([&](const StoredType& type) { return type.gguf_number == gguf_number; });
}

uint64_t stored_bytes(const StoredType& type, std::span<const int64_t> shape, tn_status status,
                      const std::string& subject) {
  // Empty axes count as 1, so that no product of a tensor's sizes overflows later.
  uint64_t elements = 1;
  for (const int64_t dim : shape) {
    if (dim < 0 || __builtin_mul_overflow(elements, std::max<int64_t>(dim, 1), &elements) ||
        elements > max_tensor_elements) {
      fail(status, subject, " has an impossible shape, with an axis of ", dim, "; the limit is ",
           max_tensor_elements, " elements");
    }
  }
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) elements = 0;
  const bool by_rows = type.has_gguf_blocks() && !shape.empty();
  const uint64_t run = by_rows ? shape.back() : elements;
  if (run % type.block_size != 0) {
    fail(status, subject, " has ", by_rows ? "rows of " : "", run, " elements, but ", type.name,
         " has blocks of ", type.block_size);
  }
  return elements / type.block_size * type.block_bytes;
}

}  // namespace tenon::formats
