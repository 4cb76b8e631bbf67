#include "plugins/sdk/twins.h"

#include <gtest/gtest.h>

namespace tenon::sdk {
namespace {

class Twins : public testing::Test {
 protected:
  Twins() { schedule.storages.assign(6, {.shape = {4, 8}}); }

  // Adds a group that stores left * right + number, and gives what it repeats.
  Twin add(StorageId left, StorageId right, StorageId result, double number = 0) {
    using Kind = Instruction::Kind;
    const Layout layout = Layout::contiguous({4, 8});
    schedule.groups.push_back(
        {Program{{4, 8},
                 1,
                 {{.kind = Kind::load, .storage = left, .layout = layout},
                  {.kind = Kind::load, .storage = right, .layout = layout},
                  {.kind = Kind::apply, .op = TN_OP_MUL, .args = {0, 1, no_register}},
                  {.kind = Kind::number, .numbers = {number}},
                  {.kind = Kind::apply, .op = TN_OP_ADD, .args = {2, 3, no_register}},
                  {.kind = Kind::store,
                   .args = {no_register, 4, no_register},
                   .storage = result,
                   .layout = layout}}}});
    return find_twins(schedule).back();
  }

  Schedule schedule;
};

TEST_F(Twins, TheSameWorkOnOtherMemoryRepeats) {
  add(0, 1, 2);
  const Twin twin = add(2, 1, 3);
  EXPECT_EQ(twin.original, 0U);
  EXPECT_EQ(twin.in_place_of(0), 2);
  EXPECT_EQ(twin.in_place_of(1), 1);
  EXPECT_EQ(twin.in_place_of(2), 3);
  EXPECT_EQ(twin.in_place_of(5), 5);
}

TEST_F(Twins, AnotherNumberOrPatternOfStoragesDoesNot) {
  add(0, 1, 2);
  EXPECT_EQ(add(0, 1, 2, -0.0).original, 1U);
  EXPECT_EQ(add(0, 0, 2).original, 2U);
  EXPECT_EQ(add(3, 3, 4).original, 2U);
}

TEST_F(Twins, StoragesOfAnotherRoleOrTypeDoNot) {
  schedule.storages[3].role = Storage::Role::input;
  schedule.storages[4].type = TN_F16;
  add(0, 1, 2);
  EXPECT_EQ(add(3, 1, 2).original, 1U);
  EXPECT_EQ(add(0, 1, 4).original, 2U);
}

}  // namespace
}  // namespace tenon::sdk
