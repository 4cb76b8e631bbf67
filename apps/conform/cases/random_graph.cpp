// Random graphs. Each step adds a few ops on values that came before, so that views, reductions
// and products meet in orders that nobody thought of.
#include <algorithm>

#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

// The choices depend on the seed and never on the value of "n", so that the plan and the reference
// get the same graph. While choosing, "n" is this prime, which no other size is a multiple of.
constexpr int64_t nominal_n = 13;
constexpr int64_t most_elements = 20000;

// A value, and its shape when n is nominal_n.
struct Operand {
  tn::Value value;
  Sizes shape;

  int32_t rank() const { return static_cast<int32_t>(shape.size()); }
  bool is_fixed(int32_t axis) const { return shape[axis] % nominal_n != 0; }
};

class RandomGraph {
 public:
  RandomGraph(Sketch& sketch, uint64_t seed) : s_(sketch), random_(std::to_string(seed)) {}

  void build(int steps) {
    Sizes shape(random_.whole(1, 3));
    for (int64_t& size : shape) size = any_size();
    if (!random_.one_in(4)) shape[random_.whole(0, std::ssize(shape) - 1)] = nominal_n;
    pool_.push_back(leaf(shape));
    for (int i = 0; i < steps; ++i) {
      const Operand x = random_.one_in(4) ? random_.pick(pool_) : pool_.back();
      const Operand y = step(x);
      if (product(y.shape) <= most_elements) pool_.push_back(y);
      if (random_.one_in(6)) s_.output(pool_.back().value);
    }
    s_.output(pool_.back().value);
  }

 private:
  int64_t any_size() { return random_.pick(std::array{1, 2, 3, 4, 5, 8, 12, 16, 32, 33}); }
  int32_t any_axis(const Operand& x) {
    return static_cast<int32_t>(random_.whole(0, x.rank() - 1));
  }

  tn::Shape dims(const Sizes& shape) {
    tn::Shape result;
    for (const int64_t size : shape) {
      const bool symbolic = size % nominal_n == 0;
      result.push_back(symbolic ? s_.graph().dim_mul(s_.symbol("n"), size / nominal_n) : size);
    }
    return result;
  }

  Operand leaf(const Sizes& shape) {
    const tn_type type = random_.one_in(6) ? TN_F16 : TN_F32;
    const Layout layout = random_.one_in(4) ? random_.pick(view_layouts) : Layout::plain;
    return {s_.input(layout, type, dims(shape)), shape};
  }

  Operand step(const Operand& x) {
    if (x.rank() == 0) return combine(x, leaf({any_size()}));
    switch (random_.whole(0, 19)) {
      case 0:
      case 1:
      case 2:
        return {activate(x.value), x.shape};
      case 3:
      case 4:
      case 5:
        return combine(x, partner(x));
      case 6:
        return shuffle(x);
      case 7:
        return regroup(x);
      case 8:
        return cut(x);
      case 9:
        return extend(x);
      case 10:
        return reduce(x);
      case 11:
        return {along_axis(x.value, any_axis(x)), x.shape};
      case 12:
        return pick_rows(x);
      case 13:
        return through_state(x);
      case 14:
        return through_cache(x);
      case 15:
        return place_rows(x);
      case 16:
        return attend(x);
      case 17:
        return multiply_twice(x);
      default:
        return multiply(x, any_size());
    }
  }

  // Only continuous functions: a rounding error must not become a different answer.
  tn::Value activate(tn::Value x) {
    switch (random_.whole(0, 8)) {
      case 0:
        return tanh(x);
      case 1:
        return silu(x);
      case 2:
        return leaky_relu(x, 0.3);
      case 3:
        return -x;
      case 4:
        return scale(x, 0.75, 0.25);
      case 5:
        return sin(x);
      case 6:
        return cast(x, x.type() == TN_F32 ? TN_F16 : TN_F32);
      case 7:
        return contiguous(x);
      default:
        return clamp(x, -1, 2);
    }
  }

  // An earlier value that broadcasts to x, or else a new input that does.
  Operand partner(const Operand& x) {
    Operand earlier = random_.pick(pool_);
    const auto fits = [](int64_t size, int64_t target) { return size == target || size == 1; };
    if (earlier.rank() <= x.rank() &&
        std::equal(earlier.shape.rbegin(), earlier.shape.rend(), x.shape.rbegin(), fits)) {
      return earlier;
    }
    Sizes shape(x.shape.begin() + random_.whole(0, x.rank() - 1), x.shape.end());
    if (random_.one_in(3)) shape.back() = 1;
    return leaf(shape);
  }

  Operand combine(const Operand& a, const Operand& b) {
    const Sizes& shape = a.rank() >= b.rank() ? a.shape : b.shape;
    switch (random_.whole(0, 4)) {
      case 0:
        return {a.value + b.value, shape};
      case 1:
        return {b.value - a.value, shape};
      case 2:
        return {a.value * tanh(b.value), shape};
      case 3:
        return {maximum(a.value, b.value), shape};
      default:
        return {where(s_.input(TN_BOOL, dims(b.shape)), a.value, b.value), shape};
    }
  }

  Operand shuffle(Operand x) {
    const int32_t a = any_axis(x);
    const int32_t b = x.rank() - 1;
    std::swap(x.shape[a], x.shape[b]);
    return {transpose(x.value, a, b), x.shape};
  }

  // Splits an axis in two, or joins it to the next.
  Operand regroup(Operand x) {
    const int32_t axis = any_axis(x);
    if (x.shape[axis] % 2 == 0 && x.rank() < 6 && random_.one_in(2)) {
      x.shape[axis] /= 2;
      x.shape.insert(x.shape.begin() + axis + random_.whole(0, 1), 2);
    } else if (axis + 1 < x.rank() && (x.is_fixed(axis) || x.is_fixed(axis + 1))) {
      x.shape[axis] *= x.shape[axis + 1];
      x.shape.erase(x.shape.begin() + axis + 1);
    }
    return {reshape(x.value, dims(x.shape)), x.shape};
  }

  Operand cut(Operand x) {
    const int32_t axis = any_axis(x);
    if (!x.is_fixed(axis)) return {slice(x.value, axis, tn::to_end, tn::to_end, -1), x.shape};
    const int64_t stride = random_.whole(1, 3);
    const int64_t start = random_.whole(0, x.shape[axis] / 2);
    int64_t count = (x.shape[axis] - start + stride - 1) / stride;
    if (count % nominal_n == 0) --count;
    x.shape[axis] = count;
    return {slice(x.value, axis, start, start + count * stride, stride), x.shape};
  }

  Operand extend(Operand x) {
    const int32_t axis = any_axis(x);
    Sizes none(x.rank(), 0);
    if (x.is_fixed(axis) && (x.shape[axis] + 3) % nominal_n != 0 && random_.one_in(2)) {
      Sizes before = none;
      before[axis] = 3;
      x.shape[axis] += 3;
      return {pad(x.value, before, none, 0.5), x.shape};
    }
    Sizes times(x.rank(), 1);
    times[axis] = 2;
    x.shape[axis] *= 2;
    if (random_.one_in(3)) return {repeat(x.value, times), x.shape};
    return {tn::concat({x.value, cast(activate(x.value), x.value.type())}, axis), x.shape};
  }

  Operand reduce(Operand x) {
    const int32_t axis = any_axis(x);
    const bool keep = random_.one_in(2);
    const tn::Value y = (random_.one_in(3) ? tn::max : tn::mean)(x.value, axis, keep);
    x.shape[axis] = 1;
    if (!keep) x.shape.erase(x.shape.begin() + axis);
    return {y, x.shape};
  }

  tn::Value along_axis(tn::Value x, int32_t axis) {
    switch (random_.whole(0, 4)) {
      case 0:
        return softmax(x, axis);
      case 1:
        return rms_norm(x, axis, 0.5);
      case 2:
        return layer_norm(x, axis, 0.5);
      case 3:
        return cumsum(x, axis) * 0.25;
      default:
        return x - mean(x, axis, true) * 0.5;
    }
  }

  Operand pick_rows(Operand x) {
    const int32_t axis = any_axis(x);
    const int64_t size = x.is_fixed(axis) ? x.shape[axis] : s_.number("n");
    x.shape[axis] = any_size();
    return {gather(x.value, s_.input(TN_I32, {x.shape[axis]}, s_.indices(size)), axis), x.shape};
  }

  // Stores x, and mixes the state's versions from before and after.
  Operand through_state(const Operand& x) {
    if (product(x.shape) % nominal_n == 0) return x;
    const tn::Value state = s_.state(TN_F32, x.shape);
    const tn::Value before = state * 0.5;
    return {assign(state, x.value + state) + before, x.shape};
  }

  // Writes x's rows to a state, and reads as many back.
  Operand through_cache(const Operand& x) {
    Sizes shape = x.shape;
    shape[0] = 2 * shape[0] + 1;  // no run has twice the nominal n
    if (product(shape) % nominal_n == 0 || product(shape) > most_elements) return x;
    const tn::Value state = s_.state(random_.one_in(2) ? TN_F16 : TN_F32, shape);
    const tn::Value places = s_.input(TN_I32, {x.value.dim(0)}, distinct(shape[0]));
    const tn::Value cache = write_rows(state, places, x.value);
    return {gather(cache, slice(places, 0, tn::to_end, tn::to_end, -1)), x.shape};
  }

  Operand place_rows(const Operand& x) {
    const int32_t axis = any_axis(x);
    Sizes shape = x.shape;
    shape[axis] = any_size();
    const tn::Value base = s_.input(TN_F32, dims(shape));
    const tn::Value places = s_.input(TN_I32, dims(x.shape), s_.indices(shape[axis]));
    return {scatter(base, places, cast(x.value, TN_F32), axis, random_.one_in(2)), shape};
  }

  // Takes x as [tokens, heads, size], with the first head as everyone's keys and values.
  Operand attend(const Operand& x) {
    if (x.rank() < 2 || !x.is_fixed(x.rank() - 1) || x.shape.back() > 256) return x;
    if (product(x.shape) / x.shape[0] % nominal_n == 0) return x;
    tn::Value q = reshape(x.value, {x.value.dim(0), -1, x.shape.back()});
    if (x.shape.back() % 2 == 0) {
      q = rope(q, s_.graph().arange(TN_I32, q.dim(0)), {.halves = random_.one_in(2)});
    }
    const tn::Value first = narrow(q, 1, 0, 1);
    const tn::Value y = attention(q, tanh(first), first, {.causal = random_.one_in(2)});
    return {reshape(y, dims(x.shape)), x.shape};
  }

  Operand multiply_twice(const Operand& x) {
    const int64_t columns = any_size();
    const Operand first = multiply(x, columns);
    return combine(first, multiply(x, columns));
  }

  Operand multiply(Operand x, int64_t columns) {
    const int64_t depth = x.shape.back();
    const bool fixed = x.is_fixed(x.rank() - 1);
    x.shape.back() = columns;
    if (!fixed || random_.one_in(3)) {
      return {matmul(x.value, s_.input(TN_F32, dims({depth, columns}), weight_data(depth))),
              x.shape};
    }
    const tn_type type = depth % 32 == 0 && random_.one_in(2) ? TN_Q4_0 : TN_F32;
    return {linear(x.value, s_.constant(type, {columns, depth}, weight_data(depth))), x.shape};
  }

  Sketch& s_;
  Random random_;
  std::vector<Operand> pool_;
};

}  // namespace

Scenario random_scenario(uint64_t seed, int steps) {
  return {"random", label({"seed=" + std::to_string(seed), named("steps", steps)}),
          sweep("n", {1, 6, 19}) + Runs{"n=6 unfused"},
          [=](Sketch& sketch) { RandomGraph(sketch, seed).build(steps); }};
}

}  // namespace tenon::conform
