// Sums, minima and maxima. Floats are summed a short stretch at a time, and the stretches in
// doubles.
#include "plugins/cpu/kernels/math.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

template <tn_op op>
constexpr float neutral = op == TN_OP_ADD       ? 0
                          : op == TN_OP_MINIMUM ? infinity
                                                : -infinity;

template <tn_op op>
HWY_INLINE Floats combine(Floats a, Floats b) {
  return op == TN_OP_ADD ? a + b : op == TN_OP_MINIMUM ? minimum(a, b) : maximum(a, b);
}

template <tn_op op, class T>
HWY_INLINE T combine(T a, T b) {
  if constexpr (op == TN_OP_ADD && std::is_integral_v<T>) return T(u64(a) + u64(b));
  if constexpr (op == TN_OP_ADD) return a + b;
  return (op == TN_OP_MINIMUM ? a < b : a > b) || std::isnan(a) ? a : b;
}

template <tn_op op>
HWY_INLINE float fold_lanes(Floats x) {
  TN_UNROLL
  for (int width = lanes; width > 1; width /= 2) {
    x = combine<op>(hn::ConcatEven(f32s, x, x), hn::ConcatOdd(f32s, x, x));
  }
  return hn::GetLane(x);
}

template <tn_op op, class T>
HWY_INLINE float fold_stretch(const T* values, int64_t count) {
  const Floats none = splat(neutral<op>);
  Floats parts[4] = {none, none, none, none};
  int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    TN_UNROLL
    for (int j = 0; j < 4; ++j) parts[j] = combine<op>(load(values + i + j * lanes), parts[j]);
  }
  Floats all = combine<op>(combine<op>(parts[0], parts[1]), combine<op>(parts[2], parts[3]));
  for (; i < count; i += lanes) {
    const auto present = hn::FirstN(f32s, std::min<int64_t>(count - i, lanes));
    all = combine<op>(all, hn::IfThenElse(present, load_first(values + i, count - i), none));
  }
  return fold_lanes<op>(all);
}

template <tn_op op>
void fold_float_rows(const Place& tile, int64_t rows, int64_t columns, void* totals) {
  constexpr int64_t stretch = 128 * lanes;
  visit_elements(tile, [&](const auto* elements) TN_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) {
      const auto* values = elements + tile.start(row);
      double& total = static_cast<double*>(totals)[row];
      for (int64_t i = 0; i < columns; i += stretch) {
        total = combine<op>(total,
                            double{fold_stretch<op>(values + i, std::min(stretch, columns - i))});
      }
    }
  });
}

template <tn_op op, class T, class Total>
HWY_INLINE void fold_column(const T* HWY_RESTRICT values, int64_t rows,
                            Total* HWY_RESTRICT totals) {
  for (int64_t row = 0; row < rows; ++row)
    totals[row] = combine<op>(totals[row], Total{values[row]});
}

template <tn_op op, class T>
void fold_columns(const Place& tile, int64_t rows, int64_t columns, void* totals) {
  for (int64_t column = 0; column < columns; ++column)
    fold_column<op>(static_cast<const T*>(tile.data) + tile.start(column), rows,
                    static_cast<T*>(totals));
}

template <tn_op op>
void fold_float_columns(const Place& tile, int64_t rows, int64_t columns, void* totals) {
  constexpr int64_t stretch = 32, height = 1024;
  visit_elements(tile, [&](const auto* elements) TN_LAMBDA {
    for (int64_t top = 0; top < rows; top += height) {
      const int64_t count = std::min(height, rows - top);
      for (int64_t first = 0; first < columns; first += stretch) {
        HWY_ALIGN float parts[height];
        for (int64_t i = 0; i < count; i += lanes) store(splat(neutral<op>), parts + i);
        for (int64_t column = first; column < std::min(first + stretch, columns); ++column) {
          const auto* values = elements + tile.start(column) + top;
          for (int64_t i = 0; i < count; i += lanes) {
            __builtin_prefetch(values + tile.stride + i);
            store(combine<op>(load_first(values + i, count - i), load(parts + i)), parts + i);
          }
        }
        fold_column<op>(parts, count, static_cast<double*>(totals) + top);
      }
    }
  });
}

template <tn_op op>
void fold_integer_rows(const Place& tile, int64_t rows, int64_t columns, void* totals) {
  for (int64_t row = 0; row < rows; ++row) {
    const i64* values = static_cast<const i64*>(tile.data) + tile.start(row);
    i64 total = static_cast<i64*>(totals)[row];
    for (int64_t i = 0; i < columns; ++i) total = combine<op>(total, values[i]);
    static_cast<i64*>(totals)[row] = total;
  }
}

template <tn_op op>
ReductionKernels::Fold fold_for(bool integers, bool column_major) {
  if (column_major) return integers ? fold_columns<op, i64> : fold_float_columns<op>;
  return integers ? fold_integer_rows<op> : fold_float_rows<op>;
}

ReductionKernels::Fold find_fold(tn_op op, bool integers, bool column_major) {
  if (op == TN_OP_ADD) return fold_for<TN_OP_ADD>(integers, column_major);
  if (op == TN_OP_MINIMUM) return fold_for<TN_OP_MINIMUM>(integers, column_major);
  return fold_for<TN_OP_MAXIMUM>(integers, column_major);
}

ReductionKernels::Fold find_merge(tn_op op, bool integers) {
  if (integers) return find_fold(op, true, true);
  if (op == TN_OP_ADD) return fold_columns<TN_OP_ADD, double>;
  if (op == TN_OP_MINIMUM) return fold_columns<TN_OP_MINIMUM, double>;
  return fold_columns<TN_OP_MAXIMUM, double>;
}

using Stencil = ReductionKernels::Stencil;

// Takes `width` vectors of several lines at once. A line's last vector overlaps the one before, so
// that only a line shorter than a vector, for which `width` is 1, needs part of one.
template <tn_op op, bool weighted, int width, class T>
HWY_INLINE void fold_taps_of(const Stencil& stencil, const T* elements) {
  constexpr int height = width == 1 ? 4 : 8 / width;
  constexpr int64_t ahead = 1024;
  const int64_t length = stencil.length, last = width == 1 ? 0 : length - lanes;
  for (int64_t top = 0; top < stencil.lines; top += height) {
    const auto line = [&](int i) TN_LAMBDA { return std::min(top + i, stencil.lines - 1); };
    for (int64_t at = 0; at < length; at += width * lanes) {
      const auto place = [&](int j) TN_LAMBDA { return std::min(at + j * lanes, last); };
      const T* from[height * width];
      Floats totals[height * width];
      TN_UNROLL
      for (int i = 0; i < height * width; ++i) {
        from[i] = elements + stencil.values.starts[line(i / width)] + place(i % width);
        asm("" : "+r"(from[i]));  // or the compiler would add up each address again for each tap
        __builtin_prefetch(from[i] + stencil.taps.back() + ahead);
        totals[i] = splat(neutral<op>);
      }
      const float* weight = stencil.weights;
      for (const int64_t tap : stencil.taps) {
        const Floats factor = splat(weighted ? *weight++ : 0.0F);
        TN_UNROLL
        for (int i = 0; i < height * width; ++i) {
          const Floats x = width == 1 ? load_some(from[i] + tap, length) : load(from[i] + tap);
          totals[i] = weighted ? hn::MulAdd(x, factor, totals[i]) : combine<op>(x, totals[i]);
        }
      }
      TN_UNROLL
      for (int i = 0; i < height * width; ++i) {
        float* to =
            stencil.results.data + line(i / width) * stencil.results.stride + place(i % width);
        width == 1 ? store_some(totals[i], to, length) : store(totals[i], to);
      }
    }
  }
}

template <tn_op op, bool weighted = false>
void fold_taps(const Stencil& shared) {
  if constexpr (op == TN_OP_ADD && !weighted) {
    if (shared.weights != nullptr) return fold_taps<op, true>(shared);
  }
  const Stencil stencil = shared;  // a copy, which no store can change
  visit_elements(stencil.values, [&](const auto* elements) TN_LAMBDA {
    if (stencil.length <= lanes) return fold_taps_of<op, weighted, 1>(stencil, elements);
    if (stencil.length <= 2 * lanes) return fold_taps_of<op, weighted, 2>(stencil, elements);
    fold_taps_of<op, weighted, 4>(stencil, elements);
  });
}

ReductionKernels::FoldTaps find_fold_taps(tn_op op) {
  if (op == TN_OP_ADD) return fold_taps<TN_OP_ADD>;
  return op == TN_OP_MINIMUM ? fold_taps<TN_OP_MINIMUM> : fold_taps<TN_OP_MAXIMUM>;
}

// In floats within a vector, and in a double from each to the next.
void running_sums(const float* values, float* sums, int64_t count) {
  const Ints lane = hn::Iota(i32s, 0);
  const auto moved = [](Floats x, Ints from) TN_LAMBDA {
    return hn::TableLookupLanes(x, hn::IndicesFromVec(f32s, from));
  };
  double before = 0;
  for (int64_t i = 0; i < count; i += lanes) {
    Floats x = load_first(values + i, count - i);
    TN_UNROLL
    for (int width = 1; width < lanes; width *= 2)
      x += hn::IfThenZeroElse(hn::FirstN(f32s, width),
                              moved(x, hn::Max(lane - splat(width), splat(0))));
    store_first(x + splat(static_cast<float>(before)), sums + i, count - i);
    before += hn::GetLane(moved(x, splat(lanes - 1)));
  }
}

}  // namespace

extern const ReductionKernels reduction_kernels{find_fold, find_merge, find_fold_taps,
                                                running_sums};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
