// Matrix products. A task multiplies a block of rows by a block of one section's columns, and runs
// the epilogue on the products while they are in the cache.
#include "common/types.h"
#include "plugins/cpu/passes/activations.h"
#include "plugins/cpu/passes/pass.h"

namespace tenon::cpu {
namespace {

// A block's activations and products should stay in the second-level cache, or near it.
constexpr int64_t most_block_rows = 192;
constexpr int64_t most_block_bytes = 2 << 20;
constexpr int64_t most_block_columns = 256;

// Rows that meet the same weights. With experts, rows count in the order of their experts.
struct RowBlock {
  Range rows;
  int64_t entry;  // of the batch
  int64_t expert;
};

class Weight {
 public:
  Weight(const sdk::View& view, const Setup& setup)
      : view_(view), storage_(setup.storage(view.storage)) {
    if (is_quantized(storage_.type)) {
      quantized_ = setup.target.quantized.of_type(storage_.type);
    } else {
      dense_ = setup.target.dense.multiply(storage_.type);
      element_bytes_ = bytes_of(storage_.type, 1);
    }
  }

  ActivationForm form() const { return dense_ != nullptr ? ActivationForm() : quantized_.rounding; }

  void resize(Symbols symbols) {
    const size_t batch_rank = view_.shape.size() - 2;
    entries_.resize(std::span(view_.shape).first(batch_rank), view_.layout.strides, symbols);
    offset_ = view_.layout.offset.at(symbols);
    depth_ = view_.shape.back().at(symbols);
    column_stride_ = view_.layout.strides[batch_rank].at(symbols);
    depth_stride_ = depth_ == 1 ? 1 : view_.layout.strides.back().at(symbols);
  }

  // `further` is how many elements on from the batch entry's weights these are.
  void multiply(const Context& context, const ActivationBlock& block, int form, int64_t entry,
                int64_t further, Range columns, Products products) const {
    const int64_t offset = offset_ + entries_.offset(entry) + further;
    if (dense_ != nullptr) {
      const u8* data =
          context.address(storage_) + (offset + columns.first * column_stride_) * element_bytes_;
      return dense_(block.as<FloatRows>(form), block.rows,
                    {data, columns.count, depth_, column_stride_, depth_stride_,
                     upcoming(data, block.rows, columns.count)},
                    products, false);
    }
    const u8* panels = static_cast<const Constant*>(storage_.constant)
                           ->panel_of_row(offset / depth_ + columns.first);
    quantized_.multiply(block.as<ByteRows>(form), block.rows, panels, columns.pieces(panel_width),
                        depth_ / unit_size, products);
  }

 private:
  // Far enough ahead to hide the memory's latency, and beyond what the kernel reads at once.
  Upcoming upcoming(const u8* data, int64_t rows, int64_t columns) const {
    const bool along_depth = depth_stride_ == 1;
    const int64_t run_bytes = (along_depth ? depth_ : columns) * element_bytes_;
    const int64_t stride = (along_depth ? column_stride_ : depth_stride_) * element_bytes_;
    const int64_t lead =
        !along_depth ? FloatRows::chunk_length
                     : std::max<int64_t>(rows > few_float_rows ? panel_width : few_float_rows,
                                         4096 / run_bytes);
    return {reinterpret_cast<uintptr_t>(data) + lead * stride, run_bytes, stride};
  }

  const sdk::View& view_;
  const sdk::Storage& storage_;
  DenseKernels::Multiply dense_ = nullptr;
  QuantizedKernels::OfType quantized_{};
  int64_t element_bytes_ = 0;

  Walk entries_;
  int64_t offset_ = 0;
  int64_t depth_ = 0;
  int64_t column_stride_ = 0;
  int64_t depth_stride_ = 0;
};

struct Section {
  Section(const sdk::Matmul::Section& section, const Setup& setup, ActivationForms& forms)
      : epilogue(section.epilogue, setup, Interpreter::Role::epilogue),
        pair_distance(section.pair_distance) {
    for (const sdk::View& view : section.weights) weights.emplace_back(view, setup);
    form = forms.add(weights[0].form());
  }

  // A block must be whole panels, and hold both columns of each pair.
  int64_t column_step() const { return std::max<int64_t>(panel_width, 2 * pair_distance); }
  Range columns() const { return {0, epilogue.columns()}; }

  std::vector<Weight> weights;
  Interpreter epilogue;
  int64_t pair_distance;
  int form = 0;
  int64_t block_columns = 0;
};

class MatmulPass final : public Pass {
 public:
  MatmulPass(const sdk::Matmul& matmul, const Setup& setup)
      : matmul_(matmul),
        target_(setup.target),
        threads_(setup.threads),
        activation_(matmul.activation, setup, Interpreter::Role::activation),
        forms_(setup.largest(matmul.depth)) {
    int64_t program_bytes = activation_.scratch_bytes();
    int64_t widest = 0;
    sections_.reserve(matmul.sections.size());
    for (const sdk::Matmul::Section& section : matmul.sections) {
      const Section& added = sections_.emplace_back(section, setup, forms_);
      program_bytes = std::max(program_bytes, added.epilogue.scratch_bytes());
      widest = std::max(widest, round_up(setup.largest(section.columns), added.column_step()));
    }
    row_bytes_ = forms_.row_bytes(forms_.count());
    const int64_t entries = setup.largest(product(matmul.batch));
    const int64_t rows = setup.largest(matmul.rows);
    row_limit_ = std::min(std::clamp<int64_t>(most_block_bytes / row_bytes_, 12, most_block_rows),
                          matmul.experts ? entries * rows : rows);

    own_.add(program_bytes);
    own_block_at_ = own_.add(sizeof(int64_t));
    product_bytes_ = row_limit_ * std::min(widest, most_block_columns) * int64_t{sizeof(float)};
    products_at_ = own_.add(2 * product_bytes_ + cache_line);
    scratch_.add(own_.bytes() * threads_);
    const int64_t shared_rows = std::min(entries * rows, 2 * threads_ * row_limit_);
    const bool may_be_many = entries * divide_up(rows, row_limit_) > 2 * threads_;
    activations_at_ =
        scratch_.add(std::max(shared_rows, threads_ * (may_be_many ? row_limit_ : 1)) * row_bytes_);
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
    int64_t columns = 0;
    for (Section& section : sections_) {
      section.epilogue.resize(symbols);
      for (Weight& weight : section.weights) weight.resize(symbols);
      columns += section.columns().count;
    }
    cycles_ = activation_.rows() * (activation_.columns() + 16) / 8 * (columns + 16) / 2;

    // Narrower blocks where there would be too few to even out the threads' work.
    const int64_t row_blocks = entries_ * divide_up(rows_, block_rows_);
    const int64_t width =
        threads_ == 1 ? most_block_columns : columns * row_blocks / (16 * threads_);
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
    return {forms_, context.scratch + activations_at_ + first_row * row_bytes_, block.rows.count};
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
      section->weights[i].multiply(context, activations, section->form, block.entry,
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
  ActivationForms forms_;
  std::vector<Section> sections_;
  const sdk::Storage* ids_ = nullptr;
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
