// Chooses how threads share a program without reductions.
#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/memory_order.h"
#include "plugins/cuda/plan/generate/program_code.h"

namespace tenon::cuda {
namespace {

constexpr int map_threads = 256;

// Takes out of the program the plain loads of floats that run down an axis other than the last,
// which then becomes the last of its rows. Each leaves a product in its place.
std::vector<sdk::Program> take_turned_loads(const Blueprint& blueprint, sdk::Program& program) {
  using Kind = sdk::Instruction::Kind;
  constexpr int64_t least_side = 32;
  std::vector<sdk::Program> turned;
  for (sdk::Instruction& load : program.code) {
    if (load.kind != Kind::load || !is_float(load.type) || load.args[0] != sdk::no_register ||
        load.args[1] != sdk::no_register || load.layout.strides.back() == 0 || turned.size() == 2)
      continue;
    const size_t outer_rank = closest_axis(blueprint, &load).value() + 1;
    const sdk::Program alone{program.shape, outer_rank, {load}};
    if (outer_rank == program.shape.size() ||
        (!turned.empty() && outer_rank != program.outer_rank) ||
        !runs_down(blueprint, alone, &load) || largest(blueprint, alone.rows()) < least_side ||
        largest(blueprint, alone.columns()) < least_side)
      continue;
    program.outer_rank = outer_rank;
    load = {.kind = Kind::product, .weight = static_cast<int>(turned.size())};
    turned.push_back(alone);
  }
  return turned;
}

Step map_in_tiles(Blueprint& blueprint, const sdk::Program& program,
                  const std::vector<sdk::Program>& turned) {
  constexpr int64_t side = 64;
  Writer out(blueprint, "map.cuh");
  write_program(out, "P", program, widest_span(program, full_span(blueprint, program)));
  std::string names;
  for (size_t i = 0; i < turned.size(); ++i) {
    const sdk::Program& load = turned[i];
    write_program(out, fmt::format("T{}", i), load,
                  widest_span(load, full_span(blueprint, load, true), true), true);
    names += fmt::format(", T{}", i);
  }
  const KernelId kernel =
      out.finish({map_threads},
                 fmt::format("map_in_tiles<P, {0}, {0}, {1}{2}>(a);", side, map_threads, names));
  return [=, all_rows = program.rows(), all_columns = program.columns()](Launcher& run) {
    run.launch(kernel, ceil_div(run(all_rows), side) * ceil_div(run(all_columns), side));
  };
}

// The points of a program of one row, from `first` on.
sdk::Program narrowed_to(sdk::Program program, int64_t first, int64_t count) {
  program.shape.back() = count;
  for (sdk::Instruction& instruction : program.code) {
    sdk::Layout& layout = instruction.layout;
    if (!layout.strides.empty()) layout.offset += layout.strides.back() * first;
  }
  return program;
}

}  // namespace

Step generate_map(Blueprint& blueprint, sdk::Program program) {
  const std::vector<sdk::Program> turned = take_turned_loads(blueprint, program);
  if (!turned.empty()) return map_in_tiles(blueprint, program, turned);

  // Once the GPU is full, each thread needs enough bytes on their way to keep memory busy.
  const Size points = product(program.shape);
  const bool large = largest(blueprint, points) > blueprint.chip.sm_count * 16384;
  const int full = large ? full_span(blueprint, program) : 4;
  const int width = widest_span(program, full);
  if (large && width < full && points == program.shape.back() && points.fixed()) {
    const int64_t rest = points.constant() % full, whole = points.constant() - rest;
    return in_turn({generate_map(blueprint, narrowed_to(program, 0, whole)),
                    generate_map(blueprint, narrowed_to(program, whole, rest))});
  }
  const int steps = !large || loaded_words(program) > 4 ? 1 : width < 4 ? 4 : 2;
  Writer out(blueprint, "map.cuh");
  write_program(out, "P", program, width);
  const KernelId kernel =
      out.finish({map_threads}, fmt::format("map_in_order<P, {}, {}>(a);", map_threads, steps));
  return [=](Launcher& run) {
    run.launch(kernel, ceil_div(run(points), map_threads * steps * width));
  };
}

}  // namespace tenon::cuda
