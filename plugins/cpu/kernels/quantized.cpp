// Products with quantised weights, in integers. One row unpacks the weights in registers as they
// stream by; more rows share an unpacked copy of one chunk, and fetch the next one meanwhile.
#include "plugins/cpu/kernels/round.h"
#include "plugins/cpu/kernels/unpack.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

constexpr int byte_tile_vectors = 2;
constexpr int byte_tile_rows = vector_registers == 32 ? 6 : 4;
constexpr int64_t prefetch_distance = 4096;

// What the arithmetic depends on, once the codes are bytes.
struct Arithmetic {
  int group;
  bool has_min;
  int largest;
};

template <class F>
constexpr Arithmetic arithmetic_of{F::group, F::has_min, ByteLevels<F>::largest};

template <class F>
struct PackedCodes {
  const u8* units;

  template <int quad>
  HWY_INLINE Ints bytes(int64_t unit, int row) const {
    return unpack_quad<F, quad>(units + unit * Panels<F>::unit_bytes, row);
  }
  HWY_INLINE void prefetch(int64_t unit) const {
    TN_UNROLL
    for (int i = 0; i < Panels<F>::unit_bytes; i += cache_line)
      hwy::Prefetch(units + unit * Panels<F>::unit_bytes + prefetch_distance + i);
  }
};

using UnpackedUnit = int32_t[unit_quads][panel_width];

struct UnpackedCodes {
  const UnpackedUnit* units;
  Prefetcher prefetcher;

  template <int quad>
  HWY_INLINE Ints bytes(int64_t unit, int row) const {
    return hn::Load(i32s, units[unit][quad] + row);
  }
  HWY_INLINE void prefetch(int64_t /*unit*/) { prefetcher.step(); }
};

// `rows` rows times one chunk of a panel.
template <Arithmetic kind, int rows, class Codes>
HWY_NOINLINE void multiply_byte_tile(ByteRows activations, Codes shared_codes, const Scales& scales,
                                     int64_t units, Products products, bool accumulate) {
  constexpr int vectors = byte_tile_vectors;
  constexpr int groups = unit_size / kind.group;
  constexpr int quads = unit_quads / groups;
  Codes codes = shared_codes;  // a copy, which can stay in registers
  u32 refined = 0;
  for (int r = 0; r < rows; ++r) refined |= activations.data[r].refined;
  for (int column = 0; column < panel_width; column += vectors * lanes) {
    Floats sums[rows][vectors];
    TN_UNROLL
    for (int r = 0; r < rows; ++r) sums[r][0] = sums[r][1] = splat(0.0F);
    // A bit for each unit, and then one for each remainder.
    for (u32 left = refined << chunk_units | ((1U << units) - 1); left != 0; left &= left - 1) {
      const int64_t turn = std::countr_zero(left), u = turn % chunk_units;
      const ByteUnit* first =
          (turn < chunk_units ? activations.data : activations.remainders())->units + u;
      const auto row = [&](int r) TN_LAMBDA {
        return reinterpret_cast<const ByteUnit*>(reinterpret_cast<const u8*>(first) +
                                                 r * sizeof(ByteChunk));
      };
      if (column == 0 && turn < chunk_units) codes.prefetch(u);
      for_each_constant<groups>([&](auto g) TN_LAMBDA {
        ByteDot<kind.largest> dots[rows][vectors];
        TN_UNROLL
        for (int r = 0; r < rows; ++r) {
          const int32_t bias = kind.has_min ? 0 : row(r)->corrections[g].bias;
          TN_UNROLL
          for (int v = 0; v < vectors; ++v) dots[r][v].start(bias);
        }
        for_each_constant<quads>([&](auto q) TN_LAMBDA {
          constexpr int quad = decltype(g)::value * quads + decltype(q)::value;
          const Ints w[vectors] = {codes.template bytes<quad>(u, column),
                                   codes.template bytes<quad>(u, column + lanes)};
          TN_UNROLL
          for (int r = 0; r < rows; ++r) {
            int32_t four;
            std::memcpy(&four, row(r)->levels + 4 * quad, sizeof four);
            TN_UNROLL
            for (int v = 0; v < vectors; ++v) dots[r][v].add(w[v], splat(four), q, quads);
          }
        });
        TN_UNROLL
        for (int r = 0; r < rows; ++r) {
          const ByteUnit& x = *row(r);
          TN_UNROLL
          for (int v = 0; v < vectors; ++v) {
            const int at = column + v * lanes;
            const Floats scale = load(scales.scales[u * groups + g] + at) * splat(x.scale);
            sums[r][v] = hn::MulAdd(dots[r][v].total(), scale, sums[r][v]);
            if constexpr (kind.has_min) {
              sums[r][v] = hn::NegMulAdd(load(scales.mins[u * groups + g] + at),
                                         splat(x.corrections[g].value_sum), sums[r][v]);
            }
          }
        }
      });
    }
    TN_UNROLL
    for (int r = 0; r < rows; ++r) {
      TN_UNROLL
      for (int v = 0; v < vectors; ++v) {
        float* to = products.data + r * products.stride + column + v * lanes;
        store(accumulate ? sums[r][v] + load(to) : sums[r][v], to);
      }
    }
  }
}

template <class F>
HWY_NOINLINE void unpack_codes(const u8* codes, int64_t units, UnpackedUnit* to,
                               Prefetcher prefetcher) {
  for (int64_t u = 0; u < units; ++u, codes += Panels<F>::unit_bytes) {
    prefetcher.step();
    for (int row = 0; row < panel_width; row += lanes) {
      for_each_constant<unit_quads>([&](auto quad) TN_LAMBDA {
        hn::Store(unpack_quad<F, quad>(codes, row), i32s, to[u][quad] + row);
      });
    }
  }
}

// Unpacking a chunk and each tile of rows take turns at fetching a share of the next chunk.
class PrefetchShares {
 public:
  PrefetchShares(const u8* next_chunk, int64_t unit_bytes, int64_t units, int64_t rows)
      : next_(reinterpret_cast<uintptr_t>(next_chunk)),
        pace_(divide_up(unit_bytes, 1 + divide_up(rows, byte_tile_rows))),
        units_(units) {}

  Prefetcher take() {
    Prefetcher prefetcher({std::exchange(next_, next_ + pace_ * units_)});
    prefetcher.set_pace(pace_);
    return prefetcher;
  }

 private:
  uintptr_t next_;
  int64_t pace_;
  int64_t units_;
};

template <Arithmetic kind>
HWY_NOINLINE void multiply_unpacked(ByteRows activations, int64_t rows, const UnpackedUnit* codes,
                                    const Scales& scales, int64_t units, Products products,
                                    bool accumulate, PrefetchShares shares) {
  for (int64_t tiles = divide_up(rows, byte_tile_rows); tiles > 0; --tiles) {
    const int64_t height = divide_up(rows, tiles);
    with_constant<byte_tile_rows>(height, [&](auto constant) TN_LAMBDA {
      if constexpr (constant > 1)
        multiply_byte_tile<kind, constant>(activations, UnpackedCodes{codes, shares.take()}, scales,
                                           units, products, accumulate);
    });
    rows -= height;
    activations.data += height;
    products.data += height * products.stride;
  }
}

template <class F>
void multiply_quantized(ByteRows activations, int64_t rows, const u8* weights, int64_t panel_count,
                        int64_t units, Products products) {
  using P = Panels<F>;
  Scales scales;
  HWY_ALIGN UnpackedUnit unpacked[chunk_units];
  for (int64_t panel = 0; panel < panel_count; ++panel, products.data += panel_width) {
    for (int64_t unit = 0; unit < units; unit += chunk_units) {
      const int64_t length = std::min<int64_t>(chunk_units, units - unit);
      const u8* codes = weights + P::codes_at(length);
      unpack_scales<F>(weights, length, scales);
      if (rows == 1) {
        for (int64_t i = 0; i < P::codes_at(length) + P::unit_bytes; i += cache_line) {
          hwy::Prefetch(weights + prefetch_distance + i);
        }
        multiply_byte_tile<arithmetic_of<F>, 1>(activations.from(0, unit * unit_size),
                                                PackedCodes<F>{codes}, scales, length, products,
                                                unit > 0);
      } else {
        PrefetchShares shares(weights + P::bytes(chunk_units), P::bytes(chunk_units) / chunk_units,
                              length, rows);
        unpack_codes<F>(codes, length, unpacked, shares.take());
        multiply_unpacked<arithmetic_of<F>>(activations.from(0, unit * unit_size), rows, unpacked,
                                            scales, length, products, unit > 0, shares);
      }
      weights += P::bytes(length);
    }
  }
}

QuantizedKernels::OfType quantized_of_type(tn_type type) {
  return visit_format(type, []<class F>(F) {
    return QuantizedKernels::OfType{{F::group, ByteLevels<F>::zero, F::has_min},
                                    multiply_quantized<F>};
  });
}

}  // namespace

extern const QuantizedKernels quantized_kernels{quantized_of_type, round_to_bytes};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
