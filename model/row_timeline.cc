#include "model/row_timeline.h"

#include <algorithm>
#include <span>

#include "model/corrections.h"

namespace zipper {

void BuildRowTimeline(const FoldContext& context, const FoldResult& folded, Arena& arena,
                      std::vector<TimedRow>& rows) {
  const RowRules& rules = context.row_rules;
  const std::vector<Statement>& statements = folded.history.statements;
  CorrectionCursor corrections(context, folded.history.corrections);
  std::span<const uint32_t> winners = folded.winning_indexes;
  rows.clear();
  for (const Version& version : folded.history.versions) {
    if (version.end < context.pruned_before) continue;
    while (winners.size() > 1 && statements[winners[1]].time <= version.start) {
      winners = winners.subspan(1);
    }
    corrections.SelectSpan(version.start, version.end);
    for (const uint32_t index : winners) {
      const Statement& statement = statements[index];
      if (statement.time >= version.end) break;
      std::string_view row = statement.row;
      if (version.is_corrected) {
        RowEditor editor(rules, version.row);
        editor.CopyCells(
            row, [&](size_t slot) { return rules.slots()[slot].policy != Policy::kTracked; });
        corrections.CopyCells(/*tracked=*/false, editor);
        row = editor.Encode(arena);
      }
      rows.push_back({std::max(statement.time, version.start), row});
    }
    // A part of a split version shows the overwrite columns of the whole.
    if (version.is_corrected) rows.push_back({{version.end.ticks - 1}, version.row});
  }
}

}  // namespace zipper
