#include "model/time.h"

#include <array>
#include <chrono>
#include <optional>

#include "absl/strings/ascii.h"
#include "model/error.h"

namespace zipper {
namespace {

namespace chrono = std::chrono;

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr absl::CivilDay kEpoch(1970, 1, 1);

// A cursor for parsing times. absl::ParseTime is ten times slower, and normalizes 30 February to
// March.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : remaining_(text) {}

  bool done() const { return remaining_.empty(); }
  bool IsAtDigit() const { return !done() && absl::ascii_isdigit(remaining_.front()); }

  bool ConsumeChar(char c) {
    if (done() || remaining_.front() != c) return false;
    remaining_.remove_prefix(1);
    return true;
  }

  bool ConsumeNumber(int digit_count, int max_value, int& value) {
    value = 0;
    for (; digit_count > 0; --digit_count) {
      if (!IsAtDigit()) return false;
      value = (value * 10) + (remaining_.front() - '0');
      remaining_.remove_prefix(1);
    }
    return value <= max_value;
  }

 private:
  std::string_view remaining_;
};

std::optional<int64_t> ScanDay(TimeScanner& scanner) {
  int year = 0;
  int month = 0;
  int day = 0;
  if (!scanner.ConsumeNumber(4, 9999, year) || !scanner.ConsumeChar('-') ||
      !scanner.ConsumeNumber(2, 12, month) || !scanner.ConsumeChar('-') ||
      !scanner.ConsumeNumber(2, 31, day)) {
    return std::nullopt;
  }
  const chrono::year_month_day date = chrono::year(year) / month / day;
  if (year == 0 || !date.ok()) return std::nullopt;
  return chrono::sys_days(date).time_since_epoch().count();
}

// Returns microseconds since midnight.
std::optional<int64_t> ScanTimeOfDay(TimeScanner& scanner) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!scanner.ConsumeNumber(2, 23, hour) || !scanner.ConsumeChar(':') ||
      !scanner.ConsumeNumber(2, 59, minute))
    return std::nullopt;
  if (scanner.ConsumeChar(':') && !scanner.ConsumeNumber(2, 59, second)) return std::nullopt;
  int64_t micros = ((((hour * 60) + minute) * 60) + second) * kMicrosPerSecond;
  if (!scanner.ConsumeChar('.')) return micros;
  if (!scanner.IsAtDigit()) return std::nullopt;
  for (int64_t unit = kMicrosPerSecond / 10; scanner.IsAtDigit(); unit /= 10) {
    int digit = 0;
    if (!scanner.ConsumeNumber(1, unit > 0 ? 9 : 0, digit)) return std::nullopt;
    micros += digit * unit;
  }
  return micros;
}

// Returns seconds east of UTC.
std::optional<int> ScanOffset(TimeScanner& scanner) {
  scanner.ConsumeChar(' ');
  if (scanner.ConsumeChar('Z') || scanner.ConsumeChar('z')) return 0;
  const bool is_negative = scanner.ConsumeChar('-');
  if (!is_negative && !scanner.ConsumeChar('+')) return std::nullopt;
  int seconds = 0;
  for (const int unit : {3600, 60, 1}) {
    int part = 0;
    if (unit != 3600) scanner.ConsumeChar(':');
    if (!scanner.ConsumeNumber(2, unit == 3600 ? 23 : 59, part)) return std::nullopt;
    seconds += part * unit;
    if (scanner.done()) break;
  }
  return is_negative ? -seconds : seconds;
}

std::optional<Moment> ScanMoment(TimeScanner scanner, absl::TimeZone zone) {
  const std::optional<int64_t> day = ScanDay(scanner);
  if (!day) return std::nullopt;
  if (scanner.done()) return Moment{*day, false};
  if (!scanner.ConsumeChar('T') && !scanner.ConsumeChar(' ') && !scanner.ConsumeChar('t'))
    return std::nullopt;
  const std::optional<int64_t> time_of_day = ScanTimeOfDay(scanner);
  if (!time_of_day) return std::nullopt;
  if (scanner.done()) {
    const absl::CivilSecond local =
        absl::CivilSecond(ToCivilDay(*day)) + *time_of_day / kMicrosPerSecond;
    return Moment{absl::ToUnixMicros(zone.At(local).pre) + (*time_of_day % kMicrosPerSecond), true};
  }
  const std::optional<int> offset = ScanOffset(scanner);
  if (!offset || !scanner.done()) return std::nullopt;
  return Moment{(*day * kMicrosPerDay) + *time_of_day - (*offset * kMicrosPerSecond), true};
}

// Appends `separator`, unless it is '\0', and then `value` zero-padded to `width` digits.
void AppendDigits(char separator, int64_t value, size_t width, std::string& out) {
  std::array<char, 8> text{separator};
  for (size_t i = width; i > 0; --i, value /= 10) text[i] = static_cast<char>('0' + (value % 10));
  const size_t start_offset = separator == '\0' ? 1 : 0;
  out.append(text.data() + start_offset, width + 1 - start_offset);
}

}  // namespace

absl::StatusOr<Moment> ParseMoment(std::string_view text, absl::TimeZone zone) {
  if (const std::optional<Moment> moment = ScanMoment(TimeScanner(text), zone)) return *moment;
  return MakeError(Reason::kBadRequest, "\"", ToPrintable(text),
                   "\" is not a date or time; write 2021-01-02 or 2021-01-02T15:04:05, to the "
                   "microsecond at most");
}

std::string FormatMoment(Moment moment, absl::TimeZone zone) {
  std::string text;
  AppendMomentText(moment, zone, text);
  return text;
}

void AppendMomentText(Moment moment, absl::TimeZone zone, std::string& out) {
  if (moment.exact) {
    AppendTimestamp(moment.value, zone, out);
  } else {
    AppendDate(moment.value, out);
  }
}

absl::StatusOr<absl::TimeZone> FindTimeZone(std::string_view name) {
  // Abseil also accepts paths and "localtime", which would make a table depend on one machine.
  const bool is_iana_name = !name.empty() && absl::ascii_isupper(name.front()) &&
                            !name.contains('.') && !name.contains('\0');
  absl::TimeZone zone;
  if (is_iana_name && absl::LoadTimeZone(ToAbsl(name), &zone)) return zone;
  return MakeError(Reason::kBadSchema, "unknown time zone \"", ToPrintable(name),
                   "\"; use a name such as UTC or Asia/Shanghai");
}

absl::CivilDay ToCivilDay(int64_t day) {
  const chrono::year_month_day date{chrono::sys_days(chrono::days(day))};
  return absl::CivilDay(static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                        static_cast<unsigned>(date.day()));
}

int64_t ToEpochDay(absl::CivilDay day) { return day - kEpoch; }

void AppendDate(int64_t day, std::string& out) {
  const chrono::year_month_day date{chrono::sys_days(chrono::days(day))};
  AppendDigits('\0', static_cast<int>(date.year()), 4, out);
  AppendDigits('-', static_cast<unsigned>(date.month()), 2, out);
  AppendDigits('-', static_cast<unsigned>(date.day()), 2, out);
}

void AppendTimestamp(int64_t micros, absl::TimeZone zone, std::string& out) {
  const absl::TimeZone::CivilInfo local = zone.At(absl::FromUnixMicros(micros));
  AppendDate(ToEpochDay(absl::CivilDay(local.cs)), out);
  AppendDigits('T', local.cs.hour(), 2, out);
  AppendDigits(':', local.cs.minute(), 2, out);
  AppendDigits(':', local.cs.second(), 2, out);
  if (const int64_t fraction = absl::ToInt64Microseconds(local.subsecond); fraction != 0) {
    AppendDigits('.', fraction, 6, out);
    while (out.back() == '0') out.pop_back();
  }
  if (local.offset == 0) {
    out += 'Z';
    return;
  }
  const int offset = std::abs(local.offset);
  AppendDigits(local.offset < 0 ? '-' : '+', offset / 3600, 2, out);
  AppendDigits(':', offset / 60 % 60, 2, out);
  if (offset % 60 != 0) AppendDigits(':', offset % 60, 2, out);
}

absl::StatusOr<Time> Calendar::Parse(std::string_view text) const {
  ZIPPER_ASSIGN_OR_RETURN(const Moment moment, ParseMoment(text, zone_));
  return ToTime(moment);
}

int64_t Calendar::DayOf(Moment moment) const {
  if (!moment.exact) return moment.value;
  return ToEpochDay(absl::ToCivilDay(absl::FromUnixMicros(moment.value), zone_));
}

int64_t Calendar::MicrosOf(Moment moment) const {
  if (moment.exact) return moment.value;
  return absl::ToUnixMicros(absl::FromCivil(ToCivilDay(moment.value), zone_));
}

Time Calendar::ShownEnd(Time end) const {
  if (end == Time::Open()) return ToTime({kLastDay, false});
  return grain_ == Grain::kDay ? Time{end.ticks - 1} : end;
}

Time Calendar::EndFromShown(Time shown) const {
  if (grain_ == Grain::kDay) return shown.ticks >= kLastDay ? Time::Open() : Time{shown.ticks + 1};
  // 9999-12-31 may have been formatted in any time zone, so allow one day of offset.
  return shown.ticks >= (kLastDay - 1) * kMicrosPerDay ? Time::Open() : shown;
}

void Calendar::Append(Time time, std::string& out) const {
  AppendMomentText(ToMoment(time), zone_, out);
}

std::string Calendar::Format(Time time) const {
  std::string text;
  Append(time, text);
  return text;
}

std::string Calendar::FormatEnd(Time end) const {
  return end == Time::Open() ? "9999-12-31" : Format(ShownEnd(end));
}

}  // namespace zipper
