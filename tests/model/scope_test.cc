#include "model/scope.h"

#include "gtest/gtest.h"

namespace zipper {
namespace {

Schema MakeCompositeKeySchema() { return {.key = {"region", "shop", "id"}}; }

TEST(ScopeTest, SortsLeadingColumnsInKeyOrder) {
  const std::vector<NamedValue> scope =
      SortScopeByKey(MakeCompositeKeySchema(), {{"shop", "7"}, {"region", "east"}})
          .value_or(std::vector<NamedValue>());
  ASSERT_EQ(scope.size(), 2);
  EXPECT_EQ(scope[0].value, "east");
  EXPECT_EQ(scope[1].value, "7");
}

TEST(ScopeTest, RejectsAnythingButLeadingColumns) {
  const Schema schema = MakeCompositeKeySchema();
  EXPECT_TRUE(SortScopeByKey(schema, {}));
  EXPECT_FALSE(SortScopeByKey(schema, {{"shop", "7"}}));
  EXPECT_FALSE(SortScopeByKey(schema, {{"region", "east"}, {"region", "west"}}));
  EXPECT_FALSE(
      SortScopeByKey(schema, {{"region", "east"}, {"shop", "7"}, {"id", "1"}, {"x", "2"}}));
}

}  // namespace
}  // namespace zipper
