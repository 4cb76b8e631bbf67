// Work that may cross devices, kept in order as if it were all on the caller's stream.
#pragma once

#include "core/memory/buffer.h"

namespace tenon::core {

// One call's work, passed from stream to stream and at last back to the caller's. Streams of one
// backend are joined by an event; any other step waits on the host.
class Relay {
 public:
  // A NULL stream means the device's own, and a wait in finish().
  Relay(tn_device& device, tn_stream* stream)
      : home_(stream_on(device, stream)),
        holder_(home_.queue.get()),
        waits_(stream == nullptr),
        capturing_(home_.capturing()) {
    if (waits_ && holder_ != nullptr) turn_ = holder_->take_turn();
  }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() {
    if (!finished_) drain();
  }

  bool is_home(const tn_device& device) const { return &device == &home_.device; }
  tn_stream& stream_of(tn_device& device) const { return is_home(device) ? home_ : device.stream; }

  // The stream for the next step on this device.
  tn_stream& to(tn_device& device) {
    tn_stream& next = stream_of(device);
    if (holder_ != next.queue.get()) pass_to(next);
    return next;
  }

  // Lets the calling thread take the next step.
  void to_host() {
    if (holder_ != nullptr) pass_to_host();
  }

  // Waits for the steps so far, unless they are only recorded.
  void drain() noexcept {
    if (holder_ != nullptr && !capturing_) std::exchange(holder_, nullptr)->drain();
  }

  // Keeps a buffer until the stream is done with it.
  void use(tn_buffer* buffer, tn_stream& stream) const {
    if (buffer != nullptr && !waits_) buffer->use_on(stream);
  }

  // For what is otherwise kept by milestones: a capture must own it.
  template <class T>
  void hold(T& needed) const {
    if (capturing_) home_.keep(needed);
  }

  // Puts this work behind a milestone, and sets one at its end. A recording takes no part in them.
  void follow(const Milestone& milestone);
  void mark(Milestone& milestone) {
    if (!capturing_) milestone.set(to(home_.device).queue.get());
  }

  // Memory that lasts for this call's work.
  tn_buffer& scratch(tn_device& device, uint64_t bytes) {
    return *scratch_.emplace_back(tn_buffer::create(device, bytes, &to(device)));
  }

  void finish() {
    to(home_.device);
    if (waits_ && holder_ != nullptr) holder_->wait();
    finished_ = true;
  }

 private:
  void pass_to(tn_stream& next);
  void pass_to_host();
  void leave_holder();

  tn_stream& home_;
  Queue* holder_;  // where the last step is queued; none if it is done
  bool waits_;
  bool capturing_;
  bool finished_ = false;
  std::unique_lock<std::recursive_mutex> turn_;
  std::vector<Ref<tn_buffer>> scratch_;
};

// An address in a buffer or, without one, in the app's own memory.
struct Place {
  tn_buffer* buffer = nullptr;
  char* address = nullptr;

  bool on_host() const { return buffer == nullptr || buffer->on_host; }
  Place operator+(int64_t bytes) const { return {buffer, address + bytes}; }

  // Addresses can be compared only within one space.
  const void* space() const { return on_host() ? nullptr : &buffer->device->hardware; }
};

inline Place start_of(tn_buffer& buffer) { return {&buffer, buffer.address}; }

inline Place host_place(const void* data, uint64_t bytes) {
  if (data == nullptr && bytes > 0) fail(TN_INVALID_ARGUMENT, "data is NULL");
  return {nullptr, static_cast<char*>(const_cast<void*>(data))};
}

inline bool overlap(Place a, Place b, uint64_t bytes) {
  return a.space() == b.space() && a.address < b.address + bytes && b.address < a.address + bytes;
}

// The one of the two devices that `stream` is of, or without a stream the one that does the copy.
tn_device& copying_device(const tn_buffer& to, const tn_buffer& from, const tn_stream* stream);

void copy_bytes(Relay& relay, Place to, Place from, uint64_t bytes);
void fill_bytes(Relay& relay, Place to, uint8_t byte, uint64_t bytes);

}  // namespace tenon::core
