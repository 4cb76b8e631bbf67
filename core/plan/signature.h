// What a plan's runs bind: inputs, outputs and symbols, and the sizes that follow from them.
#pragma once

#include <string_view>
#include <unordered_map>

#include "core/graph/graph.h"

namespace tenon::core {

// An input or an output.
struct Port {
  std::string name;
  bool output;
  tn_type type;
  Shape shape;
  std::vector<tn_dim> dims;
  std::vector<std::pair<uint32_t, uint32_t>> symbol_axes;  // axes whose size is just a symbol
};

// One run's bindings. It is used again and again, so that binding allocates nothing.
struct Bound {
  std::vector<tn_tensor*> tensors;  // by port
  std::vector<int64_t> symbols;
  std::vector<int64_t> dims;

  std::vector<uint32_t> last_order;      // apps mostly bind the same names in the same order
  std::vector<int64_t> checked_symbols;  // those from which `dims` came
};

class Signature {
 public:
  // Takes the graph's ports, and the sizes and conditions of the values that a plan computes.
  Signature(const tn_graph& graph, const std::vector<const tn_value*>& live);
  Signature(const Signature&) = delete;
  Signature& operator=(const Signature&) = delete;

  // A size as plugins know it. Every size of a live value has one.
  tn_dim dim(const Size& size) const;
  int64_t value(tn_dim dim, const Bound& bound) const {
    return dim >= 0 ? dim : bound.dims[TN_DIM_INDEX(dim)];
  }

  uint32_t port(std::string_view name) const;
  Bound prepare() const;

  // Fills in `bound` and checks it, or throws. Outputs may be left out unless `complete`.
  void bind(std::span<const tn_binding> bindings, bool complete, Bound& bound) const;

  Symbols symbols;
  std::vector<Size> sizes;  // by TN_DIM_INDEX
  std::vector<Port> ports;
  std::vector<uint32_t> outputs;

 private:
  void add_size(const Size& size);
  uint32_t look_up(std::string_view name) const;
  const std::string& name_of(uint32_t entry) const;
  void take(const tn_binding& binding, uint32_t entry, Bound& bound) const;
  void infer_symbols(const Port& port, const tn_tensor& tensor, Bound& bound) const;
  void evaluate(Bound& bound) const;
  [[noreturn]] void mismatch(const Port& port, const tn_tensor& tensor, const Bound& bound) const;
  std::string symbol_values(const Bound& bound) const;

  std::map<Size, tn_dim, Size::Order> dims_;
  std::map<Size, std::string, Size::Order> conditions_;
  std::vector<bool> symbol_used_;
  std::unordered_map<std::string_view, uint32_t> entries_;  // the ports, then the symbols
};

// Whether the attribute's integers are tn_dims.
inline bool holds_dims(const tn_attr& attr) {
  return attr.tag == TN_ATTR_STARTS || attr.tag == TN_ATTR_OFFSET;
}

}  // namespace tenon::core
