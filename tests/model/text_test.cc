// Tests UTF-8 truncation and secret files.
#include "model/secret_file.h"
#include "model/utf8.h"
#include "tests/support/temp_dir.h"

#include <gtest/gtest.h>

namespace zipper {
namespace {

TEST(Utf8Test, TruncatesAtCharacterBoundary) {
  constexpr std::string_view kText = "北京";  // Three bytes each.
  EXPECT_EQ(GetUtf8Prefix(kText, 6), kText);
  EXPECT_EQ(GetUtf8Prefix(kText, 5), "北");
  EXPECT_EQ(GetUtf8Prefix(kText, 3), "北");
  EXPECT_EQ(GetUtf8Prefix(kText, 2), "");
  EXPECT_EQ(GetUtf8Suffix(kText, 6), kText);
  EXPECT_EQ(GetUtf8Suffix(kText, 5), "京");
  EXPECT_EQ(GetUtf8Suffix(kText, 3), "京");
  EXPECT_EQ(GetUtf8Suffix(kText, 2), "");
}

TEST(SecretFileTest, ReturnsFirstLineWithoutLineEnding) {
  const test::TempDir directory;
  for (const char* contents : {" secret ", " secret \n", " secret \r\nsecond line\n"}) {
    EXPECT_EQ(ReadSecretFile(directory.WriteFile("secret", contents)), " secret ");
  }
  EXPECT_EQ(ReadSecretFile(directory.WriteFile("secret", "\n")), "");
}

TEST(SecretFileTest, ReturnsNulloptForMissingEmptyOrUnreadableFile) {
  const test::TempDir directory;
  EXPECT_EQ(ReadSecretFile(directory / "missing"), std::nullopt);
  EXPECT_EQ(ReadSecretFile(directory.WriteFile("empty", "")), std::nullopt);
  EXPECT_EQ(ReadSecretFile(directory.path()), std::nullopt);
}

}  // namespace
}  // namespace zipper
