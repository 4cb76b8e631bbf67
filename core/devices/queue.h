// The work of an asynchronous stream. Buffers and plans remember the queues that used them, and so
// can order their own end after that work without an event for each use. A queue outlives its
// stream as the event at the stream's end, and keeps neither the stream nor the device alive.
#pragma once

#include <tenon/plugin.h>

#include <mutex>
#include <shared_mutex>
#include <vector>

#include "core/base/boundary.h"
#include "core/base/object.h"
#include "core/base/process.h"

namespace tenon::core {

class Queue;

class QueueSet {
 public:
  void add(Queue& queue) {
    if (latest_.load(std::memory_order_acquire) != &queue) insert(queue);
  }

  // Visits the latest first. Nothing may be added meanwhile.
  template <class Visit>
  void each(Visit&& visit) const {
    if (owned_latest_) visit(*owned_latest_);
    for (const Ref<Queue>& queue : earlier_) visit(*queue);
  }

  // The same, up to the first that passes.
  template <class Test>
  bool any(Test&& test) const {
    if (owned_latest_ && test(*owned_latest_)) return true;
    return std::any_of(earlier_.begin(), earlier_.end(),
                       [&](const Ref<Queue>& queue) { return test(*queue); });
  }

  std::vector<Ref<Queue>> list();
  std::vector<Ref<Queue>> take();

 private:
  void insert(Queue& queue);

  std::atomic<Queue*> latest_{nullptr};
  std::mutex mutex_;
  Ref<Queue> owned_latest_;  // apart from the rest, so that one queue needs no allocation
  std::vector<Ref<Queue>> earlier_;
};

class Queue : public Counted<Queue> {
 public:
  Queue(const tn_plugin& plugin, void* device) : plugin_(&plugin), device_(device) {}

  void open(void* stream) noexcept;
  bool of(const tn_plugin& plugin, const void* device) const {
    return plugin_ == &plugin && device_ == device;
  }

  // Calls `use` with the plugin's stream, unless the app has released it.
  template <class Use>
  bool if_open(Use&& use) {
    const std::shared_lock lock(lifetime_);
    if (open_) use(stream_);
    return open_;
  }

  // Blocks until the work so far is done. A failure is kept for wait().
  void drain() noexcept;

  // Drains, and throws the first failure since the last wait.
  void wait();

  // For a call that queues work and waits for it: others like it stay out meanwhile, so that each
  // gets its own failure.
  std::unique_lock<std::recursive_mutex> take_turn() { return std::unique_lock(turn_); }

  // Holds later work on `stream` until this queue's work so far is done.
  void precede(const tn_plugin& plugin, void* stream) noexcept;

  // A stream that is capturing cannot be waited for. If this one is, it takes over an object's end,
  // and calls `end` when its recording is gone.
  bool postpone(tn_release_fn end, void* object) noexcept;

  // Work that ran on `helper` on this queue's behalf fails this queue's next wait.
  void answer_for(Queue& helper) { helpers_.add(helper); }

  // Work queued before now() returned `moment` is known to be done once passed(moment).
  uint64_t now() const { return drains_begun_.load(); }
  bool passed(uint64_t moment) const { return drains_ended_.load() > moment; }

  void close() noexcept;   // destroys the stream, whose work goes on
  bool ended() noexcept;   // whether it is closed and its work is done
  void finish() noexcept;  // waits, and destroys all that the plugin made

 private:
  bool capturing() const {
    return open_ && plugin_->stream_capturing != nullptr && plugin_->stream_capturing(stream_) != 0;
  }
  void mark_end();
  void throw_failure();

  const tn_plugin* plugin_;
  void* device_;
  Origin origin_;

  std::shared_mutex lifetime_;  // exclusive only to end the stream or the event
  bool open_ = false;
  bool closed_ = false;
  void* stream_ = nullptr;

  std::mutex mutex_;  // for the event's creation and the failure
  bool has_event_ = false;
  void* event_ = nullptr;
  Outcome failure_;

  std::atomic<uint64_t> drains_begun_{0}, drains_ended_{0};
  QueueSet helpers_;
  std::recursive_mutex turn_;
};

// The point on a queue at which some work ends.
class Milestone {
 public:
  void set(Queue* queue) {
    if (queue_.get() != queue) queue_ = Ref<Queue>(queue);
    if (queue != nullptr) moment_ = queue->now();
  }

  // The queue, if the work may not be done yet.
  Queue* pending() const { return queue_ && !queue_->passed(moment_) ? queue_.get() : nullptr; }

 private:
  Ref<Queue> queue_;
  uint64_t moment_ = 0;
};

}  // namespace tenon::core
