// Attention, a block of keys at a time with a running softmax. The heads that share a key head are
// rows of one product, so the cache is read once. With few rows the keys are split as well, and the
// parts are merged afterwards; that depends on shapes and lengths only, never on the threads.
#include <cmath>
#include <limits>

#include "common/types.h"
#include "plugins/cpu/passes/pass.h"

namespace tenon::cpu {
namespace {

constexpr int64_t key_block = FloatRows::chunk_length;
constexpr int64_t most_task_rows = Softmaxes::most_rows;
constexpr int64_t shortest_split = 256;
constexpr int64_t most_splits = 64;
constexpr int64_t most_partial_rows = 4096;
constexpr float no_score = -std::numeric_limits<float>::infinity();

// A view of rank up to four.
class Strided4 {
 public:
  Strided4(const sdk::View& view, const Setup& setup)
      : view_(view),
        storage_(setup.storage(view.storage)),
        element_bytes_(bytes_of(storage_.type, 1)) {}

  void resize(Symbols symbols) {
    for (size_t axis = 0; axis < view_.shape.size(); ++axis) {
      sizes[axis] = view_.shape[axis].at(symbols);
      strides[axis] = view_.layout.strides[axis].at(symbols);
    }
    offset_ = view_.layout.offset.at(symbols);
  }

  template <class T>
  T* at(const Context& context, int64_t i, int64_t j = 0, int64_t k = 0) const {
    const int64_t offset = offset_ + i * strides[0] + j * strides[1] + k * strides[2];
    return reinterpret_cast<T*>(context.address(storage_) + offset * element_bytes_);
  }

  int64_t element_bytes() const { return element_bytes_; }

  std::array<int64_t, 4> sizes{};
  std::array<int64_t, 4> strides{};

 private:
  const sdk::View& view_;
  const sdk::Storage& storage_;
  int64_t element_bytes_;
  int64_t offset_ = 0;
};

// The softmax of a row over one split of the keys.
struct Running {
  float largest = no_score;
  float total = 0;
};

class AttentionPass final : public Pass {
 public:
  AttentionPass(const sdk::Attention& attention, const Setup& setup)
      : options_(attention),
        target_(setup.target),
        threads_(setup.threads),
        multiply_(target_.dense.multiply(setup.storage(attention.keys.storage).type)),
        queries_(attention.queries, setup),
        keys_(attention.keys, setup),
        values_(attention.values, setup),
        result_(attention.result, setup) {
    if (attention.lengths) lengths_.emplace(*attention.lengths, setup);
    if (attention.mask) mask_.emplace(*attention.mask, setup);
    const Shape& shape = attention.queries.shape;
    const int64_t all_rows = setup.largest(shape[0] * shape[1] * shape[2]);
    const int64_t rows = std::min(all_rows, most_task_rows);
    pitch_ = round_up(setup.largest(shape[3]), panel_width);
    own_.add(FloatRows::bytes(rows, pitch_));
    scores_at_ = own_.add(FloatRows::bytes(rows, key_block));
    sums_at_ = own_.add(rows * pitch_ * int64_t{sizeof(float)});
    scratch_.add(own_.bytes() * threads_);
    const int64_t splits =
        std::min(divide_up(setup.largest(attention.keys.shape[1]), shortest_split), most_splits);
    const int64_t partial_rows = splits > 1 ? std::min(all_rows * splits, most_partial_rows) : 0;
    partial_sums_at_ = scratch_.add(partial_rows * pitch_ * int64_t{sizeof(float)});
    partial_softmaxes_at_ = scratch_.add(partial_rows * int64_t{sizeof(Running)});
  }

  int64_t scratch_bytes() const override { return scratch_.bytes(); }

  void resize(Symbols symbols) override {
    for (Strided4* view : {&queries_, &keys_, &values_, &result_}) view->resize(symbols);
    if (lengths_) lengths_->resize(symbols);
    if (mask_) mask_->resize(symbols);
    batch_ = queries_.sizes[0];
    size_ = queries_.sizes[3];
    key_heads_ = keys_.sizes[2];
    group_ = queries_.sizes[2] / key_heads_;
    rows_ = {0, queries_.sizes[1] * group_};
  }

  void run(const Context& context) const override {
    int64_t longest = 0;
    for (int64_t entry = 0; entry < batch_; ++entry) {
      if (!context.bad_index.check(length_of(context, entry), keys_.sizes[1] + 1)) return;
      longest = std::max(longest, visible(length_of(context, entry), rows_).count);
    }
    const int64_t all_rows = batch_ * key_heads_ * rows_.count;
    const int64_t splits = std::max<int64_t>(
        std::min({divide_up(longest, shortest_split), most_splits, most_partial_rows / all_rows}),
        1);

    const int64_t task_heads = heads_for_a_task(batch_ * splits);
    const int64_t head_blocks = divide_up(key_heads_, task_heads);
    const int64_t row_blocks = rows_.pieces(most_task_rows);
    run_tasks(context, batch_ * head_blocks * row_blocks * splits,
              all_rows * (longest + 16) * size_ / 8, [&](int64_t number, int thread) {
                const auto next = [&](int64_t count) {
                  return std::exchange(number, number / count) % count;
                };
                Task task;
                task.split = next(splits);
                task.splits = splits;
                task.rows = rows_.piece(next(row_blocks), most_task_rows);
                task.heads = Range{0, key_heads_}.piece(next(head_blocks), task_heads);
                task.entry = number;
                attend(context, task, context.scratch + thread * own_.bytes());
              });
    if (splits == 1) return;
    run_tasks(context, batch_ * key_heads_, all_rows * splits * size_ / 4,
              [&](int64_t number, int /*thread*/) {
                for (int64_t row = 0; row < rows_.count; ++row)
                  merge(context, number / key_heads_, number % key_heads_, row, splits);
              });
  }

 private:
  // A key head's rows count its queries, and within each the heads that share it.
  struct Task {
    int64_t entry = 0;
    Range heads;
    Range rows;
    int64_t split = 0;
    int64_t splits = 1;
  };

  int64_t length_of(const Context& context, int64_t entry) const {
    return lengths_ ? *lengths_->at<int32_t>(context, entry) : keys_.sizes[1];
  }

  // The more neighbouring heads a task takes, the longer are the runs of the cache that it reads.
  int64_t heads_for_a_task(int64_t other_pieces) const {
    if (rows_.count > few_float_rows || keys_.strides[2] != size_ || values_.strides[2] != size_)
      return 1;
    const int64_t blocks = std::max(divide_up(key_heads_, most_task_rows / rows_.count),
                                    divide_up(2 * threads_, other_pieces));
    return divide_up(key_heads_, blocks);
  }

  // The keys that any of the rows sees.
  Range visible(int64_t length, Range rows) const {
    const auto position = [&](int64_t row) { return length - queries_.sizes[1] + row / group_; };
    const int64_t end =
        options_.causal ? std::max<int64_t>(position(rows.end() - 1) + 1, 0) : length;
    const int64_t first = options_.window > 0 && position(rows.first) >= options_.window
                              ? position(rows.first) - options_.window + 1
                              : 0;
    return {first, end - first};
  }

  float* row_of(const Strided4& view, const Context& context, int64_t entry, int64_t head,
                int64_t row) const {
    return view.at<float>(context, entry, row / group_, head * group_ + row % group_);
  }

  struct Partial {
    Running& softmax;
    float* sums;
  };

  Partial partial(const Context& context, int64_t entry, int64_t head, int64_t row,
                  int64_t split) const {
    const int64_t at = ((split * batch_ + entry) * key_heads_ + head) * rows_.count + row;
    return {reinterpret_cast<Running*>(context.scratch + partial_softmaxes_at_)[at],
            reinterpret_cast<float*>(context.scratch + partial_sums_at_) + at * pitch_};
  }

  void attend(const Context& context, const Task& task, u8* own) const {
    const int64_t count = task.rows.count, all = count * task.heads.count;
    const FloatRows queries{reinterpret_cast<float*>(own), all};
    const FloatRows scores{reinterpret_cast<float*>(own + scores_at_), all};
    auto* sums = reinterpret_cast<float*>(own + sums_at_);
    const auto for_each_row = [&](auto visit) {
      for (int64_t i = 0, head = task.heads.first; head < task.heads.end(); ++head) {
        for (int64_t row = task.rows.first; row < task.rows.end(); ++row) visit(i++, head, row);
      }
    };

    Softmaxes softmaxes{};
    std::fill_n(softmaxes.largest, most_task_rows, no_score);
    std::fill_n(sums, all * pitch_, 0.0F);
    for_each_row([&](int64_t i, int64_t head, int64_t row) {
      const float* query = row_of(queries_, context, task.entry, head, row);
      for (int64_t k = 0; k < size_; k += key_block) {
        target_.moves.scale_floats(query + k, static_cast<float>(options_.scale), queries.at(i, k),
                                   std::min(key_block, size_ - k));
      }
    });

    const int64_t length = length_of(context, task.entry);
    const Range seen = visible(length, task.rows);
    const Range share =
        seen.piece(task.split, round_up(divide_up(seen.count, task.splits), panel_width));
    Range row_keys[most_task_rows];
    for (int64_t i = 0; i < count; ++i) row_keys[i] = visible(length, {task.rows.first + i, 1});

    for (int64_t block = 0; block * key_block < share.count; ++block) {
      const Range keys = share.piece(block, key_block);
      const auto heads_of = [&](const Strided4& cache) {
        return cache.at<void>(context, task.entry, keys.first, task.heads.first);
      };
      multiply_(queries, count,
                {heads_of(keys_), keys.count, size_, keys_.strides[1], 1, task.heads.count, size_},
                {scores.data, FloatRows::row_pitch}, false);
      for_each_row([&](int64_t i, int64_t head, int64_t row) {
        adjust(context, task.entry, head, row, keys, scores.at(i, 0));
        hide(scores.at(i, 0), keys, row_keys[row - task.rows.first]);
      });
      target_.dense.weigh(scores, keys.count, softmaxes, {sums, pitch_});
      multiply_(
          scores, count,
          {heads_of(values_), size_, keys.count, 1, values_.strides[1], task.heads.count, size_},
          {sums, pitch_}, true);
    }

    for_each_row([&](int64_t i, int64_t head, int64_t row) {
      if (task.splits == 1)
        return finish(sums + i * pitch_, softmaxes.totals[i],
                      row_of(result_, context, task.entry, head, row));
      const Partial part = partial(context, task.entry, head, row, task.split);
      part.softmax = {softmaxes.largest[i], softmaxes.totals[i]};
      std::copy_n(sums + i * pitch_, size_, part.sums);
    });
  }

  // The soft cap and the mask.
  void adjust(const Context& context, int64_t entry, int64_t head, int64_t row, Range keys,
              float* scores) const {
    if (options_.soft_cap != 0) {
      const Operand operand{scores};
      target_.moves.scale_floats(scores, static_cast<float>(1 / options_.soft_cap), scores,
                                 keys.count);
      target_.maps.apply(TN_OP_TANH, false)(&operand, scores, keys.count);
      target_.moves.scale_floats(scores, static_cast<float>(options_.soft_cap), scores, keys.count);
    }
    if (mask_) {
      const int64_t stride = mask_->strides[3];
      const float* mask =
          mask_->at<float>(context, entry, head * group_ + row % group_, row / group_) +
          keys.first * stride;
      for (int64_t i = 0; i < keys.count; ++i) scores[i] += mask[i * stride];
    }
  }

  static void hide(float* scores, Range keys, Range seen) {
    const int64_t first = std::clamp<int64_t>(seen.first - keys.first, 0, keys.count);
    const int64_t end = std::clamp<int64_t>(seen.end() - keys.first, first, keys.count);
    std::fill(scores, scores + first, no_score);
    std::fill(scores + end, scores + keys.count, no_score);
  }

  void finish(const float* sums, float total, float* result) const {
    if (total == 0) return target_.moves.fill_floats(0, result, size_);
    target_.moves.scale_floats(sums, 1 / total, result, size_);
  }

  void merge(const Context& context, int64_t entry, int64_t head, int64_t row,
             int64_t splits) const {
    Running all;
    for (int64_t split = 0; split < splits; ++split) {
      all.largest =
          std::max(all.largest, partial(context, entry, head, row, split).softmax.largest);
    }
    float* result = row_of(result_, context, entry, head, row);
    std::fill_n(result, size_, 0.0F);
    for (int64_t split = 0; split < splits; ++split) {
      const Partial part = partial(context, entry, head, row, split);
      if (part.softmax.total == 0) continue;
      const float factor = std::exp(part.softmax.largest - all.largest);
      all.total += factor * part.softmax.total;
      for (int64_t i = 0; i < size_; ++i) result[i] += factor * part.sums[i];
    }
    finish(result, all.total, result);
  }

  const sdk::Attention& options_;
  const Target& target_;
  int64_t threads_;
  DenseKernels::Multiply multiply_;
  Strided4 queries_;
  Strided4 keys_;
  Strided4 values_;
  Strided4 result_;
  std::optional<Strided4> lengths_;
  std::optional<Strided4> mask_;
  int64_t pitch_ = 0;  // of rows of sums

  ScratchLayout own_;  // each thread's part, which starts with the queries
  int64_t scores_at_ = 0;
  int64_t sums_at_ = 0;
  ScratchLayout scratch_;
  int64_t partial_sums_at_ = 0;
  int64_t partial_softmaxes_at_ = 0;

  int64_t batch_ = 0;
  int64_t size_ = 0;
  int64_t key_heads_ = 0;
  int64_t group_ = 0;
  Range rows_;
};

}  // namespace

std::unique_ptr<Pass> make_pass(const sdk::Attention& work, const Setup& setup) {
  return std::make_unique<AttentionPass>(work, setup);
}

}  // namespace tenon::cpu
