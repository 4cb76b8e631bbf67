// Products with quantised weights, in integers. A few tiles of rows each unpack the weights in
// registers as they stream by, and more share an unpacked copy of one chunk.
#include "plugins/cpu/kernels/round.h"
#include "plugins/cpu/kernels/tiles.h"
#include "plugins/cpu/kernels/unpack.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

constexpr int byte_tile_vectors = 2;
constexpr int byte_tile_rows = vector_registers == 32 ? 6 : 4;
constexpr int column_passes = panel_width / (byte_tile_vectors * lanes);
constexpr int most_packed_tiles = TENON_BYTE_DOT ? 3 : 1;

// What the arithmetic depends on, once the codes are bytes.
struct Arithmetic {
  int group;
  bool has_min;
  int largest;
};

template <class F>
constexpr Arithmetic arithmetic_of{F::group, F::has_min, ByteLevels<F>::largest};

// The bytes of a unit, with its part of the headers.
template <class F>
constexpr int64_t unit_share = Panels<F>::bytes(chunk_units) / chunk_units;

// `fetches` is how many requests for upcoming weights a tile makes as it passes over a unit.
template <class F>
struct PackedCodes {
  static constexpr int fetches = divide_up(unit_share<F>, cache_line* column_passes);
  static constexpr int lowest_tile = 1;
  const u8* units;

  template <int quad>
  HWY_INLINE Ints bytes(int64_t unit, int row) const {
    return unpack_quad<F, quad>(units + unit * Panels<F>::unit_bytes, row);
  }
};

using UnpackedUnit = int32_t[unit_quads][panel_width];

struct UnpackedCodes {
  static constexpr int fetches = unit_quads / column_passes;
  static constexpr int lowest_tile = most_packed_tiles * byte_tile_rows / (most_packed_tiles + 1);
  const UnpackedUnit* units;

  template <int quad>
  HWY_INLINE Ints bytes(int64_t unit, int row) const {
    return hn::Load(i32s, units[unit][quad] + row);
  }
};

// `rows` rows times one chunk of a panel.
template <Arithmetic kind, int rows, class Codes>
HWY_NOINLINE void multiply_byte_tile(ByteRows activations, Codes codes, const Scales& scales,
                                     int64_t units, Products products, bool accumulate,
                                     Trickle ahead) {
  constexpr int vectors = byte_tile_vectors;
  constexpr int groups = unit_size / kind.group;
  constexpr int quads = unit_quads / groups;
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
          ahead.fetch((quad + 1) * Codes::fetches / unit_quads -
                      quad * Codes::fetches / unit_quads);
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
    store_sums(sums, {products.data + column, products.stride}, accumulate);
  }
}

template <class F>
HWY_NOINLINE void unpack_codes(const u8* codes, int64_t units, UnpackedUnit* to) {
  for (int64_t u = 0; u < units; ++u, codes += Panels<F>::unit_bytes) {
    for (int row = 0; row < panel_width; row += lanes) {
      for_each_constant<unit_quads>([&](auto quad) TN_LAMBDA {
        hn::Store(unpack_quad<F, quad>(codes, row), i32s, to[u][quad] + row);
      });
    }
  }
}

// The tiles take turns at fetching `ahead.pace` bytes a unit.
template <Arithmetic kind, class Codes>
HWY_NOINLINE void multiply_byte_tiles(ByteRows activations, int64_t rows, Codes codes,
                                      const Scales& scales, int64_t units, Products products,
                                      bool accumulate, Trickle ahead) {
  constexpr int fetches = column_passes * Codes::fetches;
  ahead.pace = divide_up(ahead.pace, divide_up(rows, byte_tile_rows) * fetches);
  for_each_tile<byte_tile_rows>(rows, [&](auto height) TN_LAMBDA {
    if constexpr (height >= Codes::lowest_tile)
      multiply_byte_tile<kind, height>(activations, codes, scales, units, products, accumulate,
                                       ahead);
    ahead.at += ahead.pace * fetches * units;
    activations.data += height;
    products.data += height * products.stride;
  });
}

template <class F>
void multiply_quantized(ByteRows activations, int64_t rows, const u8* weights, int64_t panel_count,
                        int64_t units, Products products) {
  using P = Panels<F>;
  // The first tile of several runs through the whole chunk, while only a part of the next comes.
  const int64_t lead = rows > byte_tile_rows ? P::bytes(chunk_units) + memory_lead / 4
                                             : P::codes_at(chunk_units) + memory_lead;
  Scales scales;
  HWY_ALIGN UnpackedUnit unpacked[chunk_units];
  for (int64_t panel = 0; panel < panel_count; ++panel, products.data += panel_width) {
    for (int64_t unit = 0; unit < units; unit += chunk_units) {
      const int64_t length = std::min<int64_t>(chunk_units, units - unit);
      const auto multiply = [&](auto codes) TN_LAMBDA {
        multiply_byte_tiles<arithmetic_of<F>>(
            activations.from(0, unit * unit_size), rows, codes, scales, length, products, unit > 0,
            {reinterpret_cast<uintptr_t>(weights) + lead, unit_share<F>});
      };
      const u8* codes = weights + P::codes_at(length);
      unpack_scales<F>(weights, length, scales);
      if (rows <= most_packed_tiles * byte_tile_rows) {
        multiply(PackedCodes<F>{codes});
      } else {
        unpack_codes<F>(codes, length, unpacked);
        multiply(UnpackedCodes{unpacked});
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
