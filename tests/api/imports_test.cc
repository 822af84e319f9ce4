// Tests the rules of docs/importing.md that the server applies for every client.
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/api/api_fixture.h"

#include <gmock/gmock.h>

namespace zipper::test {
namespace {

class ImportTest : public ApiTest {
 protected:
  void CreateTableWithGrain(Grain grain) {
    CreateTable({.columns = {{"k"}, {"v"}}, .key = {"k"}, .grain = grain});
  }

  // Each row is "KEY|VALUE|START|END", optionally followed by "|SURROGATE_KEY", and is sent as one
  // block. An empty cell is NULL.
  absl::StatusOr<Receipt> ImportRows(const std::vector<std::string>& rows,
                                     Ends ends = Ends::kUnspecified) {
    ZIPPER_ASSIGN_OR_RETURN(const auto load,
                            client_->BeginLoad(table_, {.columns = {"k", "v"}, .ends = ends}));
    for (const std::string& row : rows) {
      const std::vector<std::string> cells = absl::StrSplit(row, '|');
      RowBlock block{.rows = 1, .values = Block(2)};
      size_t index = 0;
      for (Column* column :
           {&block.values.front(), &block.values.back(), &block.times, &block.ends}) {
        const std::string& cell = cells.at(index++);
        column->Append(cell.empty() ? Value::Null() : Value::Text(cell));
      }
      if (cells.size() > index) block.surrogate_keys.push_back(std::stoll(cells[index]));
      ZIPPER_RETURN_IF_ERROR(load->Add(std::move(block)));
    }
    return load->Finish();
  }

  // Returns each result's value and surrogate key, or its miss.
  std::string LookUpKeys(const std::vector<int64_t>& numbers) {
    std::vector<SurrogateKey> keys;
    keys.reserve(numbers.size());
    for (const int64_t number : numbers) keys.push_back(SurrogateKey{number});
    std::vector<std::string> results;
    const absl::Status status = client_->BySurrogateKey(table_, {}, keys, [&](VersionBlock& block) {
      for (size_t row = 0; row < block.size(); ++row) {
        results.push_back(block.misses[row] != Miss::kNone
                              ? std::string(MissName(block.misses[row]))
                              : absl::StrCat(ToAbsl(block.values[1][row].text),
                                             Number(block.surrogate_keys[row]),
                                             block.merged.at(row) != 0 ? "(merged)" : ""));
      }
      return absl::OkStatus();
    });
    return status.ok() ? absl::StrJoin(results, " ") : status.ToString();
  }

  void UpsertValue(int day, const std::string& value) {
    const TestLoad load{.upserts = {"k|" + value}, .spec = {.date = FormatDay(day)}};
    ASSERT_EQ(ApplyLoad(LoadMethod::kStream, load).status(), absl::OkStatus());
  }
};

TEST_F(ImportTest, InclusiveEndsMeetTheNextStartInAnyRowOrder) {
  CreateTableWithGrain(Grain::kTimestamp);
  const std::vector<std::string> rows = {
      "a|B|2021-01-04 11:30:00.251|infinity",
      "b|A|2021-01-01|2021-01-04 11:29:59.500",  // Minus 1 s.
      "a|A|2021-01-01|2021-01-04 11:30:00.25",   // Minus 1 ms, without the last zero.
      "b|B|2021-01-04 11:30:00.500|2021-01-05 10:00:00"};
  const absl::Status status = ImportRows(rows).status();
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr("row 2: key b ends at"));
  EXPECT_EQ(GetDetail(status, kFieldDetail), "ends");
  EXPECT_EQ(ImportRows(rows, Ends::kInclusive).value().gaps, 0);
  EXPECT_EQ(ScanVersions(),
            "a|A[2021-01-01T00:00:00Z,2021-01-04T11:30:00.251Z) a|B[2021-01-04T11:30:00.251Z,) "
            "b|A[2021-01-01T00:00:00Z,2021-01-04T11:30:00.5Z) "
            "b|B[2021-01-04T11:30:00.5Z,2021-01-05T10:00:00.001Z)");
}

TEST_F(ImportTest, InclusiveEndOfDayEndsAtMidnight) {
  CreateTableWithGrain(Grain::kTimestamp);
  for (const char* end : {"2021-01-04", "2021-01-04 00:00:00", "2021-01-04 23:59:59",
                          "2021-01-04 23:59:59.999", "2021-01-04 23:59:59.999999"}) {
    const std::string closed_row = std::string("a|A|2021-01-01|") + end;
    EXPECT_TRUE(HasReason(ImportRows({closed_row, "a|B|2021-01-05|"}).status(), Reason::kBadRow));
    const Receipt receipt = ImportRows({closed_row}, Ends::kInclusive).value();
    EXPECT_EQ(ScanVersions(), "a|A[2021-01-01T00:00:00Z,2021-01-05T00:00:00Z)") << end;
    ASSERT_TRUE(client_->Undo(table_, {{receipt.load}}).ok());
  }
}

TEST_F(ImportTest, OneShortGapAmongAdjacentVersionsIsKept) {
  CreateTableWithGrain(Grain::kTimestamp);
  const Receipt receipt = ImportRows({"a|A|2021-01-01|2021-01-02 10:00:00",
                                      "a|B|2021-01-02 10:00:01|2021-01-03", "a|C|2021-01-03|"})
                              .value();
  EXPECT_EQ(receipt.gaps, 1);
  EXPECT_EQ(receipt.gap_example,
            "row 1: key a ends at 2021-01-02T10:00:00Z, but its next row (row 2) starts at "
            "2021-01-02T10:00:01Z");
}

TEST_F(ImportTest, InclusiveTimestampsAtDayGrain) {
  CreateTableWithGrain(Grain::kDay);
  const std::vector<std::string> rows = {"a|A|2021-01-01 08:00|2021-01-04 08:59:59.999",
                                         "a|B|2021-01-04 09:00|2021-01-04 15:59:59.999",
                                         "a|C|2021-01-04 16:00|2021-01-06 23:59:59.999",
                                         "a|D|2021-01-07 00:00|9999-99-99"};
  EXPECT_THAT(std::string(ImportRows(rows).status().message()),
              testing::HasSubstr("set `ends` to inclusive"));
  const Receipt receipt = ImportRows(rows, Ends::kInclusive).value();
  EXPECT_EQ(receipt.zero_length, 1);
  EXPECT_EQ(receipt.gaps, 0);
  EXPECT_EQ(ScanVersions(), "a|A[1,4) a|C[4,7) a|D[7,)");
}

TEST_F(ImportTest, VersionThatEndsWithinItsDayClosesAnEarlierImport) {
  CreateTableWithGrain(Grain::kDay);
  const std::string first_row = "a|A|2021-01-01 08:00|2021-01-04 09:00";
  ASSERT_TRUE(ImportRows({first_row, "a|B|2021-01-04 09:00|"}, Ends::kExclusive).ok());
  EXPECT_EQ(ScanVersions(), "a|A[1,4) a|B[4,)");
  ASSERT_TRUE(
      ImportRows({first_row, "a|B|2021-01-04 09:00|2021-01-04 16:00"}, Ends::kExclusive).ok());
  EXPECT_EQ(ScanVersions(), "a|A[1,4)");
}

TEST_F(ImportTest, ZeroLengthRowKeepsAVersionOfAnEarlierLoad) {
  CreateTableWithGrain(Grain::kTimestamp);
  ASSERT_TRUE(ImportRows({"a|C|2021-01-04|"}).ok());
  EXPECT_EQ(
      ImportRows({"a|A|2021-01-01|2021-01-04", "a|B|2021-01-04|2021-01-04"}).value().zero_length,
      1);
  EXPECT_EQ(ScanVersions(),
            "a|A[2021-01-01T00:00:00Z,2021-01-04T00:00:00Z) a|C[2021-01-04T00:00:00Z,)");
  EXPECT_TRUE(HasReason(ImportRows({"a|A|2021-01-04|2021-01-02"}).status(), Reason::kBadRow));
}

TEST_F(ImportTest, SkippedAndMergedRowsKeepTheirSurrogateKeys) {
  CreateTableWithGrain(Grain::kDay);
  const Receipt receipt =
      ImportRows({"||||0", "||||1", "?|Unknown|1900-01-01||-1", "a|A|2021-01-01|2021-01-02|40",
                  "a|X|2021-01-03|2021-01-02|50", "a|A|2021-01-03||41",
                  "b|X|2021-01-03|2021-01-02|60"})
          .value();
  EXPECT_EQ(receipt.unknown_members, 3);
  EXPECT_EQ(receipt.zero_length, 2);
  EXPECT_EQ(ScanVersions(), "a|A[1,)");
  UpsertValue(1, "N");
  EXPECT_EQ(LookUpKeys({40, 41, 50, 60, 61}), "A40 A40(merged) WITHDRAWN WITHDRAWN N61");
}

TEST_F(ImportTest, RowWithoutKeyIsNoUnknownMemberIfItHasData) {
  CreateTableWithGrain(Grain::kDay);
  for (const char* row : {"|A|2021-01-01|", "|A||", "|A|2021-01-01||5", "a|A|2021-01-01||0"}) {
    EXPECT_TRUE(HasReason(ImportRows({row}).status(), Reason::kBadRow)) << row;
  }
}

TEST_F(ImportTest, SurrogateKeysResolveAfterUndoAndLateDataMergeVersions) {
  CreateTable();
  UpsertValue(1, "A");
  UpsertValue(2, "X");
  UpsertValue(3, "A");
  ASSERT_TRUE(client_->Undo(table_, {{LoadNumber{2}}}).ok());
  EXPECT_EQ(LookUpKeys({1, 2, 3}), "A1 WITHDRAWN A1(merged)");
  ASSERT_TRUE(client_->Redo(table_, {{LoadNumber{2}}}).ok());
  EXPECT_EQ(LookUpKeys({1, 2, 3}), "A1 X2 A3");
  UpsertValue(2, "A");
  EXPECT_EQ(LookUpKeys({1, 2, 3}), "A1 WITHDRAWN A1(merged)");
  UpsertValue(3, "Y");
  EXPECT_EQ(LookUpKeys({3}), "WITHDRAWN");
}

TEST_F(ImportTest, ErrorCountsInvalidRowsOfAllBlocksAndKeys) {
  CreateTable();
  std::vector<std::string> invalid_rows;
  std::vector<std::string> overlapping_rows;
  for (int key = 0; key < 25; ++key) {
    invalid_rows.push_back(absl::StrCat(key, "|A|never|"));
    for (int day = 1; day <= 3; ++day) {
      overlapping_rows.push_back(absl::StrCat(key, "|A|", FormatDay(day), "|"));
    }
  }
  EXPECT_EQ(GetDetail(ImportRows(invalid_rows).status(), kRowsDetail), "25");
  EXPECT_EQ(GetDetail(ImportRows(overlapping_rows).status(), kRowsDetail), "50");
}

TEST_F(ImportTest, ApplyDeltaTakesEnds) {
  CreateTable();
  CallMethod("ApplyDelta", R"("ends": "ENDS_EXCLUSIVE", "upserts": [
      {"k": "a", "v": "A", "start_date": "2021-01-01", "end_date": "2021-01-04"},
      {"k": "a", "v": "B", "start_date": "2021-01-04", "end_date": "infinity"}])");
  EXPECT_EQ(ScanVersions(), "a|A[1,4) a|B[4,)");
}

}  // namespace
}  // namespace zipper::test
