// The plugin's table: each entry hands its call to a Device, a Stream or an Event.
#include <tenon/plugin.h>

#include <deque>

#include "plugins/cuda/api/handle.h"
#include "plugins/cuda/compiler/compile.h"
#include "plugins/cuda/device/event.h"
#include "plugins/cuda/device/memory.h"
#include "plugins/cuda/plan/entry.h"

namespace tenon::cuda {
namespace {

using sdk::guarded;

constexpr int oldest_capability = 75;

struct Backend {
  tn_plugin table{};
  std::mutex mutex;
  std::deque<std::string> texts;  // those that device_describe has pointed to
};

struct Allocation {
  std::shared_ptr<MemoryResource> resource;
  void* address;
  uint64_t bytes;
};

Device& as_device(void* device) { return *static_cast<Device*>(device); }
Stream& as_stream(void* stream) { return *static_cast<Stream*>(stream); }
Event& as_event(void* event) { return *static_cast<Event*>(event); }

std::string why_no_plans(const Gpu& gpu) {
  if (gpu.capability >= oldest_capability) return why_no_compiler(gpu.capability);
  return cat("plans need a GPU of sm_", oldest_capability, " or later, and this is ", gpu.arch());
}

void fill_device_functions(tn_plugin& table) {
  table.device_count = [](void*, uint32_t* out_count) {
    return guarded([&] {
      int count = 0;
      TN_CU(DeviceGetCount, &count);
      if (count == 0) fail(TN_UNAVAILABLE, "the NVIDIA driver finds no GPU");
      *out_count = count;
    });
  };
  table.device_describe = [](void* object, uint32_t index, tn_device_info* out_info) {
    return guarded([&] {
      Backend& backend = *static_cast<Backend*>(object);
      const Gpu gpu(index);
      const std::lock_guard lock(backend.mutex);
      out_info->kind = TN_DEVICE_GPU;
      out_info->name = backend.texts.emplace_back(gpu.name).c_str();
      out_info->cannot_plan = backend.texts.emplace_back(why_no_plans(gpu)).c_str();
      out_info->memory_bytes = gpu.memory_bytes;
      out_info->rank = 100;
    });
  };
  table.device_open = [](void*, uint32_t index, const char* options, void** out_device) {
    return guarded([&] { *out_device = new Device(static_cast<int>(index), options); });
  };
  table.device_close = [](void* device) { delete &as_device(device); };
  table.device_property = [](void* object, const char* name, int64_t* out_value) {
    return guarded([&] {
      const Device& device = as_device(object);
      *out_value = name == std::string_view("free_bytes")
                       ? static_cast<int64_t>(free_bytes(device.context()))
                       : device.gpu().attribute(name);
    });
  };
}

void fill_memory_functions(tn_plugin& table) {
  table.allocate = [](void* device, tn_memory_kind kind, uint64_t bytes, void* stream,
                      void** out_memory, void** out_address) {
    return guarded([&] {
      if (kind != TN_MEMORY_DEVICE && kind != TN_MEMORY_PINNED) {
        fail(TN_UNSUPPORTED, "cuda: unknown kind of memory ", kind);
      }
      auto allocation = std::make_unique<Allocation>(
          Allocation{kind == TN_MEMORY_PINNED ? pinned_memory(as_device(device), 0)
                                              : as_device(device).memory(),
                     nullptr, bytes});
      allocation->address = allocation->resource->allocate(bytes, as_stream(stream));
      *out_address = allocation->address;
      *out_memory = allocation.release();
    });
  };
  table.deallocate = [](void*, void* memory, void* stream) {
    const std::unique_ptr<Allocation> allocation(static_cast<Allocation*>(memory));
    guard(drop_failure, [&] {
      allocation->resource->deallocate(allocation->address, allocation->bytes, as_stream(stream));
    });
  };
  table.copy = [](void*, tn_copy_kind kind, void* to, const void* from, uint64_t bytes,
                  void* stream) {
    return guarded([&] { as_stream(stream).copy(kind, to, from, bytes); });
  };
  table.fill = [](void*, void* to, uint8_t byte, uint64_t bytes, void* stream) {
    return guarded([&] { as_stream(stream).fill(to, byte, bytes); });
  };
}

void fill_stream_functions(tn_plugin& table) {
  table.stream_create = [](void* device, void** out_stream) {
    return guarded([&] {
      auto stream = std::make_unique<Stream>(as_device(device));
      stream->publish();
      *out_stream = stream.release();
    });
  };
  table.stream_destroy = [](void* stream) { delete &as_stream(stream); };
  table.stream_wait = [](void* stream) { return guarded([&] { as_stream(stream).wait(); }); };
  table.stream_wait_event = [](void* stream, void* event) {
    return guarded([&] { as_event(event).hold(as_stream(stream)); });
  };
  table.stream_capturing = [](void* stream) { return as_stream(stream).capturing() ? 1 : 0; };
  table.stream_keep = [](void* stream, tn_release_fn release, void* owner) {
    return guarded([&] {
      const auto loan = std::make_shared<api::Loan>();
      const std::shared_ptr<Captured> captured = as_stream(stream).captured();
      captured->keep(loan);
      loan->begin(release, owner);
    });
  };
  table.event_create = [](void* device, uint32_t flags, void** out_event) {
    return guarded([&] { *out_event = new Event(as_device(device), driver_event_flags(flags)); });
  };
  table.event_destroy = [](void* event) { delete &as_event(event); };
  table.event_record = [](void* event, void* stream) {
    return guarded([&] { as_event(event).record(as_stream(stream)); });
  };
  table.event_wait = [](void* event) { return guarded([&] { as_event(event).wait(); }); };
  table.event_query = [](void* event, int32_t* out_reached) {
    return guarded([&] { *out_reached = as_event(event).reached() ? 1 : 0; });
  };
  table.event_elapsed = [](void* start, void* end, double* out_seconds) {
    return guarded([&] { *out_seconds = as_event(end).seconds_since(as_event(start)); });
  };
}

}  // namespace
}  // namespace tenon::cuda

tn_status tn_plugin_open(const tn_host* host, const tn_plugin** out_plugin) {
  using namespace tenon::cuda;
  if (const tn_status status = tenon::sdk::accept_host(host); status != TN_OK) return status;
  return guarded([&] {
    auto* backend = new Backend;
    tn_plugin& table = backend->table;
    table = {sizeof table, TN_ABI_VERSION, "cuda", TENON_VERSION, backend};
    table.close = [](void* object) { delete static_cast<Backend*>(object); };
    table.extension = [](void*, const char* name) -> const void* {
      return name == std::string_view(TN_CUDA_EXTENSION) ? &api::table : nullptr;
    };
    fill_device_functions(table);
    fill_memory_functions(table);
    fill_stream_functions(table);
    fill_plan_functions(table);
    *out_plugin = &table;
  });
}
