#include "common/size.h"

#include <gtest/gtest.h>

#include <numeric>

#include "common/error.h"

namespace tenon {
namespace {

TEST(Sizes, DivideOnlyWhereEveryValueWould) {
  const Size n = Size::symbol(0);
  const Size m = Size::symbol(1);
  EXPECT_EQ(((n + 1) * m * 6).divided_by(n * 2 + 2), m * 3);
  EXPECT_EQ((n * 6 + 1).divided_by(2), std::nullopt);
  EXPECT_EQ(n.divided_by(m), std::nullopt);
}

TEST(Sizes, AreBoundedByTheirSymbols) {
  const Size difference = Size::symbol(0) * 4 - Size::symbol(1);
  const std::vector<int64_t> bounds{10, 3};
  EXPECT_EQ(difference.largest(bounds), 39);
  EXPECT_EQ(difference.smallest(bounds), 1);
  EXPECT_THROW(Size(INT64_MAX) * 2, Error);
}

TEST(Sizes, KeepEveryFixedValue) {
  for (int bit = 0; bit < 63; ++bit) {
    const int64_t power = int64_t{1} << bit;
    for (const int64_t value : {power - 1, power, -power, -power - 1, INT64_MAX, INT64_MIN}) {
      const Size size = value;
      EXPECT_TRUE(size.fixed());
      EXPECT_EQ(size.constant(), value);
      EXPECT_EQ(size.at({}), value);
      EXPECT_EQ(size.divided_by(2), value % 2 == 0 ? std::optional<Size>(value / 2) : std::nullopt);
    }
  }
  EXPECT_THROW((void)Size(INT64_MIN).divided_by(-1), Error);
}

// With factors and symbols on both sides of what one word holds.
TEST(Sizes, AreEqualHoweverTheyAreReached) {
  const std::vector<int64_t> values(40000, 3);
  for (const uint32_t index : {0, 32766, 32767, 39999}) {
    const Size n = Size::symbol(index);
    const Size m = Size::symbol(1);
    for (const int64_t factor : {int64_t{-7}, (int64_t{1} << 47) - 1, int64_t{1} << 47}) {
      const Size size = n * factor;
      EXPECT_FALSE(size.fixed());
      EXPECT_EQ(size.at(values), 3 * factor);
      EXPECT_EQ(size + size, n * (2 * factor));
      EXPECT_EQ(size + m + 1 - m - 1, size);
      EXPECT_EQ(size - n * (factor - 1), n);
      EXPECT_EQ((size * m).divided_by(m), size);
      EXPECT_EQ(size.divided_by(n), factor);
      EXPECT_EQ(size.divided_by(factor), n);
      EXPECT_NE(Size::Order()(size, size + 1), Size::Order()(size + 1, size));
      EXPECT_FALSE(Size::Order()(size + 1, 1 + size));
    }
  }
}

TEST(SmallVectors, ChangeAsStdVectorDoesOnBothSidesOfTheirRoom) {
  for (size_t length = 0; length < 10; ++length) {
    for (size_t at = 0; at <= length; ++at) {
      std::vector<int> expected(length);
      std::iota(expected.begin(), expected.end(), 1);
      SmallVector<int, 4> original(expected.begin(), expected.end());
      const auto change = [at](auto& list) {
        list.insert(list.begin() + at, {20, 21});
        list.push_back(list.front());
        list.erase(list.begin() + at);
        list.insert(list.begin() + at, list.back());
        list.resize(list.size() - 2);
        list.resize(list.size() + 1);
      };
      SmallVector<int, 4> copy = original;
      change(copy);
      EXPECT_TRUE(std::ranges::equal(original, expected));
      change(expected);
      original = std::move(copy);
      EXPECT_TRUE(std::ranges::equal(original, expected));
    }
  }
}

}  // namespace
}  // namespace tenon
