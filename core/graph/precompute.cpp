// Turning a value of constants into a constant.
#include <tenon/plan.h>

#include "core/graph/builder.h"
#include "core/plan/signature.h"

using namespace tenon;
using namespace tenon::core;

namespace {

bool depends_on_symbols(const tn_value& value) {
  const auto symbolic = [](tn_dim dim) { return dim < 0; };
  return std::ranges::any_of(value.dims, symbolic) ||
         std::ranges::any_of(value.attrs, [&](const tn_attr& attr) {
           return holds_dims(attr) &&
                  std::any_of(attr.integers, attr.integers + attr.count, symbolic);
         });
}

// x and all that it is computed from, each after its inputs.
std::map<uint32_t, const tn_value*> ancestry(const tn_value& x) {
  std::map<uint32_t, const tn_value*> found;
  for (std::vector<const tn_value*> pending{&x}; !pending.empty();) {
    const tn_value& value = *pending.back();
    pending.pop_back();
    if (!found.emplace(value.index, &value).second) continue;
    require(value.op != TN_OP_INPUT && value.op != TN_OP_STATE, "the value depends on ",
            value.title(), ", which only a run knows");
    require(!depends_on_symbols(value), "the value depends on a symbol, which only a run knows");
    pending.insert(pending.end(), value.inputs.begin(), value.inputs.end());
  }
  return found;
}

tn_value* copy_into(tn_graph& graph, const tn_value& x) {
  std::map<const tn_value*, tn_value*> copies;
  for (const auto& [index, value] : ancestry(x)) {
    std::vector<tn_value*> inputs;
    inputs.reserve(value->inputs.size());
    for (const tn_value* input : value->inputs) inputs.push_back(copies.at(input));
    Node node(graph, value->op, value->type, value->shape, std::move(inputs));
    node.blocks_along(value->block_axis);
    for (const tn_attr& attr : value->attrs) {
      if (attr.count == 0) {
        node.real(attr.tag, attr.real);
      } else {
        node.integers(attr.tag, {attr.integers, attr.count});
      }
    }
    tn_value* copy = copies[value] = node.add();
    copy->constant = value->constant;
    copy->custom = value->custom;
  }
  return copies.at(&x);
}

}  // namespace

tn_value* tn_precompute(tn_value* x, tn_device* device) {
  return build({x}, [&] {
    TN_GIVEN(device);
    if (x->constant && x->constant->device.get() == device) return x;
    const Ref<tn_graph> scratch = make<tn_graph>();
    call(tn_graph_output, scratch.get(), "value", copy_into(*scratch, *x));

    const Format format(x->type, x->dims);
    const Ref<tn_tensor> result = tn_tensor::create(*device, format);
    const tn_binding binding{"value", result.get(), 0};
    call(tn_graph_compute, scratch.get(), device, &binding, 1);
    std::vector<char> bytes(format.extent.bytes);
    call(tn_tensor_read, result.get(), 0, bytes.data(), bytes.size(), nullptr);
    return tn_graph_constant(x->graph, nullptr,
                             tn_constant::create(*device, format, bytes.data()).get());
  });
}
