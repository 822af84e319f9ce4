// Applies a key's corrections to its folded chain. See docs/semantics.md.
#pragma once

#include <span>
#include <vector>

#include "model/arena.h"
#include "model/fold.h"
#include "model/row_editor.h"

namespace zipper {

// Selects the active corrections that overlap each of a series of spans. Not thread-safe.
class CorrectionCursor {
 public:
  // `context` and `corrections` must outlive the cursor.
  CorrectionCursor(const FoldContext& context, std::span<const Correction> corrections);

  // Selects the corrections that overlap [start, end). Returns whether there are any.
  // REQUIRES: neither bound is lower than in the previous call.
  bool SelectSpan(Time start, Time end);
  // Returns the earliest end of a selected correction or start of a later one, or Time::Open().
  Time GetNextBound() const;
  // Sets the cells of either the tracked or the other columns, as the selected corrections do.
  void CopyCells(bool tracked, RowEditor& editor) const;

 private:
  const RowRules& rules_;
  std::vector<const Correction*> pending_;   // By descending start.
  std::vector<const Correction*> selected_;  // By load, then start.
};

// Applies the active corrections in `result.history` to its versions, except to those that a prune
// retained. May set `result.conflict` and `result.has_oversized_row`.
void ApplyCorrections(const FoldContext& context, Arena& arena, FoldResult& result);

}  // namespace zipper
