// Chooses the kernels for attention.
#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/writer.h"

namespace tenon::cuda {
namespace {

bool rows_aligned(const sdk::View& view, int elements) {
  for (size_t axis = 0; axis + 1 < view.shape.size(); ++axis) {
    if (view.shape[axis] != 1 && !view.layout.strides[axis].multiple_of(elements)) return false;
  }
  return view.layout.offset.multiple_of(elements) && view.shape.back().multiple_of(elements);
}

class AttentionKernels {
 public:
  AttentionKernels(Blueprint& blueprint, const sdk::Attention& attention)
      : blueprint_(blueprint),
        attention_(attention),
        shape_(attention.queries.shape),
        size_(shape_[3].constant()),
        key_heads_(attention.keys.shape[2].constant()),
        group_(shape_[2].constant() / key_heads_) {}

  Step step() {
    const tn_type cache = blueprint_.schedule.storages[attention_.keys.storage].type;
    const bool sixteen_bits =
        cache == TN_F16 || (cache == TN_BF16 && blueprint_.chip.capability >= 80);
    if (!sixteen_bits || !rows_aligned(attention_.keys, 8) || !rows_aligned(attention_.values, 8) ||
        !rows_aligned(attention_.queries, 2)) {
      return general();
    }
    // Blocks of many rows read the cache less often, but only if there are enough of them.
    const Size rows = shape_[1] * group_;
    const Size matrices = shape_[0] * key_heads_;
    const auto is_wide = [sm_count = blueprint_.chip.sm_count](int64_t row_count,
                                                               int64_t matrix_count) {
      return row_count > 16 && ceil_div(row_count, 64) * matrix_count >= sm_count / 3;
    };
    Step narrow;
    Step wide;
    if (!is_wide(smallest(blueprint_, rows), smallest(blueprint_, matrices)))
      narrow = flash(1, blueprint_.chip.tuned("attention_key_warps", 8),
                     blueprint_.chip.tuned("attention_keys", 16));
    if (is_wide(largest(blueprint_, rows), largest(blueprint_, matrices))) {
      wide = flash(blueprint_.chip.tuned("attention_warps", 4), 1, size_ > 128 ? 32 : 64);
    }
    return [=](Launcher& run) { (is_wide(run(rows), run(matrices)) ? wide : narrow)(run); };
  }

 private:
  Writer described(const char* header) const {
    const sdk::Attention& at = attention_;
    Writer out(blueprint_, header);
    out.line("struct S {{");
    out.view("Queries", at.queries);
    out.view("Keys", at.keys);
    out.view("Values", at.values);
    out.view("Result", at.result);
    if (at.lengths) out.view("Lengths", *at.lengths);
    if (at.mask) out.view("Mask", *at.mask);
    out.line("static constexpr int size = {}, heads = {}, group = {};", size_, shape_[2].constant(),
             group_);
    out.line("static constexpr i64 window = {};", at.window);
    out.line("static constexpr bool causal = {}, has_lengths = {}, has_mask = {}, has_cap = {};",
             at.causal, at.lengths.has_value(), at.mask.has_value(), at.soft_cap != 0);
    out.line("static constexpr bool lengths_settled = {};",
             !at.lengths || out.is_settled(at.lengths->storage));
    out.line("static TN_INLINE float scale() {{ return {}; }}", Writer::real(at.scale));
    out.line("static TN_INLINE float soft_cap() {{ return {}; }}", Writer::real(at.soft_cap));
    out.line("static TN_INLINE u32 queries(const Arguments& a) {{ return {}; }}",
             out.size(shape_[1]));
    out.line("static TN_INLINE u32 keys(const Arguments& a) {{ return {}; }}",
             out.argument(at.keys.shape[1]));
    out.line("}};");
    return out;
  }

  // Lanes take as many rows as their registers hold, while that leaves enough blocks.
  Step general() const {
    const Size rows = shape_[1] * group_;
    const int64_t most_rows = largest(blueprint_, rows);
    const int64_t matrices = largest(blueprint_, shape_[0] * key_heads_);
    int lane_rows = std::min(8, 512 / power_of_two(size_, 32, 256));
    while (lane_rows > 1 &&
           (most_rows <= 8 * lane_rows ||
            ceil_div(most_rows, 16 * lane_rows) * matrices < blueprint_.chip.sm_count))
      lane_rows /= 2;
    constexpr int64_t few_rows = 32;
    Step wide = general(lane_rows);
    if (lane_rows == 1 || smallest(blueprint_, rows) > few_rows) return wide;
    return [=, narrow = general(1)](Launcher& run) { (run(rows) > few_rows ? wide : narrow)(run); };
  }

  Step general(int lane_rows) const {
    constexpr int threads = 128;
    const Chip& chip = blueprint_.chip;
    const int64_t padded = round_up(size_, 32);
    int64_t lane_keys = size_ > 64 ? 4 : 8;
    const auto shared_bytes = [&] {
      return 64 * ((lane_rows + lane_keys) * (padded + 4) + lane_rows * (lane_keys + 1) * 8);
    };
    while (shared_bytes() > chip.shared_bytes)
      lane_rows > lane_keys / 2 ? lane_rows /= 2 : lane_keys /= 2;
    const bool aligned = rows_aligned(attention_.queries, 4) && rows_aligned(attention_.keys, 4) &&
                         rows_aligned(attention_.values, 4);
    const bool splits_keys = lane_rows == 1;
    const KernelId kernel =
        described("attention/general.cuh")
            .finish({threads, static_cast<int>(shared_bytes())},
                    fmt::format("GeneralAttention<S, {}, {}, {}>{{a}}.run<{}>();", lane_rows,
                                lane_keys, aligned, splits_keys));
    const int64_t most_blocks = splits_keys ? 2 * chip.sm_count : 0;
    const int64_t most_splits =
        std::min<int64_t>(ceil_div(largest(blueprint_, attention_.keys.shape[1]), 128), 32);
    Scratch(blueprint_).take(most_blocks * threads * (padded / 2 + 8));
    blueprint_.ticket_count = std::max(blueprint_.ticket_count, most_blocks);
    return [=, rows = shape_[1] * group_, matrices = shape_[0] * key_heads_](Launcher& run) {
      const int64_t tasks = ceil_div(run(rows), 16 * lane_rows) * run(matrices);
      const int64_t splits = std::clamp<int64_t>(most_blocks / tasks, 1, most_splits);
      run.launch(kernel, tasks * splits, {splits});
    };
  }

  Step flash(int row_warps, int key_warps, int warp_keys) const {
    const Chip& chip = blueprint_.chip;
    const int64_t padded = round_up(size_, 16);
    const int64_t part_bytes = padded * 4 + 32;
    const auto stage_bytes = [&] { return 2 * key_warps * warp_keys * (padded * 2 + 16); };
    while (row_warps * 16 * part_bytes > chip.shared_bytes) row_warps /= 2;
    while (2 * stage_bytes() > chip.shared_bytes) (key_warps > 1 ? key_warps : warp_keys) /= 2;
    const bool splits_keys = row_warps == 1;
    const int64_t tiles =
        ceil_div(largest(blueprint_, attention_.keys.shape[1]), key_warps * warp_keys);
    const int stages = chip.tuned(
        "attention_stages",
        splits_keys && tiles >= 32 && 3 * stage_bytes() <= chip.shared_bytes / 2 ? 3 : 2);
    const int64_t block_rows = row_warps * 16;
    const auto shared_bytes =
        static_cast<int>(std::max(stages * stage_bytes(), key_warps * block_rows * part_bytes));
    int blocks_per_sm = size_ <= 128 && row_warps * key_warps <= 4 ? 3 : 1;
    if (size_ <= 64 && row_warps == 4) blocks_per_sm = 4;
    const KernelId kernel = described("attention/flash.cuh")
                                .finish({row_warps * key_warps * 32, shared_bytes, blocks_per_sm},
                                        fmt::format("FlashAttention<S, {}, {}, {}, {}>{{a}}.run();",
                                                    row_warps, key_warps, warp_keys, stages));

    const int64_t most_blocks = splits_keys ? chip.sm_count * chip.tuned("attention_blocks", 1) : 0;
    const int64_t most_splits = std::min(tiles, chip.tuned("attention_splits", 32));
    Scratch(blueprint_).take(most_blocks * block_rows * part_bytes);
    blueprint_.ticket_count = std::max(blueprint_.ticket_count, most_blocks);
    // Putting the blocks' results together costs as much as a few tiles.
    const int64_t alone = chip.tuned("attention_alone", 2);
    return [=, rows = shape_[1] * group_, matrices = shape_[0] * key_heads_](Launcher& run) {
      const int64_t tasks = ceil_div(run(rows), block_rows) * run(matrices);
      const int64_t splits = std::clamp<int64_t>(most_blocks / tasks, 1, most_splits);
      run.launch(kernel, tasks * splits, {splits, alone});
    };
  }

  Blueprint& blueprint_;
  const sdk::Attention& attention_;
  const Shape& shape_;
  int64_t size_;
  int64_t key_heads_;
  int64_t group_;
};

}  // namespace

Step generate(Blueprint& blueprint, const sdk::Attention& attention) {
  return AttentionKernels(blueprint, attention).step();
}

}  // namespace tenon::cuda
