// Chooses how threads share a program with reductions.
#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/memory_order.h"
#include "plugins/cuda/plan/generate/program_code.h"

namespace tenon::cuda {
namespace {

// No thread adds up more than this many elements one after another, for accuracy's sake.
constexpr int64_t longest_chain = 1024;

struct TeamShape {
  int width;
  int members;
  bool down;

  int threads() const { return std::max(members * (down ? 32 : 1), 256); }
  int per_block() const { return threads() / members; }
  int block_rows() const { return per_block() * (down ? width : 1); }
  int span_columns() const { return down ? 1 : width; }
  std::string type() const { return fmt::format("Team<{}, {}, {}>", members, threads(), down); }
};

TeamShape team_for(const Blueprint& blueprint, const sdk::Program& program) {
  const int64_t rows = largest(blueprint, program.rows());
  const int64_t columns = largest(blueprint, program.columns());
  const int64_t all_threads = blueprint.chip.sm_count * 2048;
  const bool large = rows * columns > 4 * all_threads;
  const sdk::Instruction* load = main_access(blueprint, program, sdk::Instruction::Kind::load);
  const bool down = runs_down(blueprint, program, load);
  const int full = large ? full_span(blueprint, program, down) : 4;
  if (down) {
    int width = large && rows >= 32 * full ? widest_span(program, full, true) : 1;
    // Windows cannot load vectors. Two to a thread share some work, and more scatter the loads.
    if (!moves_vectors(*load, program.outer_rank - 1, width))
      width = widest_span(program, large ? 2 : 1, true);
    const bool enough_rows = rows / width >= all_threads / 4 && columns <= 64;
    return {width, enough_rows ? 1 : power_of_two(columns / 8, 1, 8), true};
  }
  const int width = widest_span(program, full);
  const int64_t members = large ? columns / 24 : columns / width;
  // Neighbouring lanes cover a whole sector, if the row is that long.
  return {width, power_of_two(std::max(members, std::min<int64_t>(columns, 8) / width), 1, 1024),
          false};
}

Step reduce_in_pieces(Blueprint& blueprint, const sdk::Program& program, const TeamShape& team,
                      Scratch scratch) {
  Writer out(blueprint, "reduce.cuh");
  write_program(out, "P", program, team.width, team.down);
  const KernelId kernel =
      out.finish({team.threads()}, fmt::format("reduce_pieces<P, {}>(a);", team.type()));
  const Size rows = program.rows();
  const Size columns = program.columns();
  const int64_t wanted_blocks = blueprint.chip.sm_count * 1024 / team.threads();
  const auto fewest_pieces = [=](int64_t length) {
    return ceil_div(length, team.members * longest_chain);
  };
  const int64_t most_blocks = ceil_div(largest(blueprint, rows), team.block_rows());
  const int64_t total_bytes =
      8 * std::ranges::count(program.code, sdk::Instruction::Kind::reduce, &sdk::Instruction::kind);
  const int64_t parts_at =
      scratch.take((most_blocks * fewest_pieces(largest(blueprint, columns)) + wanted_blocks) *
                   team.block_rows() * total_bytes);
  blueprint.ticket_count = std::max(blueprint.ticket_count, most_blocks);

  return [=](Launcher& run) {
    const int64_t blocks = ceil_div(run(rows), team.block_rows());
    const int64_t wanted = std::max(wanted_blocks / blocks, fewest_pieces(run(columns)));
    const int64_t length = round_up(ceil_div(run(columns), wanted), team.members * 8);
    const int64_t pieces = ceil_div(run(columns), length);
    run.launch(kernel, blocks * pieces, {pieces, length, parts_at});
  };
}

// The first round of reductions becomes a program of its own, which leaves its totals in scratch.
Step reduce_first_pass_apart(Blueprint& blueprint, const sdk::Program& program, Scratch scratch) {
  using Kind = sdk::Instruction::Kind;
  const Shape outer(program.shape.begin(), program.shape.begin() + program.outer_rank);
  sdk::Layout layout = sdk::Layout::contiguous(outer);
  layout.strides.resize(program.shape.size(), 0);

  sdk::Program first = program;
  sdk::Program rest = program;
  while (first.code.back().kind == Kind::store) first.code.pop_back();
  const std::vector<int> depths = register_depths(program);
  for (sdk::Register r = 0; r < std::ssize(program.code); ++r) {
    if (program.code[r].kind != Kind::reduce || depths[r] != 1) continue;
    const tn_type type = program.code[r].type;
    const sdk::View totals{scratch.name(scratch.take(program.rows() * 8), type, outer),
                           program.shape, layout};
    first = storing(blueprint, std::move(first), totals);
    first.code.back().args[1] = r;
    rest.code[r] = reading(blueprint, totals).code[0];
  }
  // This drops what each no longer needs.
  const sdk::Instruction* store = main_access(blueprint, program, Kind::store);
  const sdk::Instruction unordered{.layout = {Shape(program.shape.size(), 0), 0}};
  first = in_order_of(blueprint, first, unordered);
  rest = in_order_of(blueprint, rest, rest.has(Kind::reduce) ? unordered : *store);
  return in_turn({generate(blueprint, first, scratch), generate(blueprint, rest, scratch)});
}

Step generate_reduction(Blueprint& blueprint, sdk::Program program, const Scratch& scratch) {
  using Kind = sdk::Instruction::Kind;
  const sdk::Instruction* load = main_access(blueprint, program, Kind::load);
  const bool by_points = stores_points(program);
  const bool turns = by_points && load != nullptr &&
                     largest(blueprint, product(program.shape)) >= 1 << 18 &&
                     closest_axis(blueprint, load) !=
                         closest_axis(blueprint, main_access(blueprint, program, Kind::store));
  if (!by_points && load != nullptr) program = in_order_of(blueprint, program, *load);

  TeamShape team = team_for(blueprint, program);
  const int64_t columns = largest(blueprint, program.columns());
  const int64_t chain = columns / team.members;
  const bool few_blocks =
      smallest(blueprint, program.rows()) < 2 * blueprint.chip.sm_count * team.block_rows();
  if (turns || chain > longest_chain || (chain > 32 && few_blocks)) {
    if (by_points || reduction_passes(program) > 1)
      return reduce_first_pass_apart(blueprint, program, scratch);
    team.members = std::min(team.members, 256);
    return reduce_in_pieces(blueprint, program, team, scratch);
  }
  Writer out(blueprint, "reduce.cuh");
  write_program(out, "P", program, team.width, team.down);
  const int kept = kept_steps(program, columns * team.width / team.span_columns(), team.members,
                              team.width, team.threads() > 512 ? 32 : 72);
  const KernelId kernel =
      out.finish({team.threads()}, fmt::format("reduce_rows<P, {}, {}>(a);", team.type(), kept));
  return [=, count = program.rows()](Launcher& run) {
    run.launch(kernel, ceil_div(run(count), team.block_rows()));
  };
}

}  // namespace

Step generate(Blueprint& blueprint, const sdk::Program& program, const Scratch& scratch) {
  return program.has(sdk::Instruction::Kind::reduce)
             ? generate_reduction(blueprint, program, scratch)
             : generate_map(blueprint, program);
}

Step generate(Blueprint& blueprint, const sdk::Program& program) {
  return generate(blueprint, program, Scratch(blueprint));
}

}  // namespace tenon::cuda
