// Computes the content in effect after the statements of one key and time. See docs/semantics.md.
#pragma once

#include <compare>
#include <optional>
#include <string_view>
#include <vector>

#include "model/arena.h"
#include "model/history.h"
#include "model/row.h"

namespace zipper {

// Receives the statements in ledger order, and applies them in the order of their ranks. The cost
// of each is independent of the number of earlier ones. Not thread-safe.
class ConflictResolver {
 public:
  // Composed rows are allocated in `arena`.
  ConflictResolver(const RowRules& rules, Arena& arena) : rules_(rules), arena_(arena) {}

  // Starts the next time.
  void Advance() {
    previous_content_ = content_;
    has_winner_ = winner_is_unranked_ = highest_is_event_ = is_composing_ = false;
    highest_rank_ = {};
  }

  // Adds `statement`, whose rank compares as `sort_key`. Returns whether it is the new winner: the
  // last to apply. If `is_resolved`, the row of a patch is taken to be complete.
  bool Add(const Statement& statement, std::string_view sort_key, bool is_resolved);

  const Content& content() const { return content_; }
  // The content in effect just before the current time.
  const Content& previous_content() const { return previous_content_; }

 private:
  // Of two statements with equal keys, the one that was added later applies later.
  struct OrderKey {
    friend auto operator<=>(const OrderKey&, const OrderKey&) = default;

    std::string_view effective_rank;
    bool is_unranked = false;
    std::string_view sort_key;
  };

  struct PatchedCell {
    OrderKey order;
    EncodedCell cell;
  };

  bool CanWin(const Statement& statement, std::string_view sort_key) const;
  OrderKey GetWinnerOrder() const;
  void Compose(const Statement& statement, bool is_patch, const OrderKey& order);

  const RowRules& rules_;
  Arena& arena_;
  Content content_;
  Content previous_content_;
  bool has_winner_ = false;
  bool winner_is_unranked_ = false;
  bool highest_is_event_ = false;
  std::string_view highest_rank_;

  // The remaining members are valid if `is_composing_`, which means that the winner is a patch.
  bool is_composing_ = false;
  std::string_view base_row_;  // Of the last statement to apply that is no patch.
  OrderKey base_order_;
  // For each slot, the last patch to send it, among those that apply after the base.
  std::vector<std::optional<PatchedCell>> patched_cells_;
};

}  // namespace zipper
