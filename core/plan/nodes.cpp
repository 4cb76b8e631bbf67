#include "core/plan/nodes.h"

namespace tenon::core {

tn_node& NodeList::add(const Signature& signature, const tn_value& value, tn_op op,
                       std::vector<const tn_node*> inputs) {
  Stored& stored = stored_.emplace_back();
  stored.inputs = std::move(inputs);
  stored.name = value.name;
  stored.numbers.reserve(value.rank() + value.integers.size());
  for (const Size& size : value.shape) stored.numbers.push_back(signature.dim(size));
  if (op == value.op) stored.attrs = value.attrs;
  for (tn_attr& attr : stored.attrs) {
    const std::span<const int64_t> integers(attr.integers, attr.count);
    attr.integers = stored.numbers.data() + stored.numbers.size();
    for (const int64_t integer : integers) {
      stored.numbers.push_back(holds_dims(attr) ? signature.dim(value.graph->size(integer))
                                                : integer);
    }
  }
  stored.node = {.size = sizeof(tn_node),
                 .op = op,
                 .type = value.type,
                 .rank = value.rank(),
                 .shape = stored.numbers.data(),
                 .input_count = static_cast<uint32_t>(stored.inputs.size()),
                 .attr_count = static_cast<uint32_t>(stored.attrs.size()),
                 .inputs = stored.inputs.data(),
                 .attrs = stored.attrs.data(),
                 .name = stored.name.c_str(),
                 .index = static_cast<uint32_t>(nodes_.size())};
  nodes_.push_back(&stored.node);
  return stored.node;
}

DimTable::DimTable(const Signature& signature) {
  for (const Size& size : signature.sizes) {
    std::vector<tn_term>& terms = terms_.emplace_back();
    for (const Size::Term& term : size.terms()) {
      terms.push_back({term.coefficient, term.symbols.size(), term.symbols.data()});
    }
    if (size.constant() != 0) terms.push_back({size.constant(), 0, nullptr});
    sums_.push_back({size.largest(signature.symbols.bounds), terms.size(), terms.data()});
  }
}

}  // namespace tenon::core
