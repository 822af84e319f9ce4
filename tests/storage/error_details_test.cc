// Errors name request fields and attach them as details; only the CLI knows its flags.
#include <gmock/gmock.h>

#include "model/error.h"
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

using testing::HasSubstr;
using testing::Not;

class ErrorDetailsTest : public UsersTableTest {
 protected:
  // An empty `start` or `end` is NULL.
  struct InputRow {
    std::string id;
    std::string name;
    std::string start = {};
    std::string end = {};
  };

  absl::Status TryLoad(LoadSpec spec, const std::vector<InputRow>& rows) {
    const auto to_value = [](const std::string& text) {
      return text.empty() ? Value::Null() : Value::Text(text);
    };
    spec.columns = {"id", "name"};
    RowBlock block{.rows = rows.size(), .values = Block(2)};
    for (const InputRow& row : rows) {
      block.values[0].Append(to_value(row.id));
      block.values[1].Append(to_value(row.name));
      block.times.Append(to_value(row.start));
      block.ends.Append(to_value(row.end));
    }
    ZIPPER_ASSIGN_OR_RETURN(const std::unique_ptr<Load> load, store_->BeginLoad(kUsers, spec));
    ZIPPER_RETURN_IF_ERROR(load->Add(std::move(block)));
    return load->Finish(rows.size()).status();
  }

  static void ExpectFieldError(const absl::Status& status, const char* reason, const char* fields) {
    EXPECT_EQ(ReasonOf(status), reason) << status;
    EXPECT_EQ(GetDetail(status, kFieldDetail), fields) << status;
    EXPECT_THAT(std::string(status.message()), Not(HasSubstr("--")));
  }
};

TEST_F(ErrorDetailsTest, NamesFieldThatRemediesError) {
  ASSERT_EQ(TryLoad({.date = "2021-01-01", .load_id = "a"}, {{"ann", "A"}}), absl::OkStatus());
  ExpectFieldError(TryLoad({.date = "2021-01-01", .load_id = "a"}, {{"ann", "B"}}),
                   "LOAD_ID_REUSED", "replace");
  ExpectFieldError(TryLoad({.date = "9000-01-01"}, {}), "FUTURE_TIME", "allow_future");
  ExpectFieldError(TryLoad({.snapshot = true}, {}), "BAD_REQUEST", "date");
  ExpectFieldError(TryLoad({.date = "2021-01-02", .snapshot = true}, {}), "MASS_DELETE",
                   "allow_mass_delete");
}

TEST_F(ErrorDetailsTest, CombinesFieldsOfAllInvalidRows) {
  ExpectFieldError(TryLoad({}, {{"ann", "A"}, {"bob", "B", "9000-01-01"}, {"cyd", "C"}}), "BAD_ROW",
                   "date,time_column,allow_future");
}

TEST_F(ErrorDetailsTest, ReportsOverlapAfterAnotherConflict) {
  const absl::Status status = TryLoad({}, {{"ann", "A", "2021-01-01"},
                                           {"ann", "B", "2021-01-01"},
                                           {"bob", "A", "2021-01-01", "2021-01-05"},
                                           {"bob", "B", "2021-01-05"}});
  ExpectFieldError(status, "CONFLICTING_ROWS", "order_column,file_order,ends");
  EXPECT_EQ(GetDetail(status, kConflictDetail), "overlap");
}

TEST_F(ErrorDetailsTest, NamesMissingStoreOption) {
  options_.archive_dir.clear();
  ReopenStore();
  const absl::Status status =
      store_->Prune(kUsers, {.before = "2021-01-01", .archive = true}).status();
  EXPECT_EQ(GetDetail(status, kOptionDetail), "archive_dir") << status;
}

}  // namespace
}  // namespace zipper::storage
