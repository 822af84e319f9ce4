#include "model/fixed_columns.h"

#include <algorithm>

#include "model/slot_set.h"

namespace zipper {
namespace {

bool IsKnownCell(const Statement& statement, size_t slot, EncodedCell cell) {
  return cell || !statement.is_patch() || ContainsSlot(statement.sent_slots(), slot);
}

}  // namespace

bool HasAllFixedValues(const RowRules& rules, const Statement& statement) {
  if (!statement.is_patch()) return statement.kind == Statement::Kind::kRow;
  return std::ranges::all_of(rules.fixed_slots(), [&](size_t slot) {
    return IsKnownCell(statement, slot, GetCell(statement.row, slot));
  });
}

std::optional<FixedColumnConflict> FixedColumnChecker::Add(const Statement& statement,
                                                           std::optional<uint32_t> tag) {
  if (statement.kind != Statement::Kind::kRow) return std::nullopt;
  first_values_.resize(rules_.fixed_slots().size());
  RowDecoder cells(statement.row);
  size_t next_slot = 0;
  for (size_t i = 0; i < first_values_.size(); ++i) {
    const size_t slot = rules_.fixed_slots()[i];
    EncodedCell cell;
    for (; next_slot <= slot; ++next_slot) cell = cells.Next();
    if (!IsKnownCell(statement, slot, cell)) continue;
    std::optional<FirstValue>& first = first_values_[i];
    if (!first) {
      first = {cell, tag};
    } else if (first->cell != cell) {
      return FixedColumnConflict{slot, tag ? tag : first->tag};
    }
  }
  return std::nullopt;
}

}  // namespace zipper
