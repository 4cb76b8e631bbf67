// Sizes the kernel of kernels/matmul/few_rows.cuh.
#include "plugins/cuda/kernels/packing.h"
#include "plugins/cuda/plan/generate/matmul.h"

namespace tenon::cuda {
namespace {

struct RowSection {
  SectionSizes sizes;
  int64_t chunks;
  int64_t block_units = 1;

  int64_t blocks() const { return ceil_div(sizes.units(sizes.streams), block_units); }
  int64_t block_chunks() const { return block_units * sizes.streams * chunks; }
  int64_t block_bytes() const { return block_chunks() * sizes.chunk_bytes; }
};

int64_t block_count(const std::vector<RowSection>& sections) {
  int64_t blocks = 0;
  for (const RowSection& section : sections) blocks += section.blocks();
  return blocks;
}

// Grows the smallest blocks until there is one for each SM, or as few rounds of them as can be.
void share_out_units(std::vector<RowSection>& sections, int64_t sm_count, int threads) {
  const auto most_units = [&](const RowSection& section) {
    return threads / tile_rows / (section.sizes.streams / section.sizes.weight_count);
  };
  int64_t fewest_blocks = 0;
  for (const RowSection& section : sections) {
    fewest_blocks += ceil_div(section.sizes.units(section.sizes.streams), most_units(section));
  }
  const auto grown_bytes = [&](const RowSection& section) {
    if (section.block_units == most_units(section)) return INT64_MAX;
    return section.block_bytes() / section.block_units * (section.block_units + 1);
  };
  while (block_count(sections) > round_up(fewest_blocks, sm_count)) {
    ++std::ranges::min_element(sections, {}, grown_bytes)->block_units;
  }
}

}  // namespace

Step multiply_by_rows(Blueprint& blueprint, const Product& product, int tokens) {
  const Chip& chip = blueprint.chip;
  const sdk::Matmul& matmul = product.matmul;
  const bool packed = product.dense_type == 0;
  const int64_t padded = round_up(matmul.depth.constant(), slab_columns);
  const int64_t activation_bytes = tokens * (packed ? padded / 32 * 48 : padded * 4);

  std::vector<RowSection> sections;
  int64_t widest_chunk = 0;
  for (const sdk::Matmul::Section* section : product.sections) {
    const SectionSizes sizes(blueprint, *section);
    sections.push_back({sizes, ceil_div(matmul.depth.constant(), sizes.chunk_columns)});
    widest_chunk = std::max(widest_chunk, sizes.chunk_bytes);
  }
  // The rest is for partial sums and for the activation's reductions.
  const int64_t room = chip.shared_bytes - activation_bytes - (2 + 5 * tokens) * 1024;
  const auto warps =
      static_cast<int>(std::min(chip.tuned("row_warps", 16), room / (2 * widest_chunk) / 4 * 4));
  if (warps < (tokens > 1 ? 8 : 4)) return {};
  const int threads = warps * 32;
  share_out_units(sections,
                  std::max<int64_t>(
                      chip.sm_count / ceil_div(smallest(blueprint, product.all_rows()), tokens), 1),
                  threads);

  Writer out(blueprint, "matmul/few_rows.cuh");
  write_program(out, "A", matmul.activation, widest_span(matmul.activation, 8));
  const int kept = kept_steps(matmul.activation, padded, threads / tokens, 8,
                              tokens > 1      ? 64
                              : threads > 384 ? 32
                                              : 56);
  const int64_t blocks = block_count(sections);
  std::string body = fmt::format(
      "const u32 block = blockIdx.x % {0}, row = blockIdx.x / {0} * {1};", blocks, tokens);
  int64_t first_block = 0;
  int64_t shared_bytes = 0;
  for (size_t i = 0; i < sections.size(); ++i) {
    const RowSection& section = sections[i];
    const int64_t stage_bytes = warps * (section.sizes.chunk_bytes + 8);
    const int64_t stages = std::clamp<int64_t>(
        room / stage_bytes, 2, std::clamp<int64_t>(ceil_div(section.block_chunks(), warps), 2, 16));
    const int64_t part_bytes =
        (section.block_units * section.sizes.streams + warps) * tokens * tile_rows * 4;
    shared_bytes =
        std::max(shared_bytes, stages * stage_bytes + activation_bytes + part_bytes + 16);
    write_section(out, matmul, *product.sections[i], i, 1);
    out.line("struct C{} {{", i);
    out.line("  static constexpr int tokens = {}, streams = {}, warps = {}, stages = {};", tokens,
             section.sizes.streams, warps, stages);
    out.line("  static constexpr int block_units = {}, kept_steps = {};", section.block_units,
             kept);
    out.line("  static constexpr bool bulk = {};\n}};", packed && chip.is_hopper());
    body += fmt::format(
        "\n  if (block < {0}) return multiply_few_rows<A, S{1}, C{1}>(a, block - {2}, row);",
        first_block + section.blocks(), i, first_block);
    first_block += section.blocks();
  }
  // Blocks that start early take the first SMs that come free, and two on one SM would take twice
  // as long. With over half of the shared memory, each has its own.
  if (chip.overlaps_kernels() &&
      blocks * largest(blueprint, product.matmul.batch.empty() ? 1 : product.all_rows()) <=
          chip.sm_count)
    shared_bytes = std::max<int64_t>(shared_bytes, chip.shared_bytes / 2 + 1024);
  const KernelId kernel = out.finish({threads, static_cast<int>(shared_bytes), 1}, body);
  return [=, rows = product.all_rows()](Launcher& run) {
    run.launch(kernel, blocks * ceil_div(run(rows), tokens));
  };
}

}  // namespace tenon::cuda
