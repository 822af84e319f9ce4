#include "model/error.h"

#include <string>

#include <gtest/gtest.h>

namespace zipper {
namespace {

TEST(ErrorTest, ReasonDeterminesCode) {
  const absl::Status error = MakeError(Reason::kMassDelete, "closes ", 11, " keys");
  EXPECT_TRUE(absl::IsFailedPrecondition(error));
  EXPECT_EQ(error.message(), "closes 11 keys");
  EXPECT_EQ(ReasonOf(error), "MASS_DELETE");
  EXPECT_FALSE(HasReason(error, Reason::kPruned));
  EXPECT_EQ(ReasonOf(absl::InternalError("no reason")), "");
}

TEST(ErrorTest, ContextPreservesReasonAndDetails) {
  absl::Status error = MakeError(Reason::kConflictingRows, "duplicate key");
  error = WithDetail(error, kFieldDetail, "order_column");
  error = WithDetail(error, kConflictDetail, "overlap");
  error = AddErrorContext("users.csv:41", error);
  EXPECT_EQ(error.message(), "users.csv:41: duplicate key");
  EXPECT_TRUE(HasReason(error, Reason::kConflictingRows));
  EXPECT_EQ(GetDetail(error, kFieldDetail), "order_column");
  EXPECT_EQ(GetDetail(error, kOptionDetail), std::nullopt);
  EXPECT_EQ(GetDetails(error), (std::vector<std::pair<std::string, std::string>>{
                                   {"conflict", "overlap"}, {"field", "order_column"}}));
}

TEST(ErrorTest, OkStatusIsUnchanged) {
  const absl::Status ok = absl::OkStatus();
  EXPECT_EQ(AddErrorContext("context", ok), ok);
  EXPECT_EQ(ReplaceErrorMessage(ok, "message"), ok);
  EXPECT_EQ(WithDetail(ok, kFieldDetail, "date"), ok);
}

TEST(ErrorTest, PrintableTextEscapesControlCharactersAndInvalidUtf8) {
  EXPECT_EQ(ToPrintable("北京"), "北京");
  EXPECT_EQ(ToPrintable("\x1B[m\n"), R"(\x1b[m\n)");
  EXPECT_EQ(ToPrintable("\xFF"), R"(\xff)");
  EXPECT_EQ(ToPrintable("\xC2\x9B"), R"(\xc2\x9b)");
}

TEST(ErrorTest, PrintableTextIsTruncatedAtCharacterBoundary) {
  EXPECT_EQ(ToPrintable(std::string(80, 'x')), std::string(80, 'x'));
  EXPECT_EQ(ToPrintable(std::string(79, 'x') + "京"), std::string(79, 'x') + "...");
}

}  // namespace
}  // namespace zipper
