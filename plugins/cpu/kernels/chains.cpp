// Runs a chain of links on each strip of a tile.
#include "plugins/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

constexpr int strip_vectors = vector_registers / 2;
constexpr int strip_length = strip_vectors * lanes;
constexpr int shortest_ragged_stream = 512;
using Strip = float[strip_length];

// A link with its operand's address. Distances are in bytes.
struct BoundLink {
  int code;  // the op and the form
  int step;  // from point to point
  u8* line;  // the present one
  u8* base;
  int64_t stride;  // from line to line or, with `starts`, of an element
  const int64_t* starts;
  MapKernels::Map map;
};

// Besides those of Link::Op.
enum { stream_op = Link::call + 1, prefetch_op, end_op };

constexpr int code_of(int op, int form = Place::floats) { return op * Place::form_count + form; }

struct Chain {
  BoundLink links[Link::most + 2];
  BoundLink* end = links;
  std::span<Prefetcher> prefetchers;
  HWY_ALIGN Strip strips[Link::most_strips];

  HWY_INLINE void go_to_line(int64_t line) {
    for (BoundLink* link = links; link != end; ++link)
      link->line =
          link->base + (link->starts != nullptr ? link->starts[line] : line) * link->stride;
  }
};

struct WholeStrip {
  static constexpr int vectors = strip_vectors;

  HWY_INLINE void set_points_left(int64_t /*points*/) {}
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

// For short lines, and the ends of long ones.
struct PartOfStrip {
  static constexpr int vectors = HWY_MEM_OPS_MIGHT_FAULT ? 2 : 4;

  HWY_INLINE void set_points_left(int64_t points) {
    TN_UNROLL
    for (int i = 0; i < vectors; ++i) counts[i] = std::clamp<int64_t>(points - i * lanes, 0, lanes);
  }
  template <class T>
  HWY_INLINE Floats read(const T* from, int i) const {
    return load_some(from + i * lanes, counts[i]);
  }
  template <class T>
  HWY_INLINE void write(Floats x, T* to, int i) const {
    if (counts[i] > 0) store_first(x, to + i * lanes, counts[i]);
  }
  template <class T>
  HWY_INLINE void write_past_cache(Floats x, T* to, int i) const {
    const bool aligned = reinterpret_cast<uintptr_t>(to) % (lanes * sizeof(T)) == 0;
    aligned&& counts[i] == lanes ? stream(x, to + i * lanes) : write(x, to, i);
  }

  int64_t counts[vectors];
};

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
#define TN_ALONE(op, ...) case code_of(Link::op): TN_EACH(x[i] = __VA_ARGS__);

template <class Part>
HWY_NOINLINE void run_strips(Chain& chain, Range lines, Range points) {
  constexpr int length = Part::vectors * lanes;
  Part part;
  part.set_points_left(points.count);
  Strip* spare = chain.strips;
  int64_t line = lines.first, first = points.first;
  chain.go_to_line(line);
  Floats x[Part::vectors];
  TN_UNROLL for (Floats& vector : x) vector = splat(0.0F);
  for (const BoundLink* next = chain.links;;) {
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
      TN_TYPED(Link::put, TN_EACH(part.write(x[i], at, i)))
      TN_TYPED(stream_op, TN_EACH(part.write_past_cache(x[i], at, i)))
      TN_ALONE(abs, hn::Abs(x[i]))
      TN_ALONE(negate, hn::Neg(x[i]))
      TN_ALONE(square, x[i] * x[i])
      TN_ALONE(round_to_half, rounded_to<Half>(x[i]))
      TN_ALONE(round_to_brain, rounded_to<Brain>(x[i]))
      case code_of(Link::call): {
        TN_UNROLL for (int i = 0; i < Part::vectors; ++i) store(x[i], spare[0] + i * lanes);
        const Operand operands[] = {spare[0], spare[1]};
        link.map(operands, spare[0], length);
        TN_EACH(x[i] = load(spare[0] + i * lanes));
      }
      case code_of(prefetch_op):
        for (Prefetcher& prefetcher : chain.prefetchers)
          prefetcher.step(divide_up(length, ChainKernels::prefetch_points));
        break;
      case code_of(end_op):
        next = chain.links;
        if ((first += length) >= points.end()) {
          if (++line == lines.end()) return;
          chain.go_to_line(line);
          first = points.first;
        }
        part.set_points_left(points.end() - first);
        break;
      default:
        __builtin_unreachable();
    }
  }
}
// clang-format on

// Whole strips start after the first `head` points. Memory is met in its order.
HWY_INLINE void run_lines(Chain& chain, Range lines, int64_t head, int64_t length) {
  const Range whole{head, (length - head) / strip_length * strip_length};
  if (whole.count == length) return run_strips<WholeStrip>(chain, lines, whole);
  if (whole.count == 0 && head == 0) return run_strips<PartOfStrip>(chain, lines, {0, length});
  for (int64_t line = lines.first; line < lines.end(); ++line) {
    if (head > 0) run_strips<PartOfStrip>(chain, {line, 1}, {0, head});
    if (whole.count > 0) run_strips<WholeStrip>(chain, {line, 1}, whole);
    if (whole.end() < length)
      run_strips<PartOfStrip>(chain, {line, 1}, {whole.end(), length - whole.end()});
  }
}

// A copy within one type needs no floats. A line's last vector overlaps the one before.
void copy_lines(Chain& chain, int64_t lines, int64_t length) {
  constexpr hn::ScalableTag<u8> bytes;
  constexpr int64_t width = sizeof(Floats), stretch = 16 * width;
  const int64_t size = length * chain.links[0].step, last = size - width;
  const int64_t steps =
      divide_up(std::min(size, stretch), chain.links[0].step * ChainKernels::prefetch_points);
  for (int64_t line = 0; line < lines; ++line) {
    chain.go_to_line(line);
    const u8* from = chain.links[0].line;
    u8* to = chain.links[1].line;
    for (int64_t first = 0; first < last; first += stretch) {
      for (Prefetcher& prefetcher : chain.prefetchers) prefetcher.step(steps);
      for (int64_t at = first; at < std::min(first + stretch, last); at += width)
        hn::StoreU(hn::LoadU(bytes, from + at), bytes, to + at);
    }
    hn::StoreU(hn::LoadU(bytes, from + last), bytes, to + last);
  }
}

bool is_copy(const Chain& chain) {
  const int form = chain.links[0].code - code_of(Link::get);
  return chain.end == chain.links + 2 && chain.links[1].code == code_of(Link::put, form);
}

void run_chain(const ChainKernels::Work& work) {
  Chain chain;
  if constexpr (PartOfStrip::vectors * lanes < widest_lanes) {  // the least that a map reads
    for (int i = 0; i < Link::spare_strips; ++i) std::fill_n(chain.strips[i], widest_lanes, 0.0F);
  }
  BoundLink* streamed = nullptr;
  bool one_line = true;
  for (const Link& link : work.links) {
    BoundLink& bound = *chain.end++;
    bound = {.code = code_of(link.op),
             .base = reinterpret_cast<u8*>(chain.strips[link.strip]),
             .map = link.map};
    if (link.place < 0) continue;
    const Place& place = work.places[link.place];
    const bool repeated = place.form == Place::repeated;
    const int bytes = place.form == Place::floats || repeated ? 4 : 2;
    if (place.streamed && streamed == nullptr) streamed = &bound;
    bound = {.code = code_of(streamed == &bound ? int{stream_op} : link.op, place.form),
             .step = repeated ? 0 : bytes,
             .base = static_cast<u8*>(place.data),
             .stride = (place.starts != nullptr ? 1 : place.stride) * bytes,
             .starts = place.starts};
    one_line &= place.starts == nullptr && place.stride == (repeated ? 0 : work.length);
  }
  chain.prefetchers = work.prefetchers;
  chain.end[0] = {code_of(work.prefetchers.empty() ? end_op : prefetch_op)};
  chain.end[1] = {code_of(end_op)};

  const Range lines{0, one_line ? 1 : work.lines};
  const int64_t length = one_line ? work.lines * work.length : work.length;

  // Streaming takes whole cache lines, and ragged short lines have too few of them.
  const bool even =
      streamed != nullptr && streamed->starts == nullptr && streamed->stride % cache_line == 0;
  if (streamed != nullptr && !even && length < shortest_ragged_stream) {
    streamed->code += code_of(Link::put) - code_of(stream_op);
    streamed = nullptr;
  }
  if (is_copy(chain) && length >= 2 * lanes) return copy_lines(chain, lines.count, length);
  if (streamed == nullptr) return run_lines(chain, lines, 0, length);

  const int64_t alike = even ? lines.count : 1;
  for (int64_t line = 0; line < lines.count; line += alike) {
    chain.go_to_line(line);
    const auto gap = static_cast<int>(-reinterpret_cast<uintptr_t>(streamed->line) % cache_line);
    const int64_t head = gap % streamed->step == 0 ? gap / streamed->step : length;
    run_lines(chain, {line, alike}, std::min(head, length), length);
  }
}

}  // namespace

extern const ChainKernels chain_kernels{run_chain};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
