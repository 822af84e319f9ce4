#include "model/conflict_resolver.h"

#include <algorithm>

#include "model/event_placement.h"
#include "model/log_event.h"
#include "model/row_editor.h"

namespace zipper {

bool ConflictResolver::CanWin(const Statement& statement, std::string_view sort_key) const {
  if (sort_key.empty()) return true;
  if (!winner_is_unranked_) return sort_key >= highest_rank_;
  // Release 0.1.0 stored events with ordinary ranks, so this may be a replay of that statement.
  if (IsLogEventRank(statement.rank) && !highest_is_event_) sort_key = GetStartRank(sort_key);
  return sort_key > highest_rank_;
}

ConflictResolver::OrderKey ConflictResolver::GetWinnerOrder() const {
  return {highest_rank_, winner_is_unranked_, winner_is_unranked_ ? "" : highest_rank_};
}

bool ConflictResolver::Add(const Statement& statement, std::string_view sort_key,
                           bool is_resolved) {
  if (statement.kind == Statement::Kind::kEnd) {
    if (!has_winner_) content_.reset();
    return !has_winner_;
  }
  const bool is_patch = statement.is_patch() && !is_resolved;
  if (!CanWin(statement, sort_key)) {
    if (is_composing_) {
      Compose(statement, is_patch, {std::min(sort_key, highest_rank_), false, sort_key});
    }
    return false;
  }
  if (is_patch && !is_composing_) {
    base_row_ = (has_winner_ ? content_ : previous_content_).value_or("");
    base_order_ = GetWinnerOrder();
    patched_cells_.assign(rules_.slots().size(), std::nullopt);
  }
  is_composing_ = is_patch;
  has_winner_ = true;
  winner_is_unranked_ = sort_key.empty();
  if (!winner_is_unranked_) {
    highest_rank_ = sort_key;
    highest_is_event_ = IsLogEventRank(statement.rank);
  }
  if (is_patch) {
    Compose(statement, is_patch, GetWinnerOrder());
  } else {
    content_ = statement.content();
  }
  return true;
}

void ConflictResolver::Compose(const Statement& statement, bool is_patch, const OrderKey& order) {
  if (order < base_order_) return;
  if (!is_patch) {
    base_row_ = statement.content().value_or("");
    base_order_ = order;
  }
  RowEditor editor(rules_, base_row_);
  RowDecoder cells(statement.row);
  for (size_t slot = 0; slot < patched_cells_.size(); ++slot) {
    const EncodedCell cell = cells.Next();
    std::optional<PatchedCell>& patched = patched_cells_[slot];
    if (!patched || order >= patched->order) {
      if (!is_patch) {
        patched.reset();
      } else if (ContainsSlot(statement.sent_slots(), slot) ||
                 rules_.IsInherited(slot, ResolveLoadAlias(statement.load))) {
        patched = {order, cell};
      }
    }
    if (patched) editor.SetCell(slot, patched->cell);
  }
  content_ = editor.Encode(arena_);
}

}  // namespace zipper
