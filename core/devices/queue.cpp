#include "core/devices/queue.h"

namespace tenon::core {

void QueueSet::insert(Queue& queue) {
  const std::lock_guard lock(mutex_);
  if (owned_latest_.get() == &queue) return;
  if (owned_latest_) {
    std::erase_if(earlier_,
                  [&](const Ref<Queue>& old) { return old.get() == &queue || old->ended(); });
    earlier_.push_back(owned_latest_);
  }
  owned_latest_ = Ref<Queue>(&queue);
  latest_.store(&queue, std::memory_order_release);
}

std::vector<Ref<Queue>> QueueSet::list() {
  const std::lock_guard lock(mutex_);
  std::vector<Ref<Queue>> queues;
  each([&](Queue& queue) { queues.emplace_back(&queue); });
  return queues;
}

std::vector<Ref<Queue>> QueueSet::take() {
  if (latest_.load(std::memory_order_acquire) == nullptr) return {};
  const std::lock_guard lock(mutex_);
  if (owned_latest_) earlier_.push_back(std::move(owned_latest_));
  latest_.store(nullptr, std::memory_order_release);
  return std::exchange(earlier_, {});
}

void Queue::open(void* stream) noexcept {
  const std::lock_guard lock(lifetime_);
  stream_ = stream;
  open_ = true;
}

void Queue::drain() noexcept {
  if (origin_.inherited()) return;
  const uint64_t drain = ++drains_begun_;
  Outcome waited = attempt([&] {
    const std::shared_lock lock(lifetime_);
    if (open_) {
      call(plugin_->stream_wait, stream_);
    } else if (has_event_) {
      call(plugin_->event_wait, event_);
    }
  });
  if (waited.status == TN_OK) {
    drains_ended_.store(drain);
    return;
  }
  const std::lock_guard lock(mutex_);
  if (failure_.status == TN_OK) failure_ = std::move(waited);
}

void Queue::throw_failure() {
  const std::lock_guard lock(mutex_);
  if (failure_.status == TN_OK) return;
  const Outcome failure = std::exchange(failure_, {});
  throw Error(failure.status, failure.message);
}

void Queue::wait() {
  const std::vector<Ref<Queue>> helpers = helpers_.take();
  drain();
  Outcome first;
  for (const Ref<Queue>& helper : helpers) {
    helper->drain();
    Outcome outcome = attempt([&] { helper->throw_failure(); });
    if (first.status == TN_OK) first = std::move(outcome);
  }
  throw_failure();
  if (first.status != TN_OK) throw Error(first.status, first.message);
}

void Queue::mark_end() {
  const std::lock_guard lock(mutex_);
  if (!has_event_) call(plugin_->event_create, device_, 0U, &event_);
  has_event_ = true;
  call(plugin_->event_record, event_, stream_);
}

void Queue::precede(const tn_plugin& plugin, void* stream) noexcept {
  if (origin_.inherited()) return;
  if (&plugin != plugin_) return drain();
  const Outcome by_event = attempt([&] {
    const std::shared_lock lock(lifetime_);
    if (open_) mark_end();
    if (open_ || has_event_) call(plugin.stream_wait_event, stream, event_);
  });
  if (by_event.status != TN_OK) drain();
}

bool Queue::postpone(tn_release_fn end, void* object) noexcept {
  if (origin_.inherited()) return false;
  const std::shared_lock lock(lifetime_);
  return capturing() &&
         attempt([&] { call(plugin_->stream_keep, stream_, end, object); }).status == TN_OK;
}

void Queue::close() noexcept {
  if (origin_.inherited()) return;
  if (!open_ || (!capturing() && attempt([&] { mark_end(); }).status != TN_OK)) return finish();
  const std::lock_guard lock(lifetime_);
  open_ = false;
  closed_ = true;
  plugin_->stream_destroy(stream_);
}

bool Queue::ended() noexcept {
  const std::shared_lock lock(lifetime_);
  if (!closed_ || origin_.inherited()) return false;
  int32_t reached = !has_event_;
  if (has_event_) attempt([&] { call(plugin_->event_query, event_, &reached); });
  return reached != 0;
}

void Queue::finish() noexcept {
  if (origin_.inherited()) return;
  drain();
  attempt([&] { helpers_.take(); });  // two queues may answer for each other
  const std::lock_guard lock(lifetime_);
  closed_ = true;
  if (std::exchange(has_event_, false)) plugin_->event_destroy(event_);
  if (std::exchange(open_, false)) plugin_->stream_destroy(stream_);
}

}  // namespace tenon::core
