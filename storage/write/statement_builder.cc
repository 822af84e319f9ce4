#include "storage/write/statement_builder.h"

#include <xxhash.h>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "model/assert.h"
#include "model/error.h"
#include "model/log_event.h"
#include "model/row_time.h"
#include "storage/format/event_hash.h"

namespace zipper::storage {
namespace {

using Kind = Statement::Kind;
using Role = IncomingStatement::Role;

bool HaveEqualContent(const StagedRow& a, const StagedRow& b) {
  return a.is_delete == b.is_delete && a.row == b.row && a.end == b.end &&
         a.surrogate_key == b.surrogate_key && a.annotation == b.annotation;
}

std::string DescribeDifference(const RowRules& rules, const StagedRow& row,
                               const StagedRow& other) {
  if (row.is_delete != other.is_delete) return other.is_delete ? "as a delete" : "as a row";
  for (size_t slot = 0; slot < rules.slots().size(); ++slot) {
    if (GetCell(row.row, slot) != GetCell(other.row, slot)) {
      return "with a different " + rules.slots()[slot].name;
    }
  }
  if (row.annotation != other.annotation) return "with different columns";
  return row.end != other.end ? "with a different end" : "with a different surrogate key";
}

}  // namespace

void StatementBuilder::DecodeRows(std::string_view key,
                                  std::span<const ExternalSorter::Record> records) {
  rows_.clear();
  statements_.clear();
  corrections_.clear();
  for (const ExternalSorter::Record& record : records) {
    if (!record.value.empty()) DecodeStagedRow(record.value, rows_.emplace_back());
  }
  is_in_snapshot_scope_ = plan_.spec.snapshot && key.starts_with(plan_.scope);
  earliest_time_ = is_in_snapshot_scope_ ? plan_.date : Time::Open();
  for (const StagedRow& row : rows_) {
    const Time time = GetTime(row);
    if (time < earliest_time_ &&
        !(is_in_snapshot_scope_ &&
          IsRowTimeIgnored(context_, key, {plan_.date, load_number_}, time))) {
      earliest_time_ = time;
    }
  }
}

void StatementBuilder::DescribeDemand(HistoryDemand& demand) const {
  demand.Reset(earliest_time_);
  if (is_in_snapshot_scope_) demand.AddRank(plan_.date_rank);
  for (const StagedRow& row : rows_) {
    if (plan_.has_events) {
      demand.AddEvent(DecodeLogEvent(row.rank, GetTime(row)));
    } else {
      demand.AddRank(GetRank(row));
    }
  }
}

bool StatementBuilder::AreRowsAtOrAfter(Time time) const {
  return std::ranges::all_of(rows_, [&](const StagedRow& row) {
    return GetTime(row) >= time && (!row.update_micros || plan_.layout->calendar.ToTime(
                                                              {*row.update_micros, true}) >= time);
  });
}

size_t StatementBuilder::DropErasedRows(const ErasureCutoff& cutoff) {
  for (StagedRow& row : rows_) row.creation_time.reset();
  return std::erase_if(rows_, [&](const StagedRow& row) {
    return GetTime(row) <= cutoff.time ||
           (row.update_micros && *row.update_micros <= cutoff.micros);
  });
}

bool StatementBuilder::BuildStatements(std::string_view key, Arena& arena, RowErrors& errors) {
  if (plan_.has_events) return AddEventStatements(key, arena, errors);
  if (rows_.empty() && is_in_snapshot_scope_) {
    statements_.push_back(
        {{plan_.date, load_number_, Kind::kAbsent, plan_.date_rank}, Role::kSnapshotAbsence});
  }
  if (plan_.has_ends) ranges_.ResolveRanges(rows_);
  if (rows_.size() > 1 && (!DeduplicateRows(key, errors) ||
                           (plan_.has_ends && !ranges_.CheckNeighbors(key, rows_, errors)))) {
    return false;
  }
  if (plan_.spec.correct) return AddCorrections(key, errors);
  AddStatements();
  if (plan_.has_patches && rows_.size() > 1) {
    if (!CheckAliasCount(key, errors)) return false;
    KeepStatementsBeneathPatches();
  }
  return !plan_.earliest_row_time || rows_.empty() || AddRowTime(key, arena, errors);
}

bool StatementBuilder::CheckAliasCount(std::string_view key, RowErrors& errors) const {
  if (rows_.size() <= kMaxLoadAliasIndex) return true;
  errors.Add(rows_.front().location,
             MakeError(Reason::kTooLarge, "key ", plan_.layout->FormatKey(key), " has more than ",
                       kMaxLoadAliasIndex, " events or patches in one load"));
  return false;
}

// Sorts `rows_` by time and rank, and reduces rows that no rank orders to one. Returns false if
// such rows differ.
bool StatementBuilder::DeduplicateRows(std::string_view key, RowErrors& errors) {
  std::ranges::sort(rows_, {}, [&](const StagedRow& row) {
    return std::tuple(GetTime(row), GetRank(row), row.row_number, row.location);
  });
  size_t kept_count = 1;
  bool has_conflict = false;
  std::optional<StagedRow> unranked;  // At the current time; it conflicts with any other row.
  for (size_t i = 1; i < rows_.size(); ++i) {
    StagedRow& last_kept = rows_[kept_count - 1];
    const StagedRow& row = rows_[i];
    const bool same_time = GetTime(last_kept) == GetTime(row);
    if (!same_time) {
      unranked.reset();
    } else if (GetRank(last_kept).empty()) {
      unranked = last_kept;
    }
    const bool has_same_rank = same_time && GetRank(last_kept) == GetRank(row);
    const bool is_ordered_by_file =
        plan_.spec.file_order && has_same_rank && !HaveEqualContent(last_kept, row);
    if ((!unranked && !has_same_rank) || is_ordered_by_file) {
      rows_[kept_count++] = row;
    } else if (HaveEqualContent(last_kept, row)) {
      const std::optional<Time> creation_time = std::min(
          last_kept.creation_time.value_or(Time::Open()), row.creation_time.value_or(Time::Open()));
      last_kept = row;
      if (creation_time != Time::Open()) last_kept.creation_time = creation_time;
    } else {
      AddConflictError(key, last_kept, row, errors);
      has_conflict = true;
    }
  }
  rows_.resize(kept_count);
  return !has_conflict;
}

void StatementBuilder::AddConflictError(std::string_view key, const StagedRow& a,
                                        const StagedRow& b, RowErrors& errors) const {
  const StagedRow& later = a.location < b.location ? b : a;
  const StagedRow& earlier = a.location < b.location ? a : b;
  const absl::Status error =
      MakeError(Reason::kConflictingRows, "duplicate key ", plan_.layout->FormatKey(key),
                " (also on ", origins_.FormatRelativeLocation(earlier.location, later.location),
                " ", DescribeDifference(plan_.layout->row_rules, later, earlier), ")");
  const auto add_error = [&](const char* remedy, const char* fields) {
    const absl::Status explained =
        ReplaceErrorMessage(error, absl::StrCat(error.message(), remedy));
    errors.Add(later.location, WithDetail(explained, kFieldDetail, fields));
  };
  if (GetRank(a) != GetRank(b)) {
    add_error(
        ", and only one of the rows has a time of day or an order value; to order the rows, set "
        "`order_column`",
        "order_column");
  } else if (plan_.spec.order_columns.empty()) {
    add_error("; to order the rows, set `order_column`; to let the later row win, set `file_order`",
              "order_column,file_order");
  } else {
    add_error(", and their order values are equal; to let the later row win, set `file_order`",
              "file_order");
  }
}

// Every event becomes a statement at its own time; the fold moves it to its start.
bool StatementBuilder::AddEventStatements(std::string_view key, Arena& arena, RowErrors& errors) {
  if (!CheckAliasCount(key, errors)) return false;
  std::ranges::sort(rows_, {}, &StagedRow::row_number);
  for (uint32_t i = 0; i < rows_.size(); ++i) {
    const StagedRow& row = rows_[i];
    const Time time = GetTime(row);
    LogEvent event = DecodeLogEvent(row.rank, time);
    event.arrival_index = i;
    // With a seed of 0, a row and an annotation with equal bytes would have equal hashes.
    const uint64_t seed = kSignBit | (uint64_t{event.hash} << 1) | (row.is_delete ? 1 : 0);
    event.hash = HashEventRow(row.row) ^ static_cast<uint32_t>(XXH3_64bits_withSeed(
                                             row.annotation.data(), row.annotation.size(), seed));
    rank_.Clear();
    AppendLogEventRank(event, time, rank_);
    statements_.push_back({{time, load_number_, row.is_delete ? Kind::kAbsent : Kind::kRow,
                            arena.Copy(rank_.view()), row.row, row.annotation},
                           Role::kExplicit,
                           i});
  }
  std::ranges::sort(statements_, {},
                    [](const IncomingStatement& entry) { return entry.statement.time; });
  return true;
}

void StatementBuilder::AddStatements() {
  for (uint32_t i = 0; i < rows_.size(); ++i) {
    const StagedRow& row = rows_[i];
    const Time time = GetTime(row);
    const Time next_time = i + 1 < rows_.size() ? GetTime(rows_[i + 1]) : Time::Open();
    Role role = Role::kExplicit;
    if (next_time == time) {
      role = Role::kSuperseded;
    } else if (plan_.spec.snapshot && rows_.size() == 1 && GetRank(row) == plan_.date_rank) {
      role = Role::kSnapshotRow;
    }
    statements_.push_back({{time, load_number_, row.is_delete ? Kind::kAbsent : Kind::kRow,
                            GetRank(row), row.row, row.annotation},
                           role,
                           i});
    if (!row.end || next_time == time || next_time == *row.end) continue;
    statements_.push_back({{*row.end, load_number_, Kind::kEnd}, Role::kExplicit, i});
  }
}

// Stores under aliases the superseded statements from which a patch takes cells. Another load may
// rank a statement between them, so they cannot be composed here.
void StatementBuilder::KeepStatementsBeneathPatches() {
  bool is_beneath_patch = false;
  for (IncomingStatement& entry : std::views::reverse(statements_)) {
    if (entry.role == Role::kSuperseded) {
      if (!is_beneath_patch) continue;
      entry.role = Role::kExplicit;
      entry.statement.load = MakeLoadAlias(load_number_, entry.tag + 1);
    }
    is_beneath_patch = entry.statement.is_patch();
  }
}

// Turns the statement of a snapshot's row, which is at the row's time, into those of
// model/row_time.h.
bool StatementBuilder::AddRowTime(std::string_view key, Arena& arena, RowErrors& errors) {
  const Calendar& calendar = plan_.layout->calendar;
  const StagedRow& row = rows_.back();
  const RowTime row_time{GetTime(row), GetRank(row)};
  if (GetTime(rows_.front()) != row_time.time) {
    const auto [earlier, later] = std::minmax(rows_.front().location, row.location);
    errors.Add(later,
               MakeError(Reason::kConflictingRows, "duplicate key ", plan_.layout->FormatKey(key),
                         " (also on ", origins_.FormatRelativeLocation(earlier, later),
                         " with a different time); a snapshot has one row for each key"));
    return false;
  }
  if (!row.has_own_time) return true;
  IncomingStatement& last = statements_.back();
  const Position snapshot{plan_.date, load_number_};
  const bool is_earlier = row_time.time < plan_.date;
  const Statement statement =
      MakeSnapshotStatement(snapshot, is_earlier ? plan_.date_rank : row_time.rank,
                            last.statement.content(), row_time, arena);
  if (!is_earlier) {
    last.statement = statement;
  } else if (IsRowTimeIgnored(context_, key, snapshot, row_time.time)) {
    for (IncomingStatement& entry : statements_) {
      entry.statement.time = plan_.date;
      entry.statement.rank = plan_.date_rank;
    }
    last = {statement, rows_.size() == 1 ? Role::kSnapshotRow : Role::kExplicit, last.tag};
  } else if (row_time.time >= context_.pruned_before) {
    last = {MakeStatementAtRowTime(statement, arena), Role::kAtRowTime, last.tag};
    statements_.push_back({statement, Role::kSnapshotRow, last.tag});
  } else {
    errors.Add(
        row.location,
        MakeError(Reason::kPruned, "key ", plan_.layout->FormatKey(key), ": the row's time, ",
                  calendar.Format(row_time.time), ", follows the previous snapshot, but is before ",
                  calendar.Format(context_.pruned_before), ", the table's prune cutoff"));
    return false;
  }
  return true;
}

bool StatementBuilder::AddCorrections(std::string_view key, RowErrors& errors) {
  for (const StagedRow& row : ranges_.skipped_rows()) {
    errors.Add(row.location,
               MakeError(Reason::kBadRow, "key ", plan_.layout->FormatKey(key),
                         ": the correction covers no time, because it starts and ends at ",
                         plan_.layout->calendar.Format(GetTime(row))));
  }
  if (!ranges_.skipped_rows().empty()) return false;
  for (const StagedRow& row : rows_) {
    if (!corrections_.empty() && corrections_.back().start == GetTime(row)) corrections_.pop_back();
    corrections_.push_back({.start = GetTime(row),
                            .end = row.end.value_or(Time::Open()),
                            .load = load_number_,
                            .sent_slots = Statement{.annotation = row.annotation}.sent_slots(),
                            .row = row.row});
  }
  return true;
}

std::optional<Time> StatementBuilder::GetCreationTime(Time min_time) const {
  if (rows_.empty() || !rows_.front().creation_time) return std::nullopt;
  const Time time = std::max(*rows_.front().creation_time, min_time);
  return time < statements_.front().statement.time ? std::optional(time) : std::nullopt;
}

void StatementBuilder::BackdateFirstRow(Time time) {
  ZIPPER_ASSERT(!rows_.empty() && time < statements_.front().statement.time);
  // As an implicit statement, the row would count as unchanged.
  if (statements_.front().role == Role::kSnapshotRow) statements_.front().role = Role::kExplicit;
  statements_.insert(statements_.begin(), {{time, load_number_, Kind::kRow, "", rows_.front().row,
                                            rows_.front().annotation},
                                           Role::kUncounted,
                                           0});
}

}  // namespace zipper::storage
