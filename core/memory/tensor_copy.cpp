// Reading, writing and copying tensors with any strides. The core has no kernels, so in a device's
// memory a small plan does the striding.
#include <tenon/ops.h>

#include <memory>

#include "core/plan/plan.h"

namespace tenon::core {
namespace {

enum Direction { out_of_tensor, into_tensor };

void stride_on_host(const tn_tensor& tensor, Direction direction, uint64_t offset, char* dense,
                    uint64_t bytes) {
  // A run is the trailing axes that are contiguous, or else one element.
  const int64_t width = type_info(tensor.type).block_bytes;
  uint32_t outer = tensor.rank;
  int64_t run = width;
  while (outer > 0 && (tensor.sizes[outer - 1] == 1 || tensor.strides[outer - 1] == run / width)) {
    run *= tensor.sizes[--outer];
  }
  std::array<int64_t, TN_MAX_RANK> index{};
  int64_t position = 0;
  uint64_t runs = offset / run;
  for (uint32_t axis = outer; axis-- > 0; runs /= tensor.sizes[axis]) {
    index[axis] = static_cast<int64_t>(runs % tensor.sizes[axis]);
    position += index[axis] * tensor.strides[axis];
  }
  for (uint64_t skip = offset % run; bytes > 0; skip = 0) {
    const uint64_t count = std::min(bytes, run - skip);
    char* strided = tensor.address + position * width + skip;
    std::memmove(direction == into_tensor ? strided : dense,
                 direction == into_tensor ? dense : strided, count);
    dense += count;
    bytes -= count;
    for (uint32_t axis = outer; axis-- > 0; index[axis] = 0) {
      if (++index[axis] < tensor.sizes[axis]) {
        position += tensor.strides[axis];
        break;
      }
      position -= (tensor.sizes[axis] - 1) * tensor.strides[axis];
    }
  }
}

// A plan that sees the memory under the tensor as flat state, and its dense form as "dense".
tn_plan* create_striding_plan(const tn_tensor& tensor, Direction direction) {
  const int64_t width = type_info(tensor.type).block_bytes;
  auto [lowest, highest] = reach(tensor);
  // State must be aligned. The elements that this adds in front are never touched.
  lowest -= static_cast<int64_t>(reinterpret_cast<uintptr_t>(tensor.address + lowest * width) %
                                 binding_alignment) /
            width;
  const int64_t count = highest - lowest + 1;
  // The tensor keeps the memory, and its own flag says whether it may be written.
  const Ref<tn_buffer> alias =
      make<tn_buffer>(*tensor.buffer->device, count * width, tensor.buffer->on_host);
  alias->address = tensor.address + lowest * width;
  const auto flat = make<tn_tensor>(Format(tensor.type, {&count, 1}), start_of(*alias));

  const Ref<tn_graph> graph = make<tn_graph>();
  tn_value* memory = tn_graph_state(graph.get(), nullptr, flat.get());
  const int64_t* shape = tensor.sizes.data();
  if (direction == into_tensor) {
    tn_value* dense = tn_graph_input(graph.get(), "dense", tensor.type, tensor.rank, shape);
    tn_assign_view(memory, dense, tensor.strides.data(), -lowest);
  } else {
    tn_graph_output(graph.get(), "dense",
                    tn_view(memory, tensor.rank, shape, tensor.strides.data(), -lowest));
  }
  tn_device* device = tensor.buffer->device.get();
  return tn_plan::create(*graph, {&device, 1}, {}).detach();
}

void stride_on_device(Relay& relay, tn_tensor& tensor, Direction direction, Place dense) {
  std::unique_lock lock(tensor.helper_mutex);
  tn_plan*& plan = tensor.helpers[direction];
  if (plan == nullptr) plan = create_striding_plan(tensor, direction);
  lock.unlock();
  const auto bound = make<tn_tensor>(Format(tensor.type, tensor.shape()), dense);
  const tn_binding binding{"dense", bound.get(), 0};
  relay.use(tensor.buffer.get(), relay.stream_of(*tensor.buffer->device));
  plan->run(relay, {&binding, 1});
}

// Writing through strides that meet would leave the result to chance.
void check_distinct_elements(const tn_tensor& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.sizes[axis] > 1)
      axes.emplace_back(std::abs(tensor.strides[axis]), tensor.sizes[axis]);
  }
  std::ranges::sort(axes);
  int64_t covered = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= covered) {
      fail(TN_INVALID_ARGUMENT, "cannot write to ", tensor.text(),
           ", whose strides make it overlap itself");
    }
    covered += stride * (size - 1);
  }
}

void copy_strided(Relay& relay, tn_tensor& tensor, Direction direction, uint64_t offset,
                  Place dense, uint64_t bytes) {
  tn_device& device = *tensor.buffer->device;
  const bool by_host = device.host_memory();
  const bool whole = bytes == tensor.extent.bytes;
  const auto stride = [&](Direction way, Place place) {
    if (!by_host) return stride_on_device(relay, tensor, way, place);
    relay.to_host();
    stride_on_host(tensor, way, offset, place.address, bytes);
  };
  if (by_host ? dense.on_host() : whole && dense.buffer != nullptr) return stride(direction, dense);

  // The host strides over any range, and a plan only over the whole.
  const Place scratch = start_of(relay.scratch(device, by_host ? bytes : tensor.extent.bytes));
  const Place range = by_host ? scratch : scratch + offset;
  if (direction == out_of_tensor || !(by_host || whole)) stride(out_of_tensor, scratch);
  if (direction == out_of_tensor) return copy_bytes(relay, dense, range, bytes);
  copy_bytes(relay, range, dense, bytes);
  stride(into_tensor, scratch);
}

void check_tensor_range(const tn_tensor& tensor, uint64_t offset, uint64_t bytes) {
  if (offset > tensor.extent.bytes || bytes > tensor.extent.bytes - offset) {
    fail(TN_INVALID_ARGUMENT, bytes, " bytes at offset ", offset, " do not fit in ", tensor.text(),
         ", which has ", tensor.extent.bytes);
  }
}

}  // namespace

void read_tensor(Relay& relay, tn_tensor& tensor, uint64_t offset, Place to, uint64_t bytes) {
  if (tensor.contiguous || bytes == 0) return copy_bytes(relay, to, tensor.place() + offset, bytes);
  copy_strided(relay, tensor, out_of_tensor, offset, to, bytes);
}

void write_tensor(Relay& relay, tn_tensor& tensor, uint64_t offset, Place from, uint64_t bytes) {
  if (tensor.contiguous || bytes == 0)
    return copy_bytes(relay, tensor.place() + offset, from, bytes);
  tensor.buffer->check_writable();
  check_distinct_elements(tensor);
  copy_strided(relay, tensor, into_tensor, offset, from, bytes);
}

}  // namespace tenon::core

using namespace tenon;
using namespace tenon::core;

tn_status tn_tensor_write(tn_tensor* tensor, uint64_t offset, const void* data, uint64_t bytes,
                          tn_stream* stream) {
  return api([&] {
    check_tensor_range(TN_GIVEN(tensor), offset, bytes);
    Relay relay(*tensor->buffer->device, stream);
    write_tensor(relay, *tensor, offset, host_place(data, bytes), bytes);
    relay.finish();
  });
}

tn_status tn_tensor_read(tn_tensor* tensor, uint64_t offset, void* data, uint64_t bytes,
                         tn_stream* stream) {
  return api([&] {
    check_tensor_range(TN_GIVEN(tensor), offset, bytes);
    Relay relay(*tensor->buffer->device, stream);
    read_tensor(relay, *tensor, offset, host_place(data, bytes), bytes);
    relay.finish();
  });
}

tn_status tn_tensor_copy(tn_tensor* to, tn_tensor* from, tn_stream* stream) {
  return api([&] {
    TN_GIVEN(to).buffer->device->check_usable();
    TN_GIVEN(from).buffer->device->check_usable();
    if (to->type != from->type || !std::ranges::equal(to->shape(), from->shape())) {
      fail(TN_INVALID_ARGUMENT, "cannot copy ", from->text(), " to ", to->text(),
           "; to convert, use a graph");
    }
    const uint64_t bytes = to->extent.bytes;
    Relay relay(copying_device(*to->buffer, *from->buffer, stream), stream);
    Place source = from->place();
    // Two views of one memory, such as a matrix and its transpose, need a copy between them.
    const bool may_meet = to->contiguous ? overlap(to->place(), source, bytes)
                                         : to->place().space() == source.space();
    if (!from->contiguous || may_meet) {
      source = start_of(relay.scratch(*from->buffer->device, bytes));
      read_tensor(relay, *from, 0, source, bytes);
    }
    write_tensor(relay, *to, 0, source, bytes);
    relay.finish();
  });
}
