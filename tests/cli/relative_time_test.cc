// "yesterday", "today" and "now" in flags.
#include "absl/time/clock.h"
#include "client/formats/text/time_argument.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::HasSubstr;

TEST(RelativeTimeTest, ResolvesInCalendarZoneAcrossDst) {
  const absl::TimeZone zone = FindTimeZone("America/New_York").value();
  const auto resolve = [&](const char* text, Grain grain, absl::CivilSecond local_time) {
    const absl::Time now = absl::FromCivil(local_time, zone);
    return FormatMoment(formats::ParseTimeArgument("--date", text, {grain, zone}, now).value(),
                        zone);
  };
  // 2021-03-14 had 23 hours, and late on 03-15 it is already 03-16 in UTC.
  EXPECT_EQ(resolve("yesterday", Grain::kDay, absl::CivilSecond(2021, 3, 15, 0, 10)), "2021-03-14");
  const absl::CivilSecond evening(2021, 3, 15, 23, 50);
  EXPECT_EQ(resolve("Yesterday", Grain::kTimestamp, evening), "2021-03-14");
  EXPECT_EQ(resolve("today", Grain::kTimestamp, evening), "2021-03-15");
  EXPECT_EQ(resolve("now", Grain::kDay, evening), "2021-03-15");
  EXPECT_EQ(resolve("now", Grain::kTimestamp, evening), "2021-03-15T23:50:00-04:00");
}

using RelativeTimeCliTest = CliTest;

TEST_F(RelativeTimeCliTest, EveryDateFlagAcceptsYesterday) {
  // Takes a zone that is far from midnight, so that the date cannot change during the test.
  const int utc_hour = absl::ToCivilHour(absl::Now(), absl::UTCTimeZone()).hour();
  const std::string zone = utc_hour >= 8 && utc_hour < 12 ? "Etc/GMT-2" : "Etc/GMT-14";
  const absl::CivilDay today = absl::ToCivilDay(absl::Now(), FindTimeZone(zone).value());
  const std::string day = absl::FormatCivilTime(today - 1);
  RunCliOk("create t --key id --columns id,v,due:date --time-zone " + zone);
  RunCliOk("apply t - --date yesterday", "id,v,due\n1,yesterday," + day + "\n");
  RunCliOk("apply t - --date today", "id,v,due\n1,b,\n");
  for (const char* command :
       {"get t 1 --as-of yesterday", "history t 1 --to yesterday", "export t --as-of yesterday",
        "export t --from yesterday --to yesterday", "export t --where due=yesterday",
        "export t --where due<today", "export t --where v=yesterday"}) {
    EXPECT_EQ(RunCliWithoutHeader(std::string(command) + " --columns v,start_date"),
              "yesterday," + day + "\n")
        << command;
  }
  EXPECT_EQ(RunCliWithoutHeader("count t --daily yesterday"), day + ",1,1,0,0\n");
  EXPECT_THAT(RunCliOk("changes t --from yesterday --to yesterday"), HasSubstr("inserted," + day));
  EXPECT_THAT(RunCliOk("join t - --on id --as-of yesterday --columns v", "id\n1\n"),
              HasSubstr("yesterday"));
  EXPECT_THAT(RunCli("apply t - --date today", "id,v,due\n1,b,yesterday\n").err,
              HasSubstr("\"yesterday\""));
  RunCliOk("prune t --before yesterday --yes");
  EXPECT_THAT(RunCli("export t").err, HasSubstr("complete only from " + day));
}

}  // namespace
}  // namespace zipper::test
