#include "core/memory/transfer.h"

#include <memory>

namespace tenon::core {
namespace {

void copy_through_host(Relay& relay, Place to, Place from, uint64_t bytes) {
  const uint64_t piece = std::min<uint64_t>(bytes, 16 << 20);
  const std::unique_ptr<char[]> memory(new char[piece]);
  const Place between{nullptr, memory.get()};
  try {
    for (uint64_t done = 0; done < bytes; done += piece) {
      const uint64_t count = std::min(piece, bytes - done);
      copy_bytes(relay, between, from + done, count);
      copy_bytes(relay, to + done, between, count);
    }
  } catch (...) {
    relay.drain();
    throw;
  }
  relay.to_host();
}

}  // namespace

// A failure on another device's stream must reach the caller, who waits only for their own.
void Relay::leave_holder() {
  if (capturing_)
    fail(TN_UNSUPPORTED, "a capture cannot record work that needs the host or another device");
  if (holder_ == nullptr || holder_ == home_.queue.get()) return;
  if (home_.queue) return home_.queue->answer_for(*holder_);
  std::exchange(holder_, nullptr)->wait();
}

void Relay::pass_to(tn_stream& next) {
  leave_holder();
  if (holder_ != nullptr) holder_->precede(next.device.plugin, next.object);
  holder_ = next.queue.get();
}

void Relay::pass_to_host() {
  leave_holder();
  drain();
}

void Relay::follow(const Milestone& milestone) {
  Queue* queue = milestone.pending();
  if (queue == nullptr || capturing_) return;
  const tn_stream& stream = to(home_.device);
  if (queue != stream.queue.get()) queue->precede(stream.device.plugin, stream.object);
}

tn_device& copying_device(const tn_buffer& to, const tn_buffer& from, const tn_stream* stream) {
  const bool source = stream != nullptr ? &stream->device.hardware == &from.device->hardware
                                        : !to.device->asynchronous();
  return source ? *from.device : *to.device;
}

void copy_bytes(Relay& relay, Place to, Place from, uint64_t bytes) {
  if (to.buffer != nullptr) to.buffer->check_writable();
  if (bytes == 0) return;
  if (to.on_host() && from.on_host()) {
    relay.to_host();
    std::memmove(to.address, from.address, bytes);
    return;
  }
  const tn_copy_kind kind = from.on_host() ? TN_COPY_TO_DEVICE
                            : to.on_host() ? TN_COPY_TO_HOST
                                           : TN_COPY_ON_DEVICE;
  if (kind == TN_COPY_ON_DEVICE && &to.buffer->device->plugin != &from.buffer->device->plugin) {
    return copy_through_host(relay, to, from, bytes);
  }
  const bool source_copies =
      to.on_host() || (!from.on_host() && relay.is_home(*from.buffer->device));
  tn_device& device = *(source_copies ? from : to).buffer->device;
  tn_stream& stream = relay.to(device);
  relay.use(to.buffer, stream);
  relay.use(from.buffer, stream);
  call(device.plugin.copy, device.object, kind, to.address, from.address, bytes, stream.object);
}

void fill_bytes(Relay& relay, Place to, uint8_t byte, uint64_t bytes) {
  to.buffer->check_writable();
  if (bytes == 0) return;
  if (to.on_host()) {
    relay.to_host();
    std::memset(to.address, byte, bytes);
    return;
  }
  tn_device& device = *to.buffer->device;
  tn_stream& stream = relay.to(device);
  relay.use(to.buffer, stream);
  call(device.plugin.fill, device.object, to.address, byte, bytes, stream.object);
}

}  // namespace tenon::core
