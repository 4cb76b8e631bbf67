#include "plugins/cpu/program/access.h"

#include "common/types.h"

namespace tenon::cpu {
namespace {

constexpr int64_t cached_bytes = 4 << 20;

// Calls `visit` with an unsigned integer of that many bytes.
template <class Visit>
void visit_word(int64_t bytes, Visit visit) {
  if (bytes == 1) return visit(u8{});
  if (bytes == 2) return visit(u16{});
  if (bytes == 4) return visit(u32{});
  visit(u64{});
}

}  // namespace

Access::Access(const sdk::Program& program, const sdk::Instruction& instruction, const Setup& setup)
    : program_(program), instruction_(instruction), kernels_(setup.target.moves) {
  if (instruction.storage == sdk::no_storage) return;
  storage_ = &setup.storage(instruction.storage);
  value_bytes_ = holds_integers(storage_->type) ? sizeof(int64_t) : sizeof(float);
  if (is_quantized(storage_->type)) {
    decode_ = block_codec(storage_->type).decode;
  } else {
    moves_ = kernels_.of_type(storage_->type);
    element_bytes_ = bytes_of(storage_->type, 1);
    if (is_float(storage_->type)) form_ = form_of(storage_->type);
  }
}

void Access::resize(Symbols symbols) {
  const std::span shape(program_.shape), strides(instruction_.layout.strides);
  const size_t outer = program_.outer_rank;
  rows_.resize(shape.first(outer), strides.first(outer), symbols);
  columns_.resize(shape.subspan(outer), strides.subspan(outer), symbols);
  offset_ = instruction_.layout.offset.at(symbols);
  index_stride_ = instruction_.index_stride.at(symbols);
  index_limit_ = instruction_.index_limit.at(symbols);
  const Walk& run = fetches_along_columns() ? columns_ : rows_;
  worth_prefetching_ = !indexed() && run.stride() != 0 && std::abs(run.stride()) <= 2 &&
                       run.run_length() * element_bytes_ >= 2 * cache_line &&
                       extent() * element_bytes_ > cached_bytes;
}

Upcoming Access::upcoming(const Context& context, const Tile& tile) const {
  const bool by_columns = fetches_along_columns();
  const int64_t span =
      by_columns ? tile.columns.count * columns_.stride() : tile.rows.count * rows_.stride();
  const int64_t offset = offset_ + rows_.offset(tile.rows.first) +
                         columns_.offset(tile.columns.first) + std::min<int64_t>(span, 0);
  return {reinterpret_cast<uintptr_t>(context.address(*storage_)) + offset * element_bytes_,
          std::abs(span) * element_bytes_,
          (by_columns ? rows_ : columns_).stride() * element_bytes_};
}

bool Access::check_index(const Request& request) const {
  const Index& index = request.index;
  const auto* values = static_cast<const int64_t*>(index.values.data());
  const int64_t count =
      index.values.splat() ? 1
                           : ((index.extent & by_row) != 0 ? request.tile.rows.count : 1) *
                                 ((index.extent & by_column) != 0 ? request.tile.columns.count : 1);
  return kernels_.all_below(values, count, index_limit_) ||
         std::all_of(values, values + count, [&](int64_t value) {
           return request.context.bad_index.check(value, index_limit_);
         });
}

bool Access::index_varies_along(const Request& request) const {
  return indexed() && !request.index.values.splat() &&
         request.index.extent != request.tile.by_line();
}

bool Access::is_indexed_by_points(const Request& request) const {
  return index_varies_along(request) && request.index.extent == by_point;
}

// With the index, if that is the same all along a line. Tells whether the index is in range.
bool Access::list_starts(const Request& request, int64_t base, int64_t* starts) const {
  const Tile& tile = request.tile;
  lines(tile).list_offsets(tile.lines(), base, starts);
  if (!indexed()) return true;
  if (!check_index(request)) return false;
  const Operand index = request.index.values;
  for (int64_t i = 0; i < tile.lines().count && !index_varies_along(request); ++i)
    starts[i] += static_cast<const int64_t*>(index.data())[index.splat() ? 0 : i] * index_stride_;
  return true;
}

bool Access::lies_in_lines(bool column_major) const {
  const Walk& run = column_major ? rows_ : columns_;
  return form_ && run.stride() == 1 && run.has_one_run();
}

bool Access::find_place(const Request& request, int64_t* starts, Place& place) const {
  const Tile& tile = request.tile;
  const Walk& across = lines(tile);
  const Walk& run = along(tile);
  if (!form_ || run.stride() != 1 || !run.is_one_run(tile.along()) || index_varies_along(request))
    return false;
  const bool even = !indexed() && across.is_one_run(tile.lines());
  if (!tile.has_long_lines() && !(even && across.stride() == tile.along().count)) return false;
  int64_t offset = offset_ + run.offset(tile.along().first);
  if (even) {
    offset += across.offset(tile.lines().first);
  } else if (!list_starts(request, std::exchange(offset, 0), starts)) {
    return false;
  }
  place = {request.context.address(*storage_) + offset * element_bytes_, across.stride(),
           even ? nullptr : starts, *form_};
  return true;
}

// Picks the quickest way through the tile, and lists where its lines start: the first alone, if the
// tile is one run as a whole.
Access::Pattern Access::prepare(const Request& request) const {
  const Tile& tile = request.tile;
  const Walk& across = lines(tile);
  const Walk& run = along(tile);
  int64_t* starts = request.workspace.line_starts;
  const int64_t length = tile.along().count;

  if (!indexed() && (run.stride() == 1 || length == 1) && run.is_one_run(tile.along()) &&
      (tile.lines().count == 1 || (across.stride() == length && across.is_one_run(tile.lines())))) {
    starts[0] = offset_ + across.offset(tile.lines().first) + run.offset(tile.along().first);
    return Pattern::whole;
  }

  if (!list_starts(request, offset_, starts)) return Pattern::refused;
  if (index_varies_along(request)) return Pattern::scattered;
  const bool long_runs = std::min(run.run_length(), length) >= shortest_run;
  const bool readable = run.stride() == 0 || ((run.stride() == 2 || run.stride() == -1) && form_);
  if (long_runs &&
      (run.stride() == 1 || (readable && instruction_.kind == sdk::Instruction::Kind::load)))
    return Pattern::runs;
  if (!indexed() && moves_.read_across != nullptr && across.stride() == 1 &&
      length >= shortest_run && std::min(across.run_length(), tile.lines().count) >= shortest_run) {
    return Pattern::across;
  }
  return Pattern::scattered;
}

// Calls visit(place in the tile, offset, length).
template <class Visit>
void Access::for_each_run(const Request& request, Visit visit) const {
  const Tile& tile = request.tile;
  along(tile).for_each_run(tile.along(), [&](int64_t done, int64_t start, int64_t length) {
    for (int64_t line = 0; line < tile.lines().count; ++line) {
      visit(line * tile.along().count + done, request.workspace.line_starts[line] + start, length);
    }
  });
}

// Those within a line, with the index if that is the same for all lines.
void Access::list_offsets(const Request& request) const {
  const Range range = request.tile.along();
  int64_t* offsets = request.workspace.offsets;
  along(request.tile).list_offsets(range, 0, offsets);
  if (!index_varies_along(request) || is_indexed_by_points(request)) return;
  const auto* index = static_cast<const int64_t*>(request.index.values.data());
  for (int64_t i = 0; i < range.count; ++i) offsets[i] += index[i] * index_stride_;
}

// Calls visit(place in the tile, offset), once the starts and the offsets are listed.
template <class Visit>
void Access::for_each_point(const Request& request, Visit visit) const {
  const Tile tile = request.tile;
  const int64_t count = tile.lines().count, length = tile.along().count;
  const int64_t* __restrict starts = request.workspace.line_starts;
  const int64_t* __restrict offsets = request.workspace.offsets;
  if (is_indexed_by_points(request)) {
    const auto* index = static_cast<const int64_t*>(request.index.values.data());
    const int64_t stride = index_stride_;
    for (int64_t line = 0, at = 0; line < count; ++line) {
      const int64_t start = starts[line];
      if (stride == 1 && along(tile).stride() == 0)
        prefetch_for_picks(request.context.address(*storage_) + start * element_bytes_,
                           index_limit_ * element_bytes_, length);
#pragma GCC unroll 4
      for (int64_t i = 0; i < length; ++i, ++at) visit(at, start + offsets[i] + index[at] * stride);
    }
    return;
  }
  // The inner loop stays within a cache line for longer where it can.
  const int64_t line_step = std::abs(lines(tile).stride());
  if (count >= shortest_run && line_step != 0 && line_step * element_bytes_ <= cache_line / 4) {
    for (int64_t i = 0; i < length; ++i) {
      const int64_t offset = offsets[i];
#pragma GCC unroll 4
      for (int64_t line = 0; line < count; ++line) visit(line * length + i, starts[line] + offset);
    }
    return;
  }
  for (int64_t line = 0; line < count; ++line) {
    const int64_t start = starts[line];
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; ++i) visit(line * length + i, start + offsets[i]);
  }
}

// Calls visit(place in the tile, offset, lines) for each stretch in which memory runs across the
// tile's lines.
template <class Visit>
void Access::for_each_crossing(const Request& request, Visit visit) const {
  const Tile& tile = request.tile;
  const int64_t count = tile.along().count;
  along(tile).list_offsets(tile.along(), offset_, request.workspace.offsets);
  lines(tile).for_each_run(tile.lines(), [&](int64_t done, int64_t start, int64_t length) {
    visit(done * count, start, MoveKernels::Lines{request.workspace.offsets, count, length, count});
  });
}

void Access::decode_unit(const Context& context, int64_t unit, float* values) const {
  if (storage_->constant == nullptr) return decode_(context.address(*storage_), unit, values);
  static_cast<const Constant*>(storage_->constant)->decode(unit, values);
}

void Access::read_run(const Context& context, int64_t offset, int64_t count, void* to) const {
  if (decode_ == nullptr)
    return moves_.read(context.address(*storage_) + offset * element_bytes_, to, count);
  for (auto* values = static_cast<float*>(to); count > 0;) {
    const int64_t skipped = offset % unit_size;
    const int64_t taken = std::min(unit_size - skipped, count);
    float unit[unit_size];
    decode_unit(context, offset / unit_size, taken == unit_size ? values : unit);
    if (taken < unit_size) std::copy_n(unit + skipped, taken, values);
    values += taken;
    offset += taken;
    count -= taken;
  }
}

void Access::gather(const Request& request, void* to) const {
  list_offsets(request);
  const Tile& tile = request.tile;
  if (form_ && !is_indexed_by_points(request) && tile.lines().count >= shortest_run &&
      kernels_.shuffle_floats(
          {request.context.address(*storage_), 0, request.workspace.line_starts, *form_},
          tile.lines().count, request.workspace.offsets, tile.along().count,
          static_cast<float*>(to))) {
    return;
  }
  if (decode_ != nullptr) {
    return for_each_point(request, [&](int64_t at, int64_t offset) {
      read_run(request.context, offset, 1, static_cast<float*>(to) + at);
    });
  }
  void* raw = element_bytes_ == value_bytes_ ? to : request.workspace.staging;
  visit_word(element_bytes_, [&]<class Word>(Word) {
    const Word* from = request.context.address<Word>(*storage_);
    for_each_point(request,
                   [=](int64_t at, int64_t offset) { static_cast<Word*>(raw)[at] = from[offset]; });
  });
  if (raw != to) moves_.read(raw, to, request.tile.size());
}

Operand Access::load(const Request& request, void* buffer, bool may_borrow) const {
  const Context& context = request.context;
  const int64_t size = request.tile.size();
  const auto place = [&](int64_t at) { return static_cast<u8*>(buffer) + at * value_bytes_; };
  switch (prepare(request)) {
    case Pattern::whole: {
      const int64_t offset = request.workspace.line_starts[0];
      // Kernels read whole vectors, for which a tensor has no padding.
      if (may_borrow && element_bytes_ == value_bytes_ && size % widest_lanes == 0) {
        return {context.address(*storage_) + offset * element_bytes_};
      }
      read_run(context, offset, size, buffer);
      break;
    }
    case Pattern::runs:
      for_each_run(request, [&, stride = along(request.tile).stride()](int64_t at, int64_t offset,
                                                                       int64_t length) {
        if (stride == 2 || stride == -1) {
          const auto read = stride == 2 ? moves_.read_alternate : moves_.read_backwards;
          return read(context.address(*storage_) + offset * element_bytes_, place(at), length);
        }
        read_run(context, offset, stride == 0 ? 1 : length, place(at));
        if (stride == 1) return;
        if (value_bytes_ == sizeof(float)) {
          auto* values = reinterpret_cast<float*>(place(at));
          kernels_.fill_floats(*values, values, length);
        } else {
          auto* values = reinterpret_cast<int64_t*>(place(at));
          std::fill_n(values, length, int64_t{*values});
        }
      });
      break;
    case Pattern::across:
      for_each_crossing(request,
                        [&](int64_t at, int64_t offset, const MoveKernels::Lines& crossing) {
                          moves_.read_across(context.address(*storage_) + offset * element_bytes_,
                                             crossing, reinterpret_cast<float*>(place(at)));
                        });
      break;
    case Pattern::scattered:
      gather(request, buffer);
      break;
    case Pattern::refused:
      std::memset(buffer, 0, size * value_bytes_);
      break;
  }
  return {buffer};
}

void Access::load_guarded(const Request& request, const int64_t* guards, float* values) const {
  list_starts(request, offset_, request.workspace.line_starts);
  list_offsets(request);
  for_each_point(request, [&](int64_t at, int64_t offset) {
    values[at] = static_cast<float>(instruction_.numbers[0]);
    if (guards[at] != 0) read_run(request.context, offset, 1, values + at);
  });
}

void Access::store(const Request& request, const void* values) const {
  u8* tensor = request.context.address(*storage_);
  const auto write_run = [&](int64_t at, int64_t offset, int64_t length) {
    moves_.write(static_cast<const u8*>(values) + at * value_bytes_,
                 tensor + offset * element_bytes_, length);
  };
  switch (prepare(request)) {
    case Pattern::whole:
      return write_run(0, request.workspace.line_starts[0], request.tile.size());
    case Pattern::runs:
      return for_each_run(request, write_run);
    case Pattern::across:
      return for_each_crossing(request,
                               [&](int64_t at, int64_t offset, const MoveKernels::Lines& crossing) {
                                 moves_.write_across(static_cast<const float*>(values) + at,
                                                     crossing, tensor + offset * element_bytes_);
                               });
    case Pattern::scattered:
      list_offsets(request);
      if (element_bytes_ != value_bytes_) {
        moves_.write(values, request.workspace.staging, request.tile.size());
        values = request.workspace.staging;
      }
      return visit_word(element_bytes_, [&]<class Word>(Word) {
        for_each_point(request, [=](int64_t at, int64_t offset) {
          reinterpret_cast<Word*>(tensor)[offset] = static_cast<const Word*>(values)[at];
        });
      });
    case Pattern::refused:
      return;
  }
}

void Access::list_positions(const Request& request, int64_t* positions) const {
  lines(request.tile).list_offsets(request.tile.lines(), offset_, request.workspace.line_starts);
  const Walk& run = along(request.tile);
  if (run.run_length() < shortest_run) {
    list_offsets(request);
    return for_each_point(request, [=](int64_t at, int64_t offset) { positions[at] = offset; });
  }
  for_each_run(request, [&](int64_t at, int64_t offset, int64_t length) {
    kernels_.count_from(offset, run.stride(), positions + at, length);
  });
}

}  // namespace tenon::cpu
