#include "plugins/cpu/threads/pool.h"

#include <pthread.h>
#include <sched.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "plugins/cpu/arithmetic.h"

namespace tenon::cpu {
namespace {

using namespace std::chrono_literals;

// Longer than the gaps within a run, and than an app takes between the steps of a model.
constexpr auto spin_time = 500us;

// From then on, spinning gives way to any other thread that wants the core.
constexpr auto polite_after = 30us;

// With more threads than cores some must share one, and should not keep moving.
constexpr auto time_between_moves = 2ms;

// Differs between a process and its forked children, which inherit no threads.
int process_generation() {
  static std::atomic<int> generation = 0;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

void relax() {
#ifdef __aarch64__
  asm volatile("isb");
#else
  __builtin_ia32_pause();
#endif
}

// On a busy machine Linux wakes a thread on its waker's core, and may leave the two to share it for
// a second. This sends the calling thread elsewhere, and leaves it free to move again.
void leave_core(int core) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

// Where threads wait for a condition on sequentially consistent atomics.
class Gate {
 public:
  template <class Condition>
  void wait(Condition holds) {
    for (const auto start = std::chrono::steady_clock::now();;) {
      for (int i = 0; i < 32; ++i, relax()) {
        if (holds()) return;
      }
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > spin_time) break;
      if (waited > polite_after) std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    if (!holds()) changed_.wait(lock);
    --sleepers_;
  }

  void notify() {
    if (sleepers_ == 0) return;
    mutex_.lock();  // lets a thread that has seen the old state fall asleep first
    mutex_.unlock();
    changed_.notify_all();
  }

 private:
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace

// Each thread gets a stretch of neighbouring tasks, so that it reads memory in order, and then
// helps with the others' stretches, from their ends.
class Pool::Crew {
 public:
  explicit Crew(int threads) : shares_(threads) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    stopping_ = true;
    work_gate_.notify();
    for (std::thread& worker : workers_) worker.join();
  }

  bool inherited() const { return generation_ != process_generation(); }

  bool try_run(int64_t count, const Loop& loop) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (workers_.empty()) start();
    loop_ = loop;
    callers_core_.store(sched_getcpu(), std::memory_order_relaxed);
    unfinished_.store(count, std::memory_order_relaxed);
    const int64_t threads = std::min<int64_t>(count, workers_.size() + 1);
    for (int64_t thread = 0; thread < threads; ++thread) {
      const int64_t first = count * thread / threads, end = count * (thread + 1) / threads;
      shares_[thread].next = first;
      shares_[thread].end.store(end, std::memory_order_relaxed);
      shares_[thread].left.store(end - first, std::memory_order_release);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    work_gate_.notify();
    work(0);
    while (unfinished_ > 0) done_gate_.wait([&] { return unfinished_ == 0; });
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  // Taking `left` from above zero wins a task, and until that is done the loop cannot end.
  struct alignas(2 * cache_line) Share {
    std::atomic<int64_t> left = 0;
    int64_t next = 0;  // for its owner
    std::atomic<int64_t> end = 0;
  };

  void start() {
    // The app's signals are for its own threads.
    sigset_t all, before;
    sigfillset(&all);
    for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      for (size_t thread = 1; thread < shares_.size(); ++thread) {
        workers_.emplace_back([this, thread] { serve(static_cast<int>(thread)); });
      }
    } catch (const std::exception&) {
      // Fewer threads give the same results.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void serve(int thread) {
    pthread_setname_np(pthread_self(), "tenon-cpu");
    for (std::chrono::steady_clock::time_point next_move; !stopping_;) {
      work_gate_.wait([&] { return shares_[thread].left > 0 || stopping_; });
      const int core = sched_getcpu();
      if (core == callers_core_.load(std::memory_order_relaxed) &&
          std::chrono::steady_clock::now() > next_move) {
        leave_core(core);
        next_move = std::chrono::steady_clock::now() + time_between_moves;
      }
      if (work(thread)) done_gate_.notify();
    }
  }

  // Tells whether it finished the loop.
  bool work(int thread) {
    int64_t done = 0;
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(thread + i) % shares_.size()];
      for (; share.left.load(std::memory_order_relaxed) > 0; ++done) {
        if (share.left-- <= 0) break;
        loop_.call(loop_.body, i == 0 ? share.next++ : --share.end, thread);
      }
    }
    return done > 0 && (unfinished_ -= done) == 0;
  }

  const int generation_ = process_generation();
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::atomic<bool> stopping_ = false;
  Gate work_gate_;
  Gate done_gate_;
  alignas(2 * cache_line) std::atomic<bool> busy_ = false;
  Loop loop_{};
  std::atomic<int> callers_core_ = -1;
  std::atomic<int64_t> unfinished_ = 0;
};

// A crew inherited over fork is abandoned: its threads are gone, and its locks may be held.
Pool::~Pool() {
  Crew* crew = crew_;
  if (crew != nullptr && !crew->inherited()) delete crew;
}

bool Pool::try_share(int64_t count, const Loop& loop) {
  Crew* crew = crew_;
  if (crew == nullptr || crew->inherited()) {
    auto fresh = std::make_unique<Crew>(threads_);
    if (crew_.compare_exchange_strong(crew, fresh.get())) crew = fresh.release();
  }
  return crew->try_run(count, loop);
}

}  // namespace tenon::cpu
