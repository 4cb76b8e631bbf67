// Sizes the kernels of kernels/matmul/tiles.cuh, and shares out their work in each run.
#include <set>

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
  int64_t slabs;
  std::vector<TileSection> sections;
  KernelId kernel = 0;

  int64_t part_bytes() const { return warps * 2 * tile_rows * tokens * 4; }
};

bool uses_hopper(const Blueprint& blueprint, const Product& product) {
  return blueprint.chip.is_hopper() && product.dense_type == 0;
}

// The variant, if two stages of it fit in shared memory.
std::optional<TileVariant> fit_variant(const Blueprint& blueprint, const Product& product,
                                       int tokens, int warps) {
  const int64_t room = blueprint.chip.shared_bytes;
  TileVariant variant{tokens, warps, blueprint.chip.sm_count,
                      ceil_div(product.matmul.depth.constant(), slab_columns)};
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

std::vector<TileVariant> fitting_variants(const Blueprint& blueprint, const Product& product) {
  std::vector<TileVariant> variants;
  for (int tokens = 16; tokens <= 128; tokens *= 2) {
    // With few tokens the work is mostly unpacking, which more warps keep busy.
    const bool few = tokens < many_tokens;
    int warps =
        few && uses_hopper(blueprint, product) && product.sections[0]->weights.size() == 1 ? 16 : 8;
    std::optional<TileVariant> variant;
    for (; !variant && warps >= (few ? 2 : 4); warps /= 2)
      variant = fit_variant(blueprint, product, tokens, warps);
    if (variant) variants.push_back(*variant);
  }
  return variants;
}

KernelId write_variant(Blueprint& blueprint, const Product& product, const TileVariant& variant) {
  const bool hopper = uses_hopper(blueprint, product);
  Writer out(blueprint, "matmul/tiles.cuh");
  std::string body = "u32 first = 0;";
  int64_t shared_bytes = 0;
  for (size_t i = 0; i < product.sections.size(); ++i) {
    const TileSection& section = variant.sections[i];
    write_section(out, product.matmul, *product.sections[i], i, 4);
    out.line("struct C{} {{", i);
    out.line(
        "  static constexpr int tokens = {}, streams = {}, warps = {}, stages = {}, slabs = {}, "
        "batch = 2;",
        variant.tokens, section.streams, variant.warps, section.stages, variant.slabs);
    out.line("  static constexpr bool doubled = {}, bulk = {}, warpgroups = {}, scaled = {};\n}};",
             section.doubled, hopper, hopper && variant.tokens >= many_tokens,
             product.dense_type != TN_BF16);
    body += fmt::format("\n  if (multiply_tiles<C{0}, S{0}, {0}>(a, first)) return;", i);
    shared_bytes = std::max(shared_bytes, section.shared_bytes);
  }
  return out.finish({variant.warps * 32, static_cast<int>(shared_bytes)}, body);
}

// A section's `Division` in tiles.cuh, and about how long it takes.
struct Division {
  int64_t blocks, whole, pieces, share;
  double microseconds;
};

// Sharing a piece evens out the work, but costs a round trip through memory for each block that
// takes part. The times were measured on an H100, and only their proportions matter.
Division divide(const TileVariant& variant, const TileSection& section, int64_t rows,
                int64_t blocks) {
  const double width = variant.warps * section.streams / 16.0;
  const int64_t steps = section.doubled ? variant.slabs / 2 : variant.slabs;
  const double step_time = (section.doubled ? 2 : 1) * width * (0.48 + 0.0084 * variant.tokens);
  const double finish_time = 0.04 * variant.tokens;
  const double part_time = 0.017 * width * variant.tokens;
  const auto times = [](int64_t count, double each) { return static_cast<double>(count) * each; };

  const int64_t pieces = section.column_tiles * ceil_div(rows, variant.tokens);
  const int64_t rest = pieces % blocks;
  const double piece_time = times(steps, step_time) + finish_time;
  Division best{blocks, pieces - rest, pieces, steps, rest == 0 ? 0 : piece_time};
  for (int64_t parts = 16; parts > 0 && rest > 0; --parts) {
    const int64_t share = parts == 1 ? ceil_div(rest * steps, blocks) : ceil_div(steps, parts);
    const int64_t others = ceil_div(steps, share) - (steps % share == 0 ? 1 : 0);
    const double time = times(share, step_time) + 2.5 + times(others, part_time) + finish_time;
    if (share * blocks >= rest * steps && time < best.microseconds)
      best.share = share, best.microseconds = time;
  }
  if (pieces < blocks) best.blocks = ceil_div(rest * steps, best.share);
  best.microseconds += times(pieces / blocks, piece_time);
  return best;
}

// Each section gets blocks in proportion to its weights.
std::vector<Division> divide(const TileVariant& variant, int64_t rows) {
  int64_t work = 0;
  for (const TileSection& section : variant.sections)
    work += section.column_tiles * section.streams;
  std::vector<Division> divisions;
  for (const TileSection& section : variant.sections) {
    const int64_t blocks = variant.blocks * section.column_tiles * section.streams / work;
    divisions.push_back(divide(variant, section, rows, std::max<int64_t>(blocks, 1)));
  }
  return divisions;
}

size_t fastest_variant(const std::vector<TileVariant>& variants, int64_t rows) {
  std::vector<double> times;
  times.reserve(variants.size());
  for (const TileVariant& variant : variants) {
    times.push_back(
        std::ranges::max(divide(variant, rows), {}, &Division::microseconds).microseconds);
  }
  return std::ranges::min_element(times) - times.begin();
}

}  // namespace

Step multiply_by_tiles(Blueprint& blueprint, const Product& product, int64_t fewest_rows,
                       int64_t most_rows) {
  const std::vector<TileVariant> fitting = fitting_variants(blueprint, product);
  if (fitting.empty()) return {};
  std::set<size_t> wanted{fastest_variant(fitting, most_rows)};
  for (int64_t rows = fewest_rows; rows < most_rows; rows *= 2)
    wanted.insert(fastest_variant(fitting, rows));
  std::vector<TileVariant> variants;
  for (const size_t index : wanted) {
    variants.push_back(fitting[index]);
    variants.back().kernel = write_variant(blueprint, product, variants.back());
  }

  const int64_t slabs = variants[0].slabs;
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
    const TileVariant& variant = variants[fastest_variant(variants, rows)];
    run.launch(staging, rows, {rows_at, scales_at, variant.tokens});
    std::vector<int64_t> numbers{rows_at, scales_at, parts_at};
    int64_t blocks = 0;
    for (const Division& division : divide(variant, rows)) {
      numbers.push_back(division.blocks | division.share << 32);
      numbers.push_back(division.whole | division.pieces << 32);
      blocks += division.blocks;
    }
    run.launch(variant.kernel, blocks, numbers);
  };
}

}  // namespace tenon::cuda
