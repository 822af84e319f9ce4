#include "storage/page/page_builder.h"

#include <bit>
#include <utility>
#include <vector>

#include "model/assert.h"
#include "model/error.h"
#include "storage/format/history_codec.h"
#include "storage/page/cell_column_encoder.h"
#include "storage/page/key_column_encoder.h"
#include "storage/page/string_array_encoder.h"
#include "storage/page/version_columns_encoder.h"

namespace zipper::storage {
namespace {

// Removes the first cell from `row`, and stores it in `cell` as CellColumnEncoder expects. Returns
// false unless RowEncoder could have written it, since no other row can be rebuilt byte for byte.
bool ConsumeCanonicalCell(std::string_view& row, std::string_view& cell) {
  cell = {};
  if (row.empty()) return true;
  uint64_t size = static_cast<uint8_t>(row.front());
  size_t header_size = 1;
  if (size >= 0x80) [[unlikely]] {
    ByteReader in(row);
    size = in.ReadVarint();
    header_size = row.size() - in.remaining().size();
    if (!in.ok() || header_size != (std::bit_width(size) + size_t{6}) / 7) return false;
  }
  row.remove_prefix(header_size);
  if (size == 0) return !row.empty();
  if (size - 1 > row.size()) return false;
  cell = {row.data(), size - 1};
  row.remove_prefix(size - 1);
  return true;
}

absl::Status MakeMalformedRecordError(size_t index) {
  return MakeError(Reason::kDamaged, "version record ", index, " of a page is malformed");
}

}  // namespace

class PageBuilder::Impl {
 public:
  explicit Impl(const SegmentCodec& codec) : codec_(codec), string_encoder_(codec.tables()) {}

  absl::Status Build(std::span<const PageRecord> records, EncodedPage& page) {
    ZIPPER_ASSERT(!records.empty() && records.size() <= kMaxPageRecords);
    ZIPPER_RETURN_IF_ERROR(SplitRecords(records));
    narrow_.Clear();
    wide_.Clear();
    key_encoder_.Encode(keys_, codec_.key_table_index(), narrow_);
    page.bounds = version_encoder_.Finish(narrow_);
    bool has_wide_cells = cell_encoder_.Encode(cells_, codec_.rank_table_index(), wide_);
    size_t slot_count = 0;
    for (; has_more_cells_; ++slot_count) {
      ZIPPER_RETURN_IF_ERROR(ConsumeSlot());
      const SegmentCodec::SlotLayout layout = codec_.GetSlotLayout(slot_count);
      if (cell_encoder_.Encode(cells_, layout.table_index, layout.is_wide ? wide_ : narrow_)) {
        has_wide_cells = has_wide_cells || layout.is_wide;
      }
    }
    WritePart(false, slot_count, narrow_, page.narrow);
    page.wide.clear();
    if (has_wide_cells) WritePart(true, slot_count, wide_, page.wide);
    return absl::OkStatus();
  }

 private:
  // Copies `records` to `padded_records_`. Fills `version_encoder_`, `keys_` and `rows_`, and
  // `cells_` with the ranks.
  absl::Status SplitRecords(std::span<const PageRecord> records) {
    size_t total_bytes = kPagePaddingBytes;
    for (const PageRecord& record : records) total_bytes += record.key.size() + record.value.size();
    padded_records_.Clear();
    padded_records_.Reserve(total_bytes);
    const auto copy_bytes = [&](std::string_view bytes) {
      padded_records_.WriteBytes(bytes);
      return padded_records_.GetSuffix(padded_records_.size() - bytes.size());
    };
    version_encoder_.Reset(records.size());
    keys_.resize(records.size());
    rows_.resize(records.size());
    cells_.assign(records.size(), {});
    has_more_cells_ = false;
    StoredVersion stored;
    for (size_t i = 0; i < records.size(); ++i) {
      keys_[i] = copy_bytes(records[i].key);
      const std::string_view value = records[i].value;
      if (!DecodeVersion(records[i].start, value, stored)) return MakeMalformedRecordError(i);
      const std::string_view row = std::exchange(stored.version.row, {});
      header_.Clear();
      header_.WriteVarint(static_cast<uint64_t>(stored.version.surrogate_key));
      AppendVersionBody(stored, header_);
      if (header_.view() != value.substr(0, value.size() - row.size())) {
        return MakeMalformedRecordError(i);
      }
      version_encoder_.Add(stored);
      if (stored.last_statement && !stored.last_statement->rank.empty()) {
        cells_[i] = copy_bytes(stored.last_statement->rank);
      }
      rows_[i] = copy_bytes(row);
      has_more_cells_ = has_more_cells_ || !row.empty();
    }
    return absl::OkStatus();
  }

  // Moves the next cell of each of `rows_` to `cells_`.
  absl::Status ConsumeSlot() {
    size_t remaining_bytes = 0;
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (!ConsumeCanonicalCell(rows_[i], cells_[i])) return MakeMalformedRecordError(i);
      remaining_bytes += rows_[i].size();
    }
    has_more_cells_ = remaining_bytes > 0;
    return absl::OkStatus();
  }

  void WritePart(bool is_wide, size_t slot_count, const ByteWriter& columns, std::string& out) {
    header_.Clear();
    header_.WriteByte(static_cast<uint8_t>(is_wide));
    header_.WriteVarint(rows_.size());
    header_.WriteVarint(slot_count);
    out.reserve(header_.size() + columns.size());
    out.assign(header_.view()).append(columns.view());
  }

  const SegmentCodec& codec_;
  StringArrayEncoder string_encoder_;
  KeyColumnEncoder key_encoder_{string_encoder_};
  CellColumnEncoder cell_encoder_{string_encoder_};
  VersionColumnsEncoder version_encoder_;
  ByteWriter padded_records_;
  std::vector<std::string_view> keys_;
  std::vector<std::string_view> rows_;  // The cells that are not yet encoded.
  std::vector<std::string_view> cells_;
  bool has_more_cells_ = false;
  ByteWriter header_;
  ByteWriter narrow_;
  ByteWriter wide_;
};

PageBuilder::PageBuilder(const SegmentCodec& codec) : impl_(std::make_unique<Impl>(codec)) {}
PageBuilder::PageBuilder(PageBuilder&&) noexcept = default;
PageBuilder& PageBuilder::operator=(PageBuilder&&) noexcept = default;
PageBuilder::~PageBuilder() = default;

absl::Status PageBuilder::Build(std::span<const PageRecord> records, EncodedPage& page) {
  return impl_->Build(records, page);
}

}  // namespace zipper::storage
