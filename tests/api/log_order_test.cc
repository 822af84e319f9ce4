// Tests the log positions and order columns of ApplyDelta.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/api/api_fixture.h"

namespace zipper::test {
namespace {

class LogOrderApiTest : public ApiTest {
 protected:
  void CreateCityTable() { CreateTable({.columns = {{"k", Type::kInt}, {"city"}}, .key = {"k"}}); }

  absl::Status ApplyEvent(const std::string& members, const std::string& options = "") {
    return CallMethod("ApplyDelta",
                      absl::StrCat(options, R"("time_column":"at","order_columns":["file","offset"],
                          "log_column":"server","snapshot_row_column":"read","upserts":[{"k":1,)",
                                   members, "}]"))
        .status;
  }
  std::string GetCurrentVersion() {
    const std::string json = CallMethod("GetAsOf", R"("key":[1])").json;
    return absl::StrCat(GetJsonValue(json, "version.row.city"), " ",
                        GetJsonValue(json, "version.start"));
  }
};

TEST_F(LogOrderApiTest, PositionDecidesWithinOneLog) {
  CreateCityTable();
  for (
      const char* members : {
          R"("city":"Nice","at":"2021-01-01T23:59:58","server":1,"file":8,"offset":4)",
          R"("city":"Lyon","at":"2021-01-02T00:00:01","server":1,"file":7,"offset":950,"read":true)",
      }) {
    EXPECT_EQ(ApplyEvent(members), absl::OkStatus());
  }
  EXPECT_EQ(GetCurrentVersion(), "Nice 2021-01-02");
  EXPECT_EQ(ApplyEvent(R"("city":"Metz","at":"2021-01-03","server":2,"file":1,"offset":4)"),
            absl::OkStatus());
  EXPECT_EQ(GetCurrentVersion(), "Metz 2021-01-03");
}

TEST_F(LogOrderApiTest, RejectsInvalidEvents) {
  CreateCityTable();
  const std::string members = R"("city":"Nice","at":"2021-01-01","file":8,"offset":4)";
  const auto expect_error = [](const absl::Status& status, const char* part) {
    EXPECT_TRUE(absl::StrContains(status.message(), part)) << status;
  };
  expect_error(ApplyEvent(members), R"("server" is missing)");
  expect_error(ApplyEvent(members + R"(,"server":1,"read":"yes")"), "must be true or false");
  expect_error(ApplyEvent(members + R"(,"server":1)", R"("snapshot":true,)"),
               "cannot be a snapshot");
}

}  // namespace
}  // namespace zipper::test
