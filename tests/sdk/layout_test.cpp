#include "plugins/sdk/layout.h"

#include <gtest/gtest.h>

namespace tenon::sdk {
namespace {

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
