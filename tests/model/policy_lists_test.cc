#include "model/policy_lists.h"

#include "gtest/gtest.h"

namespace zipper {
namespace {

TEST(PolicyListsTest, UnlistedColumnIsTracked) {
  const PolicyLists lists{.overwrite = {"Seen"}, .fixed = {"born"}};
  EXPECT_EQ(lists.GetPolicy("seen"), Policy::kOverwrite);
  EXPECT_EQ(lists.GetPolicy("born"), Policy::kFixed);
  EXPECT_EQ(lists.GetPolicy("city"), Policy::kTracked);
}

TEST(PolicyListsTest, AllCoversColumnsThatOtherListOmits) {
  const PolicyLists overwrite_all{.overwrite = {"all"}, .fixed = {"born"}};
  EXPECT_EQ(overwrite_all.GetPolicy("born"), Policy::kFixed);
  EXPECT_EQ(overwrite_all.GetPolicy("city"), Policy::kOverwrite);
  const PolicyLists fixed_all{.overwrite = {"seen"}, .fixed = {"all"}};
  EXPECT_EQ(fixed_all.GetPolicy("seen"), Policy::kOverwrite);
  EXPECT_EQ(fixed_all.GetPolicy("city"), Policy::kFixed);
}

}  // namespace
}  // namespace zipper
