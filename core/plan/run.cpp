// One run of a plan. With tensors that can be used in place, nothing here allocates.
#include "core/plan/plan.h"

using namespace tenon;
using namespace tenon::core;

namespace {

constexpr auto starts_before = [](const auto& a, const auto& b) {
  return a.space != b.space ? std::less<>()(a.space, b.space) : a.begin < b.begin;
};

}  // namespace

void tn_plan::prepare_runs() {
  bound_ = signature.prepare();
  ranges_.reserve(signature.ports.size());
  arena_memory_.resize(devices.size());
  places_.resize(partition.cells.size());
  stand_ins_.resize(partition.cells.size());
  for (const Part& part : partition.parts)
    addresses_.resize(std::max(addresses_.size(), part.slots.size()));
  for (uint32_t index = 0; index < partition.cells.size(); ++index) {
    const Cell& cell = partition.cells[index];
    if (cell.kind != Cell::state) {
      changing_cells_.push_back(index);
      continue;
    }
    const Place place = places_[index] = cell.tensor->place();
    if (cell.bytes > 0)
      state_ranges_.push_back(
          {place.space(), place.address, place.address + cell.bytes, cell.written, nullptr});
  }
  std::ranges::sort(state_ranges_, starts_before);
}

// Nothing that a run writes may overlap anything else that it uses. Strided tensors are exempt,
// since they are copied before and after the parts run.
void tn_plan::check_bindings() {
  const auto check_apart = [](const Range& a, const Range& b) {
    if (a.space != b.space || a.end <= b.begin || b.end <= a.begin || !(a.written || b.written))
      return;
    fail(TN_INVALID_ARGUMENT, "the tensor for '", *a.port, "' overlaps ",
         b.port != nullptr ? "the one for '" + *b.port + "'" : "the plan's state",
         ", and the run writes one of them");
  };
  ranges_.clear();
  for (size_t index = 0; index < signature.ports.size(); ++index) {
    const Port& port = signature.ports[index];
    const tn_tensor& tensor = *bound_.tensors[index];
    tensor.buffer->device->check_usable();
    if (port.output) tensor.buffer->check_writable();
    if (!tensor.contiguous || tensor.extent.bytes == 0) continue;
    const Range range{tensor.place().space(), tensor.address, tensor.address + tensor.extent.bytes,
                      port.output, &port.name};
    ranges_.push_back(range);

    auto state = std::ranges::upper_bound(state_ranges_, range, starts_before);
    if (state != state_ranges_.begin()) check_apart(range, *(state - 1));
    for (; state != state_ranges_.end() && state->space == range.space && state->begin < range.end;
         ++state) {
      check_apart(range, *state);
    }
  }
  // In order of address, a range need only be compared with those that reach furthest so far.
  std::ranges::sort(ranges_, starts_before);
  const Range* furthest[2] = {};
  for (const Range& range : ranges_) {
    for (const Range* earlier : furthest) {
      if (earlier != nullptr) check_apart(range, *earlier);
    }
    const Range*& record = furthest[range.written ? 1 : 0];
    if (record == nullptr || record->space != range.space || record->end < range.end)
      record = &range;
  }
}

void tn_plan::locate_cells(Relay& relay) {
  for (size_t device = 0; device < devices.size(); ++device) {
    arena_memory_[device] = &arena_->memory(relay, *devices[device], arena_bytes[device]);
    relay.hold(*arena_memory_[device]);
  }
  for (const uint32_t index : changing_cells_) {
    const Cell& cell = partition.cells[index];
    if (cell.kind == Cell::exchange) {
      places_[index] = start_of(*arena_memory_[cell.device]) + cell.offset;
      continue;
    }
    tn_device& device = *devices[cell.device];
    tn_tensor& tensor = *bound_.tensors[cell.port_index];
    if (tensor.contiguous && tensor.aligned() && tensor.buffer->reachable_from(device)) {
      places_[index] = tensor.place();
      relay.use(tensor.buffer.get(), relay.stream_of(device));
      continue;
    }
    const uint64_t bytes = tensor.extent.bytes;
    places_[index] = start_of(grow(relay, stand_ins_[index], device, bytes));
    relay.hold(*stand_ins_[index]);
    if (!signature.ports[cell.port_index].output)
      read_tensor(relay, tensor, 0, places_[index], bytes);
  }
}

void tn_plan::run_part(Relay& relay, const Part& part, double* seconds) {
  for (const Copy& copy : part.copies) {
    int64_t elements = 1;
    for (uint32_t axis = 0; axis < copy.node->rank; ++axis)
      elements *= signature.value(copy.node->shape[axis], bound_);
    copy_bytes(relay, places_[copy.to], places_[copy.from], bytes_of(copy.node->type, elements));
  }
  for (size_t slot = 0; slot < part.slots.size(); ++slot)
    addresses_[slot] = places_[part.slots[slot]].address;
  const tn_run arguments{sizeof arguments,   0,
                         addresses_.data(),  bound_.symbols.data(),
                         bound_.dims.data(), arena_memory_[part.device]->address};
  tn_device& device = *devices[part.device];
  void* stream = relay.to(device).object;
  if (seconds == nullptr) {
    call(device.plugin.plan_run, *part.compiled, &arguments, stream);
  } else {
    call(device.plugin.plan_profile, *part.compiled, &arguments, stream, seconds);
  }
}

void tn_plan::deliver_outputs(Relay& relay) {
  for (const uint32_t index : changing_cells_) {
    if (!stand_ins_[index] || places_[index].buffer != stand_ins_[index].get()) continue;
    const uint32_t port = partition.cells[index].port_index;
    tn_tensor& tensor = *bound_.tensors[port];
    if (signature.ports[port].output)
      write_tensor(relay, tensor, 0, places_[index], tensor.extent.bytes);
  }
}

void tn_plan::run(Relay& relay, std::span<const tn_binding> bindings,
                  std::span<std::vector<double>> seconds) {
  for (const Ref<tn_device>& device : devices) device->check_usable();
  const std::lock_guard lock(arena_->mutex);
  signature.bind(bindings, true, bound_);
  check_bindings();

  relay.hold(*this);
  relay.follow(arena_->last_run);
  try {
    locate_cells(relay);
    for (size_t i = 0; i < partition.parts.size(); ++i)
      run_part(relay, partition.parts[i], seconds.empty() ? nullptr : seconds[i].data());
    deliver_outputs(relay);
    relay.mark(arena_->last_run);
    relay.mark(last_run_);
  } catch (...) {
    relay.drain();  // the arena's next user must not meet what was queued
    throw;
  }
}
