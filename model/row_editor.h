#pragma once

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "model/arena.h"
#include "model/history.h"
#include "model/row.h"
#include "model/slot_set.h"

namespace zipper {

// Builds an encoded row from the cells of others, which must outlive it.
class RowEditor {
 public:
  // Starts with the cells of `row`.
  RowEditor(const RowRules& rules, std::string_view row) : cells_(rules.slots().size()) {
    CopyCells(row, [](size_t) { return true; });
  }

  void SetCell(size_t slot, EncodedCell cell) { cells_[slot] = cell; }
  // Copies the cells of `row` whose slots satisfy `is_copied`.
  template <typename Predicate>
  void CopyCells(std::string_view row, Predicate is_copied) {
    RowDecoder decoder(row);
    for (size_t slot = 0; slot < cells_.size(); ++slot) {
      const EncodedCell cell = decoder.Next();
      if (is_copied(slot)) cells_[slot] = cell;
    }
  }

  std::string_view Encode(Arena& arena) const {
    size_t max_size = kMaxVarintBytes;
    for (const EncodedCell& cell : cells_) max_size += cell.value_or("").size() + kMaxVarintBytes;
    ByteWriter bytes;
    bytes.Reserve(max_size);
    RowEncoder encoder(bytes);
    for (const EncodedCell& cell : cells_) encoder.Add(cell);
    const std::string_view row = arena.Copy(bytes.view());
    arena.RecordRead(row);
    return row;
  }

 private:
  absl::InlinedVector<EncodedCell, 32> cells_;
};

// Returns the row of `patch`, with NULL in the slots that it did not send.
// REQUIRES: patch.is_patch().
inline std::string_view GetSentCells(const RowRules& rules, const Statement& patch, Arena& arena) {
  RowEditor editor(rules, "");
  editor.CopyCells(patch.row, [&](size_t slot) { return ContainsSlot(patch.sent_slots(), slot); });
  return editor.Encode(arena);
}

}  // namespace zipper
