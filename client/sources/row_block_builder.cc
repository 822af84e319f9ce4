#include "client/sources/row_block_builder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/sources/row_lookup.h"
#include "client/sources/source_query.h"
#include "model/assert.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::sources {
namespace {

// An upper bound on the bytes that a time adds to a message.
constexpr size_t kTimeBytes = 48;

bool IsLater(Moment time, Moment bound, const Calendar& calendar) {
  return bound.exact ? calendar.MicrosOf(time) > bound.value : calendar.DayOf(time) > bound.value;
}

// Appends `time` to `column` as text, because a load may mix dates and timestamps.
void AppendMoment(Moment time, std::string& scratch, Column& column) {
  scratch.clear();
  AppendMomentText(time, absl::UTCTimeZone(), scratch);
  column.Append(Value::Text(scratch));
}

}  // namespace

RowBlockBuilder::RowBlockBuilder(const SyncSpec& spec, const SyncPlan& plan,
                                 const SyncPosition& start_position, const LoadTimes& load_times,
                                 WatermarkTracker* tracker)
    : spec_(spec),
      plan_(plan),
      start_position_(start_position),
      load_times_(load_times),
      tracker_(tracker),
      source_calendar_(Grain::kTimestamp, plan.source_zone),
      cell_parser_(plan.source_zone, plan.calendar.zone(), spec) {
  ZIPPER_ASSERT(tracker != nullptr || !plan.cursor_index);
  ZIPPER_ASSERT(load_times.date || plan.time_index);
  for (const SyncPlan::ColumnMapping& mapping : plan.mappings) {
    is_key_.push_back(plan.schema.IsKey(mapping.column_index) ? 1 : 0);
  }
  Reset();
}

bool RowBlockBuilder::IsFull() const { return block_bytes_ >= kBlockBytes; }

void RowBlockBuilder::Reset() {
  block_ = {};
  for (const SyncPlan::ColumnMapping& mapping : plan_.mappings) {
    block_.values.emplace_back(plan_.schema.columns[mapping.column_index].type);
  }
  if (plan_.created_index) block_.created.type = *plan_[*plan_.created_index].type;
  block_.updated.type = Type::kTimestamp;
  row_times_.clear();
  block_bytes_ = 0;
}

absl::Status RowBlockBuilder::AddRow(SourceRow row) {
  ZIPPER_ASSERT(row.size() == plan_.selected_columns.size());
  if (!CheckScope(row)) return absl::OkStatus();
  absl::Status status = ConvertRow(row);
  if (status.ok()) return status;
  std::vector<std::string> key;
  for (size_t i = 0; i < plan_.mappings.size(); ++i) {
    if (is_key_[i] != 0) key.push_back(ToPrintable(row[plan_.mappings[i].cell_index].text));
  }
  return AddErrorContext(
      absl::StrCat("key ", absl::StrJoin(key, ", "), ": column ", plan_[current_cell_index_].name),
      status);
}

// Returns true if `row` is in the scope byte for byte, as keys compare, and otherwise counts it.
bool RowBlockBuilder::CheckScope(SourceRow row) {
  const auto mismatch =
      std::ranges::find_if(plan_.scope_filters, [&](const SyncPlan::ScopeFilter& filter) {
        return filter.is_string && row[filter.cell_index].text != filter.value;
      });
  if (mismatch == plan_.scope_filters.end()) return true;
  if (adjustments_.out_of_scope_count++ == 0) {
    adjustments_.out_of_scope_example = row[mismatch->cell_index].text;
  }
  return false;
}

absl::StatusOr<std::optional<Moment>> RowBlockBuilder::ParseTimeCell(
    SourceRow row, std::optional<size_t> cell_index) {
  if (!cell_index) return std::nullopt;
  current_cell_index_ = *cell_index;
  return cell_parser_.ParseTime(plan_[current_cell_index_], row[current_cell_index_]);
}

absl::Status RowBlockBuilder::ConvertRow(SourceRow row) {
  const Calendar& calendar = plan_.calendar;
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<Moment> created,
                          ParseTimeCell(row, plan_.created_index));
  // Filtered here instead of in the query, so that the watermark does not pass a deferred row.
  const bool deferred = created && load_times_.created_until &&
                        IsLater(*created, *load_times_.created_until, calendar);
  ZIPPER_RETURN_IF_ERROR(UpdateWatermark(row, deferred));
  if (deferred) return absl::OkStatus();

  bool deleted = false;
  if (plan_.delete_flag_index) {
    current_cell_index_ = *plan_.delete_flag_index;
    ZIPPER_ASSIGN_OR_RETURN(
        deleted, CellParser::ParseFlag(plan_[current_cell_index_], row[current_cell_index_]));
    if (spec_.strategy != Strategy::kFull) {
      block_.deletes.push_back(deleted ? 1 : 0);
    } else if (deleted) {
      return absl::OkStatus();
    }
  }

  std::optional<Moment> time = load_times_.date;
  if (plan_.time_index) {
    ZIPPER_ASSIGN_OR_RETURN(time, ParseTimeCell(row, plan_.time_index));
    if (!time) time = created;
    // A snapshot states each row at its own time at the latest.
    if (load_times_.date &&
        (!time || calendar.ToTime(*time) > calendar.ToTime(*load_times_.date))) {
      time = load_times_.date;
    }
    if (!time) {
      return MakeError(Reason::kBadRow,
                       "the row has no time; pass --created-column as a fallback, or use --date");
    }
    row_times_.push_back(*time);
  }
  // An invalid update time, such as a zero date, counts as NULL: the row was never updated.
  const std::optional<Moment> updated =
      ParseTimeCell(row, plan_.updated_index).value_or(std::nullopt);
  if (plan_.created_index) AppendCreationTime(deleted ? std::nullopt : created, updated, *time);
  AppendUpdateTime(created, updated, *time);
  if (IsPostdated(updated)) ++adjustments_.postdated_count;
  return AppendValues(row, deleted);
}

void RowBlockBuilder::AppendCreationTime(std::optional<Moment> created,
                                         std::optional<Moment> updated, Moment time) {
  const Calendar& calendar = plan_.calendar;
  // TakeBlock moves a row's time forward to `latest_date`, so compare the creation time with the
  // time after that adjustment.
  const Time statement_time = plan_.time_index
                                  ? std::max(calendar.ToTime(time), start_position_.latest_date)
                                  : calendar.ToTime(time);
  if (!created || calendar.ToTime(*created) >= statement_time) {
    block_.created.Append(Value::Null());
    return;
  }
  block_.created.Append(Value::Int(created->value));
  const bool may_have_changed =
      plan_.updated_index ? updated && calendar.ToTime(*updated) > calendar.ToTime(*created)
                          : spec_.strategy != Strategy::kAppend;
  if (may_have_changed) ++adjustments_.backdated_count;
}

bool RowBlockBuilder::IsPostdated(std::optional<Moment> updated) const {
  const Time previous_date = start_position_.latest_date;
  if (!updated || !load_times_.date || spec_.strategy != Strategy::kUpdated ||
      previous_date == Time::Beginning()) {
    return false;
  }
  const Calendar& calendar = plan_.calendar;
  const int64_t day = calendar.DayOf(*updated);
  return day > calendar.DayOf(previous_date) && day < calendar.DayOf(*load_times_.date);
}

// The server drops an erased key's row by its update time, since a run may date the row later.
void RowBlockBuilder::AppendUpdateTime(std::optional<Moment> created, std::optional<Moment> updated,
                                       Moment time) {
  const bool is_append_only = spec_.strategy == Strategy::kAppend && plan_.created_index;
  if (!plan_.updated_index && !plan_.time_index && !is_append_only) return;
  if (!updated && (plan_.updated_index || is_append_only)) updated = created;
  if (!updated && plan_.time_index) updated = time;
  block_.updated.Append(updated ? Value::Int(plan_.calendar.MicrosOf(*updated)) : Value::Null());
  block_bytes_ += kMaxCellOverheadBytes;
}

absl::Status RowBlockBuilder::UpdateWatermark(SourceRow row, bool deferred) {
  if (!plan_.cursor_index || row[*plan_.cursor_index].null) return absl::OkStatus();
  int64_t value = 0;
  if (HasIdCursor(plan_)) {
    current_cell_index_ = *plan_.cursor_index;
    if (!absl::SimpleAtoi(ToAbsl(row[current_cell_index_].text), &value)) {
      return MakeError(Reason::kBadRow, ToPrintable(row[current_cell_index_].text),
                       " is not a signed 64-bit id; append by --created-column instead");
    }
  } else {
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<Moment> time,
                            ParseTimeCell(row, plan_.cursor_index));
    if (!time) return absl::OkStatus();
    value = source_calendar_.MicrosOf(*time);
  }
  if (deferred) {
    tracker_->RecordDeferred(value);
  } else {
    tracker_->RecordLoaded(value);
  }
  return absl::OkStatus();
}

absl::Status RowBlockBuilder::AppendValues(SourceRow row, bool deleted) {
  size_t text_bytes = 0;
  for (size_t i = 0; i < plan_.mappings.size(); ++i) {
    Column& column = block_.values[i];
    current_cell_index_ = plan_.mappings[i].cell_index;
    const Value cell = deleted && is_key_[i] == 0 ? Value::Null() : row[current_cell_index_];
    ZIPPER_ASSIGN_OR_RETURN(const Value value,
                            cell_parser_.Parse(plan_[current_cell_index_], cell, column.type));
    text_bytes += value.text.size();
    if (text_bytes > kMaxRowBytes) {
      return MakeError(Reason::kTooLarge, "the row exceeds the limit of ", kMaxRowBytes,
                       " bytes; exclude a column with --ignore");
    }
    column.Append(value);
  }
  block_bytes_ += text_bytes + (plan_.mappings.size() * kMaxCellOverheadBytes) +
                  (plan_.time_index ? kTimeBytes : 0);
  ++block_.rows;
  return absl::OkStatus();
}

// A transaction with an earlier update time may commit after one with a later update time. Its row
// is still the newer one, but the other would supersede it. So each row with a time before the
// watermark takes the update time of the key's open version, if that is later.
absl::Status RowBlockBuilder::PreserveCommitOrder(Client& client) {
  const auto time_mapping =
      std::ranges::find(plan_.mappings, *plan_.time_index, &SyncPlan::ColumnMapping::cell_index);
  if (spec_.strategy != Strategy::kUpdated || plan_.time_index != plan_.cursor_index ||
      !start_position_.watermark.high_mark || time_mapping == plan_.mappings.end()) {
    return absl::OkStatus();
  }
  const ColumnDef& time_column = plan_.schema.columns[time_mapping->column_index];
  if (time_column.type != plan_[*plan_.time_index].type) return absl::OkStatus();
  const bool is_timestamp = time_column.type == Type::kTimestamp;
  std::vector<size_t> late_rows;
  for (size_t row = 0; row < block_.rows; ++row) {
    if (source_calendar_.MicrosOf(row_times_[row]) < *start_position_.watermark.high_mark) {
      late_rows.push_back(row);
    }
  }
  size_t result_count = 0;
  return LookUpOpenVersions(client, spec_.table, plan_, block_.values, late_rows,
                            {time_column.name}, [&](VersionBlock& versions) {
                              for (size_t i = 0; i < versions.size(); ++i) {
                                Moment& time = row_times_[late_rows.at(result_count++)];
                                const Value stored_value = versions.values[0][i];
                                if (stored_value.null) continue;
                                if (const Moment stored_time{stored_value.number, is_timestamp};
                                    IsLater(stored_time, time, plan_.calendar)) {
                                  time = stored_time;
                                }
                              }
                              return absl::OkStatus();
                            });
}

absl::StatusOr<RowBlock> RowBlockBuilder::TakeBlock(Client& client) {
  if (plan_.time_index) ZIPPER_RETURN_IF_ERROR(PreserveCommitOrder(client));
  std::string scratch;
  const Calendar& calendar = plan_.calendar;
  for (Moment time : row_times_) {
    // The source row is still current, so it is also valid at the prune cutoff.
    if (calendar.ToTime(time) < load_times_.pruned_before) {
      time = calendar.ToMoment(load_times_.pruned_before);
      if (load_times_.pruned_before >= start_position_.latest_date) ++adjustments_.pruned_count;
    }
    // A run with --date stated its rows at `latest_date`, which would supersede any earlier
    // statement.
    if (calendar.ToTime(time) <= start_position_.latest_date) {
      time = calendar.ToMoment(start_position_.latest_date);
    }
    if (load_times_.date && calendar.ToTime(time) >= calendar.ToTime(*load_times_.date)) {
      time = *load_times_.date;
    }
    AppendMoment(time, scratch, block_.times);
  }
  RowBlock block = std::move(block_);
  Reset();
  return block;
}

}  // namespace zipper::sources
