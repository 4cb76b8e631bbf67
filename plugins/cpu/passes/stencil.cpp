// Programs that reduce a few taps for each result, such as pools and depthwise convolutions.
// Vectors run along the results, and the rest of the program follows as an epilogue.
#include "plugins/cpu/passes/stencil.h"

#include "common/types.h"
#include "plugins/cpu/passes/borders.h"
#include "plugins/cpu/program/interpreter.h"
#include "plugins/sdk/draft.h"

namespace tenon::cpu {
namespace {

using sdk::Instruction;

constexpr int64_t largest_tap_step = 4;
constexpr int64_t shortest_stencil_line = 4;

// Of a block, with the results between the wanted ones.
constexpr int64_t block_values = 4096;
constexpr int64_t most_block_lines = 128;

// The reduction, of `values` or of their products with `weights`.
struct Taps {
  const Instruction* reduce;
  const Instruction* values;
  const Instruction* weights;
  int64_t step;  // in the values, from result to result
};

std::optional<Taps> taps_of(const sdk::Program& program, const Setup& setup) {
  using Kind = Instruction::Kind;
  const size_t line_axis = program.outer_rank - 1;
  if (std::ranges::count(program.code, Kind::reduce, &Instruction::kind) != 1 ||
      !program.columns().fixed() || program.columns().constant() > most_taps ||
      setup.largest(program.shape[line_axis]) < shortest_stencil_line) {
    return std::nullopt;
  }
  const std::vector<uint32_t> variation = program.variation();
  for (size_t i = 0; i < program.code.size(); ++i) {
    if (program.code[i].kind == Kind::store && (variation[i] & program.inner_axes()) != 0)
      return std::nullopt;
  }

  // The step along a line, or -1 for anything but a plain load of floats.
  const auto step_of = [&](const Instruction* load) -> int64_t {
    const bool plain = load->kind == Kind::load && load->args[0] == sdk::no_register &&
                       is_float(setup.storage(load->storage).type);
    return plain && load->layout.strides[line_axis].fixed()
               ? load->layout.strides[line_axis].constant()
               : -1;
  };
  Taps taps{&*std::ranges::find(program.code, Kind::reduce, &Instruction::kind)};
  const Instruction& term = program.code[taps.reduce->args[0]];
  taps.values = &term;
  if (taps.reduce->op == TN_OP_ADD && term.op == TN_OP_MUL) {
    taps.values = &program.code[term.args[0]];
    taps.weights = &program.code[term.args[1]];
    if (step_of(taps.values) == 0) std::swap(taps.values, taps.weights);
    if (step_of(taps.weights) != 0 || taps.weights->args[1] != sdk::no_register)
      return std::nullopt;
  }
  taps.step = step_of(taps.values);
  return taps.step >= 1 && taps.step <= largest_tap_step ? std::optional(taps) : std::nullopt;
}

// What follows the reduction, whose results stand in it as products do in a matmul's epilogue.
sdk::Program epilogue_of(sdk::Program program) {
  program.shape.resize(program.outer_rank);
  for (Instruction& instruction : program.code) {
    if (instruction.kind == Instruction::Kind::reduce) instruction = {Instruction::Kind::product};
    if (!instruction.layout.strides.empty()) instruction.layout.strides.resize(program.outer_rank);
  }
  sdk::finish_with_columns(program, Size(program.shape.back()));
  return program;
}

// The store, if all that an epilogue does is to lay the results out row by row in F32.
const Instruction* plain_store_of(const sdk::Program& epilogue) {
  const Instruction& store = epilogue.code.back();
  const bool plain = epilogue.code.size() == 2 && store.type == TN_F32 &&
                     sdk::is_contiguous(epilogue.shape, store.layout);
  return plain ? &store : nullptr;
}

class StencilPass final : public Pass {
 public:
  StencilPass(const sdk::Program& program, const Taps& taps, std::optional<Borders> borders,
              const Setup& setup)
      : program_(program),
        taps_(taps),
        borders_(std::move(borders)),
        tap_count_(program.columns().constant()),
        target_(setup.target),
        values_(setup.storage(taps.values->storage)),
        weights_(taps.weights != nullptr ? &setup.storage(taps.weights->storage) : nullptr),
        fold_(target_.reductions.fold_taps(taps.reduce->op)),
        rest_(epilogue_of(program)),
        epilogue_(rest_, setup, Interpreter::Role::epilogue) {
    if (const Instruction* store = plain_store_of(rest_); store != nullptr && taps.step == 1)
      output_ = &setup.storage(store->storage);
    own_.add(epilogue_.scratch_bytes());
    results_at_ = own_.add((block_values + widest_lanes) * int64_t{sizeof(float)});
    if (borders_) {
      borders_->resize(span_of(setup.largest(rest_.columns())), setup.schedule.bounds);
      buffer_at_ = own_.add(borders_->buffer_bytes());
    }
    threads_ = setup.threads;
  }

  int64_t scratch_bytes() const override { return own_.bytes() * threads_; }

  void resize(Symbols symbols) override {
    epilogue_.resize(symbols);
    output_offset_ = rest_.code.back().layout.offset.at(symbols);
    value_walk_.resize(program_, taps_.values->layout, symbols);
    if (weights_ != nullptr) weight_walk_.resize(program_, taps_.weights->layout, symbols);
    block_length_ = std::min(epilogue_.columns(), block_values / taps_.step);
    block_lines_ = std::min(block_values / (block_length_ * taps_.step), most_block_lines);
    if (borders_) borders_->resize(span_of(epilogue_.columns()), symbols);
  }

  void run(const Context& context) const override {
    const Range lines{0, epilogue_.rows()}, along{0, epilogue_.columns()};
    const int64_t splits = along.pieces(block_length_);
    const int64_t cycles = lines.count * along.count * (tap_count_ + epilogue_.effort()) / 8;
    run_tasks(context, lines.pieces(block_lines_) * splits, cycles, [&](int64_t task, int thread) {
      run_block(context, context.scratch + thread * own_.bytes(),
                lines.piece(task / splits, block_lines_),
                along.piece(task % splits, block_length_));
    });
  }

 private:
  // With a step, the results in between are worked out too: that is quicker than picking each tap.
  int64_t span_of(int64_t results) const {
    return (std::min(results, block_values / taps_.step) - 1) * taps_.step + 1;
  }

  void run_block(const Context& context, u8* own, Range lines, Range along) const {
    auto* results = reinterpret_cast<float*>(own + results_at_);
    auto* buffer = reinterpret_cast<float*>(own + buffer_at_);
    const int64_t step = taps_.step;
    int64_t pitch = along.count * step;
    if (output_ != nullptr) {
      pitch = epilogue_.columns();
      results =
          context.address<float>(*output_) + output_offset_ + lines.first * pitch + along.first;
    }
    for (int64_t done = 0; done < lines.count;) {
      Range some{lines.first + done, lines.count - done};
      float weights[most_taps];
      if (weights_ != nullptr) {
        const Walk& sets = weight_walk_.lines;
        some.count = sets.stride() == 0 ? std::min(some.count, sets.left_in_run(some.first)) : 1;
        read_weights(context, sets.offset(some.first), weights);
      }
      int64_t starts[most_block_lines];
      Place values{buffer, 0, starts};
      if (borders_) {
        some.count = borders_->fill(context, some, along.first * step, buffer, starts);
      } else {
        value_walk_.lines.list_offsets(some, along.first * step, starts);
        values = {context.address(values_), 0, starts, form_of(values_.type)};
      }
      fold_({values,
             some.count,
             span_of(along.count),
             borders_ ? borders_->taps() : value_walk_.offsets,
             weights_ != nullptr ? weights : nullptr,
             {results + done * pitch, pitch}});
      done += some.count;
    }

    if (output_ != nullptr) return;
    const int64_t count = lines.count * along.count;
    if (step == 2) target_.moves.of_type(TN_F32).read_alternate(results, results, count);
    for (int64_t i = 0; step > 2 && i < count; ++i) results[i] = results[i * step];
    epilogue_.run({context, own, nullptr, {Products{results, along.count}}}, lines, along);
  }

  void read_weights(const Context& context, int64_t start, float* to) const {
    const MoveKernels::Convert read = target_.moves.of_type(weights_->type).read;
    const int64_t run = weight_walk_.taps.stride() == 1 ? weight_walk_.taps.run_length() : 1;
    for (int64_t tap = 0; tap < tap_count_; tap += run)
      read(context.address(*weights_) + (start + weight_walk_.offsets[tap]) * weight_bytes_,
           to + tap, run);
  }

  const sdk::Program& program_;
  Taps taps_;
  std::optional<Borders> borders_;
  int64_t tap_count_;
  const Target& target_;
  const sdk::Storage& values_;
  const sdk::Storage* weights_;
  int64_t weight_bytes_ = weights_ != nullptr ? bytes_of(weights_->type, 1) : 0;
  ReductionKernels::FoldTaps fold_;
  sdk::Program rest_;
  Interpreter epilogue_;
  const sdk::Storage* output_ = nullptr;  // if the results go straight there
  ScratchLayout own_;                     // each thread's part
  int64_t results_at_ = 0;
  int64_t buffer_at_ = 0;
  int threads_ = 1;

  TapWalk value_walk_;
  TapWalk weight_walk_;
  int64_t output_offset_ = 0;
  int64_t block_lines_ = 0;
  int64_t block_length_ = 0;
};

}  // namespace

std::unique_ptr<Pass> make_stencil_pass(const sdk::Program& work, const Setup& setup) {
  const std::optional<Taps> taps = taps_of(work, setup);
  if (!taps) return nullptr;
  const bool guarded = taps->values->args[1] != sdk::no_register;
  std::optional<Borders> borders = guarded ? Borders::of(work, *taps->values, setup) : std::nullopt;
  if (guarded && !borders) return nullptr;
  return std::make_unique<StencilPass>(work, *taps, std::move(borders), setup);
}

}  // namespace tenon::cpu
