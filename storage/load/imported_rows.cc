#include "storage/load/imported_rows.h"

#include <algorithm>
#include <optional>

#include "model/end_spellings.h"
#include "model/error.h"
#include "model/snapshot_time.h"
#include "storage/write/range_resolver.h"

namespace zipper::storage {
namespace {

// By convention, -1, -2 and so on stand for "unknown", "not applicable" and the like.
constexpr int64_t kMinPlaceholderSurrogateKey = -9;

bool IsNullOrOmitted(const Column& column, size_t row) {
  return column.empty() || column[row].null;
}

// Returns nullopt for an open end.
absl::StatusOr<std::optional<Moment>> ReadClosedEnd(const TableLayout& layout, const Column& ends,
                                                    size_t row) {
  const Value value = ends[row];
  if (value.null || (ends.type == Type::kString && IsOpenEndMarker(value.text))) {
    return std::nullopt;
  }
  const absl::StatusOr<Moment> end = layout.ReadMoment(ends, row);
  ZIPPER_RETURN_IF_ERROR(AddErrorContext("end", end.status()));
  if (layout.calendar.EndFromShown(layout.calendar.ToTime(*end)) == Time::Open()) {
    return std::nullopt;
  }
  return *end;
}

absl::Status MakeReversedRangeError(const LoadPlan& plan, Moment start, Moment end) {
  const Calendar& calendar = plan.layout->calendar;
  absl::Status error =
      MakeError(Reason::kBadRow, "the row starts at ", FormatMoment(start, calendar.zone()),
                " but ends at ", FormatMoment(end, calendar.zone()));
  if (!IsOneStepApart(calendar, calendar.MicrosOf(end), calendar.MicrosOf(start))) return error;
  return SuggestEnds(error, Ends::kInclusive);
}

}  // namespace

bool IsUnknownMember(const LoadPlan& plan, const RowBlock& block, size_t row) {
  if (!block.deletes.empty() && block.deletes[row] != 0) return false;
  const bool has_surrogate_key = !block.surrogate_keys.empty();
  const int64_t surrogate_key = has_surrogate_key ? block.surrogate_keys[row] : 1;
  if (surrogate_key < 0 && surrogate_key >= kMinPlaceholderSurrogateKey) return true;
  // The scope never supplies the last key column.
  const std::optional<size_t> key_index = plan.key_input_indexes.back();
  if (!key_index || !block.values[*key_index][row].null) return false;
  if (surrogate_key <= 0) return true;
  const auto is_null = [&](std::optional<size_t> index) {
    return !index || block.values[*index][row].null;
  };
  return !block.ends.empty() && block.ends[row].null && IsNullOrOmitted(block.times, row) &&
         (has_surrogate_key || std::ranges::all_of(plan.cell_input_indexes, is_null));
}

absl::Status StageRowEnd(LoadPlan& plan, const RowBlock& block, size_t row, StagedRow& staged) {
  const Calendar& calendar = plan.layout->calendar;
  const bool is_day_grain = calendar.grain() == Grain::kDay;
  const Time start_time = staged.time.value_or(plan.date);
  // An open range overlaps any later row of its key, whereas a row without an end does not.
  staged.end = Time::Open();
  plan.has_ends = true;
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<Moment> end,
                          ReadClosedEnd(*plan.layout, block.ends, row));
  if (plan.spec.snapshot) return CheckSnapshotRow(calendar, plan.date, plan.date, end.has_value());

  Moment start = calendar.ToMoment(start_time);
  if (is_day_grain && block.times.type != Type::kDate && !IsNullOrOmitted(block.times, row)) {
    ZIPPER_ASSIGN_OR_RETURN(start, plan.layout->ReadMoment(block.times, row));
  }
  const bool is_inclusive = plan.spec.ends == Ends::kInclusive;
  if (end && end->exact && (is_day_grain || is_inclusive)) {
    staged.exact_range = {calendar.MicrosOf(start), end->value};
  } else if (is_day_grain && start.exact) {
    staged.exact_range = {start.value, ExactRange::kNoEnd};
  }
  if (!end) return absl::OkStatus();

  Moment exclusive_end = *end;
  if (is_inclusive && end->exact) {
    const bool is_exported = !is_day_grain && IsMicrosecondEnd(block.ends[row].text);
    const int64_t unit_micros = is_exported ? 1 : GetCoarsestUnit(calendar, end->value);
    plan.end_unit_micros = std::min(plan.end_unit_micros, unit_micros);
    exclusive_end.value = AddUnit(calendar, end->value, unit_micros);
  } else if (is_inclusive || (is_day_grain && plan.spec.ends == Ends::kUnspecified)) {
    exclusive_end = {calendar.DayOf(*end) + 1, false};
  }
  staged.end = std::max(start_time, calendar.ToTime(exclusive_end));
  const bool is_reversed = exclusive_end.exact ? exclusive_end.value < calendar.MicrosOf(start)
                                               : calendar.ToTime(exclusive_end) < start_time;
  // An inclusive end one step before its own start is that of a zero-length version.
  if (is_reversed && !(is_inclusive && IsOneStepApart(calendar, calendar.MicrosOf(*end),
                                                      calendar.MicrosOf(start)))) {
    return MakeReversedRangeError(plan, start, *end);
  }
  const absl::Status status = plan.CheckNotFuture(calendar.ToTime(*end), "the end");
  return status.ok() ? status : WithDetail(status, kPartDetail, "end");
}

}  // namespace zipper::storage
