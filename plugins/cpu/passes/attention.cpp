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
constexpr int64_t most_task_rows = 96;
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

// The softmax of a row so far: its weights are exp(score - largest).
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

    // A task that takes all the heads reads the cache in order.
    const bool all_heads =
        rows_.count * key_heads_ <= most_task_rows && batch_ * splits >= 4 * threads_;
    const int64_t head_blocks = all_heads ? 1 : key_heads_;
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
                task.heads = all_heads ? Range{0, key_heads_} : Range{next(head_blocks), 1};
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

  // Where a task may take all the heads, a block of them and the next must stay in the cache.
  int64_t block_keys(int64_t rows) const {
    if (rows * key_heads_ > most_task_rows) return key_block;
    const int64_t fitting = (64 << 10) / (key_heads_ * size_ * keys_.element_bytes());
    return std::clamp<int64_t>(fitting - fitting % panel_width, panel_width, key_block);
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
    const FloatRows scores{reinterpret_cast<float*>(own + scores_at_), count};
    auto* sums = reinterpret_cast<float*>(own + sums_at_);
    const auto for_each_row = [&](auto visit) {
      for (int64_t i = 0; i < all; ++i)
        visit(i, task.heads.first + i / count, task.rows.first + i % count);
    };

    Running softmaxes[most_task_rows];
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

    const int64_t step = block_keys(task.rows.count);
    for (int64_t block = 0; block * step < share.count; ++block) {
      const Range keys = share.piece(block, step);
      // Each head fetches its share of the next block's keys, for all the heads: in memory's order.
      const auto upcoming = [&](const Strided4& cache, int64_t head) {
        const int64_t key = keys.end() + (head - task.heads.first) * keys.count / task.heads.count;
        const int64_t run = cache.strides[2] == size_ ? task.heads.count * size_ : size_;
        const auto start = reinterpret_cast<uintptr_t>(
            cache.at<void>(context, task.entry, run > size_ ? key : keys.end(),
                           run > size_ ? task.heads.first : head));
        return Upcoming{start, run * cache.element_bytes(),
                        cache.strides[1] * cache.element_bytes()};
      };
      for (int64_t head = task.heads.first, first = 0; head < task.heads.end();
           ++head, first += count) {
        multiply_({queries.at(first, 0), all}, count,
                  {keys_.at<void>(context, task.entry, keys.first, head), keys.count, size_,
                   keys_.strides[1], 1, upcoming(keys_, head)},
                  {scores.data, FloatRows::row_pitch}, false);
        for (int64_t i = 0; i < count; ++i) {
          adjust(context, task.entry, head, task.rows.first + i, keys, scores.at(i, 0));
          weigh(scores.at(i, 0), keys, row_keys[i], softmaxes[first + i],
                sums + (first + i) * pitch_);
        }
        multiply_(scores, count,
                  {values_.at<void>(context, task.entry, keys.first, head), size_, keys.count, 1,
                   values_.strides[1], upcoming(values_, head)},
                  {sums + first * pitch_, pitch_}, true);
      }
    }

    for_each_row([&](int64_t i, int64_t head, int64_t row) {
      if (task.splits == 1)
        return finish(sums + i * pitch_, softmaxes[i].total,
                      row_of(result_, context, task.entry, head, row));
      const Partial part = partial(context, task.entry, head, row, task.split);
      part.softmax = softmaxes[i];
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

  // Turns a row's scores into weights, and brings its sums so far to the same scale.
  void weigh(float* scores, Range keys, Range seen, Running& softmax, float* sums) const {
    const int64_t first = std::clamp<int64_t>(seen.first - keys.first, 0, keys.count);
    const int64_t end = std::clamp<int64_t>(seen.end() - keys.first, first, keys.count);
    std::fill(scores, scores + first, no_score);
    const float largest = std::max(target_.reductions.largest(scores, end), softmax.largest);
    if (largest != softmax.largest && softmax.largest != no_score) {
      const float factor = std::exp(softmax.largest - largest);
      softmax.total *= factor;
      target_.moves.scale_floats(sums, factor, sums, size_);
    }
    softmax.largest = largest;
    softmax.total +=
        target_.reductions.exponentiate(scores, end, largest == no_score ? 0 : largest);
    std::fill(scores + end, scores + keys.count, 0.0F);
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
