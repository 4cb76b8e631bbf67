// Values in the form that plugins read.
#pragma once

#include <memory_resource>

#include "core/plan/signature.h"

namespace tenon::core {

using Inputs = SmallVector<const tn_node*, 4>;

class NodeList {
 public:
  // A node with the value's type, shape and name. It has the value's attributes if it has its op.
  tn_node& add(const Signature& signature, const tn_value& value, tn_op op,
               std::span<const tn_node* const> inputs);

  const std::vector<const tn_node*>& nodes() const { return nodes_; }

 private:
  template <class T>
  std::span<T> keep(std::span<const T> values);

  std::pmr::monotonic_buffer_resource memory_;  // the nodes, each beside all that it points to
  std::vector<const tn_node*> nodes_;
};

// A signature's sizes as tn_part.dims.
class DimTable {
 public:
  explicit DimTable(const Signature& signature);
  const tn_sum_of_terms* data() const { return sums_.data(); }

 private:
  std::deque<Size::Terms> sources_;
  std::deque<std::vector<tn_term>> terms_;
  std::vector<tn_sum_of_terms> sums_;
};

}  // namespace tenon::core
