#include "plugins/cpu/weights/blocks.h"

#include "common/types.h"

namespace tenon::cpu {
namespace {

static_assert(std::endian::native == std::endian::little);

// A unit's codes, a byte each.
using Quads = std::array<u32, unit_quads>;

u32 read_word(const u8* at) {
  u32 word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// `at` gives each element's bit position. Most formats keep a quad's bits in four neighbouring
// bytes, as panels do.
template <class F, int bits, int (*at)(int)>
u32 read_quad(const u8* codes, int first) {
  constexpr bool bytewise = [] {
    for (int i = 0; i < F::size; ++i) {
      if (at(i) != at(i / 4 * 4) + i % 4 * 8) return false;
    }
    return true;
  }();
  constexpr u32 mask = place_quad(0, bits, 0).mask;
  if constexpr (bytewise) return read_word(codes + at(first) / 8) >> at(first) % 8 & mask;
  u32 quad = 0;
  for (int i = 0; i < 4; ++i) quad |= (codes[at(first + i) / 8] >> at(first + i) % 8) << 8 * i;
  return quad & mask;
}

template <class F>
Quads read_unit(const u8* block, int unit) {
  if (unit < 0 || unit >= Panels<F>::block_units) __builtin_unreachable();
  Quads quads;
#pragma GCC unroll 8
  for (int q = 0; q < unit_quads; ++q) {
    const int first = unit * unit_size + 4 * q;
    quads[q] = read_quad<F, F::low_bits, F::low_at>(block + F::codes_at, first);
    if constexpr (F::high_bits > 0) {
      quads[q] |= read_quad<F, F::high_bits, F::high_at>(block + F::codes_at, first) << F::low_bits;
    }
  }
  return quads;
}

template <class F>
Quads read_packed_unit(const u8* codes, int64_t row) {
  const auto bits_at = [&](QuadPlace place) {
    return read_word(codes + place.line * word_line_bytes + 4 * row) >> place.shift & place.mask;
  };
  Quads quads;
  for (int q = 0; q < unit_quads; ++q) {
    quads[q] = bits_at(Panels<F>::low(q));
    if constexpr (F::high_bits > 0) quads[q] |= bits_at(Panels<F>::high(q)) << F::low_bits;
  }
  return quads;
}

template <class F>
void write_packed_unit(u8* codes, int64_t row, const Quads& quads) {
  u32 words[blocks::code_bits<F>] = {};
#pragma GCC unroll 8
  for (int q = 0; q < unit_quads; ++q) {
    const QuadPlace low = Panels<F>::low(q);
    words[low.line] |= (quads[q] & low.mask) << low.shift;
    if constexpr (F::high_bits > 0) {
      const QuadPlace high = Panels<F>::high(q);
      words[high.line] |= (quads[q] >> F::low_bits & high.mask) << high.shift;
    }
  }
  for (int line = 0; line < blocks::code_bits<F>; ++line) {
    std::memcpy(codes + line * word_line_bytes + 4 * row, &words[line], sizeof(u32));
  }
}

// Calls `visit` for each unit of a panel's rows, with its block's offset in GGUF's layout.
template <class F, class Visit>
void for_each_unit(int64_t rows, int64_t depth, Visit visit) {
  constexpr int block_units = Panels<F>::block_units;
  for (int64_t unit = 0; unit < depth; ++unit) {
    const auto place = Panels<F>::place(unit, depth);
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t block = row * (depth / block_units) + unit / block_units;
      visit(block * blocks::block_bytes<F>, static_cast<int>(unit % block_units), place, row);
    }
  }
}

template <class F>
void pack_panel(const u8* __restrict from, int64_t rows, int64_t depth, u8* __restrict panel) {
  if (rows < panel_width) std::memset(panel, 0, Panels<F>::bytes(depth));
  for_each_unit<F>(rows, depth, [=](int64_t block, int unit, auto place, int64_t row) {
    if (unit == 0)
      Panels<F>::write_header(panel + place.header, row, blocks::read_header<F>(from + block));
    write_packed_unit<F>(panel + place.codes, row, read_unit<F>(from + block, unit));
  });
}

template <class F>
void unpack_panel(const u8* panel, int64_t rows, int64_t depth, u8* to) {
  for_each_unit<F>(rows, depth, [=](int64_t block, int unit, auto place, int64_t row) {
    if (unit == 0) {
      std::memset(to + block, 0, blocks::block_bytes<F>);
      blocks::write_header<F>(to + block, Panels<F>::read_header(panel + place.header, row));
    }
    const auto codes =
        std::bit_cast<std::array<u8, unit_size>>(read_packed_unit<F>(panel + place.codes, row));
    for (int i = 0; i < unit_size; ++i)
      blocks::write_code<F>(to + block, unit * unit_size + i, codes[i]);
  });
}

template <class F>
void decode_quads(const typename F::Header header, int unit, const Quads& quads, float* values) {
  const auto codes = std::bit_cast<std::array<u8, unit_size>>(quads);
  for (int first = 0; first < unit_size; first += F::group) {
    const int group = (unit * unit_size + first) / F::group;
    const float scale = blocks::group_scale<F>(header, group);
    const float min = F::has_min ? blocks::group_min<F>(header, group) : 0;
#pragma GCC unroll 1
    for (int i = first; i < first + F::group; ++i)
      values[i] = scale * blocks::level<F>(codes[i]) - min;
  }
}

template <class F>
void decode_unit(const u8* data, int64_t unit, float* values) {
  const u8* block = data + unit / Panels<F>::block_units * blocks::block_bytes<F>;
  const int within = unit % Panels<F>::block_units;
  decode_quads<F>(blocks::read_header<F>(block), within, read_unit<F>(block, within), values);
}

template <class F>
void decode_packed_unit(const u8* panel, int64_t depth, int64_t row, int64_t unit, float* values) {
  const auto place = Panels<F>::place(unit, depth);
  decode_quads<F>(Panels<F>::read_header(panel + place.header, row), unit % Panels<F>::block_units,
                  read_packed_unit<F>(panel + place.codes, row), values);
}

}  // namespace

BlockCodec block_codec(tn_type type) {
  return visit_format(type, []<class F>(F) {
    return BlockCodec{Panels<F>::bytes, pack_panel<F>, unpack_panel<F>, decode_unit<F>,
                      decode_packed_unit<F>};
  });
}

}  // namespace tenon::cpu
