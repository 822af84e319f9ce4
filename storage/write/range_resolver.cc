#include "storage/write/range_resolver.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "model/error.h"

namespace zipper::storage {
namespace {

constexpr int64_t kMillisecondUnit = 1'000;
constexpr int64_t kSecondUnit = 1'000'000;

std::optional<int64_t> GetExactEnd(const StagedRow& row) {
  if (!row.exact_range || row.exact_range->end_micros == ExactRange::kNoEnd) return std::nullopt;
  return row.exact_range->end_micros;
}

}  // namespace

int64_t GetCoarsestUnit(const Calendar& calendar, int64_t micros) {
  if (micros % kMillisecondUnit != 0) return 1;
  if (micros % kSecondUnit != 0) return kMillisecondUnit;
  const bool is_midnight = calendar.MicrosOf({calendar.DayOf({micros, true}), false}) == micros;
  return is_midnight ? kMicrosPerDay : kSecondUnit;
}

int64_t AddUnit(const Calendar& calendar, int64_t micros, int64_t unit_micros) {
  if (unit_micros != kMicrosPerDay) return micros + unit_micros;
  return calendar.MicrosOf({calendar.DayOf({micros, true}) + 1, false});
}

bool IsOneStepApart(const Calendar& calendar, int64_t end_micros, int64_t start_micros) {
  const int64_t step = start_micros - end_micros;
  if (step == 1 || step == kMillisecondUnit || step == kSecondUnit) return true;
  if (step <= 0 || step > 2 * kMicrosPerDay || start_micros % kSecondUnit != 0) return false;
  // Fractions of other lengths, and the .997 or .9966667 of SQL Server's datetime.
  if (step == 10 || step == 100 || step == 10'000 || step == 100'000 ||
      (step >= 3'000 && step <= 3'334)) {
    return true;
  }
  return AddUnit(calendar, end_micros, GetCoarsestUnit(calendar, end_micros)) == start_micros;
}

absl::Status SuggestEnds(const absl::Status& error, Ends ends) {
  const char* remedy = ends == Ends::kInclusive
                           ? "; if each end is just before the next start, set `ends` to inclusive"
                           : "; if each end is the next start, set `ends` to exclusive";
  return WithDetail(ReplaceErrorMessage(error, absl::StrCat(error.message(), remedy)), kFieldDetail,
                    "ends");
}

void RangeSummary::Gaps::Add(const Gaps& other) {
  if (other.count > 0 && (count == 0 || other.location < location)) {
    location = other.location;
    example = other.example;
  }
  count += other.count;
}

void RangeSummary::Add(const RangeSummary& other) {
  zero_length_count += other.zero_length_count;
  adjacent_count += other.adjacent_count;
  gaps.Add(other.gaps);
  one_step_gaps.Add(other.one_step_gaps);
}

absl::Status RangeSummary::CheckEndsAreUnambiguous() const {
  // A table with exclusive ends has such gaps only by chance.
  const uint64_t count = one_step_gaps.count;
  if (count <= adjacent_count || 2 * count < gaps.count + adjacent_count) return absl::OkStatus();
  return WithDetail(
      MakeError(Reason::kBadRow, one_step_gaps.example,
                ", so the ends may be inclusive (rows with such a gap: ", count,
                "); set `ends` to inclusive, or set `ends` to exclusive to keep the gaps"),
      kFieldDetail, "ends");
}

int64_t RangeResolver::GetStartMicros(const StagedRow& row) const {
  return row.exact_range ? row.exact_range->start_micros
                         : calendar_.MicrosOf(calendar_.ToMoment(GetTime(row)));
}

void RangeResolver::ResolveRanges(std::vector<StagedRow>& rows) {
  skipped_rows_.clear();
  if (plan_.spec.ends == Ends::kInclusive) {
    std::ranges::sort(rows, {}, [&](const StagedRow& row) { return GetStartMicros(row); });
    for (StagedRow& row : rows) {
      if (const auto end = GetExactEnd(row)) row.end = ResolveInclusiveEnd(*end, row, rows);
    }
  }
  if (std::ranges::any_of(rows, [&](const StagedRow& row) { return row.end == GetTime(row); })) {
    SkipZeroLengthRows(rows);
  }
}

// REQUIRES: `rows` includes `row`, and is sorted by GetStartMicros.
Time RangeResolver::ResolveInclusiveEnd(int64_t end_micros, const StagedRow& row,
                                        std::span<const StagedRow> rows) const {
  if (IsOneStepApart(calendar_, end_micros, GetStartMicros(row))) return GetTime(row);
  int64_t exclusive_end = AddUnit(calendar_, end_micros, plan_.end_unit_micros);
  const auto get_start = [&](const StagedRow& other) { return GetStartMicros(other); };
  const auto next =
      std::ranges::upper_bound(rows, std::max(end_micros, get_start(row)), {}, get_start);
  if (next != rows.end()) {
    const int64_t next_start = get_start(*next);
    // Among ends with a time of day, one that is a whole day before the next start leaves a gap.
    if (next_start < exclusive_end || (next_start - end_micros <= kSecondUnit &&
                                       IsOneStepApart(calendar_, end_micros, next_start))) {
      exclusive_end = next_start;
    }
  }
  return std::max(GetTime(row), calendar_.ToTime({exclusive_end, true}));
}

void RangeResolver::SkipZeroLengthRows(std::vector<StagedRow>& rows) {
  const auto is_zero_length = [&](const StagedRow& row) { return row.end == GetTime(row); };
  std::ranges::sort(rows, {}, [&](const StagedRow& row) {
    return std::tuple(GetStartMicros(row), !is_zero_length(row), row.surrogate_key, row.location);
  });
  size_t kept_count = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const StagedRow row = rows[i];
    if (!is_zero_length(row)) {
      rows[kept_count++] = row;
      continue;
    }
    ++summary_.zero_length_count;
    if (skipped_rows_.empty() || skipped_rows_.back().surrogate_key != row.surrogate_key) {
      skipped_rows_.push_back(row);
    }
    const bool is_last = i + 1 == rows.size();
    if (!is_last && GetTime(rows[i + 1]) == GetTime(row)) continue;
    // A day's last version that ended within the day is a delete, which must close the version if
    // an earlier load imported it as open. A withdrawn surrogate key needs a stored history.
    const bool ends_within_day = GetExactEnd(row) > GetStartMicros(row);
    if (ends_within_day || (is_last && kept_count == 0 && row.surrogate_key != SurrogateKey{})) {
      rows[kept_count++] = {
          .location = row.location, .is_delete = true, .time = row.time, .rank = row.rank};
    }
  }
  rows.resize(kept_count);
}

bool RangeResolver::CheckNeighbors(std::string_view key, std::span<const StagedRow> rows,
                                   RowErrors& errors) {
  const bool may_be_inclusive =
      plan_.spec.ends == Ends::kUnspecified && calendar_.grain() == Grain::kTimestamp;
  bool is_valid = true;
  for (size_t i = 0; i + 1 < rows.size(); ++i) {
    const StagedRow& row = rows[i];
    const StagedRow& next = rows[i + 1];
    const Time next_time = GetTime(next);
    if (!row.end || next_time == GetTime(row)) continue;
    if (next_time < *row.end) {
      errors.Add(next.location, MakeOverlapError(key, row, next));
      is_valid = false;
    } else if (next_time == *row.end) {
      ++summary_.adjacent_count;
    } else if (!next.is_delete && !plan_.spec.correct) {
      CountGap(key, row, next, summary_.gaps);
      if (may_be_inclusive && IsOneStepApart(calendar_, row.end->ticks, next_time.ticks)) {
        CountGap(key, row, next, summary_.one_step_gaps);
      }
    }
  }
  return is_valid;
}

void RangeResolver::CountGap(std::string_view key, const StagedRow& row, const StagedRow& next,
                             RangeSummary::Gaps& gaps) const {
  if (gaps.count++ > 0 && gaps.location <= row.location) return;
  gaps.location = row.location;
  gaps.example = absl::StrCat(
      origins_.FormatLocation(row.location), ": key ", plan_.layout->FormatKey(key), " ends at ",
      calendar_.FormatEnd(row.end.value_or(Time::Open())), ", but its next row (",
      origins_.FormatRelativeLocation(next.location, row.location), ") starts at ",
      calendar_.Format(GetTime(next)));
}

absl::Status RangeResolver::MakeOverlapError(std::string_view key, const StagedRow& row,
                                             const StagedRow& next) const {
  const Time end = row.end.value_or(Time::Open());
  absl::Status error = WithDetail(
      MakeError(Reason::kConflictingRows, "key ", plan_.layout->FormatKey(key), " starts at ",
                calendar_.Format(GetTime(next)), " and therefore overlaps ",
                origins_.FormatRelativeLocation(row.location, next.location), ", which ends at ",
                calendar_.FormatEnd(end)),
      kConflictDetail, "overlap");
  const bool is_exclusive =
      plan_.spec.ends == Ends::kExclusive ||
      (plan_.spec.ends == Ends::kUnspecified && calendar_.grain() == Grain::kTimestamp);
  if (is_exclusive || end == Time::Open()) return error;
  const int64_t next_start = GetStartMicros(next);
  const std::optional<int64_t> exact_end = GetExactEnd(row);
  if (exact_end ? *exact_end == next_start
                : calendar_.ToTime({calendar_.DayOf(end) - 1, false}) == GetTime(next)) {
    return SuggestEnds(error, Ends::kExclusive);
  }
  if (exact_end && IsOneStepApart(calendar_, *exact_end, next_start)) {
    return SuggestEnds(error, Ends::kInclusive);
  }
  return error;
}

}  // namespace zipper::storage
