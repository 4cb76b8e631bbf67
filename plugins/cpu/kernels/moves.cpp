// Reading and writing tensors.
#include "plugins/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

using Lines = MoveKernels::Lines;

template <class From, class To>
void convert_floats(const void* source, void* target, int64_t count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) store(load(from + i), to + i);
  if (i < count) store_first(load_first(from + i, count - i), to + i, count - i);
}

template <class From>
void read_alternate(const void* source, void* target, int64_t count) {
  const auto* from = static_cast<const From*>(source);
  for (int64_t i = 0; i < count; i += lanes, from += 2 * lanes) {
    const int64_t left = 2 * (count - i) - 1;
    const Floats even =
        hn::ConcatEven(f32s, load_first(from + lanes, left - lanes), load_first(from, left));
    store_first(even, static_cast<float*>(target) + i, count - i);
  }
}

// Memory is still read upwards, which is the way that a core fetches best.
template <class From>
void read_backwards(const void* source, void* target, int64_t count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<float*>(target);
  for (; count >= lanes; count -= lanes)
    store(hn::Reverse(f32s, load(from - (count - 1))), to + count - lanes);
  for (int64_t i = 0; i < count; ++i) to[i] = hn::GetLane(load_some(from - i, 1));
}

// `Via` gives the value that is kept: bool, for a tensor of those.
template <class From, class Via, class To>
void convert_integers(const void* source, void* target, int64_t count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Via>(from[i]);
}

// Copies `count` lines of `length` so that element i of from(j) becomes element j of to(i).
template <class From, class To>
HWY_INLINE void copy_across(From from, To to, int64_t count, int64_t length) {
  for (int64_t line = 0; line < count; line += lanes) {
    for (int64_t at = 0; at < length; at += lanes) {
      Floats square[lanes];
      TN_UNROLL
      for (int i = 0; i < lanes; ++i) {
        square[i] = load_first(from(std::min(line + i, count - 1)) + at, length - at);
      }
      transpose(square);
      TN_UNROLL
      for (int i = 0; i < lanes; ++i) {
        if (at + i < length) store_first(square[i], to(at + i) + line, count - line);
      }
    }
  }
}

template <class T>
void read_across(const void* tensor, const Lines& shared_lines, float* tile) {
  const Lines lines = shared_lines;  // a copy, which no store can change
  copy_across([&](int64_t j) TN_LAMBDA { return static_cast<const T*>(tensor) + lines.starts[j]; },
              [&](int64_t i) TN_LAMBDA { return tile + i * lines.stride; }, lines.count,
              lines.length);
}

template <class T>
void write_across(const float* tile, const Lines& shared_lines, void* tensor) {
  const Lines lines = shared_lines;
  copy_across([&](int64_t i) TN_LAMBDA { return tile + i * lines.stride; },
              [&](int64_t j) TN_LAMBDA { return static_cast<T*>(tensor) + lines.starts[j]; },
              lines.length, lines.count);
}

template <class T, class Via = T>
MoveKernels::OfType integer_moves() {
  return {convert_integers<T, Via, i64>, nullptr, nullptr, convert_integers<i64, Via, T>};
}

MoveKernels::OfType moves_of_type(tn_type type) {
  if (type == TN_I8) return integer_moves<i8>();
  if (type == TN_U8) return integer_moves<u8>();
  if (type == TN_I32) return integer_moves<i32>();
  if (type == TN_I64) return integer_moves<i64>();
  if (type == TN_BOOL) return integer_moves<u8, bool>();
  return visit_float(type, []<class T>(T) {
    return MoveKernels::OfType{convert_floats<T, float>, read_alternate<T>, read_backwards<T>,
                               convert_floats<float, T>, read_across<T>,    write_across<T>};
  });
}

bool shuffle_floats(const Place& shared, int64_t lines, const int64_t* offsets, int64_t length,
                    float* tile) {
  const Place tensor = shared;
  const int64_t next_tile = tensor.starts[lines - 1] - tensor.starts[0];  // or near it
  for (int64_t at = 0; at < length; at += lanes) {
    const int64_t count = std::min<int64_t>(lanes, length - at);
    int64_t low = offsets[at], high = low;
    for (int64_t i = 1; i < count; ++i) {
      low = std::min(low, offsets[at + i]);
      high = std::max(high, offsets[at + i]);
    }
    if (high - low >= lanes) return false;
    int32_t picks[lanes] = {};
    for (int64_t i = 0; i < count; ++i) picks[i] = static_cast<int32_t>(offsets[at + i] - low);
    const auto indices = hn::SetTableIndices(f32s, picks);
    visit_elements(tensor, [&](const auto* elements) TN_LAMBDA {
      for (int64_t line = 0; line < lines; ++line) {
        __builtin_prefetch(elements + tensor.starts[line] + low + next_tile);
        const Floats near = load_some(elements + tensor.starts[line] + low, high - low + 1);
        store_some(hn::TableLookupLanes(near, indices), tile + line * length + at, count);
      }
    });
  }
  return true;
}

void fill_floats(float value, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += lanes) store_first(splat(value), to + i, count - i);
}

void scale_floats(const float* from, float factor, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += lanes)
    store_first(load_first(from + i, count - i) * splat(factor), to + i, count - i);
}

void count_from(int64_t first, int64_t step, int64_t* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i, first += step) to[i] = first;
}

bool all_below(const int64_t* indices, int64_t count, int64_t limit) {
  u64 outside = 0;
  for (int64_t i = 0; i < count; ++i)
    outside |= static_cast<u64>(indices[i]) >= static_cast<u64>(limit);
  return outside == 0;
}

void finish_streams() { hwy::FlushStream(); }

}  // namespace

extern const MoveKernels move_kernels{moves_of_type, shuffle_floats, fill_floats,   scale_floats,
                                      count_from,    all_below,      finish_streams};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
