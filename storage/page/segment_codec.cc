#include "storage/page/segment_codec.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "model/error.h"
#include "storage/format/history_codec.h"
#include "storage/page/digit_string.h"
#include "storage/page/key_column_encoder.h"
#include "storage/page/symbol_trainer.h"

namespace zipper::storage {
namespace {

constexpr size_t kMaxSampledRows = 2048;
constexpr size_t kMaxSampledCells = 65'536;
constexpr size_t kMinSampledRows = 32;
// The largest slots get a symbol table each, and any others share the last one.
constexpr size_t kMaxSlotTables = 12;
// The sample size of one table, and of all slots' tables together. It bounds the training time.
constexpr size_t kTableSampleBytes = size_t{32} << 10;
constexpr size_t kTotalSampleBytes = size_t{128} << 10;
// A smaller sample does not pay for a table.
constexpr size_t kMinTableSampleBytes = 256;

struct RecordSample {
  size_t row_count = 0;
  std::vector<std::vector<std::string_view>> cells_by_slot;  // Without NULLs.
  std::vector<std::string_view> ranks;
};

RecordSample SampleRecords(std::span<const PageRecord> records) {
  RecordSample sample;
  size_t cell_count = 0;
  StoredVersion stored;
  const size_t sample_size = std::min(records.size(), kMaxSampledRows);
  for (size_t i = 0; i < sample_size; ++i) {
    if (cell_count > kMaxSampledCells && i >= kMinSampledRows) break;
    // Multiples of a large prime spread any prefix of the sample over all records.
    const PageRecord& record = records[i * 2'654'435'761 % records.size()];
    if (!DecodeVersion(record.start, record.value, stored)) continue;
    ++sample.row_count;
    if (stored.last_statement) sample.ranks.push_back(stored.last_statement->rank);
    ByteReader row(stored.version.row);
    for (size_t slot = 0; !row.done(); ++slot, ++cell_count) {
      if (slot == sample.cells_by_slot.size()) sample.cells_by_slot.emplace_back();
      const uint64_t size = row.ReadVarint();
      if (size > 0) sample.cells_by_slot[slot].push_back(row.ReadBytes(size - 1));
    }
  }
  return sample;
}

// Returns the tails of the keys of a few page-sized runs of `records`.
std::vector<std::string_view> SampleKeyTails(std::span<const PageRecord> records) {
  constexpr size_t kRunCount = 4;
  constexpr size_t kRunLength = 1000;
  std::vector<std::string_view> tails;
  std::vector<std::string_view> keys;
  for (size_t begin = 0; begin < records.size();
       begin += std::max(kRunLength, records.size() / kRunCount)) {
    keys.clear();
    for (const PageRecord& record :
         records.subspan(begin, std::min(kRunLength, records.size() - begin))) {
      if (keys.empty() || record.key > keys.back()) keys.push_back(record.key);
    }
    const KeyLayout layout = KeyLayout::Choose(keys);
    for (const std::string_view key : keys) tails.push_back(layout.GetTail(key));
  }
  return tails;
}

size_t SumStringSizes(std::span<const std::string_view> strings) {
  size_t total = 0;
  for (const std::string_view text : strings) total += text.size();
  return total;
}

// Returns the total size of the distinct `strings`, ignoring rare hash collisions.
size_t SumDistinctStringSizes(std::span<const std::string_view> strings) {
  DistinctIndex distinct;
  distinct.Reset(strings.size());
  std::vector<uint64_t> hashes;
  size_t total = 0;
  for (const std::string_view text : strings) {
    const uint64_t hash = std::hash<std::string_view>()(text);
    if (distinct.FindOrInsert(hash, [&](size_t n) { return hashes[n] == hash; }) < hashes.size()) {
      continue;
    }
    hashes.push_back(hash);
    total += text.size();
  }
  return total;
}

}  // namespace

SegmentCodec SegmentCodec::Train(std::span<const PageRecord> records) {
  SegmentCodec codec;
  SymbolTrainer trainer;
  const auto train_table = [&](std::span<const std::string_view> strings, size_t sample_bytes) {
    if (SumStringSizes(strings) < kMinTableSampleBytes) return kNoSymbolTable;
    const std::optional<SymbolTable> table = trainer.Train(strings, sample_bytes);
    if (!table) return kNoSymbolTable;
    codec.tables_.push_back(*table);
    return static_cast<uint8_t>(codec.tables_.size() - 1);
  };
  const RecordSample sample = SampleRecords(records);
  codec.key_table_index_ = train_table(SampleKeyTails(records), kTableSampleBytes);
  codec.rank_table_index_ = train_table(sample.ranks, kTableSampleBytes);

  // The slots that may be stored as strings, each after the size of its distinct sampled cells.
  std::vector<std::pair<size_t, size_t>> string_slots;
  for (const std::vector<std::string_view>& cells : sample.cells_by_slot) {
    const size_t distinct_bytes = SumDistinctStringSizes(cells);
    // Low-cardinality and small cells are the ones that counts group by and that filters test.
    codec.AddSlot(distinct_bytes > 3 * sample.row_count, kNoSymbolTable);
    const auto is_digit_string = [](std::string_view cell) { return PackDigits(cell).has_value(); };
    if (distinct_bytes >= kMinTableSampleBytes && SumStringSizes(cells) > 4 * cells.size() &&
        !std::ranges::all_of(cells, is_digit_string)) {
      string_slots.emplace_back(distinct_bytes, codec.slots_.size() - 1);
    }
  }
  std::ranges::sort(string_slots, std::greater());
  const size_t table_count = std::min(string_slots.size(), kMaxSlotTables);
  for (size_t i = 0; i < table_count; ++i) {
    const auto slots = std::span(string_slots).subspan(i, i + 1 < table_count ? 1 : SIZE_MAX);
    std::vector<std::string_view> cells;
    for (const auto& [bytes, slot] : slots) cells.append_range(sample.cells_by_slot[slot]);
    const uint8_t table_index =
        train_table(cells, std::min(kTableSampleBytes, kTotalSampleBytes / table_count));
    for (const auto& [bytes, slot] : slots) codec.slots_[slot].table_index = table_index;
  }
  codec.tables_.shrink_to_fit();
  codec.slots_.shrink_to_fit();
  return codec;
}

void SegmentCodec::AddSlot(bool is_wide, uint8_t table_index) {
  const size_t column_index = is_wide ? wide_slot_count_++ : slots_.size() - wide_slot_count_;
  slots_.push_back({static_cast<uint32_t>(column_index), table_index, is_wide});
}

size_t SegmentCodec::CountWideSlots(size_t slot_count) const {
  const SlotLayout next = GetSlotLayout(std::min(slot_count, slots_.size()));
  return next.is_wide ? next.column_index : std::min(slot_count, slots_.size()) - next.column_index;
}

absl::StatusOr<SegmentCodec> SegmentCodec::Parse(std::string_view bytes) {
  SegmentCodec codec;
  ByteReader in(bytes);
  bool is_valid = true;
  codec.tables_.resize(in.ReadByte());
  for (SymbolTable& table : codec.tables_) is_valid = is_valid && table.Parse(in);
  const auto read_table_index = [&] {
    const uint8_t index = in.ReadByte();
    is_valid = is_valid && (index == kNoSymbolTable || index < codec.tables_.size());
    return index;
  };
  codec.key_table_index_ = read_table_index();
  codec.rank_table_index_ = read_table_index();
  for (uint64_t count = in.ReadVarint(); count > 0 && in.ok(); --count) {
    const bool is_wide = in.ReadByte() != 0;
    codec.AddSlot(is_wide, read_table_index());
  }
  if (is_valid && in.ok() && in.done()) return codec;
  return MakeError(Reason::kDamaged, "a segment codec of ", bytes.size(), " bytes is malformed");
}

void SegmentCodec::AppendTo(ByteWriter& out) const {
  out.WriteByte(tables_.size());
  for (const SymbolTable& table : tables_) table.AppendTo(out);
  out.WriteByte(key_table_index_);
  out.WriteByte(rank_table_index_);
  out.WriteVarint(slots_.size());
  for (const SlotLayout& slot : slots_) {
    out.WriteByte(static_cast<uint8_t>(slot.is_wide));
    out.WriteByte(slot.table_index);
  }
}

size_t SegmentCodec::memory_bytes() const {
  return sizeof(SegmentCodec) + (tables_.capacity() * sizeof(SymbolTable)) +
         (slots_.capacity() * sizeof(SlotLayout));
}

}  // namespace zipper::storage
