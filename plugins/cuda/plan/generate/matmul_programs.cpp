#include "plugins/cuda/plan/generate/matmul_programs.h"

#include <cmath>
#include <numeric>

#include "common/types.h"
#include "plugins/cuda/plan/generate/memory_order.h"
#include "plugins/sdk/draft.h"

namespace tenon::cuda {
namespace {

struct BlockTile {
  int row_warps, column_warps, warp_columns;
  int blocks_per_sm;
  double plain_speed, tensor_speed;  // multiplications in a cycle of a full SM, on an H100

  int threads() const { return row_warps * column_warps * 32; }
  int64_t rows() const { return row_warps * 32; }
  int64_t columns() const { return column_warps * warp_columns; }
};

constexpr std::array<BlockTile, 4> block_tiles{{{4, 2, 64, 2, 98, 500},
                                                {4, 1, 64, 3, 102, 300},
                                                {2, 2, 64, 3, 105, 380},
                                                {2, 2, 32, 4, 90, 330}}};

// The cycles that an SM takes for each step of the depth, with `blocks` blocks to get through.
double cycles_for(const BlockTile& tile, int64_t blocks, bool on_tensor_cores) {
  const auto together = [&](int64_t count) {
    // Few warps cannot hide each other's waits, as if there were four more that did nothing.
    const auto tiles = static_cast<double>(count) + (count == 0 ? 0 : 128.0 / tile.threads());
    return tiles * static_cast<double>(tile.rows() * tile.columns()) /
           (1.25 * (on_tensor_cores ? tile.tensor_speed : tile.plain_speed));
  };
  const int64_t rounds = blocks / tile.blocks_per_sm;
  return static_cast<double>(rounds) * together(tile.blocks_per_sm) +
         together(blocks % tile.blocks_per_sm);
}

// A tile, and the depth that each block takes of it.
struct Tiling {
  BlockTile tile;
  int64_t share;
};

// Picks the tiling with the fewest cycles on the busiest SM.
Tiling choose_tiling(const Chip& chip, int64_t batches, int64_t rows, int64_t columns,
                     int64_t depth, bool on_tensor_cores) {
  const double points = static_cast<double>(batches * rows) * static_cast<double>(columns);
  // Short sums keep their rounding error small. They cost memory, so only few points get them.
  const int64_t fewest = points < 1 << 20 ? std::min<int64_t>(ceil_div(depth, 4096), 64) : 1;
  Tiling best{};
  double least = HUGE_VAL;
  for (const BlockTile& tile : block_tiles) {
    const int64_t tiles = batches * ceil_div(rows, tile.rows()) * ceil_div(columns, tile.columns());
    const int64_t most = std::min(4 * chip.sm_count / tiles + 1, ceil_div(depth, 32));
    for (int64_t splits = fewest; splits <= std::max(fewest, most); ++splits) {
      const int64_t share = round_up(ceil_div(depth, splits), 32);
      const int64_t each = ceil_div(tiles * ceil_div(depth, share), chip.sm_count);
      double cycles = cycles_for(tile, each, on_tensor_cores) * static_cast<double>(share + 32);
      if (share < depth)
        cycles += 3000 + static_cast<double>(splits) * points / (2.0 * chip.sm_count);
      if (cycles >= least) continue;
      least = cycles;
      best = {tile, share};
    }
  }
  return best;
}

sdk::Program weights_program(const Blueprint& blueprint, const sdk::Matmul& matmul,
                             const sdk::View& weight) {
  sdk::Program program = reading(blueprint, weight);
  if (!matmul.experts) return program;
  sdk::Instruction load = program.code[0];
  load.args[0] = 0;
  load.index_stride = matmul.experts->stride;
  load.index_limit = matmul.experts->count;
  program = reading(blueprint, sdk::with_axes_inserted(matmul.experts->ids, matmul.batch.size(),
                                                       {weight.shape.end()[-2], matmul.depth}));
  program.code.push_back(load);
  return program;
}

bool stores_down(const Blueprint& blueprint, const sdk::Program& epilogue) {
  return runs_down(blueprint, epilogue,
                   main_access(blueprint, epilogue, sdk::Instruction::Kind::store));
}

// An epilogue that leaves the products of each share of the depth in scratch.
sdk::Program keeping_products(Blueprint& blueprint, Scratch& scratch, int64_t at,
                              const Shape& shape, bool down) {
  sdk::Layout layout = sdk::Layout::contiguous(shape);
  if (down) layout.strides = {layout.strides[0], 1, shape[1]};
  return storing(blueprint, {shape, 2, {{.kind = sdk::Instruction::Kind::product}}},
                 {scratch.name(at, TN_F32, shape), shape, layout});
}

// Where the depth has several axes, as a convolution's has, each of a thread's elements needs its
// own place and guard worked out. With the first axis last, as the channels are then, they share
// both. The weights follow through a copy, which many rows make up for.
void move_first_depth_axis_last(Blueprint& blueprint, sdk::Program& activation,
                                std::vector<sdk::View>& weights, Scratch& scratch,
                                std::vector<Step>& steps) {
  const auto rotation = [](size_t rank, size_t first) {
    std::vector<int64_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + first, order.begin() + first + 1, order.end());
    return order;
  };
  const Shape sizes(activation.shape.begin() + activation.outer_rank, activation.shape.end());
  sdk::permute_axes(activation, rotation(activation.shape.size(), activation.outer_rank));
  for (sdk::View& weight : weights) {
    const size_t depth_axis = weight.shape.size() - 1;
    sdk::View from = sdk::with_axis_split(weight, depth_axis, sizes);
    from = sdk::permuted(from, rotation(from.shape.size(), depth_axis));
    const tn_type type = blueprint.schedule.storages[weight.storage].type;
    const int64_t at = scratch.take(product(weight.shape) * type_info(type).block_bytes);
    weight = {scratch.name(at, type, weight.shape), weight.shape,
              sdk::Layout::contiguous(weight.shape)};
    const sdk::View to{weight.storage, from.shape, sdk::Layout::contiguous(from.shape)};
    steps.push_back(generate_map(blueprint, storing(blueprint, reading(blueprint, from), to)));
  }
}

struct ProgramProduct {
  Blueprint& blueprint;
  const sdk::Matmul& matmul;
  const sdk::Program& activation;
  Size columns;
  tn_type core_type;  // F32 unless the tensor cores multiply
  Tiling tiling;

  void write_operand(Writer& out, std::string_view name, const sdk::Program& program) const {
    const bool down = runs_down(blueprint, program, &program.code.back());
    write_program(out, name, program, widest_span(program, core_type == TN_F32 ? 4 : 8));
    out.line("static constexpr bool {0}_down = {1};", name == "X" ? "x" : "w", down);
  }

  Step step(const sdk::View& weight, const sdk::Program& epilogue, bool down) const {
    const BlockTile& tile = tiling.tile;
    const Size batches = product(matmul.batch);
    Writer out(blueprint, "matmul/general.cuh");
    out.line("struct G {{\nstruct Operands {{");
    if (core_type != TN_F32) out.line("using {} = Unconverted;", type_info(core_type).name);
    write_operand(out, "X", activation);
    write_operand(out, "W", weights_program(blueprint, matmul, weight));
    out.line("}};");
    int width = widest_span(epilogue, 4, down);
    // Lanes that cannot store a vector each had better store neighbours.
    const sdk::Instruction* store = main_access(blueprint, epilogue, sdk::Instruction::Kind::store);
    while (
        down && width > 1 &&
        !(matmul.rows.multiple_of(width) && moves_vectors(*store, epilogue.outer_rank - 1, width)))
      width /= 2;
    write_program(out, "Epilogue", epilogue, width, down);
    out.line("static constexpr bool w_settled = {};",
             !matmul.experts && out.is_settled(weight.storage));
    for (const auto& [name, size] :
         {std::pair{"batches", batches}, {"rows", matmul.rows}, {"columns", columns}})
      out.line("static TN_INLINE i64 {}(const Arguments& a) {{ return {}; }}", name,
               out.size(size));
    out.line("}};");
    const std::string core = core_type == TN_F32
                                 ? "PlainCore<"
                                 : fmt::format("TensorCore<{}, ", type_info(core_type).name);
    const KernelId kernel =
        out.finish({tile.threads(), 0, tile.blocks_per_sm},
                   fmt::format("multiply_general<G, {0}{1}>, {2}, {3}, {1}>(a);", core,
                               tile.warp_columns, tile.row_warps, tile.column_warps));
    return [=, share = tiling.share, rows = matmul.rows, depth = matmul.depth,
            all_columns = columns](Launcher& run) {
      run.launch(kernel,
                 ceil_div(run(depth), share) * run(batches) * ceil_div(run(rows), tile.rows()) *
                     ceil_div(run(all_columns), tile.columns()),
                 {share});
    };
  }
};

}  // namespace

bool only_reads(const sdk::Program& program) {
  using Kind = sdk::Instruction::Kind;
  return program.code.back().kind == Kind::load &&
         program.code.back().args[0] == sdk::no_register &&
         std::ranges::count(program.code, Kind::load, &sdk::Instruction::kind) == 1;
}

Step finish_products(Blueprint& blueprint, const sdk::Matmul& matmul,
                     const sdk::Matmul::Section& section, const StoredProducts& products) {
  constexpr int threads = 256;
  const Size points = product(section.epilogue.shape);
  const bool few = largest(blueprint, points) < blueprint.chip.sm_count * 1024;
  const int width = widest_span(section.epilogue, few ? 1 : 4, products.down);
  Writer out(blueprint, "matmul/general.cuh");
  write_program(out, "P", section.epilogue, width, products.down);
  const KernelId kernel = out.finish(
      {threads}, fmt::format("finish_products<P, {}, {}, {}>(a);", section.weights.size(),
                             section.pair_distance, products.scales_at.has_value()));
  return [=, depth = matmul.depth](Launcher& run) {
    run.launch(kernel, ceil_div(run(points), threads * width),
               {products.places.front(), products.scales_at.value_or(0), products.places.back(),
                ceil_div(run(depth), products.share)});
  };
}

Step multiply_programs(Blueprint& blueprint, const sdk::Matmul& matmul, sdk::Program activation,
                       const sdk::Matmul::Section& section, Scratch scratch) {
  const Chip& chip = blueprint.chip;
  const tn_type type = blueprint.schedule.storages[section.weights[0].storage].type;
  const bool on_tensor_cores = activation.code.back().type == type &&
                               (type == TN_F16 || (type == TN_BF16 && chip.capability >= 80));
  std::vector<Step> steps;
  std::vector<sdk::View> weights(section.weights.begin(), section.weights.end());
  if (!is_quantized(type) && !matmul.experts &&
      activation.outer_rank + 1 < activation.shape.size() &&
      !activation.shape.back().multiple_of(4) &&
      activation.shape[activation.outer_rank].multiple_of(4) &&
      largest(blueprint, matmul.rows) >= (on_tensor_cores ? 256 : 1024))
    move_first_depth_axis_last(blueprint, activation, weights, scratch, steps);

  const int64_t depth = largest(blueprint, matmul.depth);
  const ProgramProduct work{
      blueprint,
      matmul,
      activation,
      section.columns,
      on_tensor_cores ? type : TN_F32,
      choose_tiling(chip, largest(blueprint, product(matmul.batch)),
                    largest(blueprint, matmul.rows), largest(blueprint, section.columns), depth,
                    on_tensor_cores)};
  const int64_t splits = ceil_div(depth, work.tiling.share);
  const bool down = section.pair_distance == 0 && stores_down(blueprint, section.epilogue);
  if (splits == 1 && weights.size() == 1 && section.pair_distance == 0) {
    steps.push_back(work.step(weights[0], section.epilogue, down));
    return in_turn(std::move(steps));
  }

  const Shape shape{splits, section.epilogue.rows(), section.columns};
  StoredProducts products{.down = down, .share = work.tiling.share};
  for (const sdk::View& weight : weights) {
    const int64_t at = products.places.emplace_back(scratch.take(product(shape) * 4));
    steps.push_back(work.step(weight, keeping_products(blueprint, scratch, at, shape, down), down));
  }
  steps.push_back(finish_products(blueprint, matmul, section, products));
  return in_turn(std::move(steps));
}

}  // namespace tenon::cuda
