// The controls of the mock plugin, which are its extension "mock.controls.1".
#pragma once

#include <tenon/stream.h>

#include <atomic>

struct MockControls {
  std::atomic<int64_t> live_objects, live_bytes;
  std::atomic<int64_t> events_recorded, waits, constants_created;
  std::atomic<int64_t> misuses;  // of freed memory, of destroyed plans and of capturing streams
  std::atomic<int64_t> calls_until_failure;  // the call that takes it from 1 to 0 fails
  std::atomic<int32_t> refused_op;

  // One recording at a time.
  void (*begin_capture)(tn_stream* stream);
  void (*end_capture)(tn_stream* stream);
  void (*replay)();
  void (*drop_recording)();
};
