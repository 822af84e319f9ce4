// Tests of SplitKeys and of ScanRequest.position, with which several scans read one table.
#include <algorithm>
#include <filesystem>
#include <format>
#include <functional>

#include "tests/server/helpers.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace zipper::test {
namespace {

class SplitKeysTest : public testing::Test {
 protected:
  // Returns the number of versions in each range. `extra_members` must select `selection`.
  std::vector<size_t> CountRangeVersions(const std::string& table, int max_ranges,
                                         const std::string& extra_members = "",
                                         Selection selection = {}) {
    const RawReply reply = CallJson(
        server_.address(), "SplitKeys",
        std::format(R"({{"table":"{}","max_ranges":{}{}}})", table, max_ranges, extra_members));
    EXPECT_EQ(reply.status, absl::OkStatus());
    const size_t key_size = client_->Describe(table).value().schema.key.size();
    std::vector<size_t> counts;
    for (bool is_last = false; !is_last;) {
      const std::string path = std::format("boundaries.{}", counts.size());
      is_last = GetJsonValue(reply.json, path).empty();
      ScanSpec spec{.selection = selection};
      if (!is_last) {
        selection.key_from.clear();
        for (size_t i = 0; i < key_size; ++i) {
          selection.key_from.push_back(
              GetJsonValue(reply.json, std::format("{}.values.{}", path, i)));
        }
        spec.selection.key_to = selection.key_from;
      }
      size_t& count = counts.emplace_back();
      const auto count_versions = [&](VersionBlock& block) {
        count += block.size();
        return absl::OkStatus();
      };
      EXPECT_EQ(client_->Scan(table, spec, count_versions), absl::OkStatus());
    }
    return counts;
  }

  TestServer server_{{"--page-versions", "1"}};
  const std::unique_ptr<Client> client_ = server_.Connect();
};

TEST_F(SplitKeysTest, BoundariesAreExactForEveryKeyType) {
  const std::vector<std::pair<Type, std::vector<std::string>>> values_by_type = {
      {Type::kString, {"", std::string(1, '\0'), "\x01", "a", "a b", "\xF0\x9F\x98\x80"}},
      {Type::kInt, {"-9223372036854775808", "-1", "0", "9007199254740993", "9223372036854775807"}},
      {Type::kDecimal, {"-10.5", "0", "0.10000000000000000001", "0.10000000000000000002", "1e50"}},
      {Type::kDouble, {"-Infinity", "0", "5e-324", "0.30000000000000004", "Infinity", "NaN"}},
      {Type::kBool, {"false", "true"}},
      {Type::kDate, {"0001-01-01", "1969-12-31", "9999-12-31"}},
      // Two of them are the same local time.
      {Type::kTimestamp,
       {"0001-01-01T00:00:00", "2021-11-07T05:30:00Z", "2021-11-07T06:30:00Z",
        "9999-12-31T23:59:59.999999"}}};
  for (const auto& [type, values] : values_by_type) {
    const std::string table(GetTypeName(type));
    SCOPED_TRACE(table);
    ASSERT_TRUE(client_
                    ->Create(table, {.columns = {{"a", type}, {"b", type}},
                                     .key = {"a", "b"},
                                     .time_zone = "America/New_York"})
                    .ok());
    RowBlock block{.values = Block(2)};
    for (const std::string& first : values) {
      for (const std::string& second : values) {
        block.values[0].Append(Value::Text(first));
        block.values[1].Append(Value::Text(second));
        ++block.rows;
      }
    }
    const auto load =
        client_->BeginLoad(table, {.columns = {"a", "b"}, .date = "2021-01-01"}).value();
    ASSERT_TRUE(load->Add(block).ok() && load->Finish().ok() && client_->Compact(table).ok());
    EXPECT_EQ(CountRangeVersions(table, 1000), std::vector<size_t>(block.rows, 1));
  }
}

TEST_F(SplitKeysTest, RangesAreEvenAndCoverSelectionOnce) {
  using testing::AllOf, testing::Each, testing::ElementsAre, testing::Gt, testing::Lt;
  const auto get_sum = [](const std::vector<size_t>& counts) {
    return std::ranges::fold_left(counts, size_t{0}, std::plus());
  };
  server_.flags().clear();
  server_.Restart();
  ASSERT_TRUE(WaitUntil([&] { return CreateTable(*client_).ok(); }));
  EXPECT_THAT(CountRangeVersions("t", 4), ElementsAre(0));
  ASSERT_TRUE(LoadRandomRows(*client_, 40'000, 20).ok() && client_->Compact("t").ok());
  const std::vector<size_t> counts = CountRangeVersions("t", 4);
  EXPECT_THAT(counts, AllOf(testing::SizeIs(4), Each(AllOf(Gt(8000), Lt(12'000)))));
  EXPECT_EQ(get_sum(counts), 40'000);
  EXPECT_THAT(CountRangeVersions("t", 4, R"(,"min_range_bytes":1000000000)"), ElementsAre(40'000));

  const std::string members = R"(,"selection":{"key_from":["4"],"key_to":["c"]})";
  const Selection selection{.key_from = {"4"}, .key_to = {"c"}};
  const std::vector<size_t> selected_counts = CountRangeVersions("t", 2, members, selection);
  EXPECT_THAT(selected_counts, ElementsAre(Gt(8000), Gt(8000)));
  EXPECT_THAT(CountRangeVersions("t", 1, members, selection),
              ElementsAre(get_sum(selected_counts)));

  // These versions are in a memtable, whose size estimates are random and coarse.
  ASSERT_TRUE(LoadRandomRows(*client_, 60'000, 21, "2021-01-02").ok());
  const std::vector<size_t> overlay_counts = CountRangeVersions("t", 8);
  EXPECT_THAT(overlay_counts, AllOf(testing::SizeIs(AllOf(Gt(1), Lt(9))), Each(Gt(0))));
  EXPECT_EQ(get_sum(overlay_counts), 100'000);

  for (const char* request : {R"({"table":"t"})", R"({"table":"t","max_ranges":1001})"}) {
    EXPECT_EQ(CallJson(server_.address(), "SplitKeys", request).trailers["zipper-reason"],
              "BAD_REQUEST");
  }
}

class ScanPositionTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(CreateTable(*client_).ok());
    ASSERT_TRUE(LoadRandomRows(*client_, 2, 1).ok());
    ASSERT_TRUE(LoadRandomRows(*client_, 3, 2, "2021-02-01").ok());
  }

  // Returns the scan's surrogate keys, or the reason for its error.
  std::string ScanAt(const TableInfo& info, const std::string& extra_members = "") {
    RawReply reply = CallJson(
        server_.address(), "Scan",
        std::format(
            R"({{"table":"t","position":{{"commit":{},"table_id":"{}","restore_id":"{}"}}{}}})",
            info.commit, info.table_id, info.restore_id, extra_members));
    return reply.status.ok() ? GetJsonValue(reply.json, "block.surrogateKeys")
                             : reply.trailers["zipper-reason"];
  }

  TestServer server_;
  const std::unique_ptr<Client> client_ = server_.Connect();
};

TEST_F(ScanPositionTest, IgnoresLaterLoadsAndUndos) {
  TableInfo info = client_->Describe("t").value();
  const std::string surrogate_keys = ScanAt(info);
  EXPECT_EQ(surrogate_keys, R"(["1","3","4","2","5"])");
  ASSERT_TRUE(LoadRandomRows(*client_, 9, 3, "2021-01-15").ok());
  ASSERT_TRUE(client_->Undo("t", {.loads = {LoadNumber{1}}}).ok());
  EXPECT_EQ(ScanAt(info), surrogate_keys);
  EXPECT_EQ(ScanAt(info, R"(,"system_time":{"load":1})"), R"(["1","2"])");
  EXPECT_EQ(ScanAt(info, R"(,"system_time":{"known_at":"2999-01-01"})"), surrogate_keys);
  info.commit = 99;
  EXPECT_EQ(ScanAt(info), "UNAVAILABLE");
  info.commit = 0;
  EXPECT_EQ(ScanAt(info), "BAD_REQUEST");
}

TEST_F(ScanPositionTest, FailsAfterAnyChangeToEarlierCommits) {
  const std::vector<std::function<bool()>> changes = {
      [&] { return client_->Prune("t", {.before = "2021-03-01", .archive = true}).ok(); },
      [&] { return client_->Unarchive("t").ok(); },
      [&] { return client_->Erase("t", {"0"}).ok(); },
      [&] { return client_->Alter("t", {.add = {{"w"}}}).ok(); },
      [&] {
        if (!client_->Backup().ok() || server_.Stop() != 0) return false;
        std::filesystem::remove_all(server_.data_dir());
        const ProcessResult result =
            RunProgram({GetZipperdPath(), "restore", "--backup-dir", server_.backup_dir(),
                        "--data-dir", server_.data_dir()});
        server_.Start();
        return result.exit_code == 0;
      },
      [&] {
        const auto client = server_.Connect();
        return client->Clone("t", {.new_name = "u"}).ok() && client->Drop("t").ok() &&
               client->Rename("u", {.new_name = "t"}).ok();
      }};
  for (const auto& change_table : changes) {
    const TableInfo info = server_.Connect()->Describe("t").value();
    EXPECT_THAT(ScanAt(info), testing::StartsWith("["));
    ASSERT_TRUE(change_table());
    EXPECT_EQ(ScanAt(info), "CONCURRENT_CHANGE");
  }
}

}  // namespace
}  // namespace zipper::test
