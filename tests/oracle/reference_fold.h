// A simple, unoptimized implementation of the rule in docs/semantics.md that folds statements into
// a chain.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "tests/oracle/scenario.h"

namespace zipper::oracle {

// The exact time, then the order value. A missing part is lowest.
using Rank = std::pair<std::optional<Tick>, std::optional<int>>;
inline constexpr Rank kUnranked;

inline Rank MakeRank(InputTime time, std::optional<int> order) {
  return {time.exact ? std::optional(time.tick) : std::nullopt, order};
}

struct Event {
  EventSource source;
  Tick time = 0;                // Exact, and as sent.
  std::pair<int, int> id;       // Its load, and its index there.
  std::optional<Row> sent_row;  // Without the defaults of columns that were added later.
};

struct Statement {
  int key = 0;
  Tick time = 0;
  std::optional<Row> row;
  Rank rank;
  // The delete at the end of a closed range; any other statement wins over it.
  bool is_range_end = false;
  int load = 0;
  std::optional<Event> event;
  // Set in the statement that a snapshot's row makes at its own, earlier time.
  std::optional<Tick> snapshot_time;
};

// Sets the sent cells of `row` over [start, end).
struct Correction {
  int key = 0;
  Tick start = 0;
  Tick end = 0;
  Row row{};
  friend auto operator<=>(const Correction&, const Correction&) = default;
};

struct ReferenceColumn {
  ColumnConfig config;
  Type original_type = Type::kString;  // See scenario_values.h.
  std::string name;
  int dropped_at_load = 0;  // The first load after the drop; 0 if not dropped.
};
using Columns = std::vector<ReferenceColumn>;

// The row in effect from each time on, in time order.
using Timeline = std::vector<std::pair<Tick, std::optional<Row>>>;

struct Version {
  bool Covers(Tick time) const { return start <= time && time < end; }
  bool Overlaps(Tick from, Tick to) const { return start < to && from < end; }
  friend bool operator==(const Version&, const Version&) = default;

  Tick start = 0;
  Tick end = kOpenEnd;
  Row row{};
  int64_t surrogate_key = 0;
};
using Chain = std::vector<Version>;

// Step 2 of the rule: applies the statements of each time in the order of their ranks.
// REQUIRES: `statements` are those of one key, in ledger order.
Timeline ResolveConflicts(const std::vector<Statement>& statements, const Columns& columns);
// Step 3 of the rule: merges adjacent rows with equal tracked cells into versions. Assigns no
// surrogate keys.
Chain FoldTimeline(const Timeline& timeline, const Columns& columns);
// Returns the uncorrected `chain` with `corrections` applied.
// REQUIRES: `corrections` are those of its key, sorted by load and start.
Chain CorrectChain(const Chain& chain, const std::vector<Correction>& corrections,
                   const Columns& columns);
// Returns the rows through which the versions of the corrected `chain` have passed, which determine
// previous values.
Timeline GetSuccessiveRows(const Timeline& timeline, const Chain& chain,
                           const std::vector<Correction>& corrections, const Columns& columns);

// Removes each statement that a later row or delete of the same load and time hides.
// REQUIRES: the statements of each load are adjacent, and sorted by time and rank.
std::vector<Statement> RemoveSupersededStatements(const std::vector<Statement>& statements);

std::optional<Row> FindRowAt(const Timeline& timeline, Tick time);
std::optional<Version> FindVersionAt(const Chain& chain, Tick time);
// Returns `row` with all untracked cells set to NULL.
Row GetTrackedCells(Row row, const Columns& columns);

}  // namespace zipper::oracle
