#include "plugins/sdk/layout.h"

#include <gtest/gtest.h>

#include "common/error.h"

namespace tenon::sdk {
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

TEST(Layouts, ReshapeWithoutACopyWhereStridesAllow) {
  const Size n = Size::symbol(0);
  const Layout columns_of_wider{{24, 1}, 8};
  EXPECT_EQ(reshaped({n, 8}, columns_of_wider, {n, 2, 4}), (Layout{{24, 4, 1}, 8}));
  EXPECT_EQ(reshaped({n, 8}, columns_of_wider, {n * 8}), std::nullopt);
  EXPECT_EQ(reshaped({2, 3}, Layout::contiguous({2, 3}), {3, 2}), Layout::contiguous({3, 2}));
  EXPECT_EQ(reshaped({2, 3}, Layout{{1, 2}, 0}, {3, 2}), std::nullopt);
}

}  // namespace
}  // namespace tenon::sdk
