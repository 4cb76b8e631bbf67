#include "core/plan/plan.h"

#include "core/plan/placement.h"

using namespace tenon;
using namespace tenon::core;

namespace {

void check_plan_devices(std::span<tn_device* const> devices) {
  if (devices.empty() || devices.size() > max_plan_devices) {
    fail(TN_INVALID_ARGUMENT, "a plan takes from 1 to ", max_plan_devices, " devices, not ",
         devices.size());
  }
  for (tn_device* device : devices) {
    given(device, "a device").check_usable();
    if (!device->hardware.cannot_plan.empty()) {
      fail(TN_UNAVAILABLE, device->id(), " cannot run plans: ", device->hardware.cannot_plan);
    }
  }
}

void run_plan(tn_plan& plan, const tn_binding* bindings, uint32_t count, tn_stream* stream) {
  Relay relay(*plan.devices[0], stream);
  plan.run(relay, given_array(bindings, count, "bindings"));
  relay.finish();
}

}  // namespace

Ref<tn_plan> tn_plan::create(const tn_graph& graph, std::span<tn_device* const> devices,
                             const tn_plan_options& options) {
  graph.check();
  check_plan_devices(devices);
  check_flags(options.flags, TN_PLAN_NO_FUSION);

  const std::vector<const tn_value*> live = live_values(graph);
  Ref<tn_plan> plan = make<tn_plan>(graph, live);
  for (tn_device* device : devices) plan->devices.emplace_back(device);
  plan->arena_ = options.arena != nullptr ? Ref<tn_arena>(options.arena) : make<tn_arena>();
  const std::vector<int> placement = place_values(graph, live, plan->signature, devices);
  plan->partition = core::partition(live, placement, plan->signature, devices);
  plan->compile(options.flags);
  plan->arena_bytes = lay_out_arenas(plan->partition, devices.size());
  plan->prepare_runs();
  return plan;
}

void tn_plan::compile(uint32_t flags) {
  const DimTable dims(signature);
  for (Part& part : partition.parts) {
    const tn_part description{
        .size = sizeof(tn_part),
        .flags = flags,
        .nodes = part.list.nodes().data(),
        .node_count = static_cast<uint32_t>(part.list.nodes().size()),
        .slot_count = static_cast<uint32_t>(part.slots.size()),
        .symbol_count = static_cast<uint32_t>(signature.symbols.bounds.size()),
        .dim_count = static_cast<uint32_t>(signature.sizes.size()),
        .symbol_bounds = signature.symbols.bounds.data(),
        .dims = dims.data()};
    const tn_device& device = *devices[part.device];
    void* compiled = nullptr;
    call(device.plugin.plan_create, device.object, &description, &compiled, &part.arena_bytes);
    part.compiled = compiled;
  }
}

void tn_plan::dispose(void* object) {
  auto* plan = static_cast<tn_plan*>(object);
  Queue* queue = plan->last_run_.pending();
  if (queue == nullptr || !queue->postpone(dispose, plan)) delete plan;
}

// The wait covers the constants, the state and the arena too, none of which track their users.
tn_plan::~tn_plan() {
  if (Queue* queue = last_run_.pending()) queue->drain();
  for (const Part& part : partition.parts) {
    const tn_device& device = *devices[part.device];
    if (part.compiled && !device.origin.inherited()) device.plugin.plan_destroy(*part.compiled);
  }
}

Ref<tn_tensor> tn_plan::tensor_for(const Cell& output, const Bound& bound) const {
  const Port& port = signature.ports[output.port_index];
  std::vector<int64_t> shape;
  for (const tn_dim dim : port.dims) shape.push_back(signature.value(dim, bound));
  return tn_tensor::create(*devices[output.device], {port.type, shape});
}

Ref<tn_tensor> tn_plan::create_output(const char* name,
                                      std::span<const tn_binding> bindings) const {
  const uint32_t index = signature.port(name);
  if (!signature.ports[index].output) fail(TN_INVALID_ARGUMENT, "'", name, "' is an input");
  Bound bound = signature.prepare();
  signature.bind(bindings, false, bound);
  const auto cell = std::ranges::find_if(partition.cells, [&](const Cell& one) {
    return one.kind == Cell::port && one.port_index == index;
  });
  return tensor_for(*cell, bound);
}

std::vector<Ref<tn_tensor>> tn_plan::create_outputs(std::span<const tn_binding> bindings) const {
  Bound bound = signature.prepare();
  signature.bind(bindings, false, bound);
  std::vector<Ref<tn_tensor>> tensors(signature.outputs.size());
  for (const Cell& cell : partition.cells) {
    if (cell.kind != Cell::port || !signature.ports[cell.port_index].output ||
        bound.tensors[cell.port_index] != nullptr)
      continue;
    const auto output = std::ranges::lower_bound(signature.outputs, cell.port_index);
    tensors[output - signature.outputs.begin()] = tensor_for(cell, bound);
  }
  return tensors;
}

TN_DEFINE_OWNERSHIP(plan)

tn_status tn_plan_create(const tn_graph* graph, tn_device* const* devices, uint32_t count,
                         const tn_plan_options* options, tn_plan** out_plan) {
  return api([&] {
    tn_plan*& out = TN_GIVEN(out_plan);
    out = tn_plan::create(TN_GIVEN(graph), given_array(devices, count, "devices"),
                          read_request(options, "options"))
              .detach();
  });
}

tn_status tn_plan_run(tn_plan* plan, const tn_binding* bindings, uint32_t count,
                      tn_stream* stream) {
  return api([&] { run_plan(TN_GIVEN(plan), bindings, count, stream); });
}

const char* tn_plan_output_name(const tn_plan* plan, uint32_t index) {
  if (plan == nullptr || index >= plan->signature.outputs.size()) return nullptr;
  return plan->signature.ports[plan->signature.outputs[index]].name.c_str();
}

tn_status tn_plan_create_output(const tn_plan* plan, const char* name, const tn_binding* bindings,
                                uint32_t count, tn_tensor** out_tensor) {
  return api([&] {
    tn_tensor*& out = TN_GIVEN(out_tensor);
    out = TN_GIVEN(plan)
              .create_output(given_text(name, "name"), given_array(bindings, count, "bindings"))
              .detach();
  });
}

tn_status tn_plan_create_outputs(const tn_plan* plan, const tn_binding* bindings, uint32_t count,
                                 tn_tensor** out_tensors) {
  return api([&] {
    const std::span<tn_tensor*> out =
        given_array(out_tensors, TN_GIVEN(plan).signature.outputs.size(), "out_tensors");
    auto tensors = plan->create_outputs(given_array(bindings, count, "bindings"));
    for (size_t i = 0; i < out.size(); ++i) out[i] = tensors[i].detach();
  });
}

tn_status tn_plan_describe(const tn_plan* plan, const tn_device* device, tn_plan_info* out_info) {
  return api([&] { write_reply(out_info, TN_GIVEN(plan).describe(device), "out_info"); });
}

tn_status tn_plan_explain(tn_plan* plan, tn_explain_format format, const char** out_text) {
  return api([&] { TN_GIVEN(out_text) = TN_GIVEN(plan).explain(format).c_str(); });
}

tn_status tn_plan_profile(tn_plan* plan, const tn_binding* bindings, uint32_t count,
                          tn_profile_fn report, void* user) {
  return api([&] {
    TN_GIVEN(plan).profile(given_array(bindings, count, "bindings"), TN_GIVEN(report), user);
  });
}

tn_status tn_graph_compute(const tn_graph* graph, tn_device* device, const tn_binding* bindings,
                           uint32_t count) {
  return api([&] {
    run_plan(*tn_plan::create(TN_GIVEN(graph), {&device, 1}, {}), bindings, count, nullptr);
  });
}
