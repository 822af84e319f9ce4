#include "client/formats/mapping/row_times.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "model/end_spellings.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

// A "0" in `pattern` matches any digit.
bool MatchesDigitPattern(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern, [](char actual, char expected) {
    return expected == '0' ? absl::ascii_isdigit(actual) : actual == expected;
  });
}

bool IsExportedUtcOffset(std::string_view text) {
  if (!text.starts_with('+') && !text.starts_with('-')) return text == "Z";
  text.remove_prefix(1);
  return (MatchesDigitPattern(text, "00:00") && text != "00:00") ||
         MatchesDigitPattern(text, "00:00:00");
}

}  // namespace

absl::StatusOr<std::optional<PreciseTime>> ReadRowTime(const RecordReader& file,
                                                       const ColumnMapping& mapping,
                                                       CellParser& parser) {
  for (const size_t cell_index : mapping.times) {
    const Cell& cell = file.cells()[cell_index];
    absl::StatusOr<std::optional<PreciseTime>> time =
        parser.ParsePreciseTime(cell, file.column_names()[cell_index]);
    if (time.ok()) {
      if (*time) return time;
    } else if (absl::EqualsIgnoreCase(ToAbsl(cell.text), "-infinity")) {
      return PreciseTime{{kFirstDay, false}};
    } else {
      return AddColumnContext(file, cell_index, time.status());
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::optional<Moment>> ReadRowEnd(const RecordReader& file, size_t cell_index,
                                                 const Calendar& calendar,
                                                 std::optional<Moment> open_end,
                                                 std::optional<Moment> start, CellParser& parser) {
  const Cell& cell = file.cells()[cell_index];
  const absl::StatusOr<std::optional<Moment>> parsed_end =
      IsOpenEndMarker(cell.text) ? absl::StatusOr<std::optional<Moment>>(std::nullopt)
                                 : parser.ParseTime(cell, file.column_names()[cell_index]);
  if (!parsed_end.ok()) return AddColumnContext(file, cell_index, parsed_end.status());
  const std::optional<Moment> end = *parsed_end;
  if (!end) return std::nullopt;
  const Time time = calendar.ToTime(*end);
  if (calendar.EndFromShown(time) == Time::Open()) return std::nullopt;
  if (!open_end) return end;
  // A marker that precedes the row, such as 1900-01-01, is no lower bound of open ends.
  const Time marker = calendar.ToTime(*open_end);
  const bool is_lower_bound = !start || calendar.ToTime(*start) < marker;
  return time == marker || (is_lower_bound && time > marker) ? std::nullopt : end;
}

void AppendRowEnd(std::optional<Moment> end, std::string_view text, absl::TimeZone zone,
                  Column& ends) {
  if (!end || end->value % 1000 != 0 || !IsMicrosecondEnd(text) || !ParseMoment(text, zone).ok()) {
    AppendMoment(end, zone, ends);
    return;
  }
  if (ends.type != Type::kString) {
    Column texts(Type::kString);
    for (size_t row = 0; row < ends.size(); ++row) {
      const Value value = ends[row];
      texts.Append(value.null ? value : Value::Text(FormatValue(ends.type, value, zone)));
    }
    ends = std::move(texts);
  }
  ends.Append(Value::Text(text));
}

void ExportedRangeDetector::AddRow(const RecordReader& file, const ColumnMapping& mapping) {
  if (has_mismatch_) return;
  if (!mapping.has_unmapped_range || !mapping.end) {
    has_mismatch_ = true;
    return;
  }
  // Typed timestamps have no spelling, so the file's metadata decides.
  if (file.is_typed()) {
    has_mismatch_ = !file.has_exclusive_ends();
    has_short_fraction_ = true;
    return;
  }
  const bool is_hive = file.delimiter() == '\x01';
  const Cell& end = file.cells()[*mapping.end];
  has_mismatch_ = !MatchTimestamp(file.cells()[mapping.times.front()].text, is_hive) ||
                  (!end.is_null() && !MatchTimestamp(end.text, is_hive));
}

bool ExportedRangeDetector::MatchTimestamp(std::string_view text, bool is_hive) {
  const std::string_view pattern = is_hive ? "0000-00-00 00:00:00" : "0000-00-00T00:00:00";
  if (!MatchesDigitPattern(text.substr(0, pattern.size()), pattern)) return false;
  // Tools with inclusive ends mark an open end with 9999-12-31 23:59:59.
  if (IsOpenEndMarker(text) && !text.substr(0, pattern.size()).ends_with("00:00:00")) return false;
  text.remove_prefix(pattern.size());
  constexpr size_t kMaxFractionDigits = 6;
  size_t digit_count = 0;
  if (text.starts_with('.')) {
    digit_count = std::min(text.find_first_not_of("0123456789", 1), text.size()) - 1;
    if (digit_count == 0 || digit_count > kMaxFractionDigits || text[digit_count] == '0') {
      return false;
    }
    text.remove_prefix(digit_count + 1);
  }
  has_short_fraction_ |= digit_count < kMaxFractionDigits;
  // Hive text has an offset only if the local time is ambiguous.
  return (is_hive && text.empty()) || IsExportedUtcOffset(text);
}

}  // namespace zipper::formats
