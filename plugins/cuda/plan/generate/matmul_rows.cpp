// Sizes the kernel of kernels/matmul/few_rows.cuh.
#include "plugins/cuda/kernels/packing.h"
#include "plugins/cuda/plan/generate/matmul.h"

namespace tenon::cuda {
namespace {

constexpr int most_ranks = 8;  // which every chip with clusters allows

// A struct of kernels/matmul/held_row.cuh or held_rows.cuh.
struct HeldForm {
  const char* name;
  int64_t slab_bytes;  // for all the tokens
};

HeldForm held_form(const Product& product, int tokens) {
  const bool packed = product.dense_type == 0;
  if (tokens == 1) return packed ? HeldForm{"IntegerRow", 320} : HeldForm{"FloatRow", 512};
  return packed ? HeldForm{"GroupRows", tokens * 288 + 64}
                : HeldForm{"HalfRows", tokens * 256 + 128};
}

struct RowSection {
  SectionSizes sizes;
  int64_t chunks;     // of one rank
  int64_t units = 1;  // of one cluster
  int64_t stages = 0;
  int64_t shared_bytes = 0;

  int64_t columns() const { return chunks * sizes.chunk_columns; }
  int64_t tiles() const { return units * sizes.streams; }
  int64_t clusters() const { return ceil_div(sizes.units(sizes.streams), units); }
};

struct RowKernel {
  const sdk::Program* activation;
  int tokens, ranks;
  HeldForm form;
  std::vector<RowSection> sections;
  int warps = 0;

  int64_t clusters() const {
    int64_t count = 0;
    for (const RowSection& section : sections) count += section.clusters();
    return count;
  }

  int steps_in_registers() const {
    const int64_t columns = std::ranges::max(sections, {}, &RowSection::columns).columns();
    return kept_steps(*activation, columns, warps * 32 / tokens, 8, 64);
  }

  // Where they are not kept. A step is eight registers for each load.
  int steps_at_a_time() const {
    return std::clamp(7 / std::max(loaded_words(*activation), 1), 1, tokens > 1 ? 7 : 2);
  }

  // The rates were measured on an H200, and only their proportions matter.
  double microseconds() const {
    const int readings = steps_in_registers() > 0 ? 1 : reduction_passes(*activation) + 2;
    double slowest = 0;
    for (const RowSection& section : sections) {
      const auto loaded = static_cast<double>(tokens * section.columns() * readings);
      const auto multiplied = static_cast<double>(round_up(section.tiles() * section.chunks, 4) *
                                                  section.sizes.chunk_columns);
      const auto handed_over = static_cast<double>(tokens * section.tiles());
      slowest = std::max(slowest, loaded / 14e3 + multiplied / 3.6e3 + handed_over / 400);
    }
    return slowest * 16 / warps + (ranks > 1 ? 0.5 : 0);
  }
};

// Grows the smallest clusters until there are no more than this many.
void share_out_units(RowKernel& kernel, int64_t clusters) {
  const auto grown_bytes = [&](const RowSection& section) {
    if (section.clusters() == 1) return INT64_MAX;
    return (section.tiles() + section.sizes.streams) * section.chunks * section.sizes.chunk_bytes;
  };
  for (RowSection& section : kernel.sections) section.units = 1;
  while (kernel.clusters() > std::max(clusters, std::ssize(kernel.sections)))
    ++std::ranges::min_element(kernel.sections, {}, grown_bytes)->units;
}

// Whether two stages of each section fit in shared memory. More than three only put off the work.
bool fit_stages(RowKernel& kernel, const Chip& chip) {
  const int64_t reductions = reduction_count(*kernel.activation) + 1;
  const int64_t meeting_bytes = reductions * (kernel.ranks * kernel.warps + 1) * 8;
  const int64_t static_bytes = round_up(reductions * kernel.warps * 8, 1024);
  for (RowSection& section : kernel.sections) {
    const int64_t stage_bytes = kernel.warps * (section.sizes.chunk_bytes + 8);
    const int64_t row_bytes = ceil_div(section.columns(), slab_columns) * kernel.form.slab_bytes;
    const int64_t part_bytes = (section.tiles() + kernel.warps) * kernel.tokens * tile_rows * 4;
    const int64_t other_bytes = row_bytes + part_bytes + meeting_bytes + 128;
    const int64_t steps = ceil_div(section.tiles() * section.chunks, kernel.warps);
    section.stages = std::min(std::clamp<int64_t>(steps, 2, 3),
                              (chip.shared_bytes - static_bytes - other_bytes) / stage_bytes);
    section.shared_bytes = section.stages * stage_bytes + other_bytes;
    if (section.stages < 2) return false;
  }
  return true;
}

std::optional<RowKernel> fit_kernel(const Blueprint& blueprint, const Product& product, int tokens,
                                    int ranks) {
  const Chip& chip = blueprint.chip;
  RowKernel kernel{&product.matmul.activation, tokens, ranks, held_form(product, tokens)};
  int64_t columns = 0;
  for (const sdk::Matmul::Section* section : product.sections) {
    const SectionSizes sizes(blueprint, *section);
    const int64_t chunks = ceil_div(product.matmul.depth.constant(), sizes.chunk_columns);
    if (chunks < ranks) return std::nullopt;
    kernel.sections.push_back({sizes, ceil_div(chunks, ranks)});
    columns += sizes.tiles * tile_rows;
  }
  const int64_t places = ranks == 1 ? chip.sm_count : chip.clusters(ranks);
  if (places == 0) return std::nullopt;
  const int64_t at_once =
      std::max<int64_t>(places / ceil_div(smallest(blueprint, product.all_rows()), tokens), 1);

  // Each of several rows needs whole warps, and a power of two of them.
  const int fewest_warps = tokens == 1 ? 2 : std::max(tokens, 8);
  for (kernel.warps = 16; kernel.warps >= fewest_warps; kernel.warps -= fewest_warps) {
    // A cluster has at most about one column for each thread. Each round of clusters computes the
    // activations again, which with several rows is no faster than staging them.
    const int64_t rounds = ceil_div(columns, at_once * ranks * kernel.warps * 32);
    if (tokens > 1 && rounds > 1) break;
    share_out_units(kernel, rounds * at_once);
    if (fit_stages(kernel, chip)) return kernel;
  }
  return std::nullopt;
}

KernelId write_kernel(Blueprint& blueprint, const Product& product, const RowKernel& kernel) {
  const Chip& chip = blueprint.chip;
  Writer out(blueprint, "matmul/few_rows.cuh");
  write_program(out, "A", *kernel.activation, widest_span(*kernel.activation, 8));
  const int64_t blocks = kernel.clusters() * kernel.ranks;
  std::string body = fmt::format(
      "const u32 block = blockIdx.x % {0}, row = blockIdx.x / {0} * {1};", blocks, kernel.tokens);
  int64_t first_block = 0;
  int64_t shared_bytes = 0;
  for (size_t i = 0; i < kernel.sections.size(); ++i) {
    const RowSection& section = kernel.sections[i];
    write_section(out, product.matmul, *product.sections[i], i, 1);
    out.line("struct C{} {{", i);
    out.line("  template <class W, int columns, int tokens> using Rows = {}<W, columns, tokens>;",
             kernel.form.name);
    out.line("  static constexpr int tokens = {}, ranks = {}, streams = {}, units = {};",
             kernel.tokens, kernel.ranks, section.sizes.streams, section.units);
    out.line(
        "  static constexpr int warps = {}, stages = {}, kept_steps = {}, streamed_steps = {};",
        kernel.warps, section.stages, kernel.steps_in_registers(), kernel.steps_at_a_time());
    out.line("  static constexpr bool bulk = {};\n}};",
             product.dense_type == 0 && chip.is_hopper());
    const int64_t end_block = first_block + section.clusters() * kernel.ranks;
    body += fmt::format(
        "\n  if (block < {0}) return FewRows<A, S{1}, C{1}>{{a, block - {2}, row}}.run();",
        end_block, i, first_block);
    first_block = end_block;
    shared_bytes = std::max(shared_bytes, section.shared_bytes);
  }
  // Blocks that start early take the first SMs that come free, and two on one SM would take twice
  // as long. With over half of the shared memory, each has its own.
  if (chip.overlaps_kernels() &&
      blocks * largest(blueprint, product.matmul.batch.empty() ? 1 : product.all_rows()) <=
          chip.sm_count)
    shared_bytes = std::max<int64_t>(shared_bytes, chip.shared_bytes / 2 + 1024);
  return out.finish({kernel.warps * 32, static_cast<int>(shared_bytes)}, body);
}

}  // namespace

Step multiply_by_rows(Blueprint& blueprint, const Product& product, int tokens) {
  std::optional<RowKernel> best;
  const int64_t allowed =
      blueprint.chip.is_hopper()
          ? std::min<int64_t>(blueprint.chip.tuned("ranks", most_ranks), most_ranks)
          : 1;
  for (int ranks = 1; ranks <= std::min<int64_t>(tokens, allowed); ranks *= 2) {
    const std::optional<RowKernel> kernel = fit_kernel(blueprint, product, tokens, ranks);
    if (kernel && (!best || kernel->microseconds() < best->microseconds())) best = kernel;
  }
  if (!best) return {};
  // For runs on a share of the SMs that has no room for a cluster.
  const Step without_clusters = best->ranks == 1 ? Step() : multiply_by_rows(blueprint, product, 1);
  if (best->ranks > 1 && !without_clusters) return {};

  const KernelId kernel = write_kernel(blueprint, product, *best);
  return [=, ranks = best->ranks, clusters = best->clusters(),
          rows = product.all_rows()](Launcher& run) {
    if (!run.has_room(kernel, ranks)) return without_clusters(run);
    run.launch(kernel, {clusters * ranks * ceil_div(run(rows), tokens), ranks});
  };
}

}  // namespace tenon::cuda
