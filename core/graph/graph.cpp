#include "core/graph/graph.h"

using namespace tenon;
using namespace tenon::core;

namespace {

// Symbolic dims lie far apart, in a range of the graph's own. So `tokens + 1`, `2 * tokens` and
// another graph's symbol are errors, and not other sizes.
constexpr int64_t dim_spacing = 1 << 20;
std::atomic<uint16_t> graphs_so_far{0};

}  // namespace

std::string Symbols::text(const Size& size) const {
  return size.text([&](uint32_t symbol) { return names[symbol]; });
}

std::string Symbols::text(tn_type type, const Shape& shape) const {
  std::string sizes;
  for (const Size& size : shape) sizes += (sizes.empty() ? "" : ",") + text(size);
  return std::string(type_info(type).name) + " [" + sizes + "]";
}

std::string tn_value::text() const { return graph->symbols.text(type, shape); }

std::string tn_value::title() const {
  return tn_op_name(op) + (name.empty() ? "" : " '" + name + "'");
}

tn_graph::tn_graph()
    : first_dim_(INT64_MIN / 2 + (int64_t{graphs_so_far++} << 44) + dim_spacing / 3) {}

tn_dim tn_graph::dim(const Size& size) {
  if (size.fixed()) {
    if (size.constant() < 0)
      fail(TN_INVALID_ARGUMENT, "the size ", size.constant(), " is negative");
    return size.constant();
  }
  if (const auto found = dims_.find(size); found != dims_.end()) return found->second;
  sizes_.push_back(size);
  return dims_[size] = first_dim_ + static_cast<int64_t>(sizes_.size() - 1) * dim_spacing;
}

Size tn_graph::size(tn_dim dim) const {
  if (dim >= 0) return dim;
  const auto index = static_cast<uint64_t>((dim - first_dim_) / dim_spacing);
  if ((dim - first_dim_) % dim_spacing == 0 && index < sizes_.size()) return sizes_[index];
  if (dim > INT32_MIN) fail(TN_INVALID_ARGUMENT, "the size ", dim, " is negative");
  fail(TN_INVALID_ARGUMENT,
       "a size is none of this graph's; arithmetic on a symbol takes tn_dim_add(), "
       "tn_dim_sub() or tn_dim_mul()");
}

Shape tn_graph::shape(uint32_t rank, const tn_dim* dims) const {
  Shape sizes;
  for (const tn_dim one : given_axes(dims, rank, "shape")) sizes.push_back(size(one));
  return sizes;
}

void tn_graph::check_name_is_free(const char* name) const {
  if (name == nullptr || name[0] == 0) fail(TN_INVALID_ARGUMENT, "it needs a name");
  if (bound_names.contains(name)) {
    fail(TN_INVALID_ARGUMENT, "the graph already has a symbol, input or output named '", name, "'");
  }
}

void tn_graph::rename(tn_value& value, std::string name) {
  if (name == value.name) return;
  if (!name.empty()) named_values.emplace(name, value.index);
  named_values.erase({value.name, value.index});
  value.name = std::move(name);
}

void tn_graph::check() const {
  if (error.status != TN_OK) throw Error(error.status, error.message);
}

TN_DEFINE_OWNERSHIP(graph)

tn_status tn_graph_create(tn_graph** out_graph) {
  return api([&] {
    tn_graph*& out = TN_GIVEN(out_graph);
    out = new tn_graph;
  });
}

tn_status tn_graph_check(const tn_graph* graph) {
  return api([&] { TN_GIVEN(graph).check(); }, "");
}

void tn_graph_clear_error(tn_graph* graph) {
  if (graph != nullptr) graph->error = {};
}

int64_t tn_graph_bound(const tn_graph* graph, tn_dim dim) {
  int64_t bound = -1;
  api([&] { bound = TN_GIVEN(graph).size(dim).largest(graph->symbols.bounds); });
  return bound;
}

tn_status tn_graph_place(tn_graph* graph, tn_device* device) {
  return api([&] { TN_GIVEN(graph).hint = Ref<tn_device>(device); });
}

uint64_t tn_graph_value_count(const tn_graph* graph) {
  return graph != nullptr ? graph->values.size() : 0;
}

tn_value* tn_graph_value(const tn_graph* graph, uint64_t index) {
  return index < tn_graph_value_count(graph) ? const_cast<tn_value*>(&graph->values[index])
                                             : nullptr;
}

tn_value* tn_graph_find(const tn_graph* graph, const char* name) {
  tn_value* value = nullptr;
  api([&] {
    const auto found = TN_GIVEN(graph).named_values.lower_bound({given_text(name, "name"), 0});
    if (found != graph->named_values.end() && found->first == name)
      value = tn_graph_value(graph, found->second);
  });
  return value;
}

tn_status tn_graph_memory(const tn_graph* graph, uint64_t* out_own_bytes,
                          uint64_t* out_value_bytes) {
  return api([&] {
    uint64_t own = sizeof(tn_graph);
    uint64_t data = 0;
    for (const tn_value& value : TN_GIVEN(graph).values) {
      own += sizeof value + value.rank() * (sizeof(Size) + sizeof(tn_dim)) +
             value.inputs.size() * sizeof(void*) + value.attrs.size() * sizeof(tn_attr) +
             value.integers.size() * sizeof(int64_t) + 2 * value.name.size();
      if (__builtin_add_overflow(data, value.extent.bytes, &data)) {
        fail(TN_INVALID_ARGUMENT, "the sum of the values' sizes overflows");
      }
    }
    if (out_own_bytes != nullptr) *out_own_bytes = own;
    if (out_value_bytes != nullptr) *out_value_bytes = data;
  });
}

tn_status tn_value_describe(const tn_value* value, tn_value_info* out_info) {
  return api([&] {
    const tn_value& v = TN_GIVEN(value);
    write_reply(out_info,
                {0, v.op, v.type, v.rank(), v.dims.data(), v.name.c_str(), v.extent.elements,
                 v.extent.bytes, static_cast<uint32_t>(v.inputs.size()),
                 static_cast<uint32_t>(v.attrs.size()), v.inputs.data(), v.attrs.data()},
                "out_info");
  });
}

tn_graph* tn_value_graph(const tn_value* value) {
  return value != nullptr ? value->graph : nullptr;
}

tn_dim tn_value_dim(const tn_value* value, int32_t axis) {
  if (value == nullptr) return -1;
  const int64_t index = axis < 0 ? int64_t{axis} + value->rank() : axis;
  return index >= 0 && index < value->rank() ? value->dims[index] : -1;
}
