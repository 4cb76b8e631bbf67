// The layout of a quantised constant: the same bits as in GGUF, in the order that products read.
//
// Each 32 rows of a matrix, which give 32 columns of a product, are a panel, and the last is padded
// with zeros. A panel is cut along the depth into chunks of 512, and a chunk holds
//
//   for each block:  each word of its header, for the 32 rows side by side
//   for each unit:   the low bits of its 32 codes, then their high bits
//
// Four neighbouring codes, a quad, lie in the four bytes of a 32-bit word, each at the same shift,
// and again the 32 rows' words lie side by side. So a shift and a mask turn a vector into what the
// CPU's dot product of bytes takes, with a lane for each row.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "common/blocks/block.h"
#include "plugins/cpu/arithmetic.h"

namespace tenon::cpu {

constexpr int panel_width = 32;
constexpr int unit_size = 32;
constexpr int unit_quads = unit_size / 4;
constexpr int chunk_units = 16;

// The bytes of one 32-bit word for each row of a panel.
constexpr int word_line_bytes = 4 * panel_width;

// Where a quad's low or high bits are, among a unit's lines of words.
struct QuadPlace {
  int line;
  int shift;
  u32 mask;  // after the shift
};

constexpr QuadPlace place_quad(int first_line, int bits, int quad) {
  return {first_line + quad * bits / 8, quad * bits % 8, ((1U << bits) - 1) * 0x01010101U};
}

template <class F>
struct Panels {
  using Header = typename F::Header;
  using HeaderWord = std::conditional_t<sizeof(Header) % 2 == 0, u16, u8>;
  using HeaderWords = std::array<HeaderWord, sizeof(Header) / sizeof(HeaderWord)>;

  static constexpr int block_units = F::size / unit_size;
  static constexpr int64_t header_bytes = sizeof(Header) * panel_width;
  static constexpr int64_t unit_bytes = blocks::code_bits<F> * word_line_bytes;
  static_assert(chunk_units % block_units == 0 && (F::group == 16 || F::group == 32));

  // Of a panel, or a chunk, that is `units` deep.
  static constexpr int64_t bytes(int64_t units) { return codes_at(units) + units * unit_bytes; }
  static constexpr int64_t codes_at(int64_t units) { return units / block_units * header_bytes; }

  static constexpr QuadPlace low(int quad) { return place_quad(0, F::low_bits, quad); }
  static constexpr QuadPlace high(int quad) { return place_quad(F::low_bits, F::high_bits, quad); }

  // Offsets in a panel that is `units` deep.
  struct UnitPlace {
    int64_t header;
    int64_t codes;
  };
  static constexpr UnitPlace place(int64_t unit, int64_t units) {
    const int64_t within = unit % chunk_units;
    const int64_t chunk = bytes(unit - within);
    const int64_t length = std::min<int64_t>(chunk_units, units - (unit - within));
    return {chunk + codes_at(within), chunk + codes_at(length) + within * unit_bytes};
  }

  static Header read_header(const u8* headers, int64_t row) {
    HeaderWords words;
    for (size_t i = 0; i < words.size(); ++i) {
      std::memcpy(&words[i], headers + (i * panel_width + row) * sizeof words[i], sizeof words[i]);
    }
    return std::bit_cast<Header>(words);
  }

  static void write_header(u8* headers, int64_t row, const Header& header) {
    const auto words = std::bit_cast<HeaderWords>(header);
    for (size_t i = 0; i < words.size(); ++i) {
      std::memcpy(headers + (i * panel_width + row) * sizeof words[i], &words[i], sizeof words[i]);
    }
  }
};

}  // namespace tenon::cpu
