// A life makes objects, uses them and lets them go, in steps. It is lived again and again, with a
// failure planted one call later each time. The step that meets it is repeated on the same objects,
// so the life must still come to its right end, and leave nothing behind.
#pragma once

#include <filesystem>

#include "tests/core/support.h"
#include "tests/faults/allocator.h"

class Life {
 public:
  explicit Life(std::atomic<int64_t>& countdown) : countdown_(countdown) {}

  template <class Step>
  void step(const Step& take) {
    countdown_ = left_;
    try {
      take();
      return pause();
    } catch (const tn::Error& error) {
      pause();
      // A plugin that cannot start is unavailable, and the message has the cause.
      EXPECT_TRUE(error.status() == TN_OUT_OF_MEMORY || error.status() == TN_UNAVAILABLE)
          << tn_status_name(error.status()) << ": " << error.what();
    } catch (const std::bad_alloc&) {  // in the C++ wrapper, or in the step itself
      pause();
    }
    EXPECT_EQ(left_, 0) << "nothing was planted: " << tn_last_error();
    ++failures_;
    take();
  }

  // Returns how many of the planted failures were reported. The others were made up for.
  int sweep(const std::function<void(Life&)>& live) {
    live(*this);  // for what a process makes only once
    const auto files = open_files();
    for (int64_t call = 1; left_ == 0 && !testing::Test::HasFailure(); ++call) {
      left_ = call;
      const int64_t before = allocator.live;
      live(*this);
      const int64_t after = allocator.live;
      EXPECT_EQ(after, before) << "a leak after call " << call << ": " << tn_last_error();
    }
    EXPECT_EQ(open_files(), files);
    return failures_;
  }

 private:
  void pause() {
    left_ = countdown_.exchange(0);
    allocator.exhausted = false;
  }
  static int64_t open_files() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  }

  std::atomic<int64_t>& countdown_;
  int64_t left_ = 0;
  int failures_ = 0;
};

// Memory runs out for one allocation or, if the parameter says so, until the step has ended.
template <class Fixture>
class Exhausting : public Fixture, public testing::WithParamInterface<bool> {
 protected:
  Exhausting() { allocator.stays_exhausted = GetParam(); }

  static int sweep_allocations(const std::function<void(Life&)>& live) {
    return Life(allocator.until_failure).sweep(live);
  }
};

#define EXHAUST_BOTH_WAYS(Suite)                                                  \
  INSTANTIATE_TEST_SUITE_P(Memory, Suite, testing::Bool(), [](const auto& each) { \
    return each.param ? "stays_out" : "fails_once";                               \
  })

// A new folder, which goes with this object.
struct Scratch {
  Scratch() { EXPECT_NE(mkdtemp(path.data()), nullptr); }
  ~Scratch() { std::filesystem::remove_all(path); }
  std::string path = testing::TempDir() + "tenon-XXXXXX";
};

// A plan's whole life on two devices of a new runtime, with a constant, state, a strided input and
// a stream. It returns the result, which is {6, 3} where kernels run.
Floats plan_life(Life& life, const char* plugin, const char* first_id, const char* second_id);
