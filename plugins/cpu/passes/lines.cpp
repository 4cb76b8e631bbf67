// Scans, sorts and scatters, in which each line along the last axis is one thread's work.
#include "plugins/cpu/passes/lines.h"

#include <cmath>

#include "plugins/cpu/passes/pass.h"

namespace tenon::cpu {
namespace {

// Lines that cross memory are taken several at a time, since neighbours share their cache lines.
// So are short ones, which share the work of setting out.
constexpr int64_t bundle = 16;
constexpr int64_t short_line = 64;

// Calls visit(lines, thread) for each `count` lines.
template <class Visit>
void for_each_bundle(const Context& context, const ViewLines& view, int64_t count,
                     int64_t cycles_each, Visit visit) {
  const Range all{0, view.count()};
  const int64_t per_task = round_up(divide_up(16384, view.length() * cycles_each), count);
  run_tasks(context, all.pieces(per_task), all.count * view.length() * cycles_each,
            [&](int64_t task, int thread) {
              const Range lines = all.piece(task, per_task);
              for (int64_t i = 0; i < lines.pieces(count); ++i)
                visit(lines.piece(i, count), thread);
            });
}

// Calls visit(line, stretch of it) so that each line's stretches come in order.
template <class Visit>
void interleave(Range lines, int64_t length, Visit visit) {
  const Range all{0, length};
  const int64_t step = lines.count == 1 || length < short_line ? length : 8;
  for (int64_t i = 0; i < all.pieces(step); ++i) {
    for (int64_t line = 0; line < lines.count; ++line) visit(line, all.piece(i, step));
  }
}

// Integers are added as unsigned, which wraps.
class ScanPass final : public Pass {
 public:
  ScanPass(const sdk::Scan& scan, const Setup& setup)
      : source_(scan.source, setup),
        result_(scan.result, setup),
        kernels_(setup.target.reductions) {}

  int64_t scratch_bytes() const override { return 0; }

  void resize(Symbols symbols) override {
    source_.resize(symbols);
    result_.resize(symbols);
  }

  void run(const Context& context) const override {
    source_.type() == TN_F32 ? scan<float, double>(context) : scan<u64, u64>(context);
  }

 private:
  template <class T, class Total>
  void scan(const Context& context) const {
    const int64_t count =
        source_.crosses_memory() || result_.crosses_memory() || source_.length() < short_line
            ? bundle
            : 1;
    for_each_bundle(context, source_, count, 2, [&](Range lines, int /*thread*/) {
      const auto from = source_.lines<T, bundle>(context, lines),
                 to = result_.lines<T, bundle>(context, lines);
      if constexpr (std::is_same_v<T, float>) {
        if (from[0].stride == 1 && to[0].stride == 1) {
          for (int64_t i = 0; i < lines.count; ++i)
            kernels_.running_sums(from[i].data, to[i].data, source_.length());
          return;
        }
      }
      Total totals[bundle] = {};
      interleave(lines, source_.length(), [&](int64_t line, Range stretch) {
        Total total = totals[line];
        for (int64_t i = stretch.first; i < stretch.end(); ++i)
          to[line][i] = static_cast<T>(total += from[line][i]);
        totals[line] = total;
      });
    });
  }

  ViewLines source_;
  ViewLines result_;
  const ReductionKernels& kernels_;
};

// Numbers as unsigned keys in the same order.
u32 sort_key(float x) {
  if (std::isnan(x)) return UINT32_MAX;
  const u32 bits = bits_of(x + 0.0F);  // which makes -0 into 0
  return bits ^ (-(bits >> 31) | 1U << 31);
}

u64 sort_key(int64_t x) {
  return static_cast<u64>(x) ^ u64 { 1 } << 63;
}

template <class Key>
struct SortEntry {
  Key key;
  int32_t index;

  bool operator<(const SortEntry& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

// Stable, a byte at a time. Returns whichever of the two arrays holds the result.
template <class Entry>
Entry* radix_sort(Entry* entries, Entry* spare, int64_t count) {
  for (size_t shift = 0; shift < 8 * sizeof entries->key; shift += 8) {
    const auto digit = [&](const Entry& entry) { return entry.key >> shift & 255; };
    int64_t places[256] = {};
    for (int64_t i = 0; i < count; ++i) ++places[digit(entries[i])];
    if (places[digit(entries[0])] == count) continue;
    for (int64_t before = 0; int64_t & place : places) before += std::exchange(place, before);
    for (int64_t i = 0; i < count; ++i) spare[places[digit(entries[i])]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

// Puts the first `kept` of `count` entries in order. Most fail to beat the last of those so far.
template <class Entry, class Make>
void select_first(Entry* heap, int64_t kept, int64_t count, Make entry) {
  for (int64_t i = 0; i < kept; ++i) heap[i] = entry(i);
  std::make_heap(heap, heap + kept);
  auto bar = heap[0].key;
  for (int64_t i = kept; i < count; ++i) {
    if (entry(i).key >= bar) [[likely]]
      continue;
    std::pop_heap(heap, heap + kept);
    heap[kept - 1] = entry(i);
    std::push_heap(heap, heap + kept);
    bar = heap[0].key;
  }
  std::sort_heap(heap, heap + kept);
}

class SortPass final : public Pass {
 public:
  SortPass(const sdk::Sort& sort, const Setup& setup)
      : source_(sort.source, setup), result_(sort.result, setup), descending_(sort.descending) {
    const int64_t length = setup.largest(sort.source.shape.back());
    const int64_t entry_bytes =
        source_.type() == TN_F32 ? sizeof(SortEntry<u32>) : sizeof(SortEntry<u64>);
    thread_bytes_ = round_up(2 * length * entry_bytes, cache_line);
    threads_ = setup.largest(product(sort.source.shape)) > length ? setup.threads : 1;
  }

  int64_t scratch_bytes() const override { return thread_bytes_ * threads_; }

  void resize(Symbols symbols) override {
    source_.resize(symbols);
    result_.resize(symbols);
  }

  void run(const Context& context) const override {
    source_.type() == TN_F32 ? sort<float>(context) : sort<int64_t>(context);
  }

 private:
  template <class T>
  void sort(const Context& context) const {
    using Key = decltype(sort_key(T{}));
    const int64_t length = source_.length(), kept = result_.length();
    const Key flip = descending_ ? ~Key{0} : 0;
    for_each_bundle(context, source_, 1, 8, [&](Range lines, int thread) {
      auto* entries = reinterpret_cast<SortEntry<Key>*>(context.scratch + thread * thread_bytes_);
      const auto from = source_.line<T>(context, lines.first);
      const auto entry = [=](int64_t i) {
        return SortEntry<Key>{sort_key(from[i]) ^ flip, static_cast<int32_t>(i)};
      };
      if (kept * 32 < length) {
        select_first(entries, kept, length, entry);
      } else {
        for (int64_t i = 0; i < length; ++i) entries[i] = entry(i);
        if (length < 64) {
          std::sort(entries, entries + length);
        } else {
          entries = radix_sort(entries, entries + length, length);
        }
      }
      const auto to = result_.line<int32_t>(context, lines.first);
      for (int64_t i = 0; i < kept; ++i) to[i] = entries[i].index;
    });
  }

  ViewLines source_;
  ViewLines result_;
  bool descending_;
  int64_t thread_bytes_ = 0;
  int threads_ = 1;
};

class ScatterPass final : public Pass {
 public:
  ScatterPass(const sdk::Scatter& scatter, const Setup& setup)
      : indices_(scatter.indices, setup),
        updates_(scatter.updates, setup),
        target_(scatter.target, setup),
        accumulate_(scatter.accumulate) {}

  int64_t scratch_bytes() const override { return 0; }

  void resize(Symbols symbols) override {
    for (ViewLines* view : {&indices_, &updates_, &target_}) view->resize(symbols);
  }

  void run(const Context& context) const override {
    const auto with_indices = [&]<class T>(T) {
      indices_.type() == TN_I32 ? scatter<T, int32_t>(context) : scatter<T, int64_t>(context);
    };
    target_.type() == TN_F32 ? with_indices(float{}) : with_indices(u64{});
  }

 private:
  template <class T, class Index>
  void scatter(const Context& context) const {
    const int64_t limit = target_.length(), length = updates_.length();
    const int64_t count = updates_.crosses_memory() || length < short_line ? bundle : 1;
    for_each_bundle(context, updates_, count, 2, [&](Range lines, int /*thread*/) {
      const auto all_indices = indices_.lines<Index, bundle>(context, lines);
      const auto updates = updates_.lines<T, bundle>(context, lines);
      const auto targets = target_.lines<T, bundle>(context, lines);
      if (count == 1 && targets[0].stride == 1)
        prefetch_for_picks(targets[0].data, limit * sizeof(T), length);
      interleave(lines, length, [&, limit, accumulate = accumulate_](int64_t line, Range stretch) {
        const Line<Index> indices = all_indices[line];
        const Line<T> from = updates[line], to = targets[line];
        for (int64_t i = stretch.first; i < stretch.end(); ++i) {
          const int64_t index = indices[i];
          if (static_cast<u64>(index) < static_cast<u64>(limit)) [[likely]] {
            to[index] = accumulate ? to[index] + from[i] : from[i];
          } else {
            context.bad_index.check(index, limit);
          }
        }
      });
    });
  }

  ViewLines indices_;
  ViewLines updates_;
  ViewLines target_;
  bool accumulate_;
};

}  // namespace

std::unique_ptr<Pass> make_pass(const sdk::Scan& work, const Setup& setup) {
  return std::make_unique<ScanPass>(work, setup);
}

std::unique_ptr<Pass> make_pass(const sdk::Sort& work, const Setup& setup) {
  return std::make_unique<SortPass>(work, setup);
}

std::unique_ptr<Pass> make_pass(const sdk::Scatter& work, const Setup& setup) {
  return std::make_unique<ScatterPass>(work, setup);
}

}  // namespace tenon::cpu
