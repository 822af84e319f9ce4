#include "model/time.h"

#include "model/error.h"
#include "model/future_limit.h"
#include "model/pruning.h"

#include <gtest/gtest.h>

namespace zipper {
namespace {

// Parses `text` in the zone `zone_name` and formats it again. Returns the reason on an error.
std::string ReformatMoment(std::string_view text, std::string_view zone_name = "UTC") {
  const absl::TimeZone zone = FindTimeZone(zone_name).value();
  const absl::StatusOr<Moment> moment = ParseMoment(text, zone);
  return moment.ok() ? FormatMoment(*moment, zone) : ReasonOf(moment.status());
}

TEST(TimeTest, RoundTripsCanonicalText) {
  for (const char* text : {"0001-01-01", "2020-02-29", "9999-12-31", "1969-12-31T23:59:59.999999Z",
                           "2021-01-02T15:04:05.12Z"}) {
    EXPECT_EQ(ReformatMoment(text), text);
  }
}

TEST(TimeTest, AppliesOffsetOrTimeZone) {
  EXPECT_EQ(ReformatMoment("2021-01-02 08:00+08:00"), "2021-01-02T00:00:00Z");
  EXPECT_EQ(ReformatMoment("2021-01-02T00:00:00-0530"), "2021-01-02T05:30:00Z");
  EXPECT_EQ(ReformatMoment("2021-01-02 08:00", "Asia/Shanghai"), "2021-01-02T08:00:00+08:00");
}

TEST(TimeTest, AmbiguousLocalTimeIsTheEarlierInstant) {
  EXPECT_EQ(ReformatMoment("2021-11-07 01:30", "America/New_York"), "2021-11-07T01:30:00-04:00");
}

TEST(TimeTest, RejectsInvalidText) {
  for (const char* text :
       {"", "0000-01-01", "2021-02-29", "2021-1-2", "2021-01-02T24:00", "2021-01-02T00:00:00.",
        "2021-01-02T00:00:00.0000001", "2021-01-02T00:00Zx"}) {
    EXPECT_EQ(ReformatMoment(text), "BAD_REQUEST") << text;
  }
}

TEST(TimeTest, RejectsTimeZonesWithoutIanaName) {
  for (const char* name : {"", "localtime", "Asia/../UTC", "Asia/Unknown"}) {
    EXPECT_TRUE(HasReason(FindTimeZone(name).status(), Reason::kBadSchema)) << name;
  }
}

TEST(CalendarTest, TimeZoneDeterminesDay) {
  const Calendar calendar(Grain::kDay, FindTimeZone("Asia/Shanghai").value());
  EXPECT_EQ(calendar.Format(calendar.Parse("2021-01-01T15:59:59Z").value()), "2021-01-01");
  EXPECT_EQ(calendar.Format(calendar.Parse("2021-01-01T16:00:00Z").value()), "2021-01-02");
}

TEST(CalendarTest, DisplayedEndIsInclusiveOnlyAtDayGrain) {
  const Calendar days;
  const Calendar timestamps(Grain::kTimestamp, FindTimeZone("Asia/Shanghai").value());
  EXPECT_EQ(days.ShownEnd({10}), Time{9});
  EXPECT_EQ(timestamps.ShownEnd({10}), Time{10});
  for (const Calendar& calendar : {days, timestamps}) {
    EXPECT_EQ(calendar.FormatEnd(Time::Open()), "9999-12-31");
    for (const Time end : {Time{10}, Time::Open()}) {
      EXPECT_EQ(calendar.EndFromShown(calendar.ShownEnd(end)), end);
    }
  }
}

TEST(CalendarTest, FutureLimitIs48HoursAfterNow) {
  const absl::Time now = absl::UnixEpoch() + absl::Hours(20);
  EXPECT_EQ(GetFutureLimit(Calendar(), now), Time{2});
  EXPECT_EQ(GetFutureLimit({Grain::kDay, FindTimeZone("Asia/Shanghai").value()}, now), Time{3});
  const Calendar timestamps(Grain::kTimestamp, absl::UTCTimeZone());
  EXPECT_EQ(timestamps.Format(GetFutureLimit(timestamps, now)), "1970-01-03T20:00:00Z");
}

TEST(CalendarTest, OnlyRetainedMonthEndsAreReadableBeforePruneCutoff) {
  for (const Grain grain : {Grain::kDay, Grain::kTimestamp}) {
    const Calendar calendar(grain, FindTimeZone("Asia/Shanghai").value());
    const auto parse_time = [&](const char* text) { return calendar.Parse(text).value(); };
    const auto is_readable = [&](const char* text, std::optional<Time> month_ends_from) {
      return IsReadableAfterPrune(calendar, parse_time(text), parse_time("2021-04-15"),
                                  month_ends_from);
    };
    EXPECT_TRUE(IsReadableAfterPrune(calendar, Time{0}, std::nullopt, std::nullopt));
    EXPECT_TRUE(is_readable("2021-04-15", std::nullopt));
    EXPECT_FALSE(is_readable("2021-03-31", std::nullopt));
    const Time month_ends_from = parse_time("2021-02-01");
    EXPECT_TRUE(is_readable("2021-02-28", month_ends_from));
    EXPECT_TRUE(is_readable("2021-02-28 23:59:59.999999", month_ends_from));
    EXPECT_FALSE(is_readable("2021-02-27 23:59:59.999999", month_ends_from));
    EXPECT_FALSE(is_readable("2021-03-01", month_ends_from));
    EXPECT_FALSE(is_readable("2021-01-31", month_ends_from));
  }
}

}  // namespace
}  // namespace zipper
