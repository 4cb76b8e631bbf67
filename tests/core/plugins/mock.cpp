// Two pretend GPUs on the CPU plugin's kernels. Their memory cannot be touched from the host, and
// queued work runs only when something waits for it, so a missing order gives a wrong result on
// every run, and not now and then.
#include "tests/core/plugins/mock.h"

#include <dlfcn.h>
#include <tenon/plugin.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace {

using Work = std::function<tn_status()>;

const tn_host* host;
const tn_plugin* cpu;
void* cpu_device;
MockControls controls;
std::recursive_mutex mutex;

// Every function of the table runs in here: alone, and perhaps made to fail.
template <class Body>
tn_status entry(Body body) {
  const std::lock_guard lock(mutex);
  if (controls.calls_until_failure > 0 && --controls.calls_until_failure == 0) {
    return host->fail(TN_OUT_OF_MEMORY, "mock: a planted failure");
  }
  body();
  return TN_OK;
}

template <class T>
T* created(T* object) {
  ++controls.live_objects;
  return object;
}

template <class T>
void destroy(void* object) {
  const std::lock_guard lock(mutex);
  --controls.live_objects;
  delete static_cast<T*>(object);
}

struct Timeline {
  std::deque<Work> work;
  size_t done = 0;
  tn_status failure = TN_OK;
  bool capturing = false;

  size_t end() const { return done + work.size(); }
  void run_to(size_t position) {
    while (done < position) {
      const Work next = std::move(work.front());
      work.pop_front();
      ++done;
      if (const tn_status status = next(); failure == TN_OK) failure = status;
    }
  }
};
using Stream = std::shared_ptr<Timeline>;

struct Event {
  Stream stream;
  size_t position = 0;
  void reach() const {
    if (stream) stream->run_to(position);
  }
};

Timeline& timeline(void* stream) { return **static_cast<Stream*>(stream); }

Timeline& uncaptured(void* stream) {
  if (timeline(stream).capturing) ++controls.misuses;
  return timeline(stream);
}

// Never destroyed, since apps release devices at exit.
auto& recording = *new std::vector<Work>;
auto& kept = *new std::vector<std::pair<tn_release_fn, void*>>;
auto& allocations = *new std::map<char*, uint64_t>;

tn_status enqueue(void* stream, const Work& work) {
  return entry([&] {
    timeline(stream).capturing ? recording.push_back(work) : timeline(stream).work.push_back(work);
  });
}

constexpr uintptr_t device_bit = uintptr_t{1} << 62;

bool on_device(const void* address) {
  return (reinterpret_cast<uintptr_t>(address) & device_bit) != 0;
}

char* real(const void* address) {
  char* plain = reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(address) & ~device_bit);
  if (!on_device(address)) return plain;
  auto after = allocations.upper_bound(plain);
  if (after == allocations.begin() || plain > std::prev(after)->first + std::prev(after)->second)
    ++controls.misuses;
  return plain;
}

void add_memory(tn_plugin& table) {
  table.allocate = [](void*, tn_memory_kind kind, uint64_t bytes, void*, void** out_memory,
                      void** out_address) {
    if (bytes > 1 << 28) return host->fail(TN_OUT_OF_MEMORY, "mock: out of device memory");
    return entry([&] {
      auto* memory = static_cast<char*>(std::aligned_alloc(256, (bytes + 511) / 256 * 256));
      std::memset(memory, 0xff, bytes);
      controls.live_bytes += static_cast<int64_t>(allocations[memory] = bytes);
      *out_memory = memory;
      *out_address = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(memory) |
                                             (kind == TN_MEMORY_DEVICE ? device_bit : 0));
    });
  };
  table.deallocate = [](void*, void* memory, void* stream) {
    const std::lock_guard lock(mutex);
    uncaptured(stream).work.emplace_back([memory] {
      const uint64_t bytes = allocations.extract(static_cast<char*>(memory)).mapped();
      controls.live_bytes -= static_cast<int64_t>(bytes);
      std::memset(memory, 0xff, bytes);
      std::free(memory);
      return TN_OK;
    });
  };
  table.copy = [](void*, tn_copy_kind kind, void* to, const void* from, uint64_t bytes,
                  void* stream) {
    if (on_device(to) != (kind != TN_COPY_TO_HOST) ||
        on_device(from) != (kind != TN_COPY_TO_DEVICE))
      ++controls.misuses;
    return enqueue(stream, [=] {
      std::memcpy(real(to), real(from), bytes);
      return TN_OK;
    });
  };
  table.fill = [](void*, void* to, uint8_t byte, uint64_t bytes, void* stream) {
    return enqueue(stream, [=] {
      std::memset(real(to), byte, bytes);
      return TN_OK;
    });
  };
  table.constant_create = [](void*, tn_type type, uint32_t rank, const int64_t* shape,
                             const void* data, void** out) {
    return entry([&] {
      cpu->constant_create(cpu_device, type, rank, shape, data, out);
      ++controls.constants_created;
      ++controls.live_objects;
    });
  };
  table.constant_read = cpu->constant_read;
  table.constant_destroy = [](void* constant) {
    --controls.live_objects;
    cpu->constant_destroy(constant);
  };
}

void add_streams(tn_plugin& table) {
  table.stream_create = [](void*, void** out) {
    return entry([&] { *out = created(new Stream(std::make_shared<Timeline>())); });
  };
  table.stream_destroy = destroy<Stream>;
  table.stream_wait = [](void* stream) -> tn_status {
    const std::lock_guard lock(mutex);
    ++controls.waits;
    uncaptured(stream).run_to(timeline(stream).end());
    const tn_status failure = std::exchange(timeline(stream).failure, TN_OK);
    return failure == TN_OK ? entry([] {}) : host->fail(failure, "mock: queued work failed");
  };
  table.stream_wait_event = [](void* stream, void* event) {
    return entry([&] {
      uncaptured(stream).work.emplace_back([point = *static_cast<Event*>(event)] {
        point.reach();
        return TN_OK;
      });
    });
  };
  table.event_create = [](void*, uint32_t, void** out) {
    return entry([&] { *out = created(new Event); });
  };
  table.event_destroy = destroy<Event>;
  table.event_record = [](void* event, void* stream) {
    return entry([&] {
      ++controls.events_recorded;
      *static_cast<Event*>(event) = {*static_cast<Stream*>(stream), uncaptured(stream).end()};
    });
  };
  table.event_wait = [](void* event) -> tn_status {
    const std::lock_guard lock(mutex);
    static_cast<Event*>(event)->reach();
    return entry([] {});
  };
  table.event_query = [](void* object, int32_t* out) {
    const Event& event = *static_cast<Event*>(object);
    return entry([&] { *out = !event.stream || event.stream->done >= event.position; });
  };
  table.event_elapsed = [](void*, void*, double* out) { return entry([&] { *out = 0.25; }); };
  table.stream_capturing = [](void* stream) -> int32_t { return timeline(stream).capturing; };
  table.stream_keep = [](void*, tn_release_fn release, void* owner) {
    return entry([&] { kept.emplace_back(release, owner); });
  };
}

struct Plan {
  std::shared_ptr<void> compiled;
  uint32_t slots, symbols, dims;
};

void add_plans(tn_plugin& table) {
  table.supports = [](void*, const tn_node* node) {
    if (node->op == controls.refused_op) return host->fail(TN_UNSUPPORTED, "it is told to refuse");
    const tn_status status = entry([] {});
    return status != TN_OK ? status : cpu->supports(cpu_device, node);
  };
  table.plan_create = [](void*, const tn_part* part, void** out, uint64_t* arena_bytes) {
    void* compiled = nullptr;
    tn_status status = entry([] {});
    if (status == TN_OK) status = cpu->plan_create(cpu_device, part, &compiled, arena_bytes);
    if (status != TN_OK) return status;
    *out = created(new Plan{
        {compiled, cpu->plan_destroy}, part->slot_count, part->symbol_count, part->dim_count});
    return status;
  };
  table.plan_run = [](void* object, const tn_run* run, void* stream) {
    const Plan& plan = *static_cast<Plan*>(object);
    return enqueue(stream,
                   [compiled = std::weak_ptr(plan.compiled), arena = run->arena,
                    addresses = std::vector(run->addresses, run->addresses + plan.slots),
                    symbols = std::vector(run->symbols, run->symbols + plan.symbols),
                    dims = std::vector(run->dims, run->dims + plan.dims)]() -> tn_status {
                     if (compiled.expired()) return ++controls.misuses, TN_OK;
                     std::vector<void*> plain = addresses;
                     for (void*& address : plain) address = real(address);
                     const tn_run now{sizeof now,     0,           plain.data(),
                                      symbols.data(), dims.data(), real(arena)};
                     return cpu->plan_run(compiled.lock().get(), &now, nullptr);
                   });
  };
  table.plan_destroy = destroy<Plan>;
}

template <bool capturing>
void set_capturing(tn_stream* stream) {
  void* object = nullptr;
  host->stream_object("mock", stream, &object);
  timeline(object).capturing = capturing;
}

tn_plugin make_table() {
  void* open = dlsym(dlopen(CPU_PLUGIN, RTLD_NOW), "tn_plugin_open");
  reinterpret_cast<decltype(&tn_plugin_open)>(open)(host, &cpu);
  uint32_t count = 0;
  cpu->device_count(cpu->backend, &count);
  cpu->device_open(cpu->backend, 0, "threads=1", &cpu_device);

  controls.begin_capture = set_capturing<true>;
  controls.end_capture = set_capturing<false>;
  controls.replay = [] {
    for (const Work& work : recording) work();
  };
  controls.drop_recording = [] {
    recording.clear();
    for (const auto& [release, owner] : std::exchange(kept, {})) release(owner);
  };

  tn_plugin table{sizeof table, TN_ABI_VERSION, "mock", "1"};
  table.close = [](void*) {};
  table.device_count = [](void*, uint32_t* out) { return entry([&] { *out = 2; }); };
  table.device_describe = [](void*, uint32_t, tn_device_info* info) {
    return entry(
        [&] { *info = {.size = info->size, .kind = TN_DEVICE_GPU, .name = "Mock", .rank = 50}; });
  };
  table.device_open = [](void*, uint32_t, const char*, void** out) {
    return entry([&] { *out = created(new int); });
  };
  table.device_close = destroy<int>;
  table.extension = [](void*, const char* name) -> const void* {
    return std::strcmp(name, "mock.controls.1") == 0 ? &controls : nullptr;
  };
  add_memory(table);
  add_streams(table);
  add_plans(table);
  return table;
}

}  // namespace

tn_status tn_plugin_open(const tn_host* core, const tn_plugin** out_plugin) {
  host = core;
  static const tn_plugin table = make_table();
  *out_plugin = &table;
  return TN_OK;
}
