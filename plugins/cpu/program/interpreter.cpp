#include "plugins/cpu/program/interpreter.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace tenon::cpu {
namespace {

using Action = Step::Action;

// In values. A tile that is read one way and written the other is square, and needs longer sides.
constexpr int64_t plain_tile = 2048;
constexpr int64_t most_tile_rows = 1024;
constexpr int64_t narrow_columns = 256;
constexpr int64_t crossed_side = 64;
constexpr int64_t crossed_tile = crossed_side * crossed_side;

// For a program that fills no buffers, whose tiles need not fit a cache.
constexpr int64_t streaming_tile = 32768;

// Up to here, keeping a whole row in the second-level cache beats working it out again.
constexpr int64_t longest_kept_row = 16384;

// Rows that are read across memory are kept together, enough to use whole cache lines.
constexpr int64_t crossed_kept_rows = 16;
constexpr int64_t crossed_kept_values = 131072;

// A program that touches more than this outgrows the caches, and its large outputs bypass them.
constexpr int64_t last_cache_bytes = 33 << 20;

// How far prefetches run ahead within a streaming tile.
constexpr int64_t prefetch_lead = 4096;

// In front of each slot, so that a result can overwrite a splat's slot while it is still read.
constexpr int64_t splat_bytes = widest_lanes * sizeof(int64_t);

int64_t slot_bytes(int64_t capacity) { return splat_bytes + capacity * int64_t{sizeof(int64_t)}; }

template <class T>
T neutral_of(tn_op op) {
  using Limits = std::numeric_limits<T>;
  if (op == TN_OP_ADD) return 0;
  if (Limits::has_infinity) return op == TN_OP_MINIMUM ? Limits::infinity() : -Limits::infinity();
  return op == TN_OP_MINIMUM ? Limits::max() : Limits::min();
}

// Calls `visit` with a value of a step's registers, and one of a reduction's totals for those.
template <class Visit>
auto visit_values(const Step& step, Visit visit) {
  return step.integers ? visit(int64_t{}, int64_t{}) : visit(float{}, double{});
}

template <class T>
T value_at(const Operand& operand, int64_t index) {
  return static_cast<const T*>(operand.data())[operand.splat() ? 0 : index];
}

}  // namespace

// One thread's way through a region. Its scratch memory holds the slots, the accesses' workspace,
// the totals, and where each slot's value is: an operand or, if that is null, a place.
class Interpreter::Execution {
 public:
  Execution(const Interpreter& owner, const Frame& frame, Range rows, Range columns,
            u8* totals = nullptr)
      : owner_(owner),
        frame_(frame),
        first_row_(rows.first),
        first_column_(columns.first),
        last_row_(rows.end() - 1) {
    const int count = owner.steps_.slot_count;
    workspace_ = {buffer<int64_t>(count), buffer<int64_t>(count + 1), buffer<void>(count + 2)};
    u8* rest = frame.scratch + (count + 3) * slot_bytes(owner.capacity_);
    totals_ = totals != nullptr ? totals : rest;
    values_ = reinterpret_cast<Operand*>(rest + owner.totals_bytes_);
    places_ = reinterpret_cast<Place*>(values_ + count);
  }
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  ~Execution() {
    if (owner_.streaming_) owner_.target_.moves.finish_streams();
  }

  void sweep(const Sweep& steps, Range rows, Range columns, bool prefetches) {
    for (const Step& step : steps) {
      if (step.action != Action::fold) continue;
      visit_values(step, [&]<class Total>(auto, Total) {
        std::fill_n(totals_of<Total>(step), rows.count, neutral_of<Total>(step.instruction->op));
      });
    }
    for (int64_t done = 0; done < columns.count; done += owner_.tile_columns_) {
      const Range piece{columns.first + done, std::min(owner_.tile_columns_, columns.count - done)};
      const Tile points{rows, piece, owner_.column_major_};
      const Tile tiles[] = {
          {{0, 1}, {0, 1}}, {rows, {0, 1}, true}, {{0, 1}, piece}, points};  // by extent
      prefetching_ = prefetches ? aim_prefetchers(points, columns, steps) : 0;
      for (const Step& step : steps) {
        if (step.action != Action::chain && step.effort > 0) {
          for (Prefetcher& prefetcher : paced_prefetchers(step))
            prefetcher.step(points.size() / ChainKernels::prefetch_points);
        }
        const Operand result = perform(step, tiles[step.extent]);
        if (step.result < 0) continue;
        values_[step.result] =
            step.extent == uniform && !result.splat() ? splat_first(step, result) : result;
      }
    }
  }

 private:
  // Spreads the fetching of the next tile over the steps of this one. Returns how many are aimed.
  int aim_prefetchers(Tile tile, Range columns, const Sweep& steps) {
    if (owner_.prefetched_count_ == 0) return 0;
    effort_ = 0;
    for (const Step& step : steps) effort_ += step.effort;
    if (!owner_.unbuffered_) tile = next_tile(tile, columns);
    for (int i = 0; i < owner_.prefetched_count_; ++i) {
      prefetchers_[i] = Prefetcher(owner_.prefetched_[i]->upcoming(frame_.context, tile));
      if (!owner_.unbuffered_) continue;
      prefetchers_[i].set_pace(prefetch_lead);
      prefetchers_[i].step();
    }
    return owner_.prefetched_count_;
  }

  Tile next_tile(Tile tile, Range columns) const {
    if (tile.columns.end() < columns.end() ||
        (tile.rows.end() > last_row_ && columns.end() < owner_.columns_)) {
      return {tile.rows, {tile.columns.end(), tile.columns.count}};
    }
    return {{tile.rows.end(), tile.rows.count}, columns.piece(0, owner_.tile_columns_)};
  }

  std::span<Prefetcher> paced_prefetchers(const Step& step) {
    for (int i = 0; i < prefetching_; ++i) {
      const int64_t bytes =
          ChainKernels::prefetch_points * owner_.prefetched_[i]->upcoming_bytes_per_point();
      prefetchers_[i].set_pace(divide_up(bytes * step.effort, effort_));
    }
    return std::span(prefetchers_).first(prefetching_);
  }

  template <class T>
  T* buffer(Slot slot) const {
    return static_cast<T*>(
        static_cast<void*>(frame_.scratch + slot * slot_bytes(owner_.capacity_) + splat_bytes));
  }

  template <class T>
  Operand make_splat(Slot slot, T value) const {
    T* lanes = reinterpret_cast<T*>(buffer<u8>(slot) - splat_bytes);
    fill(value, lanes, widest_lanes);
    return {lanes, true};
  }

  Operand splat_first(const Step& step, const Operand& operand) const {
    return visit_values(
        step, [&]<class T>(T, auto) { return make_splat(step.result, value_at<T>(operand, 0)); });
  }

  template <class Total>
  Total* totals_of(const Step& step) const {
    return static_cast<Total*>(owner_.totals_of(step, totals_));
  }

  // All the values of an argument, for steps that take no splat.
  const void* spelt_out(const Step& step, Slot slot, int64_t count) const {
    const Operand operand = values_[slot];
    if (!operand.splat()) return operand.data();
    visit_values(step,
                 [&]<class T>(T, auto) { fill(value_at<T>(operand, 0), buffer<T>(slot), count); });
    return buffer<void>(slot);
  }

  void fill(float value, float* to, int64_t count) const {
    owner_.target_.moves.fill_floats(value, to, count);
  }
  void fill(int64_t value, int64_t* to, int64_t count) const {
    owner_.target_.moves.count_from(value, 0, to, count);
  }

  Access::Request request(const Step& step, const Tile& tile) const {
    return {frame_.context,
            workspace_,
            tile,
            {step.args[0] >= 0 ? values_[step.args[0]] : Operand{}, step.first_extent}};
  }

  const Place& place_of(Slot slot, const Tile& tile) const {
    const Operand operand = values_[slot];
    if (void* data = const_cast<void*>(operand.data())) {
      places_[slot] = operand.splat() ? Place{data, 0, nullptr, Place::repeated}
                                      : Place{data, tile.along().count};
    }
    return places_[slot];
  }

  bool finds_place(const Step& step, const Tile& tile) const {
    return owner_.accesses_[step.item].find_place(request(step, tile), buffer<int64_t>(step.result),
                                                  places_[step.result]);
  }

  Operand perform(const Step& step, const Tile& tile) {
    switch (step.action) {
      case Action::number:
        if (step.integers)
          return make_splat(step.result, step.instruction->layout.offset.constant());
        return make_splat(step.result, static_cast<float>(step.instruction->numbers[0]));
      case Action::position:
        owner_.accesses_[step.item].list_positions(request(step, tile),
                                                   buffer<int64_t>(step.result));
        return {buffer<void>(step.result)};
      case Action::load:
        if (step.args[1] >= 0) return load_guarded(step, tile);
        if (step.stays_in_place && finds_place(step, tile)) return {};
        return owner_.accesses_[step.item].load(request(step, tile), buffer<void>(step.result),
                                                step.may_borrow);
      case Action::product:
        return product(step, tile);
      case Action::angle:
        return angle(step, tile);
      case Action::map:
        return map(step, tile);
      case Action::spread:
        return spread(step, tile);
      case Action::total:
        visit_values(step, [&]<class T, class Total>(T, Total) {
          std::copy_n(totals_of<Total>(step), tile.rows.count, buffer<T>(step.result));
        });
        return {buffer<void>(step.result)};
      case Action::fold:
        fold(step, tile);
        break;
      case Action::aim:
        if (!finds_place(step, tile)) return {buffer<void>(step.result)};
        places_[step.result].streamed = owner_.streaming_;
        break;
      case Action::reserve:
        return {buffer<void>(step.result)};
      case Action::chain:
        for (const Link& link : step.links) {
          if (link.place >= 0) place_of(link.place, tile);
        }
        owner_.target_.chains.run(
            {step.links, places_, tile.lines().count, tile.along().count, paced_prefetchers(step)});
        break;
      case Action::store:
        if (const void* values = spelt_out(step, step.args[1], tile.size()))
          owner_.accesses_[step.item].store(request(step, tile), values);
        break;
      case Action::deliver:
        frame_.receiver->receive(
            tile, static_cast<const float*>(spelt_out(step, step.args[0], tile.size())));
        break;
    }
    return {};
  }

  Operand load_guarded(const Step& step, const Tile& tile) const {
    const Operand guard = values_[step.args[1]];
    auto* spelt = buffer<int64_t>(step.args[1]);
    if (guard.splat()) fill(value_at<int64_t>(guard, 0), spelt, tile.size());
    owner_.accesses_[step.item].load_guarded(request(step, tile), spelt,
                                             buffer<float>(step.result));
    return {buffer<void>(step.result)};
  }

  void fold(const Step& step, const Tile& tile) const {
    void* dense = const_cast<void*>(spelt_out(step, step.args[0], tile.size()));
    owner_.target_.reductions.fold(step.instruction->op, step.integers, tile.column_major)(
        dense != nullptr ? Place{dense, tile.along().count} : places_[step.args[0]],
        tile.rows.count, tile.columns.count, totals_of<void>(step));
  }

  Operand map(const Step& step, const Tile& tile) const {
    Operand args[3];
    bool splat = true;
    for (int i = 0; i < 3 && step.args[i] >= 0; ++i) {
      args[i] = values_[step.args[i]];
      splat &= args[i].splat();
    }
    void* result = buffer<u8>(step.result) - (splat ? splat_bytes : 0);
    step.map(args, result, splat ? 1 : tile.size());
    return {result, splat};
  }

  Operand spread(const Step& step, const Tile& tile) const {
    const Operand operand = values_[step.args[0]];
    const int64_t lines = tile.lines().count, length = tile.along().count;
    const bool along_lines = (step.first_extent == by_row) == tile.column_major;
    if (operand.splat() || (along_lines ? length : lines) == 1) return splat_first(step, operand);
    if (step.stays_in_place && tile.has_long_lines()) {
      void* data = const_cast<void*>(operand.data());
      places_[step.result] = along_lines ? Place{data} : Place{data, 1, nullptr, Place::repeated};
      return {};
    }
    visit_values(step, [&]<class T>(T, auto) {
      const auto* from = static_cast<const T*>(operand.data());
      T* to = buffer<T>(step.result);
      if (along_lines) {
        for (int64_t line = 0; line < lines; ++line) std::copy_n(from, length, to + line * length);
      } else if (length == 1) {
        std::copy_n(from, lines, to);
      } else {
        for (int64_t line = 0; line < lines; ++line) fill(from[line], to + line * length, length);
      }
    });
    return {buffer<void>(step.result)};
  }

  Operand product(const Step& step, const Tile& tile) const {
    const Products products = frame_.products[step.instruction->weight];
    const int64_t distance = step.instruction->paired ? frame_.pair_distance : 0;
    const int64_t first = tile.columns.first - first_column_, count = tile.columns.count;
    const float* from = products.data + (tile.rows.first - first_row_) * products.stride;
    if (distance == 0 && (tile.rows.count == 1 || count == products.stride)) return {from + first};
    if (distance == 0 && step.stays_in_place && tile.has_long_lines()) {
      places_[step.result] = {const_cast<float*>(from + first), products.stride};
      return {};
    }
    float* to = buffer<float>(step.result);
    for (int64_t row = 0; row < tile.rows.count; ++row, from += products.stride, to += count) {
      if (distance == 0) {
        std::memcpy(to, from + first, count * sizeof(float));
      } else {
        for (int64_t i = 0; i < count; ++i) to[i] = from[(first + i) ^ distance];
      }
    }
    return {buffer<void>(step.result)};
  }

  Operand angle(const Step& step, const Tile& tile) const {
    const std::array<double, 2>& numbers = step.instruction->numbers;
    constexpr double turn = 2 * std::numbers::pi;
    std::array<double, 128> frequencies{};  // of the first pairs, once they are known
    for (int64_t i = 0; i < tile.size(); ++i) {
      const auto position = static_cast<double>(value_at<int64_t>(values_[step.args[0]], i));
      const int64_t pair = value_at<int64_t>(values_[step.args[1]], i);
      double unkept = 0;
      double& frequency = pair < std::ssize(frequencies) ? frequencies[pair] : unkept;
      if (frequency == 0) frequency = std::pow(numbers[0], static_cast<double>(pair));
      const double divisor = step.args[2] >= 0 ? value_at<float>(values_[step.args[2]], i) : 1;
      const double angle = position * numbers[1] * frequency / divisor;
      buffer<float>(step.result)[i] =
          static_cast<float>(angle - turn * std::nearbyint(angle / turn));
    }
    return {buffer<void>(step.result)};
  }

  const Interpreter& owner_;
  const Frame& frame_;
  int64_t first_row_;
  int64_t first_column_;
  int64_t last_row_;
  std::array<Prefetcher, most_prefetched> prefetchers_;
  int prefetching_ = 0;  // how many of them are aimed
  int64_t effort_ = 0;   // of the sweep
  Access::Workspace workspace_{};
  u8* totals_ = nullptr;
  Operand* values_ = nullptr;
  Place* places_ = nullptr;
};

Interpreter::Interpreter(const sdk::Program& program, const Setup& setup, Role role)
    : program_(program),
      target_(setup.target),
      role_(role),
      steps_(program, setup, role == Role::activation) {
  accesses_.reserve(steps_.accesses.size());
  for (const sdk::Instruction* instruction : steps_.accesses)
    accesses_.emplace_back(program, *instruction, setup);

  const int64_t rows = setup.largest(program.rows()), columns = setup.largest(program.columns());
  int64_t kept = reduces() ? std::min(columns, longest_kept_row) : 0;
  for (const sdk::Instruction* access : steps_.accesses) {
    const Shape& strides = access->layout.strides;
    if (reduces() && strides[program.outer_rank - 1] == 1 && strides.back() != 0 &&
        strides.back() != 1) {
      kept = std::min(std::min(columns, longest_kept_row) * std::min(rows, crossed_kept_rows),
                      crossed_kept_values);
    }
  }
  const int64_t largest_tile =
      role == Role::alone && !steps_.fills_buffers ? streaming_tile : crossed_tile;
  // A convolution's windows are in no graph, so nothing has checked that their count fits.
  const int64_t elements = (Size(rows) * columns).constant();
  capacity_ = round_up(std::max(std::min(elements, largest_tile), kept), widest_lanes);
  row_capacity_ = round_up(std::min(rows, most_tile_rows), widest_lanes);
  totals_bytes_ = static_cast<int64_t>(steps_.reductions.size() * sizeof(double)) * row_capacity_;
  scratch_bytes_ = round_up((steps_.slot_count + 3) * slot_bytes(capacity_) + totals_bytes_ +
                                steps_.slot_count * int64_t{sizeof(Operand) + sizeof(Place)},
                            2 * cache_line);
}

void Interpreter::resize(Symbols symbols) {
  rows_ = columns_ = 1;
  for (size_t axis = 0; axis < program_.shape.size(); ++axis) {
    (axis < program_.outer_rank ? rows_ : columns_) *= program_.shape[axis].at(symbols);
  }
  for (Access& access : accesses_) access.resize(symbols);
  choose_tile();
  choose_traffic();
}

// By itself a core fetches one long run as quickly as the last cache gives it, but not from memory.
void Interpreter::choose_traffic() {
  int64_t touched = 0, stored = 0;
  bool has_chain = false;
  for (const Step& step : steps_.whole) {
    has_chain |= step.action == Action::chain;
    if (step.action != Action::load && step.action != Action::store) continue;
    const Access& access = accesses_[step.item];
    const int64_t bytes = std::min(access.extent(), rows_ * columns_) * access.element_bytes();
    touched += bytes;
    if (step.action == Action::store) stored += bytes;
  }
  streaming_ = touched > last_cache_bytes && stored > last_cache_bytes / 4;

  prefetched_count_ = 0;
  for (const Step& step : steps_.whole) {
    const bool reads = step.action == Action::load || (step.action == Action::store && !streaming_);
    if (!reads || step.extent != by_point || prefetched_count_ == most_prefetched) continue;
    const Access& access = accesses_[step.item];
    const bool in_order = role_ == Role::alone && !column_major_ && access.lies_in_lines(false) &&
                          tile_columns_ >= narrow_columns &&
                          (tile_columns_ == columns_ || tile_rows_ == 1);
    const bool needed = !in_order || touched > last_cache_bytes / (unbuffered_ ? 1 : 2);
    if (needed && access.is_worth_prefetching() && (has_chain || !unbuffered_))
      prefetched_[prefetched_count_++] = &access;
  }
}

void Interpreter::choose_tile() {
  bool along_columns = false, along_rows = false, shares_columns = false, has_integers = false;
  for (const Step& step : steps_.whole) {
    has_integers |= step.extent == by_point && step.integers;
    shares_columns |= step.extent == by_column && step.action == Action::map;
    shares_columns |= step.action == Action::load && step.first_extent == by_column;
    if ((step.action != Action::load && step.action != Action::store) ||
        (step.extent & by_column) == 0)
      continue;
    const Access& access = accesses_[step.item];
    along_columns |= access.runs_along_columns() && (step.extent == by_point || rows_ == 1);
    along_rows |= access.runs_along_rows() && !access.runs_along_columns();
    shares_columns |= access.lists_columns();
  }

  // Vectors go across the rows if memory does, or if a row is too short to fill one.
  const bool short_rows =
      columns_ < widest_lanes && rows_ > columns_ && (reduces() || !along_columns);
  column_major_ = role_ == Role::alone && ((along_rows && !along_columns) || short_rows);
  unbuffered_ = role_ == Role::alone && !steps_.fills_buffers && !short_rows &&
                std::ranges::all_of(steps_.whole, [&](const Step& step) {
                  return (step.action != Action::load && step.action != Action::store) ||
                         step.extent != by_point ||
                         accesses_[step.item].lies_in_lines(column_major_);
                });
  const int64_t points = unbuffered_ ? streaming_tile : plain_tile / (has_integers ? 2 : 1);
  if (column_major_) {
    tile_rows_ = std::min({rows_, most_tile_rows, short_rows ? points / columns_ : points / 4});
    tile_columns_ =
        std::min(columns_, (short_rows ? points : std::max(points, crossed_tile)) / tile_rows_);
  } else if (reduces() && columns_ <= longest_kept_row) {
    tile_columns_ = columns_;
    tile_rows_ = std::max<int64_t>((along_rows ? capacity_ : points) / columns_, 1);
  } else if (along_rows && rows_ >= widest_lanes) {
    tile_columns_ =
        std::min(columns_, role_ == Role::activation ? FloatRows::chunk_length : crossed_side);
    tile_rows_ = crossed_tile / tile_columns_;
  } else {
    // An epilogue meets only a narrow block of the columns at a time. Several rows in a tile also
    // share the work that depends on the column alone.
    const bool narrow = role_ == Role::epilogue || (shares_columns && rows_ > 4);
    tile_columns_ = std::min(columns_, narrow ? narrow_columns : points);
    tile_rows_ = std::max<int64_t>((shares_columns ? crossed_tile : points) / tile_columns_, 1);
    // A row's last tile prefetches the next row's first, so it should be about as long.
    if (role_ == Role::alone && tile_columns_ < columns_)
      tile_columns_ =
          round_up(divide_up(columns_, divide_up(columns_, tile_columns_)), crossed_side);
  }
  // Whole vectors, so that loads can leave the values where they are.
  if (tile_rows_ > widest_lanes && tile_rows_ < rows_) tile_rows_ -= tile_rows_ % widest_lanes;
  tile_rows_ = std::min({tile_rows_, rows_, most_tile_rows});
}

void* Interpreter::totals_of(const Step& step, u8* totals) const {
  return totals + step.item * row_capacity_ * int64_t{sizeof(double)};
}

void Interpreter::run(const Frame& frame, Range rows, Range columns) const {
  Execution execution(*this, frame, rows, columns);
  for (int64_t done = 0; done < rows.count; done += tile_rows_) {
    const Range piece{rows.first + done, std::min(tile_rows_, rows.count - done)};
    if (!needs_sweeps()) {
      execution.sweep(steps_.whole, piece, columns, true);
      continue;
    }
    const bool stays_cached = piece.count * columns.count <= cached_points;
    for (const Sweep& sweep : steps_.sweeps)
      execution.sweep(sweep, piece, columns, !stays_cached || &sweep == steps_.sweeps.data());
    execution.sweep(steps_.per_row, piece, {0, 1}, false);
  }
}

void Interpreter::run_sweep(const Frame& frame, int sweep, Range rows, Range columns,
                            u8* totals) const {
  Execution(*this, frame, rows, columns, totals).sweep(steps_.sweeps[sweep], rows, columns, true);
}

void Interpreter::finish_rows(const Frame& frame, Range rows, u8* totals) const {
  Execution(*this, frame, rows, {}, totals).sweep(steps_.per_row, rows, {0, 1}, false);
}

void Interpreter::merge_totals(int sweep, int64_t rows, u8* totals, int64_t count) const {
  for (const Step& step : steps_.sweeps[sweep]) {
    if (step.action != Action::fold) continue;
    const auto part = [&](int64_t i) { return totals_of(step, totals + i * totals_bytes_); };
    const auto merge = target_.reductions.merge(step.instruction->op, step.integers);
    for (int64_t i = 1; i < count; ++i) merge({part(i)}, rows, 1, part(0));
    for (int64_t i = 1; i < count; ++i) std::memcpy(part(i), part(0), rows * sizeof(double));
  }
}

}  // namespace tenon::cpu
