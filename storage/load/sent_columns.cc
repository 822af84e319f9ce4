#include "storage/load/sent_columns.h"

#include <algorithm>

#include "model/error.h"
#include "model/history.h"
#include "model/slot_set.h"

namespace zipper::storage {
namespace {

bool IsUnsent(const RowBlock& block, std::optional<size_t> input_index, size_t row) {
  if (!input_index || *input_index >= block.unsent.size()) return false;
  const std::vector<uint8_t>& flags = block.unsent[*input_index];
  return row < flags.size() && flags[row] != 0;
}

}  // namespace

absl::Status SentColumns::BeginBlock(const RowBlock& block) {
  const LoadSpec& spec = plan_.spec;
  bool has_unsent_cell = false;
  for (const std::vector<uint8_t>& flags : block.unsent) {
    if (block.unsent.size() > block.values.size() || flags.size() > block.rows) {
      return MakeError(Reason::kBadRequest, "`unsent` exceeds the block's ", block.values.size(),
                       " columns or ", block.rows, " rows");
    }
    has_unsent_cell |= std::ranges::any_of(flags, [](uint8_t flag) { return flag != 0; });
  }
  if (may_be_partial_) {
    input_indexes_ = plan_.cell_input_indexes;
    annotation_.clear();
  }
  may_be_partial_ = has_unsent_cell || spec.patch || spec.correct;
  if (may_be_partial_ && !block.surrogate_keys.empty()) {
    return MakeError(Reason::kBadRequest, "patches and corrections cannot supply surrogate keys");
  }
  if (spec.correct && (!block.created.empty() || !block.logs.empty())) {
    return MakeError(Reason::kBadRequest,
                     "corrections cannot have creation times, or be events of a change feed");
  }
  return absl::OkStatus();
}

absl::Status SentColumns::SelectPartialRow(const RowBlock& block, size_t row, bool is_delete) {
  const TableLayout& layout = *plan_.layout;
  for (size_t i = 0; i < layout.key_columns.size(); ++i) {
    if (!IsUnsent(block, plan_.key_input_indexes[i], row)) continue;
    return MakeError(Reason::kBadRow, "key column ", layout.key_columns[i].name, " is not sent");
  }
  annotation_.clear();
  if (is_delete) {
    return plan_.spec.correct ? MakeError(Reason::kBadRow, "a correction cannot be a delete")
                              : absl::OkStatus();
  }
  SlotSet sent_slots;
  size_t sent_count = 0;
  for (const size_t slot : plan_.named_slots) {
    const std::optional<size_t> input_index = plan_.cell_input_indexes[slot];
    if (IsUnsent(block, input_index, row)) {
      if (plan_.spec.snapshot) {
        return MakeError(Reason::kBadRow, "a snapshot lists complete rows, but column ",
                         layout.row_rules.slots()[slot].name, " is not sent");
      }
      input_indexes_[slot].reset();
      continue;
    }
    input_indexes_[slot] = input_index;
    sent_slots.Add(slot);
    ++sent_count;
  }
  if (plan_.spec.correct) {
    ZIPPER_RETURN_IF_ERROR(CheckCorrectedSlots(sent_slots.bitmap()));
  } else if (sent_count == plan_.live_slot_count) {
    return absl::OkStatus();
  } else {
    plan_.has_patches = true;
  }
  annotation_.push_back(kPatchAnnotation);
  annotation_.append(sent_slots.bitmap());
  return absl::OkStatus();
}

absl::Status SentColumns::CheckCorrectedSlots(std::string_view sent_slots) const {
  if (sent_slots.empty()) return MakeError(Reason::kBadRow, "the correction sets no column");
  const RowRules& rules = plan_.layout->row_rules;
  for (const size_t slot : rules.fixed_slots()) {
    if (!ContainsSlot(sent_slots, slot)) continue;
    return MakeError(Reason::kFixedColumnChanged, "a correction cannot set fixed column ",
                     rules.slots()[slot].name,
                     "; omit it, or undo or replace the load that set the wrong value");
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
