#include "plugins/cuda/device/staging.h"

#include <algorithm>
#include <cstring>
#include <thread>

#include "plugins/cuda/device/event.h"
#include "plugins/cuda/device/memory.h"

namespace tenon::cuda {
namespace {

constexpr uint64_t chunk_bytes = 1 << 20;
constexpr unsigned most_lanes = 8;

}  // namespace

struct Staging::Job {
  struct Piece {
    uint64_t offset = 0;
    uint64_t bytes = 0;  // 0 when none is left
  };

  Piece take() {
    const uint64_t offset = std::min(bytes, taken.fetch_add(chunk_bytes));
    return {offset, std::min(chunk_bytes, bytes - offset)};
  }

  char* to;
  const char* from;
  uint64_t bytes;
  Stream& stream;
  std::atomic<uint64_t> taken = 0;
};

Staging::Staging(CUcontext context) : context_(context) {}
Staging::~Staging() = default;

bool Staging::helps(const void* host, uint64_t bytes) {
  if (bytes < 4 * chunk_bytes) return false;
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;  // stays 0 for memory that the driver does not know
  void* result = &type;
  TN_CU(PointerGetAttributes, 1, &which, &result, device_pointer(host));
  return type == 0;
}

void Staging::create_lanes(Stream& stream) {
  std::vector<Lane> lanes(std::clamp(std::thread::hardware_concurrency(), 1U, most_lanes));
  memory_ = allocate_pinned(context_, lanes.size() * 2 * chunk_bytes);
  char* next = static_cast<char*>(memory_.get());
  for (Lane& lane : lanes) {
    for (Chunk& chunk : lane) {
      chunk = {next, std::make_unique<Event>(stream.device())};
      next += chunk_bytes;
    }
  }
  crew_.emplace(lanes.size() - 1);
  lanes_ = std::move(lanes);
}

void Staging::upload(Lane& lane, Job& job) {
  for (size_t turn = 0;; ++turn) {
    const Job::Piece piece = job.take();
    if (piece.bytes == 0) return;
    Chunk& chunk = lane[turn % 2];
    chunk.idle->wait();
    std::memcpy(chunk.memory, job.from + piece.offset, piece.bytes);
    TN_CU(MemcpyHtoDAsync, device_pointer(job.to + piece.offset), chunk.memory, piece.bytes,
          job.stream.handle());
    chunk.idle->record(job.stream);
  }
}

void Staging::download(Lane& lane, Job& job) {
  Job::Piece arriving;
  size_t turn = 0;
  do {
    const Job::Piece piece = job.take();
    Chunk& chunk = lane[turn++ % 2];
    if (piece.bytes != 0) {
      chunk.idle->hold(job.stream);
      TN_CU(MemcpyDtoHAsync, chunk.memory, device_pointer(job.from + piece.offset), piece.bytes,
            job.stream.handle());
      chunk.idle->record(job.stream);
    }
    if (arriving.bytes != 0) {
      const Chunk& previous = lane[turn % 2];
      previous.idle->wait();
      std::memcpy(job.to + arriving.offset, previous.memory, arriving.bytes);
    }
    arriving = piece;
  } while (arriving.bytes != 0);
}

void Staging::copy(tn_copy_kind kind, void* to, const void* from, uint64_t bytes, Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (lanes_.empty()) create_lanes(stream);
  Job job{static_cast<char*>(to), static_cast<const char*>(from), bytes, stream};
  crew_->run([&](size_t lane) {
    const ContextScope scope(stream.context());
    const BesideCapture beside;
    (kind == TN_COPY_TO_HOST ? download : upload)(lanes_[lane], job);
  });
}

}  // namespace tenon::cuda
