#pragma once

#include <gmock/gmock.h>
#include <tenon/tenon.hpp>

// The statement throws a tn::Error with this status, whose message has `text`.
#define EXPECT_REFUSED(status, text, ...) \
  ::tenon::test::expect_refused(status, text, #__VA_ARGS__, [&] { __VA_ARGS__; })

namespace tenon::test {

inline void expect_refused(tn_status status, const std::string& text, const char* statement,
                           const std::function<void()>& run) {
  try {
    run();
    ADD_FAILURE() << statement << " succeeded";
  } catch (const tn::Error& error) {
    EXPECT_EQ(error.status(), status) << statement << ": " << error.what();
    EXPECT_THAT(error.what(), testing::HasSubstr(text)) << statement;
  }
}

// A tn_release_fn whose owner is an int.
inline void count_release(void* counter) { ++*static_cast<int*>(counter); }

}  // namespace tenon::test
