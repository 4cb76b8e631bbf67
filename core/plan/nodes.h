// Values in the form that plugins read.
#pragma once

#include "core/plan/signature.h"

namespace tenon::core {

class NodeList {
 public:
  NodeList() = default;
  NodeList(NodeList&&) = default;
  NodeList& operator=(NodeList&&) = default;

  // A node with the value's type, shape and name. It has the value's attributes if it has its op.
  tn_node& add(const Signature& signature, const tn_value& value, tn_op op,
               std::vector<const tn_node*> inputs);

  const std::vector<const tn_node*>& nodes() const { return nodes_; }

 private:
  struct Stored {
    tn_node node;
    std::vector<int64_t> numbers;  // the shape, then the attributes' integers
    std::vector<const tn_node*> inputs;
    std::vector<tn_attr> attrs;
    std::string name;
  };

  std::deque<Stored> stored_;
  std::vector<const tn_node*> nodes_;
};

// A signature's sizes as tn_part.dims.
class DimTable {
 public:
  explicit DimTable(const Signature& signature);
  const tn_sum_of_terms* data() const { return sums_.data(); }

 private:
  std::deque<std::vector<tn_term>> terms_;
  std::vector<tn_sum_of_terms> sums_;
};

}  // namespace tenon::core
