// The single pass of the fold, which turns a key's statements into its uncorrected chain.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/conflict_resolver.h"
#include "model/fold.h"
#include "model/row_time.h"

namespace zipper {

// Replays one key's statements by time and load. Call Replay once. The arguments of the constructor
// are those of FoldHistory.
class HistoryReplayer {
 public:
  HistoryReplayer(const FoldContext& context, std::string_view key, const History& stored,
                  Time from, Arena& arena, FoldResult& result, ChangeCounts& counts);

  // REQUIRES: no statement is a change-feed event or has a load alias.
  void Replay(std::span<const IncomingStatement> incoming);
  void Replay(std::span<const ReplayStep> steps);

 private:
  // What an implicit statement asserts.
  struct ImplicitValue {
    Content content;
    std::optional<RowTime> row_time;
  };

  static ImplicitValue GetImplicitValue(const Statement& statement) {
    return {statement.content(), FindRowTime(statement)};
  }

  void Finish();
  void ReplayStored(const Statement& statement, std::string_view sort_key);
  void ReplayRemoved(const Statement& statement);
  void ReplayInserted(const Statement& statement, std::string_view sort_key);
  void ReplayIncoming(const IncomingStatement& incoming, std::string_view sort_key);
  void CountStatement(const Statement& statement, IncomingStatement::Role role, bool wins,
                      const Content& content_before);

  bool CanStayImplicit(const ImplicitValue& value) const;
  void MaterializeSnapshots(Position limit);
  void MaterializeSnapshotsAtSameTime(Position limit);
  void MaterializeSnapshot(const SnapshotLoad& snapshot);

  bool IsFinal(const Statement& statement) const;
  bool IsSkipped(const Statement& statement) const;
  Statement AdvanceAndInherit(Statement statement);
  bool AppendStatement(Statement statement, std::string_view sort_key, std::optional<uint32_t> tag);
  bool ApplyStatement(Statement& statement, std::string_view sort_key);
  void CheckFixedColumns(const Statement& statement, std::optional<uint32_t> tag);
  void AdvanceTo(Time time);
  void ExtendChain(uint32_t index);

  const FoldContext& context_;
  std::string_view key_;
  const History& stored_;
  const Time from_;
  Arena& arena_;
  FoldResult& result_;
  ChangeCounts& counts_;

  const Position resume_after_;              // Statements up to this position are final.
  Position snapshot_cursor_;                 // Snapshots up to this position are processed.
  ImplicitValue old_implicit_;               // Of an implicit statement here, before this fold.
  ImplicitValue new_implicit_;               // The same, after this fold.
  bool is_implicit_source_skipped_ = false;  // The statement that supplies `new_implicit_`.
  Content content_after_last_load_;          // In effect, but without the current load's aliases.
  Time current_time_ = Time::Beginning();
  ConflictResolver resolver_;
  uint32_t winner_index_ = Version::kNoStatement;
  std::vector<Statement>
      aliases_;  // Of the current time. They are stored after its other statements.
  FixedColumnChecker fixed_columns_;
  bool counts_next_as_insert_ = false;
  bool skips_next_count_ = false;
};

}  // namespace zipper
