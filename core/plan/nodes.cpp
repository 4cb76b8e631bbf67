#include "core/plan/nodes.h"

namespace tenon::core {

template <class T>
std::span<T> NodeList::keep(std::span<const T> values) {
  if (values.empty()) return {};
  T* kept = std::pmr::polymorphic_allocator<T>(&memory_).allocate(values.size());
  return {kept, std::uninitialized_copy(values.begin(), values.end(), kept)};
}

tn_node& NodeList::add(const Signature& signature, const tn_value& value, tn_op op,
                       std::span<const tn_node* const> inputs) {
  const std::span<tn_dim> shape = keep<tn_dim>(value.dims);
  for (uint32_t axis = 0; axis < value.rank(); ++axis)
    shape[axis] = signature.dim(value.shape[axis]);
  const std::span<tn_attr> attrs =
      op == value.op ? keep<tn_attr>(value.attrs) : std::span<tn_attr>();
  for (tn_attr& attr : attrs) {
    const std::span<int64_t> integers = keep<int64_t>({attr.integers, attr.count});
    attr.integers = integers.data();
    if (!holds_dims(attr)) continue;
    for (int64_t& integer : integers) integer = signature.dim(value.graph->size(integer));
  }
  const tn_node node{.size = sizeof(tn_node),
                     .op = op,
                     .type = value.type,
                     .rank = value.rank(),
                     .shape = shape.data(),
                     .input_count = static_cast<uint32_t>(inputs.size()),
                     .attr_count = static_cast<uint32_t>(attrs.size()),
                     .inputs = keep(inputs).data(),
                     .attrs = attrs.data(),
                     .name = keep<char>({value.name.c_str(), value.name.size() + 1}).data(),
                     .index = static_cast<uint32_t>(nodes_.size())};
  tn_node& kept = keep<tn_node>({&node, 1})[0];
  nodes_.push_back(&kept);
  return kept;
}

DimTable::DimTable(const Signature& signature) {
  for (const Size& size : signature.sizes) {
    std::vector<tn_term>& terms = terms_.emplace_back();
    for (const Size::Term& term : sources_.emplace_back(size.terms())) {
      terms.push_back({term.coefficient, term.symbols.size(), term.symbols.data()});
    }
    sums_.push_back({size.largest(signature.symbols.bounds), terms.size(), terms.data()});
  }
}

}  // namespace tenon::core
