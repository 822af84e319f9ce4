#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/bytes.h"
#include "storage/page/page_record.h"
#include "storage/page/symbol_table.h"

namespace zipper::storage {

// The parameters that the pages of one segment share: the symbol tables, and the slots that are
// stored in the wide part. Any codec encodes any records; training affects only size and speed.
// Immutable and thread-safe.
class SegmentCodec {
 public:
  struct SlotLayout {
    uint32_t column_index = 0;  // The index among the slots of the same part.
    uint8_t table_index = kNoSymbolTable;
    bool is_wide = false;
  };

  // Trains on a sample of `records`, ignoring malformed ones. The result contains no user data
  // other than substrings of `records`.
  static SegmentCodec Train(std::span<const PageRecord> records);
  // Decodes the output of AppendTo. Returns DAMAGED if `bytes` is malformed.
  static absl::StatusOr<SegmentCodec> Parse(std::string_view bytes);
  void AppendTo(ByteWriter& out) const;

  bool IsWide(size_t slot) const { return GetSlotLayout(slot).is_wide; }
  // Slots that did not occur in training are narrow and have no symbol table.
  SlotLayout GetSlotLayout(size_t slot) const {
    if (slot < slots_.size()) return slots_[slot];
    return {.column_index = static_cast<uint32_t>(slot - wide_slot_count_)};
  }
  size_t wide_slot_count() const { return wide_slot_count_; }
  // The number of wide slots among the first `slot_count`.
  size_t CountWideSlots(size_t slot_count) const;
  SymbolTables tables() const { return tables_; }
  uint8_t key_table_index() const { return key_table_index_; }
  uint8_t rank_table_index() const { return rank_table_index_; }
  size_t memory_bytes() const;

 private:
  void AddSlot(bool is_wide, uint8_t table_index);

  std::vector<SymbolTable> tables_;
  std::vector<SlotLayout> slots_;
  size_t wide_slot_count_ = 0;
  uint8_t key_table_index_ = kNoSymbolTable;
  uint8_t rank_table_index_ = kNoSymbolTable;
};

}  // namespace zipper::storage
