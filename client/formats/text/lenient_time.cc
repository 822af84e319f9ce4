#include "client/formats/text/lenient_time.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "client/formats/text/name_index.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

constexpr size_t kMaxTimeBytes = 128;
constexpr size_t kMicrosDigits = 6;

constexpr std::array<std::string_view, 12> kMonthNames = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};

// A number and its digit count, or a month name, whose digit_count is 0.
struct DateToken {
  int value = 0;
  size_t digit_count = 0;

  bool is_year() const { return digit_count == 4; }
  bool is_day_or_month() const { return digit_count == 1 || digit_count == 2; }
  bool is_month_name() const { return digit_count == 0; }
};

struct DateTimeFields {
  int year = 0;
  int month = 0;
  int day = 0;
  bool year_last = false;  // The year follows a numeric day and month, parsed as day first.
  bool has_time_of_day = false;
  std::array<int, 3> time_of_day{};
  std::string_view fraction;
  std::string_view offset;
};

// Splits normalized text into DateTimeFields, without validating their ranges.
class DateTimeParser {
 public:
  explicit DateTimeParser(std::string_view text)
      : remaining_(ToStd(absl::StripAsciiWhitespace(ToAbsl(text)))) {}

  std::optional<DateTimeFields> Parse() {
    if (!ParseDatePart()) return std::nullopt;
    // In 2021-01-02-05:00 the suffix is a UTC offset, whereas Db2 writes 2021-01-02-05.00.00.
    if (remaining_.starts_with('-') && remaining_.find('.') > 3) return std::nullopt;
    const bool has_no_separator = !remaining_.empty() && absl::ascii_isdigit(remaining_[0]);
    SkipAnyOf(has_no_separator ? "" : " ,t_-:");
    if (!remaining_.empty() && !ParseTimePart()) return std::nullopt;
    return fields_;
  }

 private:
  void SkipAnyOf(std::string_view characters) {
    remaining_.remove_prefix(std::min(remaining_.find_first_not_of(characters), remaining_.size()));
  }
  bool ConsumePrefix(std::string_view prefix) {
    if (!remaining_.starts_with(prefix)) return false;
    remaining_.remove_prefix(prefix.size());
    return true;
  }
  size_t CountLeadingDigits() const {
    return std::min(remaining_.find_first_not_of("0123456789"), remaining_.size());
  }
  int ConsumeNumber(size_t digit_count) {
    int value = 0;
    for (const char c : remaining_.substr(0, digit_count)) value = (value * 10) + (c - '0');
    remaining_.remove_prefix(digit_count);
    return value;
  }

  std::optional<DateToken> ConsumeDateToken() {
    if (const size_t digit_count = CountLeadingDigits(); digit_count > 0) {
      if (digit_count > 4) return std::nullopt;
      const DateToken token{ConsumeNumber(digit_count), digit_count};
      for (const std::string_view suffix : {"st", "nd", "rd", "th"}) ConsumePrefix(suffix);
      return token;
    }
    for (int month = 1; month <= 12; ++month) {
      const std::string_view name = kMonthNames[month - 1];
      if (ConsumePrefix(name) || (month == 9 && ConsumePrefix("sept")) ||
          ConsumePrefix(name.substr(0, 3))) {
        return DateToken{month};
      }
    }
    return std::nullopt;
  }

  bool ParseDatePart() {
    if (const size_t digit_count = CountLeadingDigits(); digit_count == 8 || digit_count == 14) {
      fields_ = {ConsumeNumber(4), ConsumeNumber(2), ConsumeNumber(2)};
      return true;
    }
    std::array<DateToken, 3> tokens;
    constexpr std::array<std::array<std::string_view, 2>, 3> kUnitSuffixes = {
        {{"年", "년"}, {"月", "월"}, {"日", "일"}}};
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (i > 0) SkipAnyOf(" -/.,");
      const std::optional<DateToken> token = ConsumeDateToken();
      if (!token) return false;
      tokens[i] = *token;
      for (const std::string_view unit : kUnitSuffixes[i]) ConsumePrefix(unit);
    }
    ConsumePrefix("号");
    const auto [first, second, third] = tokens;
    if (first.is_year() && (second.is_day_or_month() || second.is_month_name()) &&
        third.is_day_or_month()) {
      fields_ = {first.value, second.value, third.value};
    } else if (first.is_day_or_month() && (second.is_day_or_month() || second.is_month_name()) &&
               third.is_year()) {
      fields_ = {third.value, second.value, first.value, second.is_day_or_month()};
    } else if (first.is_month_name() && second.is_day_or_month() && third.is_year()) {
      fields_ = {third.value, first.value, second.value};
    } else {
      return false;
    }
    return true;
  }

  bool ParseHourMinuteSecond() {
    std::array<int, 3>& time_of_day = fields_.time_of_day;
    if (CountLeadingDigits() == 6) {
      time_of_day = {ConsumeNumber(2), ConsumeNumber(2), ConsumeNumber(2)};
      return true;
    }
    // Oracle and Db2 write 21.05.00. Two parts, as in 21.05, could be a decimal number of hours.
    const size_t hour_size = CountLeadingDigits();
    const bool uses_points = remaining_.size() > hour_size + 4 && remaining_[hour_size] == '.' &&
                             remaining_[hour_size + 3] == '.';
    for (size_t i = 0; i < time_of_day.size(); ++i) {
      const size_t digit_count = CountLeadingDigits();
      if (digit_count == 0 || digit_count > 2) return i == 2;
      time_of_day[i] = ConsumeNumber(digit_count);
      if (uses_points && i < 2 && ConsumePrefix(".")) continue;
      const bool has_separator = ConsumePrefix(":") || ConsumePrefix("时") || ConsumePrefix("時") ||
                                 ConsumePrefix("分") || ConsumePrefix("秒");
      if (!has_separator) return i > 0;
    }
    return true;
  }

  bool ParseTimePart() {
    fields_.has_time_of_day = true;
    bool is_am = ConsumePrefix("上午");
    bool is_pm = ConsumePrefix("下午");
    SkipAnyOf(" ");
    if (!ParseHourMinuteSecond()) return false;
    if (ConsumePrefix(".") || ConsumePrefix(",")) {
      fields_.fraction = remaining_.substr(0, CountLeadingDigits());
      if (fields_.fraction.empty()) return false;
      remaining_.remove_prefix(fields_.fraction.size());
    }
    SkipAnyOf(" ");
    is_am |= ConsumePrefix("am");
    is_pm |= ConsumePrefix("pm");
    int& hour = fields_.time_of_day[0];
    if (is_am || is_pm) {
      if (hour > 12) return false;
      hour = (hour % 12) + (is_pm ? 12 : 0);
    }
    SkipAnyOf(" ");
    const bool is_utc = ConsumePrefix("utc") || ConsumePrefix("gmt");
    fields_.offset = is_utc && remaining_.empty() ? "z" : remaining_;
    return true;
  }

  std::string_view remaining_;
  DateTimeFields fields_;
};

// Formats `fields` into `buffer` for ParseMoment, which validates their ranges.
std::string_view FormatIso8601(const DateTimeFields& fields,
                               std::array<char, 2 * kMaxTimeBytes>& buffer) {
  char* out = buffer.data();
  const auto append_two_digits = [&](char separator, int value) {
    if (separator != '\0') *out++ = separator;
    *out++ = static_cast<char>('0' + (value / 10));
    *out++ = static_cast<char>('0' + (value % 10));
  };
  append_two_digits('\0', fields.year / 100);
  append_two_digits('\0', fields.year % 100);
  append_two_digits('-', fields.month);
  append_two_digits('-', fields.day);
  if (fields.has_time_of_day) {
    append_two_digits('T', fields.time_of_day[0]);
    append_two_digits(':', fields.time_of_day[1]);
    append_two_digits(':', fields.time_of_day[2]);
    if (!fields.fraction.empty()) *out++ = '.';
    out += fields.fraction.copy(out, kMicrosDigits);
    out += fields.offset.copy(out, kMaxTimeBytes / 2);
  }
  return {buffer.data(), out};
}

// Copies `text` into `buffer` in lower case and with ASCII digits. Does not allocate for ASCII
// input. Returns an empty view if the text is too long.
std::string_view NormalizeIntoBuffer(std::string_view text,
                                     std::array<char, kMaxTimeBytes>& buffer) {
  std::string normalized;
  // The lead bytes of U+3000 and the full-width forms, among others. Normalization leaves 年, 月
  // and 日 unchanged.
  if (text.find_first_of("\xC2\xE2\xE3\xEF") != std::string_view::npos) {
    text = normalized = NormalizeText(text);
  }
  if (text.size() > buffer.size() / 2) return {};
  for (size_t i = 0; i < text.size(); ++i) buffer[i] = absl::ascii_tolower(text[i]);
  return {buffer.data(), text.size()};
}

// Excludes Db2's format and fractions of over six digits, since an error from ParseMoment is slow.
bool MayBeIso8601(std::string_view text) {
  constexpr size_t kSeventhDigitOffset = std::string_view("2021-01-02T15:04:05.123456").size();
  if (text.size() < 10 || text[4] != '-' || text[7] != '-') return false;
  if (text.size() <= kSeventhDigitOffset) return text.size() == 10 || text[10] != '-';
  return !std::ranges::all_of(text.substr(kSeventhDigitOffset - kMicrosDigits, kMicrosDigits + 1),
                              absl::ascii_isdigit);
}

template <typename... Parts>
absl::Status MakeValueError(std::string_view text, const Parts&... parts) {
  return MakeError(Reason::kBadRow, "\"", ToPrintable(text), "\" ", parts...);
}

}  // namespace

absl::StatusOr<PreciseTime> ParsePreciseTime(std::string_view text, absl::TimeZone zone,
                                             DateOrder order) {
  if (MayBeIso8601(text)) {
    if (const absl::StatusOr<Moment> moment = ParseMoment(text, zone); moment.ok()) {
      return PreciseTime{*moment};
    }
  }
  std::array<char, kMaxTimeBytes> normalized_buffer;
  std::optional<DateTimeFields> fields =
      DateTimeParser(NormalizeIntoBuffer(text, normalized_buffer)).Parse();
  if (!fields) {
    return MakeValueError(text,
                          "is not a date or time with a four-digit year, such as 2021-01-02 or "
                          "2021-01-02 15:04:05");
  }
  if (fields->year_last) {
    if (order == DateOrder::kUnknown && fields->day != fields->month &&
        std::max(fields->day, fields->month) <= 12) {
      return MakeValueError(
          text, "is ambiguous: the day or the month may be first; pass --date-order dmy or mdy");
    }
    if (order == DateOrder::kMonthFirst || (order == DateOrder::kUnknown && fields->month > 12)) {
      std::swap(fields->day, fields->month);
    }
  }
  std::array<char, 2 * kMaxTimeBytes> iso_buffer;
  const absl::StatusOr<Moment> moment = ParseMoment(FormatIso8601(*fields, iso_buffer), zone);
  if (!moment.ok()) {
    return MakeValueError(text, "is not a valid date or time",
                          fields->offset.empty() ? "" : " with an offset such as +08:00");
  }
  PreciseTime time{*moment};
  for (size_t i = kMicrosDigits; i < kMicrosDigits + 3; ++i) {
    time.nanos = (time.nanos * 10) + (i < fields->fraction.size() ? fields->fraction[i] - '0' : 0);
  }
  return time;
}

absl::StatusOr<Moment> ParseMomentLeniently(std::string_view text, absl::TimeZone zone,
                                            DateOrder order) {
  ZIPPER_ASSIGN_OR_RETURN(const PreciseTime time, ParsePreciseTime(text, zone, order));
  return time.moment;
}

bool HasDateSyntax(std::string_view text) {
  std::array<char, kMaxTimeBytes> normalized_buffer;
  return DateTimeParser(NormalizeIntoBuffer(text, normalized_buffer)).Parse().has_value();
}

}  // namespace zipper::formats
