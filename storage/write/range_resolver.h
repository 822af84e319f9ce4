// Resolves and checks the time ranges of imported rows. See docs/importing.md.
//
// An inclusive end does not show its unit: 11:30:00.25 may be the millisecond before 11:30:00.251.
// The key's next start shows it, and otherwise the load's other ends do.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "storage/write/load_plan.h"
#include "storage/write/row_errors.h"
#include "storage/write/staged_row.h"

namespace zipper::storage {

// Returns the largest of a day, a second, a millisecond and a microsecond that starts at `micros`.
int64_t GetCoarsestUnit(const Calendar& calendar, int64_t micros);
// Adds a result of GetCoarsestUnit to `micros`. A day follows the calendar's time zone.
int64_t AddUnit(const Calendar& calendar, int64_t micros, int64_t unit_micros);
// Returns whether a tool that writes inclusive ends may have derived `end_micros` from
// `start_micros`, by subtracting its smallest step.
bool IsOneStepApart(const Calendar& calendar, int64_t end_micros, int64_t start_micros);
// Appends the remedy of setting LoadSpec::ends to `ends`.
absl::Status SuggestEnds(const absl::Status& error, Ends ends);

// How the consecutive rows of a load's keys relate to each other.
struct RangeSummary {
  // A number of gaps, and a description of the one that is first in the input.
  struct Gaps {
    void Add(const Gaps& other);

    uint64_t count = 0;
    RowLocation location;
    std::string example;
  };

  void Add(const RangeSummary& other);
  // Rejects ends that were read as exclusive by default, but look inclusive.
  absl::Status CheckEndsAreUnambiguous() const;

  uint64_t zero_length_count = 0;
  uint64_t adjacent_count = 0;  // Rows that end where the next one starts.
  Gaps gaps;
  Gaps one_step_gaps;  // The subset of `gaps` that inclusive ends would close.
};

// Processes the rows of one key at a time. Not thread-safe.
class RangeResolver {
 public:
  RangeResolver(const LoadPlan& plan, const OriginTable& origins)
      : plan_(plan), calendar_(plan.layout->calendar), origins_(origins) {}

  // Sets the final end of each of `rows`, and removes those of zero length. May reorder `rows`.
  void ResolveRanges(std::vector<StagedRow>& rows);
  // Counts the gaps between `rows`. Returns false, and adds to `errors`, if they overlap.
  // REQUIRES: `rows` are resolved, and sorted by time.
  bool CheckNeighbors(std::string_view key, std::span<const StagedRow> rows, RowErrors& errors);

  // The zero-length rows of the last ResolveRanges call.
  std::span<const StagedRow> skipped_rows() const { return skipped_rows_; }
  const RangeSummary& summary() const { return summary_; }

 private:
  Time GetTime(const StagedRow& row) const { return row.time.value_or(plan_.date); }
  int64_t GetStartMicros(const StagedRow& row) const;
  Time ResolveInclusiveEnd(int64_t end_micros, const StagedRow& row,
                           std::span<const StagedRow> rows) const;
  void SkipZeroLengthRows(std::vector<StagedRow>& rows);
  void CountGap(std::string_view key, const StagedRow& row, const StagedRow& next,
                RangeSummary::Gaps& gaps) const;
  absl::Status MakeOverlapError(std::string_view key, const StagedRow& row,
                                const StagedRow& next) const;

  const LoadPlan& plan_;
  const Calendar& calendar_;
  const OriginTable& origins_;
  std::vector<StagedRow> skipped_rows_;
  RangeSummary summary_;
};

}  // namespace zipper::storage
