// Chooses how threads share a program that stands alone.
#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/program_code.h"

namespace tenon::cuda {
namespace {

// Whether some load is contiguous from row to row, and not along a row.
bool loads_down_rows(const sdk::Program& program) {
  return std::ranges::any_of(program.code, [&](const sdk::Instruction& instruction) {
    if (instruction.kind != sdk::Instruction::Kind::load) return false;
    const Size& along = instruction.layout.strides.back();
    return instruction.layout.strides[program.outer_rank - 1] == 1 && along != 0 && along != 1 &&
           along != -1;
  });
}

Step generate_map(Blueprint& blueprint, const sdk::Program& program) {
  constexpr int threads = 256;
  const int width = widest_span(program, 4);
  const Size rows = program.rows();
  const Size columns = program.columns();
  Writer out(blueprint, "map.cuh");
  write_program(out, "P", program, width);

  if (loads_down_rows(program) && largest(blueprint, rows) >= 64 &&
      largest(blueprint, columns) >= 16 * width) {
    const KernelId kernel = out.finish({threads}, "map_in_tiles<P>(a);");
    return [=](Launcher& run) {
      run.launch(kernel, ceil_div(run(rows), 64) * ceil_div(run(columns), 16 * width));
    };
  }
  const bool large = largest(blueprint, rows * columns) / width > blueprint.chip.sm_count * 4096;
  const int steps = large && loaded_words(program) <= 4
                        ? blueprint.chip.tuned("map_steps", width == 4 ? 2 : 4)
                        : 1;
  const KernelId kernel =
      out.finish({threads}, fmt::format("map_in_order<P, {}, {}>(a);", threads, steps));
  return [=, points = rows * columns](Launcher& run) {
    run.launch(kernel, ceil_div(run(points), threads * steps * width));
  };
}

struct TeamShape {
  int width;
  int members;
  bool across;

  int threads() const { return std::max(members * (across ? 32 : 1), 128); }
  int per_block() const { return threads() / members; }
  std::string type() const { return fmt::format("Team<{}, {}, {}>", members, threads(), across); }
};

// No thread adds up more than this many elements one after another, for accuracy's sake.
constexpr int64_t longest_chain = 1024;

Step generate_pieces(Blueprint& blueprint, const sdk::Program& program, const TeamShape& team) {
  const int passes = reduction_passes(program);
  std::vector<KernelId> kernels;
  for (int pass = 0; pass <= passes; ++pass) {
    Writer out(blueprint, "reduce.cuh");
    write_program(out, "P", program, team.width);
    kernels.push_back(out.finish({team.threads()},
                                 fmt::format("reduce_pieces<P, {}, {}>(a);", team.type(), pass)));
  }
  const Size rows = program.rows();
  const Size columns = program.columns();
  const int64_t wanted_blocks = blueprint.chip.sm_count * 2048 / team.threads();
  const auto fewest_pieces = [=](int64_t length) {
    return ceil_div(length, team.members * longest_chain);
  };
  const int64_t total_bytes =
      8 * std::ranges::count(program.code, sdk::Instruction::Kind::reduce, &sdk::Instruction::kind);
  Scratch(blueprint).take(
      (rows * fewest_pieces(largest(blueprint, columns)) + wanted_blocks * team.per_block()) *
      passes * total_bytes);

  return [=, every_piece_stores = stores_points(program)](Launcher& run) {
    const int64_t blocks = ceil_div(run(rows), team.per_block());
    const int64_t wanted = std::max(wanted_blocks / blocks, fewest_pieces(run(columns)));
    const int64_t length = round_up(ceil_div(run(columns), wanted), team.members * 8);
    const int64_t pieces = ceil_div(run(columns), length);
    for (int pass = 0; pass <= passes; ++pass) {
      run.launch(kernels[pass], pass < passes || every_piece_stores ? blocks * pieces : blocks,
                 {pieces, length});
    }
  };
}

Step generate_reduction(Blueprint& blueprint, const sdk::Program& program) {
  const int64_t rows = largest(blueprint, program.rows());
  const int64_t columns = largest(blueprint, program.columns());
  const int sm_count = blueprint.chip.sm_count;
  TeamShape team{1, power_of_two(columns / 8, 1, 16), true};
  if (!loads_down_rows(program) || rows < 16) {
    const int width = widest_span(program, 4);
    const int64_t spans_each = rows * columns / width > sm_count * 2048 ? 4 : 1;
    team = {width, power_of_two(ceil_div(columns / width, spans_each), 1, 1024), false};
  }

  const int64_t chain = columns / team.members;
  const bool few_blocks = smallest(blueprint, program.rows()) < 2 * sm_count * team.per_block();
  if (chain > longest_chain || (chain > 32 && few_blocks)) {
    team.members = std::min(team.members, 256);
    return generate_pieces(blueprint, program, team);
  }
  Writer out(blueprint, "reduce.cuh");
  write_program(out, "P", program, team.width);
  const int kept = kept_steps(program, columns, team.members, team.width, 32);
  const KernelId kernel =
      out.finish({team.threads()}, fmt::format("reduce_rows<P, {}, {}>(a);", team.type(), kept));
  return [=, count = program.rows()](Launcher& run) {
    run.launch(kernel, ceil_div(run(count), team.per_block()));
  };
}

}  // namespace

Step generate(Blueprint& blueprint, const sdk::Program& program) {
  return program.has(sdk::Instruction::Kind::reduce) ? generate_reduction(blueprint, program)
                                                     : generate_map(blueprint, program);
}

}  // namespace tenon::cuda
