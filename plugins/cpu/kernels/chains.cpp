// Runs a chain of links on each strip of a tile.
#include "plugins/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

constexpr int strip_vectors = 8;
constexpr int strip_length = strip_vectors * lanes;
using Strip = float[strip_length];

// A link with its operand's address in the present line.
struct BoundLink {
  int code;  // the op and the form
  int step;  // in bytes, from point to point
  u8* line;
  const Place* place;
  MapKernels::Map map;
};

constexpr int code_of(int op, int form) { return op * Place::form_count + form; }
constexpr int stream_op = Link::call + 1;
constexpr int end_code = code_of(stream_op + 1, 0);

constexpr int element_bytes(Place::Form form) {
  return form == Place::halves || form == Place::brains ? 2 : 4;
}

struct WholeStrip {
  static constexpr int vectors = strip_vectors;

  template <class T>
  HWY_INLINE Floats read(const T* from, int i) const {
    return load(from + i * lanes);
  }
  template <class T>
  HWY_INLINE void write(Floats x, T* to, int i) const {
    store(x, to + i * lanes);
  }
  template <class T>
  HWY_INLINE void write_past_cache(Floats x, T* to, int i) const {
    stream(x, to + i * lanes);
  }
};

// For the ends of lines.
struct PartOfStrip {
  static constexpr int vectors = HWY_MEM_OPS_MIGHT_FAULT ? 2 : 4;

  HWY_INLINE explicit PartOfStrip(int64_t points) {
    TN_UNROLL
    for (int i = 0; i < vectors; ++i) counts[i] = std::clamp<int64_t>(points - i * lanes, 0, lanes);
  }
  template <class T>
  HWY_INLINE Floats read(const T* from, int i) const {
    return load_some(from + i * lanes, counts[i]);
  }
  template <class T>
  HWY_INLINE void write(Floats x, T* to, int i) const {
    store_some(x, to + i * lanes, counts[i]);
  }
  template <class T>
  HWY_INLINE void write_past_cache(Floats x, T* to, int i) const {
    const bool aligned = reinterpret_cast<uintptr_t>(to) % (lanes * sizeof(T)) == 0;
    aligned&& counts[i] == lanes ? stream(x, to + i * lanes) : write(x, to, i);
  }

  int64_t counts[vectors];
};

HWY_INLINE Floats flag(decltype(hn::FirstN(f32s, 0)) holds) {
  return hn::IfThenElseZero(holds, splat(1.0F));
}

// clang-format off
#define TN_EACH(...) TN_UNROLL for (int i = 0; i < Part::vectors; ++i) { __VA_ARGS__; } break
#define TN_TYPED(op, ...)                                                                          \
  case code_of(op, Place::floats): { auto* at = reinterpret_cast<float*>(address); __VA_ARGS__; }  \
  case code_of(op, Place::halves): { auto* at = reinterpret_cast<Half*>(address); __VA_ARGS__; }   \
  case code_of(op, Place::brains): { auto* at = reinterpret_cast<Brain*>(address); __VA_ARGS__; }
#define TN_WITH_OPERAND(op, ...)                                                                   \
  TN_TYPED(Link::op, TN_EACH(const Floats y = part.read(at, i); x[i] = __VA_ARGS__))               \
  case code_of(Link::op, Place::repeated): {                                                       \
    const Floats y = splat(*reinterpret_cast<const float*>(address));                              \
    TN_EACH(x[i] = __VA_ARGS__);                                                                   \
  }
#define TN_ALONE(op, ...) case code_of(Link::op, Place::floats): TN_EACH(x[i] = __VA_ARGS__);

// Runs the links on the strips from the point `first` up to `end`.
template <class Part>
HWY_NOINLINE void run_strips(const BoundLink* links, int64_t first, int64_t end, Strip* spare, Part part) {
  Floats x[Part::vectors];
  TN_UNROLL for (Floats& vector : x) vector = splat(0.0F);
  for (const BoundLink* next = links;;) {
    const BoundLink& link = *next++;
    u8* address = link.line + first * link.step;
    switch (link.code) {
      TN_WITH_OPERAND(get, y)
      TN_WITH_OPERAND(add, x[i] + y)
      TN_WITH_OPERAND(subtract, x[i] - y)
      TN_WITH_OPERAND(subtract_from, y - x[i])
      TN_WITH_OPERAND(multiply, x[i] * y)
      TN_WITH_OPERAND(divide, x[i] / y)
      TN_WITH_OPERAND(divide_into, y / x[i])
      TN_WITH_OPERAND(minimum, minimum(x[i], y))
      TN_WITH_OPERAND(maximum, maximum(x[i], y))
      TN_WITH_OPERAND(equal, flag(x[i] == y))
      TN_WITH_OPERAND(not_equal, flag(hn::Not(x[i] == y)))
      TN_WITH_OPERAND(less, flag(x[i] < y))
      TN_WITH_OPERAND(less_equal, flag(x[i] <= y))
      TN_WITH_OPERAND(greater, flag(x[i] > y))
      TN_WITH_OPERAND(greater_equal, flag(x[i] >= y))
      TN_WITH_OPERAND(choose, hn::IfThenElse(load(spare[1] + i * lanes) == splat(0.0F), x[i], y))
      TN_TYPED(Link::put, TN_EACH(part.write(x[i], at, i)))
      TN_TYPED(stream_op, TN_EACH(part.write_past_cache(x[i], at, i)))
      TN_ALONE(abs, hn::Abs(x[i]))
      TN_ALONE(negate, hn::Neg(x[i]))
      TN_ALONE(square, x[i] * x[i])
      TN_ALONE(round_to_half, rounded_to<Half>(x[i]))
      TN_ALONE(round_to_brain, rounded_to<Brain>(x[i]))
      case code_of(Link::call, Place::floats): {
        TN_UNROLL for (int i = 0; i < Part::vectors; ++i) store(x[i], spare[0] + i * lanes);
        const Operand operands[] = {spare[0], spare[1]};
        link.map(operands, spare[0], Part::vectors * lanes);
        TN_EACH(x[i] = load(spare[0] + i * lanes));
      }
      case end_code:
        if ((first += Part::vectors * lanes) >= end) return;
        next = links;
        break;
      default:
        __builtin_unreachable();
    }
  }
}
// clang-format on

HWY_INLINE void run_parts(const BoundLink* links, int64_t first, int64_t end, Strip* spare) {
  for (; first < end; first += PartOfStrip::vectors * lanes)
    run_strips(links, first, first, spare, PartOfStrip(end - first));
}

void run_chain(const ChainKernels::Work& work) {
  HWY_ALIGN Strip strips[Link::most_strips];
  if constexpr (PartOfStrip::vectors * lanes <
                widest_lanes) {  // which is the least that a map reads
    for (int i = 0; i < Link::spare_strips; ++i) std::fill_n(strips[i], widest_lanes, 0.0F);
  }

  BoundLink links[Link::most + 1];
  BoundLink* end = links;
  const BoundLink* streamed = nullptr;
  bool one_line = true;
  for (const Link& link : work.links) {
    *end = {code_of(link.op, Place::floats), 0, reinterpret_cast<u8*>(strips[link.strip]), nullptr,
            link.map};
    if (link.place >= 0) {
      const Place& place = work.places[link.place];
      const bool repeated = place.form == Place::repeated;
      if (place.streamed && streamed == nullptr) streamed = end;
      end->code = code_of(streamed == end ? stream_op : link.op, place.form);
      end->step = repeated ? 0 : element_bytes(place.form);
      end->place = &place;
      one_line &= place.starts == nullptr && place.stride == (repeated ? 0 : work.length);
    }
    ++end;
  }
  *end = {end_code};

  const int64_t length = one_line ? work.lines * work.length : work.length;
  const int64_t stretch = work.prefetchers.empty() ? length : 2 * ChainKernels::prefetch_points;
  int64_t unfetched = 0;
  const auto prefetch = [&](int64_t points) TN_LAMBDA {
    unfetched += points;
    for (Prefetcher& prefetcher : work.prefetchers)
      prefetcher.step(unfetched / ChainKernels::prefetch_points);
    unfetched %= ChainKernels::prefetch_points;
  };
  for (int64_t line = 0; line < (one_line ? 1 : work.lines); ++line) {
    for (BoundLink* link = links; link != end; ++link) {
      if (const Place* place = link->place)
        link->line =
            static_cast<u8*>(place->data) + place->start(line) * element_bytes(place->form);
    }
    // Streaming takes whole cache lines.
    int64_t at = 0;
    if (streamed != nullptr) {
      const auto gap =
          static_cast<int64_t>(-reinterpret_cast<uintptr_t>(streamed->line) % cache_line);
      at = gap % streamed->step == 0 ? std::min(gap / streamed->step, length) : length;
      run_parts(links, 0, at, strips);
    }
    for (const int64_t last = length - (length - at) % strip_length; at < last;) {
      const int64_t points = std::min(stretch, last - at);
      prefetch(points);
      run_strips(links, at, at + points, strips, WholeStrip());
      at += points;
    }
    prefetch(length - at);
    run_parts(links, at, length, strips);
  }
}

}  // namespace

extern const ChainKernels chain_kernels{run_chain};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
