#include "storage/write/closing_range.h"

#include <algorithm>

#include "model/error.h"
#include "model/row_editor.h"

namespace zipper::storage {
namespace {

// Whether `row` has the tracked values of `version`, from its start or earlier.
bool IsRowOfVersion(const LoadPlan& plan, const StagedRow& row, const Version& version,
                    Arena& arena) {
  const Time start = row.time.value_or(plan.date);
  const bool covers_start =
      start == version.start ||
      (start < version.start && row.end.value_or(Time::Open()) > version.start);
  if (row.is_delete || !covers_start) return false;
  const RowRules& rules = plan.layout->row_rules;
  const Statement statement{.annotation = row.annotation};
  RowEditor editor(rules, version.row);
  editor.CopyCells(row.row, [&](size_t slot) {
    return statement.is_patch() ? ContainsSlot(statement.sent_slots(), slot)
                                : !rules.slots()[slot].dropped();
  });
  return rules.HaveSameTrackedValues(editor.Encode(arena), version.row);
}

}  // namespace

void CheckOpenVersionIsNotClosed(const LoadPlan& plan, std::string_view key,
                                 const StatementBuilder& builder, std::span<const Version> chain,
                                 Arena& arena, RowErrors& errors) {
  if (chain.empty() || !chain.back().is_open()) return;
  const Version& version = chain.back();
  const std::span<const IncomingStatement> statements = builder.statements();
  const auto end = std::ranges::find_if(statements, [&](const IncomingStatement& entry) {
    return entry.statement.kind == Statement::Kind::kEnd && entry.statement.time > version.start;
  });
  const auto is_row_of_version = [&](const StagedRow& row) {
    return IsRowOfVersion(plan, row, version, arena);
  };
  if (end == statements.end() || std::ranges::any_of(builder.rows(), is_row_of_version) ||
      std::ranges::any_of(builder.ranges().skipped_rows(), is_row_of_version)) {
    return;
  }
  const Calendar& calendar = plan.layout->calendar;
  errors.Add(
      builder.rows()[end->tag].location,
      WithDetail(
          MakeError(Reason::kClosesKey, "key ", plan.layout->FormatKey(key), " ends at ",
                    calendar.FormatEnd(end->statement.time),
                    ", inside its version that is open since ", calendar.Format(version.start),
                    ", so the row would close the key; to change values only within the row's "
                    "range, set `correct`; to close the key, set `allow_close`"),
          kFieldDetail, "correct,allow_close"));
}

}  // namespace zipper::storage
