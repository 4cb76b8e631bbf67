#include "plugins/cuda/plan/constant.h"

#include <utility>

#include "common/types.h"

#include "plugins/cuda/kernels/packing.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/writer.h"

namespace tenon::cuda {
namespace {

constexpr int repacking_threads = 64;

// Blocks pass through device memory on their way, this many bytes at a time.
constexpr int64_t passing_bytes = 128 << 20;

}  // namespace

Kernel repacking_kernel(tn_type type, bool packs) {
  Kernel kernel{.threads = repacking_threads};
  kernel.source = kernel_source(
      kernel, "repack.cuh", "", 1,
      fmt::format("{}<blocks::{}>(a);", packs ? "pack" : "unpack", type_info(type).name));
  return kernel;
}

Constant::Constant(Device& device, tn_type type, std::span<const int64_t> shape, const void* data)
    : device_(device), type_(type) {
  for (const int64_t size : shape) {
    matrices_ *= std::exchange(rows_, std::exchange(columns_, size));
  }
  int64_t bytes = bytes_of(type, matrices_ * rows_ * columns_);
  if (bytes == 0) return;
  if (is_quantized(type)) {
    tile_bytes_ = visit_format(type, [&]<class F>(F) {
      return ceil_div(columns_, Packing<F>::chunk_columns) * Packing<F>::chunk_bytes;
    });
    bytes = matrices_ * ceil_div(rows_, tile_rows) * tile_bytes_;
  }
  memory_ = Workshop::of(device).allocate(bytes);
  transfer(TN_COPY_TO_DEVICE, const_cast<char*>(static_cast<const char*>(data)));
}

void Constant::transfer(tn_copy_kind kind, char* data) const {
  if (!memory_) return;
  Workshop& workshop = Workshop::of(device_);
  Stream& stream = workshop.stream();
  const ContextScope scope(device_.context());
  const BesideCapture beside;
  const bool packs = kind == TN_COPY_TO_DEVICE;
  const auto copy = [&](void* on_device, int64_t offset, int64_t bytes) {
    stream.copy(kind, packs ? on_device : data + offset, packs ? data + offset : on_device, bytes);
  };
  const int64_t row_bytes = bytes_of(type_, columns_);
  if (!is_quantized(type_)) {
    copy(address(), 0, matrices_ * rows_ * row_bytes);
    return stream.wait();
  }

  const Kernel kernel = repacking_kernel(type_, packs);
  const auto function = workshop.load({&kernel, 1})[0];
  const int64_t most_rows = std::min(round_up(passing_bytes / row_bytes + 1, tile_rows), rows_);
  const Workshop::Passage passage = workshop.passage(most_rows * row_bytes);
  const int64_t row_blocks = columns_ / type_info(type_).block_size;
  const int64_t slabs = ceil_div(columns_, slab_columns);
  for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
    for (int64_t first = 0; first < rows_; first += most_rows) {
      const int64_t rows = std::min(most_rows, rows_ - first);
      const int64_t offset = (matrix * rows_ + first) * row_bytes;
      struct {
        CommonArguments common;
        int64_t no_symbol;
        char* tiles;
      } arguments{{.scratch = passage.memory, .numbers = {rows, row_blocks}},
                  0,
                  static_cast<char*>(address()) +
                      (matrix * ceil_div(rows_, tile_rows) + first / tile_rows) * tile_bytes_};
      if (packs) copy(passage.memory, offset, rows * row_bytes);
      function->launch(stream.handle(),
                       packs ? ceil_div(rows, tile_rows) * slabs
                             : ceil_div(rows * row_blocks, repacking_threads),
                       &arguments, false);
      if (!packs) copy(passage.memory, offset, rows * row_bytes);
    }
  }
  stream.wait();
}

}  // namespace tenon::cuda
