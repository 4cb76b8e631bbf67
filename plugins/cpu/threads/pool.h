// The threads of a device.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenon::cpu {

// Threads start on first need. Between the loops of a run they spin, and soon after it they sleep.
// A loop ends when its tasks have, so a thread that is asleep, preempted or was never started holds
// nobody up.
class Pool {
 public:
  explicit Pool(int threads) : threads_(threads) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // With the caller's.
  int threads() const { return threads_; }

  // Calls body(task, thread) for each task below `count`, with a `thread` below threads() that no
  // other call of this loop has at the time. `body` must not throw. If the pool is busy with
  // another caller's loop, this one runs on its caller's thread alone.
  template <class Body>
  void run(int64_t count, const Body& body) {
    const Loop loop{&body, [](const void* erased, int64_t task, int thread) {
                      (*static_cast<const Body*>(erased))(task, thread);
                    }};
    if (count > 1 && threads_ > 1 && try_share(count, loop)) return;
    for (int64_t task = 0; task < count; ++task) body(task, 0);
  }

 private:
  struct Loop {
    const void* body;
    void (*call)(const void* body, int64_t task, int thread);
  };
  class Crew;

  bool try_share(int64_t count, const Loop& loop);

  int threads_;
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace tenon::cpu
