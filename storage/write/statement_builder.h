#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/fold.h"
#include "model/history_demand.h"
#include "storage/sort/external_sorter.h"
#include "storage/write/load_plan.h"
#include "storage/write/range_resolver.h"
#include "storage/write/row_errors.h"

namespace zipper::storage {

// The rows of an erased key are dropped if their time or their update time is at or before this.
struct ErasureCutoff {
  Time time;
  int64_t micros = 0;
};

// Converts the staged rows of one key into statements or corrections. Not thread-safe.
class StatementBuilder {
 public:
  // The load is the last of `context.active_loads`. The arguments must outlive the builder.
  StatementBuilder(const LoadPlan& plan, const OriginTable& origins, const FoldContext& context)
      : plan_(plan),
        origins_(origins),
        context_(context),
        load_number_(context.active_loads.last_load),
        ranges_(plan, origins) {}

  // Starts the next key. `records` are its entries in the load's sorter; for a snapshot there may
  // be none.
  void DecodeRows(std::string_view key, std::span<const ExternalSorter::Record> records);
  bool is_in_snapshot_scope() const { return is_in_snapshot_scope_; }
  // A lower bound on the times of the key's statements, or Time::Open() if it has none.
  Time earliest_time() const { return earliest_time_; }
  // Resets `demand` to describe the key's statements.
  void DescribeDemand(HistoryDemand& demand) const;
  // Returns whether no row is dated, or was last updated, before `time`.
  bool AreRowsAtOrAfter(Time time) const;
  // Removes the rows at or before `cutoff`, and returns their number. Also removes the creation
  // times, which would backdate the other rows.
  size_t DropErasedRows(const ErasureCutoff& cutoff);
  // Converts the remaining rows, with new ranks in `arena`. Returns false, and adds to `errors`, if
  // they conflict.
  bool BuildStatements(std::string_view key, Arena& arena, RowErrors& errors);

  // In history order. A statement's tag is an index into rows(), unless it stands for a key that a
  // snapshot omits.
  std::span<const IncomingStatement> statements() const { return statements_; }
  // In time order. They do not overlap.
  std::span<const Correction> corrections() const { return corrections_; }
  std::span<const StagedRow> rows() const { return rows_; }
  const RangeResolver& ranges() const { return ranges_; }

  // Returns the first row's creation time, raised to `min_time`, if it has one and that is before
  // the row's first statement.
  std::optional<Time> GetCreationTime(Time min_time) const;
  // Adds a statement that repeats the first row at `time`.
  // REQUIRES: `time` is the result of GetCreationTime().
  void BackdateFirstRow(Time time);

 private:
  bool DeduplicateRows(std::string_view key, RowErrors& errors);
  bool CheckAliasCount(std::string_view key, RowErrors& errors) const;
  void AddStatements();
  void KeepStatementsBeneathPatches();
  bool AddRowTime(std::string_view key, Arena& arena, RowErrors& errors);
  bool AddCorrections(std::string_view key, RowErrors& errors);
  bool AddEventStatements(std::string_view key, Arena& arena, RowErrors& errors);
  void AddConflictError(std::string_view key, const StagedRow& a, const StagedRow& b,
                        RowErrors& errors) const;
  Time GetTime(const StagedRow& row) const { return row.time.value_or(plan_.date); }
  std::string_view GetRank(const StagedRow& row) const {
    return row.time || !row.rank.empty() ? row.rank : plan_.date_rank;
  }

  const LoadPlan& plan_;
  const OriginTable& origins_;
  const FoldContext& context_;
  LoadNumber load_number_;
  RangeResolver ranges_;
  std::vector<StagedRow> rows_;
  bool is_in_snapshot_scope_ = false;
  Time earliest_time_;
  std::vector<IncomingStatement> statements_;
  std::vector<Correction> corrections_;
  ByteWriter rank_;
};

}  // namespace zipper::storage
