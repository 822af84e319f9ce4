#include "storage/page/page_reader.h"

#include <array>
#include <cstring>

#include "model/error.h"

namespace zipper::storage {
namespace {

void PrefetchBytes(const void* begin, size_t size) {
  constexpr size_t kCacheLineBytes = 64;
  for (size_t offset = 0; offset < size; offset += kCacheLineBytes) {
    __builtin_prefetch(static_cast<const char*>(begin) + offset);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<PagePart>> PagePart::Parse(std::string_view bytes,
                                                          const SegmentCodec& codec) {
  auto part = std::make_unique<PagePart>();
  part->bytes_ = std::make_unique_for_overwrite<char[]>(bytes.size() + kPagePaddingBytes);
  bytes.copy(part->bytes_.get(), bytes.size());
  std::memset(part->bytes_.get() + bytes.size(), 0, kPagePaddingBytes);
  const auto make_error = [&](const char* location) {
    return MakeError(Reason::kDamaged, "a page of ", bytes.size(), " bytes has malformed ",
                     location);
  };

  ByteReader in({part->bytes_.get(), bytes.size()});
  const uint8_t kind = in.ReadByte();
  const uint64_t row_count = in.ReadVarint();
  part->slot_count_ = in.ReadVarint();
  // Each column of this part takes at least one byte.
  if (kind > 1 || row_count == 0 || row_count > kMaxPageRecords ||
      (kind == 0 && part->slot_count_ > bytes.size() + codec.wide_slot_count())) {
    return make_error("header fields");
  }
  part->is_wide_ = kind == 1;
  part->row_count_ = row_count;
  if (part->is_wide_) {
    if (!part->ranks_.Parse(in, row_count, codec.tables())) return make_error("ranks");
  } else {
    if (!part->keys_.Parse(in, row_count, codec.tables())) return make_error("keys");
    if (!part->versions_.Parse(in, row_count)) return make_error("version fields");
  }
  const size_t wide_count = codec.CountWideSlots(part->slot_count_);
  part->columns_.resize(part->is_wide_ ? wide_count : part->slot_count_ - wide_count);
  for (CellColumn& column : part->columns_) {
    if (!column.Parse(in, row_count, codec.tables())) return make_error("cells");
  }
  if (!in.done()) return make_error("trailing bytes");
  part->memory_bytes_ = sizeof(PagePart) + (part->columns_.size() * sizeof(CellColumn)) +
                        bytes.size() + kPagePaddingBytes;
  return part;
}

void PageReader::PrefetchHeaders() const {
  PrefetchBytes(narrow_, sizeof(PagePart));
  // The header bytes with the key prefix.
  __builtin_prefetch(narrow_->bytes_.get());
  for (const PagePart* part : {narrow_, wide_}) {
    if (part == nullptr) continue;
    PrefetchBytes(part->columns_.data(), part->columns_.size() * sizeof(CellColumn));
  }
}

void PageReader::PrefetchRow(uint32_t row) const {
  versions().Prefetch(row);
  for (const PagePart* part : {narrow_, wide_}) {
    if (part == nullptr) continue;
    for (const CellColumn& column : part->columns_) column.Prefetch(row);
  }
}

[[gnu::flatten]] void PageReader::AppendRow(uint32_t row, ByteWriter& out) const {
  const SymbolTables symbol_tables = tables();
  size_t row_end = out.size();  // Excludes trailing NULLs.
  for (size_t slot = 0; slot < slot_count(); ++slot) {
    const CellColumn& column = GetColumn(slot);
    const uint64_t integer = column.integers().Get(row);
    out.WriteByte(0);
    if (column.IsNull(integer)) continue;
    const size_t cell_begin = out.size();
    column.AppendCell(row, integer, symbol_tables, out);
    // The length was unknown until now, and only one byte was reserved for it.
    const size_t size = out.size() - cell_begin;
    if (size + 1 < 0x80) [[likely]] {
      out.data()[cell_begin - 1] = static_cast<char>(size + 1);
    } else {
      std::array<char, kMaxVarintBytes> length{};
      const size_t length_size = StoreVarint(size + 1, length.data()) - length.data();
      out.Extend(length_size - 1);
      char* cell = out.data() + cell_begin;
      std::memmove(cell + length_size - 1, cell, size);
      std::memcpy(cell - 1, length.data(), length_size);
    }
    row_end = out.size();
  }
  out.Truncate(row_end);
}

bool PageReader::HaveEqualRows(uint32_t row, uint32_t other_row) const {
  const auto is_equal = [&](const CellColumn& column) {
    return column.HaveEqualCells(row, other_row);
  };
  return std::ranges::all_of(narrow_->columns_, is_equal) &&
         (wide_ == nullptr || std::ranges::all_of(wide_->columns_, is_equal));
}

void PageReader::ReadVersionHeader(uint32_t row, ByteWriter& buffer, StoredVersion& stored) const {
  versions().Read(row, stored);
  if (wide_ == nullptr || !stored.last_statement) return;
  const CellColumn& ranks = wide_->ranks_;
  const uint64_t integer = ranks.integers().Get(row);
  if (!ranks.IsNull(integer)) ranks.AppendCell(row, integer, tables(), buffer);
}

void PageReader::ReadVersion(uint32_t row, ByteWriter& buffer, StoredVersion& stored) const {
  buffer.Clear();
  ReadVersionHeader(row, buffer, stored);
  const size_t rank_size = buffer.size();
  AppendRow(row, buffer);
  stored.version.row = buffer.GetSuffix(rank_size);
  if (!stored.last_statement) return;
  stored.last_statement->rank = buffer.view().substr(0, rank_size);
  stored.last_statement->row = stored.version.row;
}

void PageReader::AppendRecordHeader(uint32_t row, ByteWriter& out) const {
  // The rank is decoded to the end of `out`, and then overwritten by the header that contains it.
  constexpr size_t kMaxHeaderBytesWithoutRank = 6 * kMaxVarintBytes;
  const size_t begin = out.size();
  StoredVersion stored;
  ReadVersionHeader(row, out, stored);
  const size_t rank_size = out.size() - begin;
  if (rank_size > 0) {
    out.Reserve(rank_size + kMaxHeaderBytesWithoutRank);
    stored.last_statement->rank = out.GetSuffix(begin);
  }
  out.WriteVarint(static_cast<uint64_t>(stored.version.surrogate_key));
  AppendVersionBody(stored, out);
  if (rank_size > 0) {
    const size_t header_size = out.size() - begin - rank_size;
    std::memmove(out.data() + begin, out.data() + begin + rank_size, header_size);
    out.Truncate(begin + header_size);
  }
}

}  // namespace zipper::storage
