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
          for (int64_t i = 0; i < count; i += lanes)
            store(combine<op>(load_first(values + i, count - i), load(parts + i)), parts + i);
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

float largest(const float* values, int64_t count) {
  return fold_stretch<TN_OP_MAXIMUM>(values, count);
}

float exponentiate(float* values, int64_t count, float shift) {
  Floats sum = splat(0.0F);
  for (int64_t i = 0; i < count; i += lanes) {
    Floats x = load(values + i) - splat(shift);
    if (count - i < lanes) x = hn::IfThenElse(hn::FirstN(f32s, count - i), x, splat(-infinity));
    x = exp(x);
    store(x, values + i);
    sum += x;
  }
  return fold_lanes<TN_OP_ADD>(sum);
}

}  // namespace

extern const ReductionKernels reduction_kernels{find_fold, find_merge, largest, exponentiate};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
