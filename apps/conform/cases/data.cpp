#include "apps/conform/cases/data.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "common/types.h"

namespace tenon::conform {
namespace {

template <class Draw>
Data each_by(Draw draw) {
  return [draw](Random& random, int64_t count) {
    Values values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = draw(random, i);
    return values;
  };
}

// Sets the floating-point fields of a block, whatever its format calls them.
template <class F>
void set_factors(uint8_t* block, double scale, double min_scale) {
  auto header = blocks::read_header<F>(block);
  if constexpr (requires { header.exponent; }) {
    header.exponent = static_cast<u8>(128 + std::ilogb(scale));
  } else {
    header.scale = to_f16(static_cast<float>(scale));
  }
  if constexpr (requires { header.min_scale; }) {
    header.min_scale = to_f16(static_cast<float>(min_scale));
  } else if constexpr (requires { header.bias; }) {
    header.bias = to_f16(static_cast<float>(-min_scale));
  }
  blocks::write_header<F>(block, header);
}

using SetFactors = void (*)(uint8_t* block, double scale, double min_scale);

// Every bit is random but for the factors, which give the values a mean of 0 and this magnitude.
Bytes random_blocks(tn_type type, int64_t count, double magnitude, Random& random) {
  const SetFactors set =
      visit_format(type, [](auto format) -> SetFactors { return set_factors<decltype(format)>; });
  const auto step = static_cast<size_t>(type_info(type).block_bytes);
  Bytes bytes(bytes_of(type, count));
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.bits());
  if (bytes.empty()) return bytes;

  const auto sample = [&](double scale, double min_scale) {
    const std::span first(bytes.data(), std::min(bytes.size(), 8 * step));
    for (size_t at = 0; at < first.size(); at += step) set(&first[at], scale, min_scale);
    return decode(type, first);
  };
  const auto sum = [](const Values& values) { return std::reduce(values.begin(), values.end()); };
  const double levels = sum(sample(1, 0));
  const double minimums = levels - sum(sample(1, 1));
  const double balance = minimums == 0 ? 0 : levels / minimums;
  const double scale = magnitude / root_mean_square(sample(1, balance));
  for (size_t at = 0; at < bytes.size(); at += step) {
    const double own = scale * random.uniform(0.5, 1.5) * (random.one_in(4) ? -1 : 1);
    set(&bytes[at], own, own * balance * random.uniform(0.8, 1.2));
  }
  return bytes;
}

}  // namespace

Random::Random(std::string_view seed) {
  for (const char letter : seed) state_ = bits() ^ static_cast<uint8_t>(letter);
}

uint64_t Random::bits() {
  uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(static_cast<int64_t>(bits() >> 11)) * 0x1p-53;
}

double Random::normal() {
  const uint64_t z = bits();
  const auto sum =
      static_cast<int32_t>((z & 0xffff) + (z >> 16 & 0xffff) + (z >> 32 & 0xffff) + (z >> 48));
  return (sum / 65535.0 - 2) * std::sqrt(3.0);
}

int64_t Random::whole(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
}

Data normal(double deviation, double mean) {
  return each_by([=](Random& random, int64_t) { return mean + deviation * random.normal(); });
}

Data uniform(double low, double high) {
  return each_by([=](Random& random, int64_t) { return random.uniform(low, high); });
}

Data whole(int64_t low, int64_t high) {
  return each_by([=](Random& random, int64_t) { return random.whole(low, high); });
}

Data distinct(int64_t below) {
  return [=](Random& random, int64_t count) {
    Values values = counting(0)(random, below);
    for (int64_t i = 0; i < count; ++i) std::swap(values[i], values[random.whole(i, below - 1)]);
    values.resize(count);
    return values;
  };
}

Data counting(int64_t first) {
  return each_by([=](Random&, int64_t i) { return first + i; });
}

Data one_of(Values choices) {
  return each_by([all = std::move(choices)](Random& random, int64_t) { return random.pick(all); });
}

Data exactly(Values values) {
  return each_by([all = std::move(values)](Random&, int64_t i) { return all[i % all.size()]; });
}

Data sprinkled(Data data, Values choices, int64_t period) {
  return
      [base = std::move(data), rare = std::move(choices), period](Random& random, int64_t count) {
        Values values = base(random, count);
        for (double& value : values) {
          if (random.one_in(period)) value = random.pick(rare);
        }
        return values;
      };
}

Data usual_data(tn_type type) {
  switch (type) {
    case TN_I8:
      return whole(-128, 127);
    case TN_U8:
      return whole(0, 255);
    case TN_I32:
      return whole(INT32_MIN, INT32_MAX);
    case TN_I64:
      return whole(-(1 << 26), 1 << 26);
    case TN_BOOL:
      return one_of({0, 0, 0, 1, 2, 255});
    default:
      return normal();
  }
}

Values extreme_values(tn_type type) {
  if (type == TN_BOOL) return {0, 1, 128};
  if (type == TN_I64) return {0, 1, -1, 2, 0x1p31, -0x1p31, 0x1p32, 0x1p40, -0x1p40};
  if (is_integer(type)) {
    return {0, 1, 2, round_to(type, -1), round_to(type, -HUGE_VAL), round_to(type, HUGE_VAL)};
  }
  Values values{NAN};
  for (const double x :
       {0.0,  1e-12, 1e-4,  0.5, 1.0,     1.5,     2.0,       2.5, 3.0,  9.0,     20.0,
        80.0, 104.0, 300.0, 1e4, 65504.0, 65520.0, 8388609.0, 3e9, 1e19, HUGE_VAL}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

Bytes draw_bytes(tn_type type, int64_t count, const Data& data, Random& random) {
  if (!is_quantized(type)) return encode(type, data(random, count));
  return random_blocks(type, count, root_mean_square(data(random, 64)), random);
}

}  // namespace tenon::conform
