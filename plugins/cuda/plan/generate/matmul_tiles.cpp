// Sizes the kernels of kernels/matmul/tiles.cuh, and shares out their work in each run.
#include "plugins/cuda/kernels/arguments.h"
#include "plugins/cuda/kernels/packing.h"
#include "plugins/cuda/plan/generate/matmul.h"

namespace tenon::cuda {
namespace {

// From here on, the tensor cores are the limit, and no longer unpacking or memory.
constexpr int many_tokens = 64;

struct TileSection {
  int streams;
  bool doubled;
  int64_t stages;
  int64_t column_tiles;  // pieces for each `tokens` rows
  int64_t shared_bytes;
};

struct TileVariant {
  int tokens;
  int warps;
  int64_t blocks;
  std::vector<TileSection> sections;
  KernelId kernel = 0;

  int64_t part_bytes() const { return warps * 2 * tile_rows * tokens * 4; }
};

// The variant, if two stages of it fit in shared memory.
std::optional<TileVariant> fit_variant(const Blueprint& blueprint, const Product& product,
                                       int tokens, int warps) {
  const int64_t room = blueprint.chip.shared_bytes;
  TileVariant variant{tokens, warps, blueprint.chip.sm_count};
  for (const sdk::Matmul::Section* section : product.sections) {
    const SectionSizes sizes(blueprint, *section);
    const int streams = tokens >= many_tokens ? 2 : sizes.streams;
    const int64_t result_bytes = warps * 16 * (streams * tile_rows + 4) * 4;
    const auto stage_bytes = [&](bool doubled) {
      return (doubled ? 2 : 1) * tokens * slab_columns * 2 +
             warps * streams * (doubled ? sizes.chunk_bytes : sizes.slab_bytes) + 16;
    };
    const bool doubled = tokens < many_tokens && sizes.chunk_columns > slab_columns &&
                         3 * stage_bytes(true) + result_bytes <= room;
    const int64_t stages = std::min((room - result_bytes) / stage_bytes(doubled),
                                    blueprint.chip.tuned("tile_stages", 8));
    if (stages < 2) return std::nullopt;
    variant.sections.push_back({streams, doubled, stages, ceil_div(sizes.units(streams), warps),
                                stages * stage_bytes(doubled) + result_bytes});
  }
  return variant;
}

std::optional<TileVariant> make_variant(Blueprint& blueprint, const Product& product, int tokens) {
  const Chip& chip = blueprint.chip;
  const bool hopper = chip.is_hopper() && product.dense_type == 0;
  // With few tokens the work is mostly unpacking, which more warps keep busy.
  int warps = tokens < many_tokens && hopper && product.sections[0]->weights.size() == 1 ? 16 : 8;
  std::optional<TileVariant> variant;
  for (; !variant && warps >= (tokens >= many_tokens ? 4 : 2); warps /= 2)
    variant = fit_variant(blueprint, product, tokens, warps);
  if (!variant) return std::nullopt;

  Writer out(blueprint, "matmul/tiles.cuh");
  std::string body = "u32 first = 0;";
  int64_t shared_bytes = 0;
  for (size_t i = 0; i < product.sections.size(); ++i) {
    const TileSection& section = variant->sections[i];
    write_section(out, product.matmul, *product.sections[i], i, 4);
    out.line("struct C{} {{", i);
    out.line(
        "  static constexpr int tokens = {}, streams = {}, warps = {}, stages = {}, slabs = {}, "
        "batch = {};",
        tokens, section.streams, variant->warps, section.stages,
        ceil_div(product.matmul.depth.constant(), slab_columns), chip.tuned("tile_batch", 2));
    out.line("  static constexpr bool doubled = {}, bulk = {}, warpgroups = {}, scaled = {};\n}};",
             section.doubled, hopper, hopper && tokens >= many_tokens,
             product.dense_type != TN_BF16);
    body += fmt::format("\n  if (multiply_tiles<C{0}, S{0}, {0}>(a, first)) return;", i);
    shared_bytes = std::max(shared_bytes, section.shared_bytes);
  }
  variant->kernel = out.finish({variant->warps * 32, static_cast<int>(shared_bytes)}, body);
  return variant;
}

// Shares `pieces` among at most `blocks`, as the two numbers that multiply_tiles() takes. Sharing a
// piece evens out the work, but costs a round trip through memory for each block that takes part.
std::pair<int64_t, int64_t> divide(int64_t pieces, int64_t all_slabs, int step_slabs,
                                   int64_t blocks, int tokens) {
  const int64_t slabs = all_slabs / step_slabs;
  const int64_t rest = pieces % blocks;
  int64_t share = slabs;
  auto least = static_cast<double>(slabs);
  for (int64_t trial = ceil_div(rest * slabs, blocks); trial > 0 && trial < slabs; ++trial) {
    const int64_t takers = ceil_div(slabs, trial) + (slabs % trial != 0 ? 1 : 0);
    const double cost =
        static_cast<double>(trial) + (2 + static_cast<double>(takers * tokens) / 96) / step_slabs;
    if (cost < least) least = cost, share = trial;
  }
  if (pieces < blocks) blocks = ceil_div(rest * slabs, share);
  return {blocks | share << 32, (pieces - rest) | pieces << 32};
}

}  // namespace

Step multiply_by_tiles(Blueprint& blueprint, const Product& product, int64_t fewest_rows,
                       int64_t most_rows) {
  std::vector<TileVariant> variants;
  for (int tokens = power_of_two(fewest_rows, 16, 128); tokens <= power_of_two(most_rows, 16, 128);
       tokens *= 2) {
    if (auto variant = make_variant(blueprint, product, tokens)) variants.push_back(*variant);
  }
  for (int tokens = 64; variants.empty() && tokens >= 16; tokens /= 2) {
    if (auto variant = make_variant(blueprint, product, tokens)) variants.push_back(*variant);
  }
  if (variants.empty()) return {};

  const int64_t slabs = ceil_div(product.matmul.depth.constant(), slab_columns);
  const KernelId staging =
      staging_kernel(blueprint, product.matmul, product.dense_type == TN_BF16 ? TN_BF16 : TN_F16,
                     fmt::format("FragmentOrder<{}>", slabs), slabs * slab_columns);
  Scratch scratch(blueprint);
  const int64_t rows_at =
      scratch.take(Size(round_up(most_rows, variants.back().tokens)) * slabs * slab_columns * 2);
  const int64_t scales_at = scratch.take(most_rows * 4);
  int64_t part_bytes = 0;
  for (const TileVariant& variant : variants) {
    int64_t pieces = 0;
    for (const TileSection& section : variant.sections)
      pieces += section.column_tiles * ceil_div(most_rows, variant.tokens);
    const int64_t blocks = std::min(variant.blocks + std::ssize(variant.sections), pieces * slabs);
    part_bytes = std::max(part_bytes, 2 * blocks * variant.part_bytes());
    blueprint.ticket_count = std::max(blueprint.ticket_count, 2 * blocks * variant.warps);
  }
  const int64_t parts_at = scratch.take(part_bytes);

  return [=, &matmul = product.matmul](Launcher& run) {
    const int64_t rows = run(matmul.rows);
    const TileVariant& variant =
        *std::find_if(variants.begin(), variants.end() - 1,
                      [&](const TileVariant& v) { return rows <= v.tokens; });
    run.launch(staging, rows, {rows_at, scales_at, variant.tokens});

    int64_t work = 0;
    for (const TileSection& section : variant.sections)
      work += section.column_tiles * section.streams;
    std::array<int64_t, number_count> numbers{rows_at, scales_at, parts_at};
    int64_t blocks = 0;
    for (size_t i = 0; i < variant.sections.size(); ++i) {
      const TileSection& section = variant.sections[i];
      const int64_t own =
          std::max<int64_t>(variant.blocks * section.column_tiles * section.streams / work, 1);
      std::tie(numbers[3 + 2 * i], numbers[4 + 2 * i]) =
          divide(section.column_tiles * ceil_div(rows, variant.tokens), slabs,
                 section.doubled ? 2 : 1, own, variant.tokens);
      blocks += static_cast<uint32_t>(numbers[3 + 2 * i]);
    }
    run.launch(variant.kernel, blocks, numbers);
  };
}

}  // namespace tenon::cuda
