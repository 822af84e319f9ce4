// The statements of a snapshot's row that has its own time. See docs/semantics.md.
//
// The statement at the snapshot's time records the row time. A second statement is stored at the
// row time when that first takes effect. It stays stored, but the fold skips it while the row time
// is ignored. Both pass the row time on to the implicit statements that follow them, so the first
// one is usually implicit itself.
#pragma once

#include <optional>
#include <string_view>

#include "model/arena.h"
#include "model/fold_context.h"
#include "model/history.h"

namespace zipper {

struct RowTime {
  friend bool operator==(const RowTime&, const RowTime&) = default;

  Time time;
  std::string_view rank;
};

// These two REQUIRE: statement.has_row_time().
RowTime GetRowTime(const Statement& statement);
Time GetSnapshotTime(const Statement& statement);

inline std::optional<RowTime> FindRowTime(const Statement& statement) {
  return statement.has_row_time() ? std::optional(GetRowTime(statement)) : std::nullopt;
}

// Returns the statement of `snapshot` with `content` and `row_time`, at the snapshot's time.
Statement MakeSnapshotStatement(Position snapshot, std::string_view snapshot_rank, Content content,
                                const std::optional<RowTime>& row_time, Arena& arena);
// Returns the copy of `statement` at its row time.
// REQUIRES: `statement` is at its snapshot's time, and has an earlier row time.
Statement MakeStatementAtRowTime(const Statement& statement, Arena& arena);

// Whether an active snapshot of `key` is at or after `row_time`, and precedes `snapshot`.
bool IsRowTimeIgnored(const FoldContext& context, std::string_view key, Position snapshot,
                      Time row_time);

// Whether adding or removing a snapshot at or after `from` can change the effect of the row time of
// `statement`. A fold from there must then start at that row time.
inline bool IsRowTimeAffected(const Statement& statement, Time from) {
  return statement.has_row_time() && GetSnapshotTime(statement) >= from;
}

}  // namespace zipper
