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
  int teams, warps;  // the warps of one team
  bool doubled;
  int64_t stages;
  int64_t column_tiles;  // pieces for each `tokens` rows
  int64_t shared_bytes;
  int64_t blocks;
};

struct TileVariant {
  int tokens;
  int warps;
  int64_t slabs;
  std::vector<TileSection> sections;
  KernelId kernel = 0;
};

bool uses_hopper(const Blueprint& blueprint, const Product& product) {
  return blueprint.chip.is_hopper() && product.dense_type == 0;
}

// Gives the section as many stages as fit in shared memory, which may be too few.
void fit_stages(TileSection& section, const SectionSizes& sizes, const TileVariant& variant,
                const Chip& chip) {
  const int64_t columns = section.streams * tile_rows;
  const int64_t sum_bytes =
      section.warps * 4 * (16 * (columns + 4) + (section.teams - 1) * columns * variant.tokens) +
      16;
  const auto stage_bytes = [&](bool doubled) {
    return section.teams *
           ((doubled ? 2 : 1) * variant.tokens * slab_columns * 2 + 16 +
            section.warps * section.streams * (doubled ? sizes.chunk_bytes : sizes.slab_bytes));
  };
  const int64_t room = chip.shared_bytes - sum_bytes;
  section.doubled = variant.tokens < many_tokens && sizes.chunk_columns > slab_columns &&
                    variant.slabs >= 2 * section.teams &&
                    (section.teams > 1 ? 2 : 3) * stage_bytes(true) <= room;
  section.stages = std::min(room / stage_bytes(section.doubled), chip.tuned("tile_stages", 8));
  section.shared_bytes = section.stages * stage_bytes(section.doubled) + sum_bytes;
}

// The variant, if two stages of it fit in shared memory.
std::optional<TileVariant> fit_variant(const Blueprint& blueprint, const Product& product,
                                       int tokens, int warps, bool in_teams) {
  TileVariant variant{tokens, warps, ceil_div(product.matmul.depth.constant(), slab_columns)};
  int64_t all_tiles = 0;
  for (const sdk::Matmul::Section* section : product.sections)
    all_tiles += ceil_div(section->columns.constant(), tile_rows) * std::ssize(section->weights);
  for (const sdk::Matmul::Section* of : product.sections) {
    const SectionSizes sizes(blueprint, *of);
    TileSection section{tokens >= many_tokens ? 2 : sizes.streams, 1, warps};
    // Each section gets blocks in proportion to its weights.
    section.blocks = std::max<int64_t>(
        blueprint.chip.sm_count * sizes.tiles * sizes.weight_count / all_tiles, 1);
    // With tiles to spare, a warp takes two, which share what it loads of the rows.
    if (in_teams && sizes.tiles > section.blocks * 4) section.streams = 2;
    const int64_t units = sizes.units(section.streams);
    if (in_teams) {
      // As few rounds of pieces as leave room for two teams.
      const int64_t block_units = ceil_div(units, section.blocks);
      section.warps = static_cast<int>(ceil_div(block_units, ceil_div(block_units, warps / 2)));
      section.teams = static_cast<int>(std::min<int64_t>(warps / section.warps, variant.slabs));
    }
    section.column_tiles = ceil_div(units, section.warps);
    fit_stages(section, sizes, variant, blueprint.chip);
    while (section.stages * (section.doubled ? 2 : 1) < 3 && section.teams > 2) {
      --section.teams;
      fit_stages(section, sizes, variant, blueprint.chip);
    }
    if (section.stages < 2) return std::nullopt;
    variant.sections.push_back(section);
  }
  return variant;
}

std::vector<TileVariant> fitting_variants(const Blueprint& blueprint, const Product& product) {
  std::vector<TileVariant> variants;
  for (int tokens = 16; tokens <= 128; tokens *= 2) {
    const bool in_teams = tokens < many_tokens && uses_hopper(blueprint, product);
    std::optional<TileVariant> variant;
    // With few tokens the work is mostly unpacking, which more warps keep busy.
    for (int warps = in_teams ? 16 : 8; !variant && warps >= (tokens < many_tokens ? 2 : 4);
         warps /= 2)
      variant = fit_variant(blueprint, product, tokens, warps, in_teams);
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
    out.line("  static constexpr int tokens = {}, streams = {}, teams = {}, warps = {};",
             variant.tokens, section.streams, section.teams, section.warps);
    out.line("  static constexpr int stages = {}, slabs = {}, batch = 2;", section.stages,
             variant.slabs);
    out.line("  static constexpr bool doubled = {}, bulk = {}, warpgroups = {};\n}};",
             section.doubled, hopper, hopper && variant.tokens >= many_tokens);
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
Division divide(const TileVariant& variant, const TileSection& section, int64_t rows) {
  const int64_t blocks = section.blocks;
  const double width = section.warps * section.streams / 16.0;
  const int64_t steps = section.doubled ? variant.slabs / 2 : variant.slabs;
  const double step_time = (section.doubled ? 2 : 1) * width * (0.48 + 0.0084 * variant.tokens);
  const double finish_time = 0.04 * variant.tokens;
  const double part_time = 0.017 * width * variant.tokens;
  const auto times = [](int64_t count, double each) { return static_cast<double>(count) * each; };

  const int64_t pieces = section.column_tiles * ceil_div(rows, variant.tokens);
  const int64_t rest = pieces % blocks;
  const double piece_time = times(steps, step_time) + finish_time;
  if (section.teams > 1) {
    // An SM reads about 55 kB a microsecond from the L2 cache.
    const double reading =
        times(variant.slabs * std::min<int64_t>(rows, variant.tokens), slab_columns * 2 / 55e3);
    return {std::min(blocks, pieces), pieces, pieces, steps,
            times(ceil_div(pieces, blocks), std::max(piece_time, reading + piece_time / 2))};
  }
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

std::vector<Division> divide(const TileVariant& variant, int64_t rows) {
  std::vector<Division> divisions;
  for (const TileSection& section : variant.sections)
    divisions.push_back(divide(variant, section, rows));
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
    int64_t blocks = 0;
    for (const TileSection& section : variant.sections) {
      const int64_t pieces = section.column_tiles * ceil_div(most_rows, variant.tokens);
      blocks += std::min(section.blocks, pieces * slabs);
    }
    part_bytes =
        std::max(part_bytes, 2 * blocks * variant.warps * 2 * tile_rows * variant.tokens * 4);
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
