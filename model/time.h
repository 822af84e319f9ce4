// Business time: representation, parsing and formatting.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace zipper {

inline constexpr int64_t kMicrosPerDay = 86'400'000'000;
inline constexpr int64_t kFirstDay = -719'162;  // 0001-01-01, in days since 1970.
inline constexpr int64_t kLastDay = 2'932'896;  // 9999-12-31, the displayed end of an open version.

// The resolution of a table's times.
enum class Grain { kDay, kTimestamp };

// A business time of one table: days since 1970 at day grain, otherwise microseconds.
struct Time {
  int64_t ticks = 0;

  static constexpr Time Beginning() { return {std::numeric_limits<int64_t>::min()}; }
  // The exclusive end of an open version.
  static constexpr Time Open() { return {std::numeric_limits<int64_t>::max()}; }
  // The time of a read that specifies none: only open versions cover it.
  static constexpr Time Latest() { return {Open().ticks - 1}; }
  friend auto operator<=>(Time, Time) = default;
};

// A time before conversion to a table's grain: a date, or an instant if `exact`.
struct Moment {
  int64_t value = 0;  // Days or microseconds since 1970.
  bool exact = false;
  friend bool operator==(Moment, Moment) = default;
};

// Parses YYYY-MM-DD, optionally followed by "T" or a space, HH:MM[:SS[.ffffff]] and "Z" or an
// offset. A time without an offset is local to `zone`; at a transition, the earlier offset applies.
absl::StatusOr<Moment> ParseMoment(std::string_view text, absl::TimeZone zone);

// Formats `moment` as the text of a request, which ParseMoment parses back to `moment`.
std::string FormatMoment(Moment moment, absl::TimeZone zone);
void AppendMomentText(Moment moment, absl::TimeZone zone, std::string& out);

// Loads a time zone by its IANA name.
absl::StatusOr<absl::TimeZone> FindTimeZone(std::string_view name);

// Convert between civil days and days since 1970.
absl::CivilDay ToCivilDay(int64_t day);
int64_t ToEpochDay(absl::CivilDay day);
void AppendDate(int64_t day, std::string& out);
// Appends an RFC 3339 timestamp with the offset of `zone`. A zero fraction is omitted.
void AppendTimestamp(int64_t micros, absl::TimeZone zone, std::string& out);

// Converts and formats times for a table's grain and time zone. Thread-safe.
class Calendar {
 public:
  Calendar() = default;
  Calendar(Grain grain, absl::TimeZone zone) : grain_(grain), zone_(zone) {}

  Grain grain() const { return grain_; }
  absl::TimeZone zone() const { return zone_; }

  Time ToTime(Moment moment) const {
    return {grain_ == Grain::kDay ? DayOf(moment) : MicrosOf(moment)};
  }
  absl::StatusOr<Time> Parse(std::string_view text) const;
  Moment ToMoment(Time time) const { return {time.ticks, grain_ == Grain::kTimestamp}; }

  int64_t DayOf(Moment moment) const;
  int64_t DayOf(Time time) const { return DayOf(ToMoment(time)); }
  // A date converts to its first instant.
  int64_t MicrosOf(Moment moment) const;
  // The last time in `day`, at which a daily snapshot or count of that day is evaluated.
  Time EndOfDay(int64_t day) const { return {ToTime({day + 1, false}).ticks - 1}; }

  // Convert between an exclusive end and its displayed form, which is inclusive at day grain and
  // 9999-12-31 if open.
  Time ShownEnd(Time end) const;
  Time EndFromShown(Time shown) const;

  void Append(Time time, std::string& out) const;
  std::string Format(Time time) const;
  // Formats the exclusive `end` in its displayed form.
  std::string FormatEnd(Time end) const;

 private:
  Grain grain_ = Grain::kDay;
  absl::TimeZone zone_;
};

}  // namespace zipper
