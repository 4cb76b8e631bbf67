#include "plugins/sdk/lower/identities.h"

#include <bit>
#include <span>
#include <string>

#include "common/types.h"

namespace tenon::sdk {
namespace {

// Each quantising cast stays apart, since it may have to fill an output of its own.
bool stays_apart(const tn_node& node) {
  return node.op == TN_OP_INPUT || node.op == TN_OP_STATE || node.op == TN_OP_OUTPUT ||
         node.op == TN_OP_CUSTOM || (node.op == TN_OP_CAST && is_quantized(node.type));
}

template <class T>
void append_bytes(std::string& key, const T* values, size_t count = 1) {
  key.append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

// Nodes with equal keys have equal values.
void write_key(std::string& key, const tn_node& node, const std::vector<uint32_t>& identities) {
  const uint32_t head[] = {static_cast<uint32_t>(node.op), static_cast<uint32_t>(node.type),
                           node.rank, node.input_count};
  key.clear();
  append_bytes(key, head, std::size(head));
  append_bytes(key, &node.constant);
  append_bytes(key, node.shape, node.rank);
  for (const tn_node* input : std::span(node.inputs, node.input_count)) {
    append_bytes(key, &identities[input->index]);
  }
  for (const tn_attr& attr : std::span(node.attrs, node.attr_count)) {
    append_bytes(key, &attr.tag);
    append_bytes(key, &attr.real);
    append_bytes(key, attr.integers, attr.count);
  }
}

}  // namespace

// The table has open addressing and keeps no keys, so that it stays in the cache.
std::vector<uint32_t> find_identities(const tn_part& part) {
  constexpr uint32_t none = UINT32_MAX;
  struct Entry {
    uint32_t hash = 0;
    uint32_t node = none;
  };
  std::vector<Entry> table(std::bit_ceil(size_t{2} * part.node_count));
  std::string key;
  std::string other_key;
  std::vector<uint32_t> identities;
  identities.reserve(part.node_count);

  const auto identity_of = [&](const tn_node& node) {
    write_key(key, node, identities);
    const auto hash = static_cast<uint32_t>(std::hash<std::string>()(key));
    for (size_t place = hash;; ++place) {
      Entry& entry = table[place & (table.size() - 1)];
      if (entry.node == none) return (entry = {hash, node.index}).node;
      if (entry.hash != hash) continue;
      write_key(other_key, *part.nodes[entry.node], identities);
      if (other_key == key) return entry.node;
    }
  };
  for (const tn_node* node : std::span(part.nodes, part.node_count))
    identities.push_back(stays_apart(*node) ? node->index : identity_of(*node));
  return identities;
}

}  // namespace tenon::sdk
