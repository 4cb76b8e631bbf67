#include "plugins/cuda/plan/generate/matmul.h"

#include "common/types.h"
#include "plugins/cuda/kernels/packing.h"

namespace tenon::cuda {
namespace {

// From here on, cuBLASLt beats streaming 16-bit weights.
constexpr int64_t most_streamed_dense_rows = 64;

bool can_stream(const Product& product) {
  const sdk::Matmul& matmul = product.matmul;
  if (product.dense_type == 0) return true;
  const int64_t piece = 16 / type_info(product.dense_type).block_bytes;
  const auto aligned = [&](const Size& size) { return size.multiple_of(piece); };
  const auto modest = [](const Size& size) { return size.fixed() && size.constant() < (1 << 28); };
  if (!modest(matmul.depth) || !aligned(matmul.depth) ||
      (matmul.experts && !aligned(matmul.experts->stride)))
    return false;
  return std::ranges::all_of(product.sections, [&](const sdk::Matmul::Section* section) {
    const Size& pitch = section->weights[0].layout.strides.end()[-2];
    return modest(section->columns) && pitch.fixed() &&
           std::ranges::all_of(section->weights, [&](const sdk::View& weight) {
             const Shape& strides = weight.layout.strides;
             return strides.back() == 1 && strides.end()[-2] == pitch &&
                    aligned(weight.layout.offset) &&
                    std::all_of(strides.begin(), strides.end() - 1, aligned);
           });
  });
}

// Picks by the rows of a run among the ways that the bounds allow.
Step generate_product(Blueprint& blueprint, const Product& product) {
  const sdk::Matmul& matmul = product.matmul;
  const int64_t fewest = smallest(blueprint, matmul.rows);
  const int64_t most = largest(blueprint, matmul.rows);
  const bool streams = can_stream(product);
  const bool packed = product.dense_type == 0;
  const bool batched = !matmul.batch.empty();

  std::map<int64_t, Step> ways;  // by the most rows that each takes
  const auto covered = [&] { return ways.empty() ? fewest - 1 : ways.rbegin()->first; };
  const auto offer = [&](int64_t rows, const Step& way) {
    if (way) ways.emplace(rows, way);
  };
  if (streams && (fewest == 1 || (packed && batched)))
    offer(packed && batched ? most : 1, multiply_by_rows(blueprint, product, 1));

  const bool has_cores = packed || product.dense_type == TN_F16 ||
                         (product.dense_type == TN_BF16 && blueprint.chip.capability >= 80);
  // A plan for many rows seldom gets a few, which are then not worth their time to compile.
  for (int tokens = 2; streams && has_cores && !batched && most <= 32 && tokens <= 16;
       tokens *= 2) {
    if (covered() < std::min<int64_t>(tokens, most))
      offer(tokens, multiply_by_rows(blueprint, product, tokens));
  }
  const int64_t limit = most > most_streamed_dense_rows && suits_blas(blueprint, product)
                            ? most_streamed_dense_rows
                            : most;
  if (streams && has_cores && !batched && covered() < limit)
    offer(limit, multiply_by_tiles(blueprint, product, covered() + 1, limit));
  if (covered() < most) offer(most, multiply_generally(blueprint, product));
  return [ways, &matmul](Launcher& run) { ways.lower_bound(run(matmul.rows))->second(run); };
}

Prefetch prefetch_of(const Blueprint& blueprint, const sdk::Matmul& matmul) {
  const sdk::Matmul::Section& section = matmul.sections[0];
  const sdk::StorageId first = section.weights[0].storage;
  if (!matmul.batch.empty() || !is_quantized(blueprint.schedule.storages[first].type)) return {};
  const SectionSizes sizes(blueprint, section);
  const int64_t tile_bytes =
      ceil_div(matmul.depth.constant(), sizes.chunk_columns) * sizes.chunk_bytes;
  // About two microseconds' worth. More would hold up the next kernel's first loads.
  const int64_t wanted = blueprint.chip.sm_count * blueprint.chip.tuned("prefetch_kb", 48) * 1024;
  const int64_t bytes =
      std::min(wanted / (sizes.tiles * sizes.weight_count), tile_bytes) / 128 * 128;
  if (bytes == 0) return {};
  return {{first, sizes.weight_count > 1 ? section.weights[1].storage : sdk::no_storage},
          static_cast<uint32_t>(sizes.tiles),
          static_cast<uint32_t>(tile_bytes),
          static_cast<uint64_t>(bytes)};
}

}  // namespace

Step generate(Blueprint& blueprint, const sdk::Matmul& matmul) {
  std::map<tn_type, std::vector<const sdk::Matmul::Section*>> by_type;
  for (const sdk::Matmul::Section& section : matmul.sections) {
    const tn_type type = blueprint.schedule.storages[section.weights[0].storage].type;
    by_type[is_quantized(type) ? 0 : type].push_back(&section);
  }
  std::vector<Step> steps;
  steps.reserve(by_type.size());
  for (const auto& [type, sections] : by_type)
    steps.push_back(generate_product(blueprint, {matmul, sections, type}));
  return in_turn(std::move(steps));
}

std::vector<Prefetch> plan_prefetches(const Blueprint& blueprint) {
  const std::vector<sdk::Group>& groups = blueprint.schedule.groups;
  std::vector<Prefetch> prefetches(groups.size());
  for (size_t i = groups.size(); i-- > 1;) {
    const auto* next = std::get_if<sdk::Matmul>(&groups[i].work);
    prefetches[i - 1] = next != nullptr ? prefetch_of(blueprint, *next) : prefetches[i];
  }
  return prefetches;
}

SectionSizes::SectionSizes(const Blueprint& blueprint, const sdk::Matmul::Section& section)
    : tiles(ceil_div(section.columns.constant(), tile_rows)),
      weight_count(static_cast<int>(section.weights.size())),
      streams(section.pair_distance >= tile_rows ? 2 : weight_count) {
  const tn_type type = blueprint.schedule.storages[section.weights[0].storage].type;
  chunk_columns = 256 / type_info(type).block_bytes;
  chunk_bytes = slab_bytes = tile_rows * 256;
  if (!is_quantized(type)) return;
  visit_format(type, [&]<class F>(F) {
    const int joined = Packing<F>::joined(section.weights[0].shape.back().constant());
    chunk_columns = joined * Packing<F>::chunk_columns;
    chunk_bytes = joined * Packing<F>::chunk_bytes;
    slab_bytes = Packing<F>::slab_bytes;
  });
}

std::string batch_offset(Writer& out, const sdk::Matmul& matmul, const sdk::View& weight) {
  const size_t rank = matmul.batch.size();
  std::string text = out.coordinates("batch", matmul.batch, 0, "u32");
  std::string offset = out.offset(weight.layout, rank);
  if (const auto& experts = matmul.experts) {
    text += fmt::format("const i64 id = reinterpret_cast<const i64*>({})[{}]; ",
                        out.pointer(experts->ids.storage), out.offset(experts->ids.layout, rank));
    offset += fmt::format(" + (check_index(a, id, {}) ? id : 0) * {}", out.size(experts->count),
                          out.size(experts->stride));
  }
  return fmt::format("{}return {};", text, offset);
}

void write_section(Writer& out, const sdk::Matmul& matmul, const sdk::Matmul::Section& section,
                   size_t index, int width) {
  const tn_type type = out.storage(section.weights[0].storage).type;
  const int64_t columns = section.columns.constant();
  const bool settled =
      !matmul.experts && std::ranges::all_of(section.weights, [&](const sdk::View& weight) {
        return out.is_settled(weight.storage);
      });
  out.line("struct S{} {{", index);
  write_program(out, "Epilogue", section.epilogue, widest_span(section.epilogue, width));
  if (is_quantized(type)) {
    out.line("using Weights = PackedWeights<blocks::{}, {}, {}>;", type_info(type).name, columns,
             matmul.depth.constant());
  } else {
    out.line("using Weights = DenseWeights<{}, {}, {}, {}>;", type_info(type).name, columns,
             matmul.depth.constant(), section.weights[0].layout.strides.end()[-2].constant());
  }
  out.line("static constexpr int columns = {}, weight_count = {}, pair_distance = {};", columns,
           section.weights.size(), section.pair_distance);
  out.line("static constexpr bool is_settled = {};", settled);
  out.line("static TN_INLINE const char* matrix(const Arguments& a, int which, u32 row) {{");
  out.line("  const u32 batch = row / {};", out.size(matmul.rows, "u32"));
  for (size_t which = section.weights.size(); which-- > 0;) {
    const sdk::View& weight = section.weights[which];
    out.line("  if ({}) return Weights::matrix({}, [&] {{ {} }}());",
             which == 0 ? "true" : "which == 1", out.pointer(weight.storage),
             batch_offset(out, matmul, weight));
  }
  out.line("}}\n}};");
}

KernelId staging_kernel(Blueprint& blueprint, const sdk::Matmul& matmul, tn_type type,
                        std::string_view order, int64_t columns) {
  const int threads = power_of_two(columns / blueprint.chip.tuned("stage_columns", 16), 32, 512);
  Writer out(blueprint, "matmul/stage_rows.cuh");
  write_program(out, "A", matmul.activation, widest_span(matmul.activation, 8));
  return out.finish({threads},
                    fmt::format("stage_rows<A, {}, {}, {}, {}>(a);", type_info(type).name, order,
                                threads, kept_steps(matmul.activation, columns, threads, 8, 48)));
}

}  // namespace tenon::cuda
