#include "model/corrections.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "model/limits.h"

namespace zipper {
namespace {

std::optional<FixedColumnConflict> FindCorrectedFixedColumn(const FoldContext& context,
                                                            const History& history) {
  for (const size_t slot : context.row_rules.fixed_slots()) {
    for (const Correction& correction : history.corrections) {
      if (ContainsSlot(correction.sent_slots, slot) &&
          context.active_loads.Contains(correction.load)) {
        return FixedColumnConflict{slot};
      }
    }
  }
  return std::nullopt;
}

// Appends `part` to `chain`, or merges it into an equal last version.
void AppendVersionPart(const FoldContext& context, Version part, std::vector<Version>& chain) {
  if (!chain.empty() && chain.back().end == part.start && part.start >= context.pruned_before &&
      context.row_rules.HaveSameTrackedValues(chain.back().row, part.row)) {
    part.start = chain.back().start;
    part.is_corrected |= chain.back().is_corrected;
    chain.pop_back();
  }
  chain.push_back(part);
}

// Splits `version` at the bounds of the corrections, sets the tracked cells of each part, and
// appends the parts to `chain`.
void CorrectTrackedCells(const FoldContext& context, const Version& version,
                         CorrectionCursor& cursor, Arena& arena, std::vector<Version>& chain) {
  const Time cutoff = context.pruned_before;
  const size_t first_index = chain.size();
  bool is_corrected = false;
  for (Version part = version; part.start < version.end; part.start = part.end) {
    // A prune keeps the start of the version at its cutoff, but not the rows that were merged in
    // it.
    const Time time = part.start < cutoff ? Time{cutoff.ticks - 1} : part.start;
    part.row = version.row;
    if (cursor.SelectSpan(time, {time.ticks + 1})) {
      RowEditor editor(context.row_rules, version.row);
      cursor.CopyCells(/*tracked=*/true, editor);
      part.row = editor.Encode(arena);
      is_corrected = true;
    }
    part.end = std::min(version.end, cursor.GetNextBound());
    part.is_corrected = is_corrected;
    AppendVersionPart(context, part, chain);
  }
  if (!is_corrected) return;
  for (size_t i = first_index - (first_index > 0 ? 1 : 0); i < chain.size(); ++i) {
    chain[i].is_corrected |= chain[i].end > version.start;
  }
}

}  // namespace

CorrectionCursor::CorrectionCursor(const FoldContext& context,
                                   std::span<const Correction> corrections)
    : rules_(context.row_rules) {
  for (const Correction& correction : corrections) {
    if (context.active_loads.Contains(correction.load)) pending_.push_back(&correction);
  }
  std::ranges::sort(pending_, std::greater<>(), &Correction::start);
}

bool CorrectionCursor::SelectSpan(Time start, Time end) {
  std::erase_if(selected_, [&](const Correction* correction) { return correction->end <= start; });
  for (; !pending_.empty() && pending_.back()->start < end; pending_.pop_back()) {
    const Correction* correction = pending_.back();
    if (correction->end <= start) continue;
    selected_.insert(std::ranges::upper_bound(selected_, correction->load, {}, &Correction::load),
                     correction);
  }
  return !selected_.empty();
}

Time CorrectionCursor::GetNextBound() const {
  Time bound = pending_.empty() ? Time::Open() : pending_.back()->start;
  for (const Correction* correction : selected_) bound = std::min(bound, correction->end);
  return bound;
}

void CorrectionCursor::CopyCells(bool tracked, RowEditor& editor) const {
  for (const Correction* correction : selected_) {
    editor.CopyCells(correction->row, [&](size_t slot) {
      return ContainsSlot(correction->sent_slots, slot) &&
             (rules_.slots()[slot].policy == Policy::kTracked) == tracked;
    });
  }
}

void ApplyCorrections(const FoldContext& context, Arena& arena, FoldResult& result) {
  History& history = result.history;
  if (!result.conflict) result.conflict = FindCorrectedFixedColumn(context, history);
  const auto is_retained = [&](const Version& version) {
    return version.end < context.pruned_before;
  };
  CorrectionCursor tracked_cursor(context, history.corrections);
  CorrectionCursor overwrite_cursor = tracked_cursor;
  for (const Version& version : std::exchange(history.versions, {})) {
    if (is_retained(version)) {
      history.versions.push_back(version);
    } else {
      CorrectTrackedCells(context, version, tracked_cursor, arena, history.versions);
    }
  }
  for (Version& version : history.versions) {
    if (is_retained(version)) continue;
    if (overwrite_cursor.SelectSpan(version.start, version.end)) {
      version.is_corrected = true;
      if (context.row_rules.has_untracked_columns()) {
        RowEditor editor(context.row_rules, version.row);
        overwrite_cursor.CopyCells(/*tracked=*/false, editor);
        version.row = editor.Encode(arena);
      }
      result.has_oversized_row |= version.row.size() > kMaxRowBytes;
    }
    if (!version.is_corrected || version.statement_index == Version::kNoStatement) continue;
    const Statement& statement = history.statements[version.statement_index];
    arena.RecordRead(statement.row);
    if (!version.Covers(statement.time) || version.row != statement.row) {
      version.statement_index = Version::kNoStatement;
    }
  }
}

}  // namespace zipper
