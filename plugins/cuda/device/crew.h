// Threads that sleep between jobs, so that a short copy does not pay for starting them.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tenon::cuda {

class Crew {
 public:
  // Makes do with fewer where threads cannot be started.
  explicit Crew(size_t helpers);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  // Calls job(0) on this thread, and job(1), job(2)... on those helpers that wake before it
  // returns. Waits for all, and throws a failure of any. One thread at a time may call it.
  void run(const std::function<void(size_t)>& job);

 private:
  void serve(size_t member);
  void work(size_t member, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void(size_t)>* job_ = nullptr;
  uint64_t jobs_ = 0;
  size_t working_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> helpers_;
};

}  // namespace tenon::cuda
