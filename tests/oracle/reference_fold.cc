#include "tests/oracle/reference_fold.h"

#include <set>
#include <utility>

namespace zipper::oracle {
namespace {

Row OverlaySentCells(Row row, const Row& sent_row) {
  for (size_t column_index = 0; column_index < kMaxValueColumns; ++column_index) {
    if (sent_row.at(column_index) != kUnsent) row.at(column_index) = sent_row.at(column_index);
  }
  return row;
}

Row InheritDroppedCells(Row row, int load, const Row& previous_row, const Columns& columns) {
  for (size_t column_index = 0; column_index < columns.size(); ++column_index) {
    const int dropped_at_load = columns[column_index].dropped_at_load;
    if (dropped_at_load != 0 && load >= dropped_at_load) {
      row.at(column_index) = previous_row.at(column_index);
    }
  }
  return row;
}

struct RankedStatement {
  const Statement* statement;
  // The statement itself, or if it has no rank, the highest-ranked one that arrived before it.
  const Statement* rank_source;
  std::optional<Row> row;  // With the cells of dropped columns filled in.
};

// Returns whether the ranked `statement` applies before `other`, which arrived earlier.
bool AppliesBefore(const Statement& statement, const RankedStatement& other) {
  const Rank& other_rank = other.rank_source->rank;
  if (statement.rank < other_rank) return true;
  const bool may_be_replay = statement.event && !other.rank_source->event
                                 ? statement.rank.first == other_rank.first
                                 : statement.rank == other_rank;
  return may_be_replay && other.statement->rank == kUnranked;
}

// Returns the row after `sorted` are applied to `row`.
std::optional<Row> ApplyStatements(std::optional<Row> row,
                                   const std::vector<RankedStatement>& sorted) {
  for (const RankedStatement& ranked : sorted) {
    row = ranked.row ? std::optional(OverlaySentCells(row.value_or(Row{}), *ranked.row))
                     : std::nullopt;
  }
  return row;
}

// Returns the row at `time`, given the row just before it.
std::optional<Row> ResolveRowAt(Tick time, const std::optional<Row>& previous_row,
                                const std::vector<Statement>& statements, const Columns& columns) {
  std::vector<RankedStatement> sorted;
  int load = 0;
  Row row_before_load{};
  for (const Statement& statement : statements) {
    if (statement.time != time || statement.is_range_end) continue;
    if (std::exchange(load, statement.load) != statement.load) {
      row_before_load =
          ApplyStatements(previous_row, sorted).value_or(previous_row.value_or(Row{}));
    }
    RankedStatement ranked{&statement, &statement, statement.row};
    if (ranked.row) ranked.row = InheritDroppedCells(*ranked.row, load, row_before_load, columns);
    auto position = sorted.end();
    if (statement.rank != kUnranked) {
      while (position != sorted.begin() && AppliesBefore(statement, position[-1])) --position;
    } else if (!sorted.empty()) {
      ranked.rank_source = sorted.back().rank_source;
    }
    sorted.insert(position, ranked);
  }
  // A range end applies only if the time has no other statement.
  return sorted.empty() ? std::nullopt : ApplyStatements(previous_row, sorted);
}

// Returns `row` with the untracked cells of the corrections that overlap `version`.
Row CorrectUntrackedCells(Row row, const Version& version,
                          const std::vector<Correction>& corrections, const Columns& columns) {
  for (const Correction& correction : corrections) {
    for (size_t column_index = 0; column_index < columns.size(); ++column_index) {
      if (columns[column_index].config.policy != Policy::kTracked &&
          correction.row.at(column_index) != kUnsent &&
          version.Overlaps(correction.start, correction.end)) {
        row.at(column_index) = correction.row.at(column_index);
      }
    }
  }
  return row;
}

}  // namespace

Timeline ResolveConflicts(const std::vector<Statement>& statements, const Columns& columns) {
  std::set<Tick> times;
  for (const Statement& statement : statements) times.insert(statement.time);
  Timeline timeline;
  std::optional<Row> row;
  for (const Tick time : times) {
    row = ResolveRowAt(time, row, statements, columns);
    timeline.emplace_back(time, row);
  }
  return timeline;
}

Chain FoldTimeline(const Timeline& timeline, const Columns& columns) {
  Chain chain;
  for (const auto& [time, row] : timeline) {
    if (!chain.empty() && chain.back().end == kOpenEnd) {
      if (row && GetTrackedCells(*row, columns) == GetTrackedCells(chain.back().row, columns)) {
        chain.back().row = *row;
        continue;
      }
      chain.back().end = time;
    }
    if (row) chain.push_back({.start = time, .row = *row});
  }
  return chain;
}

Chain CorrectChain(const Chain& chain, const std::vector<Correction>& corrections,
                   const Columns& columns) {
  if (corrections.empty()) return chain;
  std::set<Tick> times;
  for (const Version& version : chain) times.insert({version.start, version.end});
  for (const Correction& correction : corrections) times.insert({correction.start, correction.end});
  Timeline timeline;
  for (const Tick time : times) {
    std::optional<Row> row =
        FindVersionAt(chain, time).transform([](const Version& version) { return version.row; });
    for (const Correction& correction : corrections) {
      if (row && correction.start <= time && time < correction.end) {
        row = OverlaySentCells(*row, correction.row);
      }
    }
    timeline.emplace_back(time, row);
  }
  Chain corrected = FoldTimeline(timeline, columns);
  for (Version& version : corrected) {
    version.row = CorrectUntrackedCells(version.row, version, corrections, columns);
  }
  return corrected;
}

Timeline GetSuccessiveRows(const Timeline& timeline, const Chain& chain,
                           const std::vector<Correction>& corrections, const Columns& columns) {
  Timeline rows;
  for (const Version& version : chain) {
    std::set<Tick> times = {version.start};
    for (const auto& [time, row] : timeline) {
      if (version.Covers(time)) times.insert(time);
    }
    for (const Tick time : times) {
      Row row =
          CorrectUntrackedCells(FindRowAt(timeline, time).value(), version, corrections, columns);
      for (size_t column_index = 0; column_index < columns.size(); ++column_index) {
        if (columns[column_index].config.policy == Policy::kTracked) {
          row.at(column_index) = version.row.at(column_index);
        }
      }
      rows.emplace_back(time, row);
    }
    rows.emplace_back(*times.rbegin(), version.row);
  }
  return rows;
}

std::vector<Statement> RemoveSupersededStatements(const std::vector<Statement>& statements) {
  std::vector<Statement> kept;
  for (const Statement& statement : statements) {
    while (!IsPartial(statement.row) && statement.load != 0 && !kept.empty() &&
           kept.back().load == statement.load && kept.back().time == statement.time) {
      kept.pop_back();
    }
    kept.push_back(statement);
  }
  return kept;
}

std::optional<Row> FindRowAt(const Timeline& timeline, Tick time) {
  std::optional<Row> found;
  for (const auto& [start, row] : timeline) {
    if (start <= time) found = row;
  }
  return found;
}

std::optional<Version> FindVersionAt(const Chain& chain, Tick time) {
  for (const Version& version : chain) {
    if (version.Covers(time)) return version;
  }
  return std::nullopt;
}

Row GetTrackedCells(Row row, const Columns& columns) {
  for (size_t column_index = 0; column_index < columns.size(); ++column_index) {
    if (columns[column_index].config.policy != Policy::kTracked) row.at(column_index) = 0;
  }
  return row;
}

}  // namespace zipper::oracle
