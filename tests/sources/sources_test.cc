// Unit tests of the parts of a sync that need no database.
#include <algorithm>
#include <random>
#include <set>

#include "absl/strings/match.h"
#include "client/sources/key_hash_sets.h"
#include "client/sources/source_url.h"
#include "client/sources/watermark_tracker.h"
#include "gtest/gtest.h"
#include "model/error.h"

namespace zipper::sources {
namespace {

TEST(HashRangeSetTest, RangesPartitionTheHashesEvenWithDuplicates) {
  std::vector<uint64_t> hashes(50, 7);
  hashes.insert(hashes.end(), {0, UINT64_MAX});
  for (uint64_t i = 1; i <= 200; ++i) hashes.push_back(i * 0x9E3779B97F4A7C15);
  HashRangeSet set(16);
  size_t found_count = 0;
  size_t pass_count = 0;
  do {
    ASSERT_LT(++pass_count, 30);
    for (const uint64_t hash : hashes) set.Add(hash);
    set.Seal();
    for (const uint64_t hash : hashes) {
      ASSERT_EQ(set.Contains(hash), set.IsInRange(hash));
      if (set.IsInRange(hash)) ++found_count;
    }
    EXPECT_FALSE(set.Contains(8));
  } while (set.StartNextRange());
  EXPECT_EQ(found_count, hashes.size());
  EXPECT_GT(pass_count, 200 / 16);
}

TEST(SourceUrlTest, ParsesBothEngines) {
  const SourceUrl mysql = ParseSourceUrl("MariaDB://e%40tl@[::1]:3307/my%20shop").value();
  EXPECT_EQ(mysql.engine, Engine::kMySql);
  EXPECT_EQ(mysql.GetParameter("user"), "e@tl");
  EXPECT_EQ(mysql.FormatLocation(), "mysql://::1:3307/my shop");
  EXPECT_EQ(ParseSourceUrl("mysql:///shop?socket=/run/m.sock")->GetParameter("host"),
            "/run/m.sock");
  EXPECT_EQ(ParseSourceUrl("postgres://db:5/shop")->FormatLocation(), "postgresql://db:5/shop");
}

TEST(SourceUrlTest, RemoteHostsDefaultToVerifyFull) {
  const auto get_ssl_mode = [](const char* url) {
    return ParseSourceUrl(url)->GetParameter("sslmode");
  };
  EXPECT_EQ(get_ssl_mode("mysql://db.example/shop"), "verify-full");
  EXPECT_EQ(get_ssl_mode("postgresql://db.example/shop"), "verify-full");
  EXPECT_EQ(get_ssl_mode("postgresql://localhost/shop?hostaddr=192.0.2.1"), "verify-full");
  EXPECT_EQ(get_ssl_mode("postgresql:///shop?host=/run,db.example"), "verify-full");
  EXPECT_EQ(get_ssl_mode("mysql://localhost/shop?sslrootcert=ca.pem"), "verify-full");
  EXPECT_EQ(get_ssl_mode("mysql://db.example/shop?sslmode=disable"), "disable");
  EXPECT_EQ(get_ssl_mode("mysql://127.0.0.1/shop"), "disable");
}

TEST(SourceUrlTest, RejectsPasswordsWithoutEchoingThem) {
  for (const char* url :
       {"mysql://u:secret@h/d", "mysql://u:se/secret@h/d", "postgres://u:a@secret@h/d",
        "postgres://h/d?password=secret", "postgres://h/d?pass%77ord=secret",
        "postgres://h/d?sslpassword=secret", "mysql://h/d?pwd=secret", "u:secret@tcp(h)/d",
        "host=h password=secret", "mysql://u:secret/d", "postgres://u:secret/d"}) {
    const absl::Status status = ParseSourceUrl(url).status();
    EXPECT_FALSE(status.ok()) << url;
    EXPECT_FALSE(absl::StrContains(status.message(), "secret")) << status;
  }
}

TEST(SourceUrlTest, RejectsUnsupportedValues) {
  for (const char* url : {"oracle://h/d", "mysql://h", "mysql://h/d?sslmode=prefer",
                          "mysql://h/d?options=x", "mysql://h:99999/d"}) {
    EXPECT_TRUE(HasReason(ParseSourceUrl(url).status(), Reason::kBadRequest)) << url;
  }
}

TEST(SyncPositionTest, RetryStartsAtOriginalPosition) {
  const SyncPosition start{.plan_fingerprint = 1};
  const SyncPosition end{
      .latest_date = {5}, .plan_fingerprint = 3, .watermark = {7, {{INT64_MIN, 0, 9}, {2, 4, 9}}}};
  const std::string value = EncodePosition(start, end, "monday");
  EXPECT_EQ(DecodePosition(value, "monday").value(), start);
  EXPECT_EQ(DecodePosition(value, "tuesday").value(), end);
  EXPECT_EQ(DecodePosition(value, "").value(), end);
  const SyncPosition with_column{.updated_column_hash = HashName("updated"),
                                 .ignored_column_hashes = {3, UINT64_MAX}};
  EXPECT_EQ(DecodePosition(EncodePosition(start, with_column, "monday", 9), "").value(),
            with_column);
  EXPECT_FALSE(DecodePosition("2" + value.substr(1), "").ok());
  EXPECT_FALSE(DecodePosition(value.substr(0, 30), "").ok());
}

TEST(TimeWatermarkTrackerTest, NeverPassesClockOrDeferredRow) {
  TimeWatermarkTracker tracker({.high_mark = 10}, 100);
  tracker.RecordLoaded(5);
  EXPECT_EQ(tracker.Finish().high_mark, 10);
  tracker.RecordLoaded(50);
  tracker.RecordLoaded(101);
  EXPECT_EQ(tracker.Finish().high_mark, 50);
  tracker.RecordDeferred(30);
  EXPECT_EQ(tracker.Finish().high_mark, 30);
  EXPECT_EQ(TimeWatermarkTracker({.high_mark = 200}, 100).Finish().high_mark, 100);
}

TEST(MinLocalTimeTest, CoversRepeatedHourAtEndOfDst) {
  const absl::TimeZone zone = FindTimeZone("America/New_York").value();
  const auto get_min_local_time = [&](int hour) {
    const absl::CivilSecond utc(2021, 11, 7, hour, 50);
    return GetMinLocalTime(absl::FromCivil(utc, absl::UTCTimeZone()), zone);
  };
  EXPECT_EQ(get_min_local_time(4), absl::CivilSecond(2021, 11, 7, 0, 50));
  EXPECT_EQ(get_min_local_time(5), absl::CivilSecond(2021, 11, 7, 1, 0));
  EXPECT_EQ(get_min_local_time(6), absl::CivilSecond(2021, 11, 7, 1, 50));
}

// Returns true if the query for `watermark` selects the row `id`.
bool SelectsId(const Watermark& watermark, int64_t id) {
  return !watermark.high_mark || id > *watermark.high_mark ||
         std::ranges::any_of(watermark.gaps,
                             [&](const IdGap& gap) { return gap.first <= id && id <= gap.last; });
}

TEST(IdWatermarkTrackerTest, LosesNoRowThatCommitsWithinOverlap) {
  constexpr int64_t kOverlap = 50;
  struct Row {
    int64_t id, commit_time, deferred_until;
  };
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto random_below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
    std::vector<Row> rows;
    std::set<int64_t> loaded_ids;
    Watermark watermark;
    int64_t id = 0;
    for (int64_t now_micros = 0; now_micros < 1000; now_micros += 1 + random_below(40)) {
      for (int64_t count = now_micros < 500 ? random_below(200) : 0; count > 0; --count) {
        id += 1 + random_below(1 + (seed % 3));
        rows.push_back({id, now_micros + (random_below(20) == 0 ? random_below(kOverlap + 1) : 0),
                        random_below(100) == 0 ? now_micros + 300 : 0});
      }
      IdWatermarkTracker tracker(watermark, now_micros, absl::Microseconds(kOverlap));
      for (const Row& row : rows) {
        if (row.commit_time > now_micros || !SelectsId(watermark, row.id)) continue;
        if (row.deferred_until > now_micros) {
          tracker.RecordDeferred(row.id);
        } else {
          tracker.RecordLoaded(row.id);
          loaded_ids.insert(row.id);
        }
      }
      watermark = tracker.Finish();
      ASSERT_LE(watermark.gaps.size(), kMaxGaps);
    }
    EXPECT_EQ(loaded_ids.size(), rows.size()) << "seed " << seed;
    EXPECT_TRUE(watermark.gaps.empty()) << "seed " << seed;
  }
}

TEST(IdWatermarkTrackerTest, RereadsNoRowIfIdsAreDense) {
  IdWatermarkTracker tracker({}, 0, absl::Hours(1));
  for (const int64_t id : {1, 2, 4, 5}) tracker.RecordLoaded(id);
  EXPECT_EQ(tracker.Finish(), (Watermark{5, {{INT64_MIN, 0, 0}, {3, 3, 0}}}));
}

}  // namespace
}  // namespace zipper::sources
