#include "core/memory/buffer.h"

#include <cstdlib>

#include "core/memory/transfer.h"

using namespace tenon;
using namespace tenon::core;

Ref<tn_buffer> tn_buffer::create(tn_device& device, uint64_t bytes, tn_stream* stream,
                                 tn_memory_kind kind) {
  tn_stream& on = stream_on(device, stream);
  if (kind != TN_MEMORY_DEVICE && kind != TN_MEMORY_PINNED) {
    fail(TN_UNSUPPORTED, "memory kind ", kind, " is unknown to this version of Tenon");
  }
  const uint64_t padded = add_aligned(0, bytes);
  Ref<tn_buffer> buffer = make<tn_buffer>(device, bytes, kind == TN_MEMORY_PINNED);
  if (bytes == 0) return buffer;

  void* address = nullptr;
  if (device.plugin.allocate == nullptr) {
    address = std::aligned_alloc(allocation_alignment, padded);
    if (address == nullptr)
      fail(TN_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes on ", device.id());
    buffer->give_back = std::free;
    buffer->lender = address;
  } else {
    void* memory = nullptr;
    call(device.plugin.allocate, device.object, kind, bytes, on.object, &memory, &address);
    buffer->memory_ = memory;
    if (stream != nullptr) {
      buffer->use_on(on);
    } else if (on.queue) {
      on.queue->drain();
    }
  }
  buffer->address = static_cast<char*>(address);
  return buffer;
}

void tn_buffer::precede(tn_stream& stream) {
  for (const Ref<Queue>& queue : users_.list()) {
    if (queue.get() != stream.queue.get()) queue->precede(stream.device.plugin, stream.object);
  }
}

void tn_buffer::dispose(void* object) {
  auto* buffer = static_cast<tn_buffer*>(object);
  if (!buffer->users_.any([&](Queue& queue) { return queue.postpone(dispose, buffer); }))
    delete buffer;
}

tn_buffer::~tn_buffer() {
  if (memory_ && !device->origin.inherited()) deallocate_in_order();
  if (memory_) return;
  users_.each([](Queue& queue) { queue.drain(); });
  if (give_back != nullptr) give_back(lender);
}

// Frees on the last stream that used the buffer, behind the work of any others.
void tn_buffer::deallocate_in_order() {
  const tn_plugin& plugin = device->plugin;
  const auto deallocate_on = [&](const Queue* last, void* stream) {
    users_.each([&](Queue& queue) {
      if (&queue != last) queue.precede(plugin, stream);
    });
    plugin.deallocate(device->object, *memory_, stream);
  };
  const bool done = users_.any([&](Queue& queue) {
    return queue.of(plugin, device->object) &&
           queue.if_open([&](void* stream) { deallocate_on(&queue, stream); });
  });
  if (!done) deallocate_on(device->stream.queue.get(), device->stream.object);
}

void tn_buffer::check_range(uint64_t offset, uint64_t count) const {
  if (offset > bytes || count > bytes - offset) {
    fail(TN_INVALID_ARGUMENT, count, " bytes at offset ", offset, " do not fit in a buffer of ",
         bytes);
  }
}

namespace {

Place checked_place(tn_buffer& buffer, uint64_t offset, uint64_t bytes) {
  buffer.device->check_usable();
  buffer.check_range(offset, bytes);
  return {&buffer, buffer.address + offset};
}

}  // namespace

TN_DEFINE_OWNERSHIP(buffer)

tn_status tn_buffer_create(tn_device* device, tn_memory_kind kind, uint64_t bytes,
                           tn_stream* stream, tn_buffer** out_buffer) {
  return api([&] {
    tn_buffer*& out = TN_GIVEN(out_buffer);
    out = tn_buffer::create(TN_GIVEN(device), bytes, stream, kind).detach();
  });
}

tn_status tn_buffer_wrap(tn_device* device, void* address, uint64_t bytes, uint32_t flags,
                         tn_release_fn release, void* owner, tn_buffer** out_buffer) {
  return api([&] {
    tn_buffer*& out = TN_GIVEN(out_buffer);
    TN_GIVEN(device).check_usable();
    check_flags(flags, TN_BUFFER_READ_ONLY);
    if (address == nullptr && bytes > 0) fail(TN_INVALID_ARGUMENT, "address is NULL");
    if (bytes > INT64_MAX || bytes > UINTPTR_MAX - reinterpret_cast<uintptr_t>(address)) {
      fail(TN_INVALID_ARGUMENT, "a size of ", bytes, " bytes overflows the address space");
    }
    out = new tn_buffer(*device, bytes, false);
    out->address = static_cast<char*>(address);
    out->read_only = (flags & TN_BUFFER_READ_ONLY) != 0;
    out->give_back = release;
    out->lender = owner;
  });
}

tn_device* tn_buffer_device(const tn_buffer* buffer) {
  return buffer != nullptr ? buffer->device.get() : nullptr;
}

uint64_t tn_buffer_bytes(const tn_buffer* buffer) { return buffer != nullptr ? buffer->bytes : 0; }

void* tn_buffer_address(const tn_buffer* buffer) {
  return buffer != nullptr ? buffer->address : nullptr;
}

tn_status tn_buffer_write(tn_buffer* buffer, uint64_t offset, const void* data, uint64_t bytes,
                          tn_stream* stream) {
  return api([&] {
    const Place to = checked_place(TN_GIVEN(buffer), offset, bytes);
    Relay relay(*buffer->device, stream);
    copy_bytes(relay, to, host_place(data, bytes), bytes);
    relay.finish();
  });
}

tn_status tn_buffer_read(tn_buffer* buffer, uint64_t offset, void* data, uint64_t bytes,
                         tn_stream* stream) {
  return api([&] {
    const Place from = checked_place(TN_GIVEN(buffer), offset, bytes);
    Relay relay(*buffer->device, stream);
    copy_bytes(relay, host_place(data, bytes), from, bytes);
    relay.finish();
  });
}

tn_status tn_buffer_fill(tn_buffer* buffer, uint64_t offset, uint8_t byte, uint64_t bytes,
                         tn_stream* stream) {
  return api([&] {
    const Place to = checked_place(TN_GIVEN(buffer), offset, bytes);
    Relay relay(*buffer->device, stream);
    fill_bytes(relay, to, byte, bytes);
    relay.finish();
  });
}

tn_status tn_buffer_copy(tn_buffer* to, uint64_t to_offset, tn_buffer* from, uint64_t from_offset,
                         uint64_t bytes, tn_stream* stream) {
  return api([&] {
    const Place target = checked_place(TN_GIVEN(to), to_offset, bytes);
    const Place source = checked_place(TN_GIVEN(from), from_offset, bytes);
    if (overlap(target, source, bytes)) fail(TN_INVALID_ARGUMENT, "the two ranges overlap");
    Relay relay(copying_device(*to, *from, stream), stream);
    copy_bytes(relay, target, source, bytes);
    relay.finish();
  });
}
