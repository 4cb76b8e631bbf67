// Graphs and their values. A call that fails throws, and leaves the graph fit for further use.
#pragma once

#include <tenon/ops.h>
#include <tenon/cpp/memory.hpp>

namespace tn::inline TN_CPP_VERSION {

class Graph;

// A node of a graph, valid while the graph lives. Value() is no value.
class Value {
 public:
  Value() = default;
  explicit Value(tn_value* raw) : raw_(raw) {}

  tn_value* get() const { return raw_; }
  explicit operator bool() const { return raw_ != nullptr; }

  tn_value_info info() const { return detail::result<tn_value_info>(tn_value_describe, raw_); }
  tn_op op() const { return info().op; }
  Type type() const { return info().type; }
  uint32_t rank() const { return info().rank; }
  Shape shape() const {
    const tn_value_info described = info();
    return {described.shape, described.shape + described.rank};
  }
  Dim dim(int32_t axis) const {
    const Dim size = tn_value_dim(raw_, axis);
    if (size == -1) {
      throw Error(TN_INVALID_ARGUMENT, "the value has no axis " + std::to_string(axis));
    }
    return size;
  }
  int64_t elements() const { return info().elements; }
  uint64_t bytes() const { return info().bytes; }
  std::string name() const { return info().name; }
  std::vector<Value> inputs() const {
    const tn_value_info described = info();
    return std::vector<Value>(described.inputs, described.inputs + described.input_count);
  }
  inline Graph graph() const;
  inline Value named(Text name) const;

 private:
  tn_value* raw_ = nullptr;
};

namespace detail {

[[noreturn]] inline void throw_graph_error(tn_graph* graph) {
  const tn_status status = graph != nullptr ? tn_graph_check(graph) : TN_OK;
  if (status == TN_OK) throw Error(TN_INVALID_ARGUMENT, "an op was given an empty value or graph");
  tn_graph_clear_error(graph);
  throw Error(status, tn_last_error());
}

inline Value built(tn_graph* graph, tn_value* result) {
  if (result == nullptr) throw_graph_error(graph);
  return Value(result);
}

// Calls an op whose first operand is `x`.
template <class Op, class... Arguments>
Value apply(Op op, Value x, Arguments... arguments) {
  return built(tn_value_graph(x.get()), x ? op(x.get(), arguments...) : nullptr);
}

}  // namespace detail

struct GraphMemory {
  uint64_t own_bytes = 0;
  uint64_t value_bytes = 0;
};

class Graph : public Handle<Graph, tn_graph, tn_graph_retain, tn_graph_release> {
 public:
  Graph() { tn::check(tn_graph_create(out())); }
  explicit Graph(std::nullptr_t) {}

  Dim symbol(Text name, int64_t bound) const {
    return sized(tn_graph_symbol(get(), name.get(), bound));
  }
  Dim dim_add(Dim a, Dim b) const { return sized(tn_dim_add(get(), a, b)); }
  Dim dim_sub(Dim a, Dim b) const { return sized(tn_dim_sub(get(), a, b)); }
  Dim dim_mul(Dim a, Dim b) const { return sized(tn_dim_mul(get(), a, b)); }
  int64_t bound(Dim dim) const { return tn_graph_bound(get(), dim); }

  Value input(Text name, Type type, Dims shape) const {
    return built(tn_graph_input(get(), name.get(), type, shape.size(), shape.data()));
  }
  Value constant(Text name, const Constant& weights) const {
    return built(tn_graph_constant(get(), name.get(), weights.get()));
  }
  Value constant(const Constant& weights) const { return constant({}, weights); }
  Value state(Text name, const Tensor& tensor) const {
    return built(tn_graph_state(get(), name.get(), tensor.get()));
  }
  Value state(const Tensor& tensor) const { return state({}, tensor); }
  Value fill(Type type, Dims shape, double value) const {
    return built(tn_fill(get(), type, shape.size(), shape.data(), value));
  }
  Value arange(Type type, Dim count, double start = 0, double step = 1) const {
    return built(tn_arange(get(), type, count, start, step));
  }
  Value custom(const tn_custom_op& op, List<Value> inputs) const {
    return built(tn_custom(get(), &op, detail::raw_handles(inputs).data(), inputs.size()));
  }

  void output(Text name, Value value) const {
    if (tn_graph_output(get(), name.get(), value.get()) != TN_OK) detail::throw_graph_error(get());
  }

  // Device() leaves the choice to the plan again.
  void place(const Device& device) const { tn::check(tn_graph_place(get(), device.get())); }

  // Throws an error that building through the C API left in the graph.
  void check() const { tn::check(tn_graph_check(get())); }

  std::vector<Value> values() const {
    std::vector<Value> all(tn_graph_value_count(get()));
    for (size_t i = 0; i < all.size(); ++i) all[i] = Value(tn_graph_value(get(), i));
    return all;
  }
  Value find(Text name) const { return Value(tn_graph_find(get(), name.get())); }
  GraphMemory memory() const {
    GraphMemory bytes;
    tn::check(tn_graph_memory(get(), &bytes.own_bytes, &bytes.value_bytes));
    return bytes;
  }

 private:
  Value built(tn_value* result) const { return detail::built(get(), result); }
  Dim sized(Dim dim) const {
    if (dim == -1) detail::throw_graph_error(get());
    return dim;
  }
};

inline Graph Value::graph() const { return Graph::share(tn_value_graph(raw_)); }
inline Value Value::named(Text name) const {
  return detail::apply(tn_value_set_name, *this, name.get());
}

}  // namespace tn::inline TN_CPP_VERSION
