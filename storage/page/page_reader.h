// Random access to encoded pages. docs/storage.md describes the format.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/bytes.h"
#include "storage/format/history_codec.h"
#include "storage/page/cell_column.h"
#include "storage/page/key_column.h"
#include "storage/page/segment_codec.h"
#include "storage/page/version_columns.h"

namespace zipper::storage {

// The narrow or the wide part of a page: its bytes and the parsed column headers. Immutable. It
// does not refer to the codec, so it may outlive it.
class PagePart {
 public:
  // Copies `bytes`. Validates only the structure, in O(columns): corrupt contents yield wrong
  // values, but no out-of-bounds access. Returns DAMAGED if the structure is malformed.
  static absl::StatusOr<std::unique_ptr<PagePart>> Parse(std::string_view bytes,
                                                         const SegmentCodec& codec);

  bool is_wide() const { return is_wide_; }
  uint32_t row_count() const { return row_count_; }
  size_t memory_bytes() const { return memory_bytes_; }

 private:
  friend class PageReader;

  uint32_t row_count_ = 0;
  bool is_wide_ = false;
  size_t slot_count_ = 0;  // Of the whole page.
  std::vector<CellColumn> columns_;
  CellColumn ranks_;         // Only in a wide part.
  KeyColumn keys_;           // Only in a narrow part.
  VersionColumns versions_;  // Only in a narrow part.
  std::unique_ptr<char[]> bytes_;
  size_t memory_bytes_ = 0;
};

// A copyable view of one page. Every `row` must be less than size(), unless noted.
class PageReader {
 public:
  // A page without rows. Only size() may be called.
  PageReader() = default;
  // The arguments must outlive the reader. If `wide` is null, ranks read as empty and wide slots as
  // NULL. REQUIRES: both parts were parsed with `codec`.
  PageReader(const SegmentCodec& codec, const PagePart& narrow, const PagePart* wide)
      : codec_(&codec),
        narrow_(&narrow),
        wide_(wide != nullptr && wide->row_count_ == narrow.row_count_ ? wide : nullptr),
        size_(narrow.is_wide_ ? 0 : narrow.row_count_) {}

  uint32_t size() const { return size_; }

  // Returns the first row >= `from_row` whose key is >= `key`, or size() if there is none. `key`
  // may be any byte string.
  uint32_t LowerBound(std::string_view key, uint32_t from_row = 0) const {
    return std::min(std::max(keys().Find(key, tables()).row, from_row), size_);
  }
  // As LowerBound, and also reports whether that row has `key`, without decoding the row's key.
  KeyColumn::SearchResult FindKey(std::string_view key) const { return keys().Find(key, tables()); }
  void AppendKey(uint32_t row, ByteWriter& out) const { keys().AppendKey(row, tables(), out); }
  // Whether `row` is 0 or has a key other than that of the previous row.
  bool StartsKey(uint32_t row) const { return keys().StartsKey(row); }

  Time GetStart(uint32_t row) const { return versions().GetStart(versions().GetEntry(row)); }
  Time GetEnd(uint32_t row) const { return versions().GetEnd(versions().GetEntry(row)); }
  SurrogateKey GetSurrogateKey(uint32_t row) const { return versions().GetSurrogateKey(row); }

  // Appends the encoded row.
  void AppendRow(uint32_t row, ByteWriter& out) const;
  // Appends the exact PageRecord::value.
  void AppendRecordValue(uint32_t row, ByteWriter& out) const {
    AppendRecordHeader(row, out);
    AppendRow(row, out);
  }
  // Appends the part of PageRecord::value that precedes the encoded row.
  void AppendRecordHeader(uint32_t row, ByteWriter& out) const;
  // Equivalent to DecodeVersion of the record, but faster. Replaces the contents of `buffer`, into
  // which the row and the rank of `stored` point.
  void ReadVersion(uint32_t row, ByteWriter& buffer, StoredVersion& stored) const;

  // Whether AppendRow would append the same bytes for both rows.
  bool HaveEqualRows(uint32_t row, uint32_t other_row) const;

  // Prefetch the column headers, and the cells of `row`, so that their cache misses overlap.
  void PrefetchHeaders() const;
  void PrefetchRow(uint32_t row) const;

  // The columns, for batch access.
  SymbolTables tables() const { return codec_->tables(); }
  const KeyColumn& keys() const { return narrow_->keys_; }
  const VersionColumns& versions() const { return narrow_->versions_; }
  // Every slot from slot_count() on is NULL.
  size_t slot_count() const { return narrow_->slot_count_; }
  // Accepts any `slot`.
  const CellColumn& GetColumn(size_t slot) const {
    const SegmentCodec::SlotLayout layout = codec_->GetSlotLayout(slot);
    const PagePart* part = layout.is_wide ? wide_ : narrow_;
    if (part == nullptr || layout.column_index >= part->columns_.size()) return kNullColumn;
    return part->columns_[layout.column_index];
  }

 private:
  static constexpr CellColumn kNullColumn{};

  // Reads everything but the row, and appends the rank to `buffer`.
  void ReadVersionHeader(uint32_t row, ByteWriter& buffer, StoredVersion& stored) const;

  const SegmentCodec* codec_ = nullptr;
  const PagePart* narrow_ = nullptr;
  const PagePart* wide_ = nullptr;
  uint32_t size_ = 0;
};

}  // namespace zipper::storage
