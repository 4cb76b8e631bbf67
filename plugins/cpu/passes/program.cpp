// Programs that stand alone. How their work is cut up depends only on their shape, so sums come out
// the same on any number of threads.
#include "plugins/cpu/passes/stencil.h"
#include "plugins/cpu/program/interpreter.h"

namespace tenon::cpu {
namespace {

constexpr int64_t task_points = 16384;

// With fewer blocks of rows than this, reductions are also split along their columns.
constexpr int64_t wanted_blocks = 64;

class ProgramPass final : public Pass {
 public:
  ProgramPass(const sdk::Program& program, const Setup& setup)
      : interpreter_(program, setup, Interpreter::Role::alone) {
    const int64_t points = setup.largest(product(program.shape));
    scratch_.add(interpreter_.scratch_bytes() * (points > task_points ? setup.threads : 1));
    totals_at_ =
        scratch_.add(points > task_points ? wanted_blocks * interpreter_.totals_bytes() : 0);
  }

  int64_t scratch_bytes() const override { return scratch_.bytes(); }

  void resize(Symbols symbols) override {
    interpreter_.resize(symbols);
    rows_ = {0, interpreter_.rows()};
    columns_ = {0, interpreter_.columns()};
    block_rows_ = rows_.count;
    block_columns_ = columns_.count;
    if (rows_.count * columns_.count <= task_points) return;

    const int64_t tile_rows = interpreter_.tile_rows(), tile_columns = interpreter_.tile_columns();
    int64_t width = divide_up(task_points, tile_rows);
    if (interpreter_.reduces()) {
      const int64_t blocks = rows_.pieces(tile_rows);
      const bool stays_whole =
          blocks >= wanted_blocks / 4 && tile_rows * columns_.count <= Interpreter::cached_points;
      const int64_t splits = stays_whole ? 1 : std::max<int64_t>(wanted_blocks / blocks, 1);
      width = std::max(4 * width, divide_up(columns_.count, splits));
    }
    block_columns_ = std::min(columns_.count, round_up(width, tile_columns));
    block_rows_ = block_columns_ < columns_.count
                      ? tile_rows
                      : round_up(divide_up(task_points, columns_.count), tile_rows);
  }

  void run(const Context& context) const override {
    const int64_t splits = columns_.pieces(block_columns_);
    if (splits > 1 && interpreter_.reduces()) return run_split(context, splits);
    run_tasks(context, rows_.pieces(block_rows_) * splits, cycles(), [&](int64_t task, int thread) {
      interpreter_.run(frame(context, thread), rows_.piece(task / splits, block_rows_),
                       columns_.piece(task % splits, block_columns_));
    });
  }

 private:
  int64_t cycles() const { return rows_.count * columns_.count / 8 * interpreter_.effort(); }

  Frame frame(const Context& context, int thread) const {
    return {context, context.scratch + thread * interpreter_.scratch_bytes()};
  }

  void run_split(const Context& context, int64_t splits) const {
    const int64_t blocks = rows_.pieces(block_rows_);
    const auto totals = [&](int64_t task) {
      return context.scratch + totals_at_ + task * interpreter_.totals_bytes();
    };
    for (int sweep = 0; sweep < interpreter_.sweep_count(); ++sweep) {
      run_tasks(context, blocks * splits, cycles(), [&](int64_t task, int thread) {
        interpreter_.run_sweep(frame(context, thread), sweep,
                               rows_.piece(task / splits, block_rows_),
                               columns_.piece(task % splits, block_columns_), totals(task));
      });
      for (int64_t block = 0; block < blocks; ++block) {
        interpreter_.merge_totals(sweep, rows_.piece(block, block_rows_).count,
                                  totals(block * splits), splits);
      }
    }
    for (int64_t block = 0; block < blocks; ++block) {
      interpreter_.finish_rows(frame(context, 0), rows_.piece(block, block_rows_),
                               totals(block * splits));
    }
  }

  Interpreter interpreter_;
  ScratchLayout scratch_;
  int64_t totals_at_ = 0;

  Range rows_;
  Range columns_;
  int64_t block_rows_ = 0;
  int64_t block_columns_ = 0;
};

}  // namespace

std::unique_ptr<Pass> make_pass(const sdk::Program& work, const Setup& setup) {
  if (auto stencil = make_stencil_pass(work, setup)) return stencil;
  return std::make_unique<ProgramPass>(work, setup);
}

}  // namespace tenon::cpu
