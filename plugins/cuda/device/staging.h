// Large copies to and from pageable memory. The driver stages them on one thread, at a fraction of
// the bus's speed; here several threads each feed a pair of pinned chunks.
#pragma once

#include <tenon/plugin.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "plugins/cuda/device/crew.h"
#include "plugins/cuda/driver/driver.h"

namespace tenon::cuda {

class Event;
class Stream;

class Staging {
 public:
  explicit Staging(CUcontext context);
  ~Staging();

  static bool helps(const void* host, uint64_t bytes);

  // Returns when it is done with the host's memory, which for an upload is before the GPU is.
  void copy(tn_copy_kind kind, void* to, const void* from, uint64_t bytes, Stream& stream);

 private:
  struct Chunk {
    char* memory = nullptr;
    std::unique_ptr<Event> idle;  // reached when the GPU is done with `memory`
  };
  using Lane = std::array<Chunk, 2>;
  struct Job;

  void create_lanes(Stream& stream);
  static void upload(Lane& lane, Job& job);
  static void download(Lane& lane, Job& job);

  CUcontext context_;
  std::mutex mutex_;
  std::shared_ptr<void> memory_;
  std::vector<Lane> lanes_;
  std::optional<Crew> crew_;
};

}  // namespace tenon::cuda
