// Converts source rows to the RowBlocks of a load.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/sources/cell_parser.h"
#include "client/sources/sync_plan.h"
#include "client/sources/sync_position.h"
#include "client/sources/watermark_tracker.h"

namespace zipper::sources {

// The parsed values of --date and --created-until, and the table's prune cutoff.
struct LoadTimes {
  std::optional<Moment> date;  // Absent if each row has its own time, except in a snapshot.
  std::optional<Moment> created_until;  // Rows created later are deferred to a later run.
  Time pruned_before = Time::Beginning();
};

// The numbers of rows that a run reports to the user.
struct RowAdjustments {
  uint64_t pruned_count = 0;  // Moved forward to the prune cutoff.
  // Skipped, because they equal the scope only under the source's collation.
  uint64_t out_of_scope_count = 0;
  std::string out_of_scope_example;  // The scope column's value in one of those rows.
  // Sent with a creation time, although they were or may have been updated after it.
  uint64_t backdated_count = 0;
  // Last updated after the previous run's --date, but on a day before this run's.
  uint64_t postdated_count = 0;
};

// The constructor's arguments must outlive the builder. Not thread-safe.
class RowBlockBuilder {
 public:
  // `tracker` receives the cursor value of every row. It may be null if `plan` has no cursor
  // column.
  RowBlockBuilder(const SyncSpec& spec, const SyncPlan& plan, const SyncPosition& start_position,
                  const LoadTimes& load_times, WatermarkTracker* tracker);

  // Adds `row` to the current block. An error names the row's key and the column.
  absl::Status AddRow(SourceRow row);
  bool IsFull() const;

  // Returns the current block and starts an empty one. May look up some of its keys through
  // `client`, to order rows that committed late.
  absl::StatusOr<RowBlock> TakeBlock(Client& client);
  const RowAdjustments& adjustments() const { return adjustments_; }

 private:
  void Reset();
  bool CheckScope(SourceRow row);
  void AppendCreationTime(std::optional<Moment> created, std::optional<Moment> updated,
                          Moment time);
  void AppendUpdateTime(std::optional<Moment> created, std::optional<Moment> updated, Moment time);
  bool IsPostdated(std::optional<Moment> updated) const;
  absl::Status ConvertRow(SourceRow row);
  absl::StatusOr<std::optional<Moment>> ParseTimeCell(SourceRow row,
                                                      std::optional<size_t> cell_index);
  absl::Status UpdateWatermark(SourceRow row, bool deferred);
  absl::Status AppendValues(SourceRow row, bool deleted);
  absl::Status PreserveCommitOrder(Client& client);

  const SyncSpec& spec_;
  const SyncPlan& plan_;
  const SyncPosition& start_position_;
  const LoadTimes& load_times_;
  WatermarkTracker* const tracker_;
  const Calendar source_calendar_;
  std::vector<uint8_t> is_key_;  // Parallel to `plan_.mappings`.
  CellParser cell_parser_;

  size_t current_cell_index_ = 0;  // The cell being parsed, for error messages.
  RowBlock block_;
  size_t block_bytes_ = 0;
  std::vector<Moment> row_times_;
  RowAdjustments adjustments_;
};

}  // namespace zipper::sources
