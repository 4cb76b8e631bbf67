// The padding of a stencil's guarded load. A few rows of the image at a time are copied, with their
// border, to where they stay in the cache.
#pragma once

#include <optional>

#include "plugins/cpu/context.h"
#include "plugins/cpu/program/walk.h"

namespace tenon::cpu {

constexpr int64_t most_taps = 128;

// A layout over a stencil's lines and taps. The axis along the lines is left out.
struct TapWalk {
  void resize(const sdk::Program& program, const sdk::Layout& layout, Symbols symbols) {
    const std::span shape(program.shape), strides(layout.strides);
    lines.resize(shape.first(program.outer_rank - 1), strides, symbols);
    taps.resize(shape.subspan(program.outer_rank), strides.subspan(program.outer_rank), symbols);
    offsets.resize(program.columns().constant());
    taps.list_offsets({0, std::ssize(offsets)}, layout.offset.at(symbols), offsets.data());
  }

  Walk lines;
  Walk taps;
  std::vector<int64_t> offsets;
};

class Borders {
 public:
  // Nothing unless the guard bounds the columns, along which the lines run, and at most the rows.
  static std::optional<Borders> of(const sdk::Program& program, const sdk::Instruction& load,
                                   const Setup& setup);

  // For lines whose windows start within `span` columns.
  void resize(int64_t span, Symbols symbols);
  int64_t buffer_bytes() const { return buffer_rows_ * buffer_pitch_ * int64_t{sizeof(float)}; }
  std::span<const int64_t> taps() const { return taps_; }  // in the buffer

  // Copies what the first few lines need from the point `first` on, and returns how many those are.
  // `starts` gets where each of them is in the buffer.
  int64_t fill(const Context& context, Range lines, int64_t first, float* buffer,
               int64_t* starts) const;

 private:
  // An axis of the image.
  struct Bound {
    const sdk::Layout* place = nullptr;
    int64_t size = 1;
    TapWalk walk;
    Range reach{0, 1};  // of the taps

    void resize(const sdk::Program& program, Symbols symbols);
    int64_t tap(size_t i) const { return place != nullptr ? walk.offsets[i] : 0; }
  };

  Borders(const sdk::Program& program, const sdk::Instruction& load, const Setup& setup)
      : program_(program),
        load_(load),
        image_(setup.storage(load.storage)),
        target_(setup.target) {}
  bool add_bounds(sdk::Register guard);

  const sdk::Program& program_;
  const sdk::Instruction& load_;
  const sdk::Storage& image_;
  const Target& target_;
  Bound rows_;
  Bound columns_;

  TapWalk walk_;
  int64_t origin_ = 0;
  int64_t pitch_ = 0;
  int64_t buffer_pitch_ = 0;
  int64_t buffer_rows_ = 0;
  std::vector<int64_t> taps_;
};

}  // namespace tenon::cpu
