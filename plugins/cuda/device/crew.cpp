#include "plugins/cuda/device/crew.h"

#include <utility>

#include "plugins/cuda/driver/driver.h"

namespace tenon::cuda {

Crew::Crew(size_t helpers) {
  guard(drop_failure, [&] {
    while (helpers_.size() < helpers)
      helpers_.emplace_back(&Crew::serve, this, helpers_.size() + 1);
  });
}

Crew::~Crew() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Crew::work(size_t member, std::unique_lock<std::mutex>& lock) {
  const auto& job = *job_;
  ++working_;
  lock.unlock();
  std::exception_ptr failure;
  try {
    job(member);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (failure) failure_ = failure;
  if (--working_ == 0 && member != 0) changed_.notify_all();
}

void Crew::serve(size_t member) {
  std::unique_lock lock(mutex_);
  for (uint64_t seen = 0;; work(member, lock)) {
    changed_.wait(lock, [&] { return stopping_ || (job_ != nullptr && jobs_ != seen); });
    if (stopping_) return;
    seen = jobs_;
  }
}

void Crew::run(const std::function<void(size_t)>& job) {
  std::unique_lock lock(mutex_);
  job_ = &job;
  ++jobs_;
  changed_.notify_all();
  work(0, lock);
  job_ = nullptr;
  changed_.wait(lock, [&] { return working_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace tenon::cuda
