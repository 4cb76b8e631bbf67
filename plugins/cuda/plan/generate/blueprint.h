// A schedule as CUDA source and launches. Making one needs no GPU.
#pragma once

#include <functional>

#include "plugins/cuda/plan/generate/chip.h"
#include "plugins/sdk/twins.h"

namespace tenon::cuda {

// A kernel named `run`, and what its arguments stand for. Its source numbers storages, symbols
// and offsets for itself, so groups that differ only in those, as a model's layers or the parts of
// a concatenation do, have one source.
struct Kernel {
  std::string source;
  int threads = 0;
  int shared_bytes = 0;
  std::vector<sdk::StorageId> storages;
  std::vector<Size> symbols;  // the offsets too
};

// A place in Blueprint::kernels.
using KernelId = size_t;

// Memory of a storage, from an element of it on.
struct Place {
  sdk::StorageId storage;
  int64_t offset = 0;
};

// For each of a batch, result [rows, columns] = scale times x [rows, depth] times the transpose of
// weights [columns, depth], plus an addend.
struct DenseProduct {
  struct Operand {
    Place place;
    int64_t pitch = 0;
    int64_t batch_stride = 0;
    bool along_depth = true;  // whether the depth has stride 1, or else `pitch`
  };
  int64_t batch, rows, columns, depth;
  Operand x, weights;
  Place result;  // contiguous
  Place workspace;
  bool tf32;
  float scale = 1;
  std::optional<Place> addend;  // of the result's type and layout
};

constexpr int64_t blas_workspace_bytes = 32 << 20;

struct Grid {
  // NOLINTNEXTLINE(google-explicit-constructor)
  Grid(int64_t block_count, int blocks_in_cluster = 1)
      : blocks(block_count), cluster_size(blocks_in_cluster) {}

  int64_t blocks;
  int cluster_size;
};

// Queues the work of one run.
class Launcher {
 public:
  virtual ~Launcher() = default;
  virtual int64_t operator()(const Size& size) const = 0;
  virtual void launch(KernelId kernel, Grid grid, std::span<const int64_t> numbers) = 0;
  // False if the run has only a share of the SMs, and such clusters are too large for it.
  virtual bool has_room(KernelId kernel, int cluster_size) const = 0;
  virtual void multiply(const DenseProduct& product) = 0;
  virtual void call(const sdk::Custom& custom) = 0;

  void launch(KernelId kernel, Grid grid, std::initializer_list<int64_t> numbers = {}) {
    launch(kernel, grid, std::span(numbers.begin(), numbers.size()));
  }
};

using Step = std::function<void(Launcher&)>;

// Upcoming of kernels/arguments.h, before the storages have addresses.
struct Prefetch {
  sdk::StorageId matrices[2] = {sdk::no_storage, sdk::no_storage};
  uint32_t tiles = 0, tile_bytes = 0;
  uint64_t bytes = 0;
};

struct Blueprint {
  Blueprint(const tn_part& part, Chip for_chip);
  Blueprint(const Blueprint&) = delete;  // the steps point into the schedule
  Blueprint& operator=(const Blueprint&) = delete;

  int64_t arena_bytes() const { return schedule.arena_bytes + scratch_bytes; }

  sdk::Schedule schedule;  // with more storages, which name parts of the scratch memory
  Chip chip;
  std::vector<Kernel> kernels;
  std::vector<sdk::Twin> twins;      // one for each group
  std::vector<Step> steps;           // likewise, but empty for a group that repeats another
  std::vector<Prefetch> prefetches;  // likewise
  int64_t scratch_bytes = 0;         // after the schedule's temporaries
  int64_t ticket_count = 0;
};

}  // namespace tenon::cuda
