// Matrix products. A task multiplies a block of rows by a block of one section's columns, and runs
// the epilogue on the products while they are in the cache.
#include "plugins/cpu/passes/pass.h"
#include "plugins/cpu/passes/weight.h"
#include "plugins/cpu/passes/windows.h"

namespace tenon::cpu {
namespace {

// A block's activations and products should stay in the second-level cache, or near it.
constexpr int64_t most_block_rows = 192;
constexpr int64_t most_block_bytes = 2 << 20;
constexpr int64_t most_block_columns = 256;

// For few rows, and for many, whose activations may take another form.
template <class T>
using ByRows = std::array<T, 2>;

// Rows that meet the same weights. With experts, rows count in the order of their experts.
struct RowBlock {
  Range rows;
  int64_t entry;  // of the batch
  int64_t expert;
};

struct Section {
  Section(const sdk::Matmul::Section& section, const Setup& setup, ByRows<ActivationForms>& forms)
      : epilogue(section.epilogue, setup, Interpreter::Role::epilogue),
        pair_distance(section.pair_distance) {
    for (const sdk::View& view : section.weights) weights.emplace_back(view, setup);
    for (const bool many : {false, true}) form[many] = forms[many].add(weights[0].form(many));
  }

  // A block must be whole panels, and hold both columns of each pair.
  int64_t column_step() const { return std::max<int64_t>(panel_width, 2 * pair_distance); }
  Range columns() const { return {0, epilogue.columns()}; }

  std::vector<Weight> weights;
  Interpreter epilogue;
  int64_t pair_distance;
  ByRows<int> form{};
  int64_t block_columns = 0;
};

class MatmulPass final : public Pass {
 public:
  MatmulPass(const sdk::Matmul& matmul, const Setup& setup)
      : matmul_(matmul),
        target_(setup.target),
        threads_(setup.threads),
        activation_(matmul.activation, setup, Interpreter::Role::activation),
        windows_(matmul.activation, setup),
        forms_{ActivationForms(setup.largest(matmul.depth)),
               ActivationForms(setup.largest(matmul.depth))} {
    int64_t program_bytes = activation_.scratch_bytes();
    int64_t widest = 0;
    sections_.reserve(matmul.sections.size());
    for (const sdk::Matmul::Section& section : matmul.sections) {
      const Section& added = sections_.emplace_back(section, setup, forms_);
      program_bytes = std::max(program_bytes, added.epilogue.scratch_bytes());
      many_rows_ = std::max(many_rows_, added.weights[0].many_rows());
      widest = std::max(widest, round_up(setup.largest(section.columns), added.column_step()));
    }
    for (const ActivationForms& forms : forms_)
      row_bytes_ = std::max(row_bytes_, forms.row_bytes(forms.count()));
    const int64_t entries = setup.largest(product(matmul.batch));
    const int64_t rows = setup.largest(matmul.rows);
    const int64_t fitting = most_block_bytes / forms_[true].row_bytes(forms_[true].count());
    const int64_t row_group = forms_[true].has(FloatForm::pairs) ? PairRows::group : 1;
    row_limit_ = std::min(round_up(std::clamp<int64_t>(fitting, 12, most_block_rows), row_group),
                          matmul.experts ? entries * rows : rows);

    own_.add(program_bytes);
    own_block_at_ = own_.add(sizeof(int64_t));
    product_bytes_ = round_up(row_limit_, row_group) * std::min(widest, most_block_columns) *
                     int64_t{sizeof(float)};
    products_at_ = own_.add(2 * product_bytes_ + cache_line);
    scratch_.add(own_.bytes() * threads_);
    const int64_t shared_rows = std::min(entries * rows, 2 * threads_ * row_limit_);
    const bool may_be_many = entries * divide_up(rows, row_limit_) > 2 * threads_;
    activations_at_ =
        scratch_.add(std::max(shared_rows, threads_ * (may_be_many ? row_limit_ : 1)) * row_bytes_ +
                     row_group * cache_line);
    if (matmul.experts) {
      ids_ = &setup.storage(matmul.experts->ids.storage);
      order_at_ = scratch_.add(entries * int64_t{sizeof(Choice)});
      blocks_at_ =
          scratch_.add((entries + entries * rows / row_limit_) * int64_t{sizeof(RowBlock)});
    }
  }

  int64_t scratch_bytes() const override { return scratch_.bytes(); }

  void resize(Symbols symbols) override {
    activation_.resize(symbols);
    rows_ = matmul_.rows.at(symbols);
    entries_ = activation_.rows() / rows_;
    block_rows_ = divide_up(rows_, divide_up(rows_, row_limit_));
    choose_forms(symbols);
    const bool paired = forms().has(FloatForm::pairs);
    if (paired)
      block_rows_ = std::min({round_up(block_rows_, 2 * PairRows::group), row_limit_, rows_});
    if (windowed_ && windows_.run_length() <= block_rows_)
      block_rows_ -= block_rows_ % windows_.run_length();
    int64_t columns = 0;
    for (Section& section : sections_) {
      section.epilogue.resize(symbols);
      for (Weight& weight : section.weights) weight.resize(symbols);
      columns += section.columns().count;
    }
    cycles_ = activation_.rows() * (activation_.columns() + 16) / 8 * (columns + 16) / 2;

    // Narrower blocks where there would be too few to even out the threads' work. Each reads all of
    // the activations, which for pairs can take longer than the arithmetic.
    const int64_t row_blocks = entries_ * divide_up(rows_, block_rows_);
    const int64_t tasks = (paired ? 4 : rows_ == 1 ? 8 : 16) * threads_;
    const int64_t width = threads_ == 1 ? most_block_columns : columns * row_blocks / tasks;
    column_blocks_ = 0;
    for (Section& section : sections_) {
      section.block_columns = std::clamp<int64_t>(std::bit_floor<u64>(width), section.column_step(),
                                                  most_block_columns);
      column_blocks_ += section.columns().pieces(section.block_columns);
    }
    if (matmul_.experts) {
      const sdk::View& ids = matmul_.experts->ids;
      id_walk_.resize(ids.shape, ids.layout.strides, symbols);
      id_offset_ = ids.layout.offset.at(symbols);
      expert_stride_ = matmul_.experts->stride.at(symbols);
      expert_count_ = matmul_.experts->count.at(symbols);
    }
  }

  void run(const Context& context) const override {
    if (windowed_) return run_on_windows(context);
    const int64_t blocks =
        matmul_.experts ? group_by_expert(context) : entries_ * divide_up(rows_, block_rows_);
    // With a few blocks, the threads prepare the activations together. With many, or with one row,
    // for which that is quicker than waiting for each other, each prepares those that it meets.
    const bool shared = blocks <= 2 * threads_ && activation_.rows() > 1;
    if (shared) prepare_together(context, blocks);
    for (int thread = 0; thread < threads_; ++thread) prepared_block(context, thread) = -1;

    run_tasks(context, blocks * column_blocks_, cycles_, [&](int64_t task, int thread) {
      const int64_t number = task / column_blocks_;
      const RowBlock block = row_block(context, number);
      const ActivationBlock activations =
          activation_block(context, shared ? block.rows.first : thread * own_rows(), block);
      if (!shared && std::exchange(prepared_block(context, thread), number) != number) {
        prepare(context, thread, activations, block, block.rows);
      }
      multiply(context, thread, activations, block, task % column_blocks_);
    });
  }

 private:
  // An expert, and the batch entry that chose it.
  using Choice = std::pair<int64_t, int64_t>;

  void choose_forms(Symbols symbols) {
    windowed_ = forms_[false].count() == 1 && forms_[false].has(FloatForm::floats) &&
                !matmul_.experts && windows_.resize(symbols);
    const int64_t rows_for_a_weight =
        matmul_.experts
            ? activation_.rows() / std::max<int64_t>(matmul_.experts->count.at(symbols), 1)
            : rows_;
    many_ = !windowed_ && rows_for_a_weight >= many_rows_;
  }

  const ActivationForms& forms() const { return forms_[many_]; }

  int64_t own_rows() const {
    return matmul_.experts ? std::min(row_limit_, activation_.rows()) : block_rows_;
  }

  u8* own(const Context& context, int thread) const {
    return context.scratch + thread * own_.bytes();
  }

  // Which block's activations the thread has.
  int64_t& prepared_block(const Context& context, int thread) const {
    return *reinterpret_cast<int64_t*>(own(context, thread) + own_block_at_);
  }

  Choice* choices(const Context& context) const {
    return reinterpret_cast<Choice*>(context.scratch + order_at_);
  }
  RowBlock* expert_blocks(const Context& context) const {
    return reinterpret_cast<RowBlock*>(context.scratch + blocks_at_);
  }

  ActivationBlock activation_block(const Context& context, int64_t first_row,
                                   const RowBlock& block) const {
    return {forms(), context.scratch + activations_at_ + first_row * row_bytes_, block.rows.count};
  }

  RowBlock row_block(const Context& context, int64_t number) const {
    if (matmul_.experts) return expert_blocks(context)[number];
    const int64_t per_entry = divide_up(rows_, block_rows_);
    const int64_t entry = number / per_entry;
    return {Range{entry * rows_, rows_}.piece(number % per_entry, block_rows_), entry, 0};
  }

  // Sorts the batch by expert, so that each one's weights are read once. Returns the count of
  // blocks.
  int64_t group_by_expert(const Context& context) const {
    Choice* sorted = choices(context);
    for (int64_t entry = 0; entry < entries_; ++entry) {
      const int64_t at = id_offset_ + id_walk_.offset(entry);
      const int64_t id = context.address<int64_t>(*ids_)[at];
      if (!context.bad_index.check(id, expert_count_)) return 0;
      sorted[entry] = {id, entry};
    }
    std::sort(sorted, sorted + entries_);
    int64_t count = 0;
    for (int64_t first = 0, end = 0; first < entries_; first = end) {
      while (end < entries_ && sorted[end].first == sorted[first].first) ++end;
      const Range rows{first * rows_, (end - first) * rows_};
      for (int64_t i = 0; i < rows.pieces(row_limit_); ++i) {
        expert_blocks(context)[count++] = {rows.piece(i, row_limit_), sorted[first].second,
                                           sorted[first].first};
      }
    }
    return count;
  }

  // Calls visit(rows as the programs count them, their place in the block) for some of a block's
  // rows.
  template <class Visit>
  void for_each_stretch(const Context& context, const RowBlock& block, Range rows,
                        Visit visit) const {
    if (!matmul_.experts) return visit(rows, rows.first - block.rows.first);
    for (int64_t row = rows.first; row < rows.end();) {
      const int64_t count = std::min(rows_ - row % rows_, rows.end() - row);
      visit(Range{choices(context)[row / rows_].second * rows_ + row % rows_, count},
            row - block.rows.first);
      row += count;
    }
  }

  void prepare(const Context& context, int thread, const ActivationBlock& activations,
               const RowBlock& block, Range rows) const {
    for_each_stretch(context, block, rows, [&](Range stretch, int64_t place) {
      const ActivationWriter writer(target_, activations, place - stretch.first);
      activation_.run({context, own(context, thread), &writer}, stretch,
                      {0, activation_.columns()});
    });
  }

  void run_on_windows(const Context& context) const {
    const int64_t blocks = entries_ * divide_up(rows_, block_rows_);
    run_tasks(context, blocks * column_blocks_, cycles_, [&](int64_t task, int thread) {
      const RowBlock block = row_block(context, task / column_blocks_);
      int64_t row_offsets[most_block_rows];
      const WindowRows windows = windows_.block(context, block.rows, row_offsets);
      multiply(context, thread, {forms(), nullptr, block.rows.count, &windows}, block,
               task % column_blocks_);
    });
  }

  void prepare_together(const Context& context, int64_t blocks) const {
    const int64_t step = round_up(divide_up(8192, activation_.columns()), activation_.tile_rows());
    const int64_t per_block = divide_up(own_rows(), step);
    run_tasks(context, blocks * per_block, activation_.rows() * activation_.columns(),
              [&](int64_t task, int thread) {
                const RowBlock block = row_block(context, task / per_block);
                const Range rows = block.rows.piece(task % per_block, step);
                if (rows.count > 0)
                  prepare(context, thread, activation_block(context, block.rows.first, block),
                          block, rows);
              });
  }

  void multiply(const Context& context, int thread, const ActivationBlock& activations,
                const RowBlock& block, int64_t column_block) const {
    const Section* section = sections_.data();
    for (; column_block >= section->columns().pieces(section->block_columns); ++section) {
      column_block -= section->columns().pieces(section->block_columns);
    }
    const Range columns = section->columns().piece(column_block, section->block_columns);
    const int64_t stride = round_up(columns.count, section->column_step());
    const auto products = [&](int64_t weight, int64_t row) {
      auto* first =
          reinterpret_cast<float*>(own(context, thread) + products_at_ + weight * product_bytes_);
      return Products{first + row * stride, stride};
    };
    for (size_t i = 0; i < section->weights.size(); ++i) {
      section->weights[i].multiply(context, activations, section->form[many_], block.entry,
                                   block.expert * expert_stride_, columns, products(i, 0));
    }
    for_each_stretch(context, block, block.rows, [&](Range stretch, int64_t place) {
      const Frame frame{context,
                        own(context, thread),
                        nullptr,
                        {products(0, place), products(1, place)},
                        section->pair_distance};
      section->epilogue.run(frame, stretch, columns);
    });
  }

  const sdk::Matmul& matmul_;
  const Target& target_;
  int64_t threads_;
  Interpreter activation_;
  Windows windows_;
  ByRows<ActivationForms> forms_;
  std::vector<Section> sections_;
  const sdk::Storage* ids_ = nullptr;
  int64_t many_rows_ = 0;
  int64_t row_bytes_ = 0;
  int64_t row_limit_ = 0;  // of a block

  ScratchLayout own_;  // each thread's part, which starts with that of the programs
  int64_t own_block_at_ = 0;
  int64_t products_at_ = 0;
  int64_t product_bytes_ = 0;  // for one weight
  ScratchLayout scratch_;
  int64_t activations_at_ = 0;
  int64_t order_at_ = 0;
  int64_t blocks_at_ = 0;

  int64_t entries_ = 0;
  int64_t rows_ = 0;  // of each entry
  int64_t block_rows_ = 0;
  int64_t column_blocks_ = 0;
  int64_t cycles_ = 0;
  bool windowed_ = false;
  bool many_ = false;
  Walk id_walk_;
  int64_t id_offset_ = 0;
  int64_t expert_stride_ = 0;
  int64_t expert_count_ = 0;
};

}  // namespace

std::unique_ptr<Pass> make_pass(const sdk::Matmul& work, const Setup& setup) {
  return std::make_unique<MatmulPass>(work, setup);
}

}  // namespace tenon::cpu
