#include "plugins/cpu/passes/borders.h"

#include "common/types.h"

namespace tenon::cpu {
namespace {

// Beyond the rows of one line's windows.
constexpr int64_t spare_buffer_values = 8192;

// The part of `range` that lies in [0, size).
Range clipped(Range range, int64_t size) {
  const int64_t first = std::max<int64_t>(range.first, 0);
  return {first, std::min(range.end(), size) - first};
}

}  // namespace

std::optional<Borders> Borders::of(const sdk::Program& program, const sdk::Instruction& load,
                                   const Setup& setup) {
  Borders borders(program, load, setup);
  if (!borders.add_bounds(load.args[1]) || borders.columns_.place == nullptr) return std::nullopt;
  return borders;
}

// A guard is the minimum of `place >= 0` and `place < size` for each of the image's axes.
bool Borders::add_bounds(sdk::Register guard) {
  const sdk::Instruction& test = program_.code[guard];
  if (test.op == TN_OP_MINIMUM) return add_bounds(test.args[0]) && add_bounds(test.args[1]);
  if (test.op != TN_OP_LESS) return test.op == TN_OP_GREATER_EQUAL;
  const sdk::Layout& place = program_.code[test.args[0]].layout;
  const Size& step = place.strides[program_.outer_rank - 1];
  Bound& bound = step == 0 ? rows_ : columns_;
  bound.size = program_.code[test.args[1]].layout.offset.constant();
  return std::exchange(bound.place, &place) == nullptr &&
         (step == 0 || step == load_.layout.strides[program_.outer_rank - 1]);
}

void Borders::Bound::resize(const sdk::Program& program, Symbols symbols) {
  if (place == nullptr) return;
  walk.resize(program, *place, symbols);
  const auto [low, high] = std::ranges::minmax(walk.offsets);
  reach = {low, high - low + 1};
}

void Borders::resize(int64_t span, Symbols symbols) {
  walk_.resize(program_, load_.layout, symbols);
  rows_.resize(program_, symbols);
  columns_.resize(program_, symbols);
  for (size_t axis = 0; rows_.place != nullptr && axis < program_.shape.size(); ++axis) {
    if (const int64_t rows = rows_.place->strides[axis].at(symbols))
      pitch_ = load_.layout.strides[axis].at(symbols) / rows;
  }
  origin_ = walk_.offsets[0] - rows_.tap(0) * pitch_ - columns_.tap(0);
  buffer_pitch_ = round_up(span + columns_.reach.count - 1, widest_lanes);
  buffer_rows_ = rows_.reach.count + spare_buffer_values / buffer_pitch_;
  taps_.resize(walk_.offsets.size());
  for (size_t i = 0; i < taps_.size(); ++i) {
    taps_[i] =
        (rows_.tap(i) - rows_.reach.first) * buffer_pitch_ + columns_.tap(i) - columns_.reach.first;
  }
}

int64_t Borders::fill(const Context& context, Range lines, int64_t first, float* buffer,
                      int64_t* starts) const {
  // Within a run of each walk, the lines lie evenly spaced in one plane.
  const int64_t down = rows_.walk.lines.stride();
  int64_t count = 1;
  if (down > 0 && columns_.walk.lines.stride() == 0) {
    count = std::min(lines.count, (buffer_rows_ - rows_.reach.count) / down + 1);
    for (const TapWalk* walk : {&walk_, &rows_.walk, &columns_.walk})
      count = std::min(count, walk->lines.left_in_run(lines.first));
  }
  for (int64_t i = 0; i < count; ++i) starts[i] = i * down * buffer_pitch_;

  const int64_t row = rows_.walk.lines.offset(lines.first);
  const int64_t column = columns_.walk.lines.offset(lines.first);
  const int64_t plane = origin_ + walk_.lines.offset(lines.first) - row * pitch_ - column;
  const Range rows{row + rows_.reach.first, (count - 1) * down + rows_.reach.count};
  const Range columns{column + first + columns_.reach.first, buffer_pitch_};
  target_.moves.fill_floats(static_cast<float>(load_.numbers[0]), buffer,
                            rows.count * buffer_pitch_);

  const Range own_rows = clipped(rows, rows_.size), own_columns = clipped(columns, columns_.size);
  if (own_rows.count <= 0 || own_columns.count <= 0) return count;
  const int64_t corner = plane + own_rows.first * pitch_ + own_columns.first;
  const Place places[] = {
      {context.address(image_) + corner * bytes_of(image_.type, 1), pitch_, nullptr,
       form_of(image_.type)},
      {buffer + (own_rows.first - rows.first) * buffer_pitch_ + own_columns.first - columns.first,
       buffer_pitch_}};
  const Link copy[] = {{Link::get, 0}, {Link::put, 1}};
  target_.chains.run({copy, places, own_rows.count, own_columns.count});
  return count;
}

}  // namespace tenon::cpu
