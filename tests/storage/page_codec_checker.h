// Checks of the page codec that its property test and its fuzz target share.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "model/error.h"
#include "model/row.h"
#include "storage/page/cell_decoder.h"
#include "storage/page/page_builder.h"
#include "storage/page/page_reader.h"

namespace zipper::storage {

// Whether the batch accessors return the same keys and cells for `rows` as those for one row.
inline bool HasConsistentBatches(const PageReader& reader, PageRows rows) {
  ByteWriter keys;
  std::vector<uint32_t> key_ends(rows.size() + 1);
  reader.keys().AppendKeys(rows, reader.tables(), keys, &key_ends[1]);
  CellDecoder decoder;
  Block columns(reader.slot_count() + 1);
  for (size_t slot = 0; slot < columns.size(); ++slot) {
    // Decoding text preserves the cell's bytes; the numeric types have their own code paths.
    columns[slot].type = std::array{Type::kString, Type::kInt, Type::kString,
                                    Type::kDouble}[(slot + rows.size()) % 4];
    decoder.AppendValues(reader.GetColumn(slot), reader.tables(), rows, columns[slot]);
  }
  ByteWriter out;
  bool is_consistent = true;
  for (size_t i = 0; i < rows.size(); ++i) {
    out.Clear();
    reader.AppendKey(rows[i], out);
    if (out.view() != keys.view().substr(key_ends[i], key_ends[i + 1] - key_ends[i])) {
      is_consistent = false;
    }
    out.Clear();
    reader.AppendRow(rows[i], out);
    RowDecoder cells(out.view());
    for (const Column& column : columns) {
      if (column[i] != DecodeCell(column.type, cells.Next())) is_consistent = false;
    }
  }
  return is_consistent;
}

// Compares every accessor of `reader` with `records`.
inline absl::Status ComparePage(const PageReader& reader, std::span<const PageRecord> records) {
  if (reader.size() != records.size()) return absl::InternalError("the row count differs");
  ByteWriter out;
  StoredVersion expected;
  StoredVersion actual;
  std::vector<uint16_t> entries;
  reader.versions().DecodeEntries(reader.size(), entries);
  const auto has_right_lower_bound = [&](std::string_view key) {
    const auto found = std::ranges::lower_bound(records, key, {}, &PageRecord::key);
    const auto [row, is_match] = reader.FindKey(key);
    return row == found - records.begin() &&
           is_match == (found != records.end() && found->key == key) &&
           reader.LowerBound(key, reader.size() / 2) == std::max(row, reader.size() / 2);
  };
  for (uint32_t row = 0; row < reader.size(); ++row) {
    const PageRecord& record = records[row];
    const auto make_error = [&](const char* field) {
      return MakeError(Reason::kInternal, field, " differs in row ", row);
    };
    out.Clear();
    reader.AppendKey(row, out);
    if (out.view() != record.key) return make_error("AppendKey");
    reader.AppendRecordValue(row, out);
    if (out.GetSuffix(record.key.size()) != record.value) return make_error("AppendRecordValue");
    DecodeVersion(record.start, record.value, expected);
    reader.ReadVersion(row, out, actual);
    if (actual.version.row != expected.version.row ||
        actual.last_statement != expected.last_statement) {
      return make_error("ReadVersion");
    }
    if (reader.GetStart(row) != record.start || reader.GetEnd(row) != expected.version.end ||
        reader.GetSurrogateKey(row) != expected.version.surrogate_key) {
      return make_error("GetStart, GetEnd or GetSurrogateKey");
    }
    if (reader.StartsKey(row) != (row == 0 || records[row - 1].key != record.key)) {
      return make_error("StartsKey");
    }
    const uint32_t other_row = row * 7 / 8;
    DecodeVersion(records[other_row].start, records[other_row].value, actual);
    if (reader.HaveEqualRows(row, other_row) != (actual.version.row == expected.version.row)) {
      return make_error("HaveEqualRows");
    }
    if (entries[row] != reader.versions().GetEntry(row)) return make_error("DecodeEntries");
    // The key itself, and neighbors that differ from it at a position that varies with `row`.
    std::string probe(record.key);
    bool is_right = has_right_lower_bound(probe) && has_right_lower_bound(probe + '\0');
    if (const size_t position = row % (probe.size() + 1); position < probe.size()) {
      is_right = is_right && has_right_lower_bound(record.key.substr(0, position));
      for (const int offset : {-1, 1, 64, 128}) {
        probe[position] = static_cast<char>(record.key[position] + offset);
        is_right = is_right && has_right_lower_bound(probe);
      }
    }
    if (!is_right) return make_error("FindKey");
  }
  // All rows, then a subset in descending order.
  std::vector<uint16_t> subset;
  for (int row = reader.size() - 1; row >= 0; row -= 1 + (row % 3)) subset.push_back(row);
  if (!HasConsistentBatches(reader, GetAllRows(reader.size())) ||
      !HasConsistentBatches(reader, subset)) {
    return absl::InternalError("a batch accessor differs from AppendKey or AppendRow");
  }
  return absl::OkStatus();
}

// Encodes `records` with `codec` into `page`, and reads them with a serialized copy of `codec`.
inline absl::Status CheckRoundTrip(const SegmentCodec& codec, PageBuilder& builder,
                                   std::span<const PageRecord> records, EncodedPage& page) {
  ZIPPER_RETURN_IF_ERROR(builder.Build(records, page));
  ByteWriter codec_bytes;
  codec.AppendTo(codec_bytes);
  ZIPPER_ASSIGN_OR_RETURN(const SegmentCodec parsed, SegmentCodec::Parse(codec_bytes.view()));
  ZIPPER_ASSIGN_OR_RETURN(const std::unique_ptr<PagePart> narrow,
                          PagePart::Parse(page.narrow, parsed));
  std::unique_ptr<PagePart> wide;
  if (!page.wide.empty()) {
    ZIPPER_ASSIGN_OR_RETURN(wide, PagePart::Parse(page.wide, parsed));
  }
  return ComparePage(PageReader(parsed, *narrow, wide.get()), records);
}

// Calls every accessor on arbitrary bytes, for a sanitizer to check. Returns false if a search
// returns a row that is out of range.
inline bool ReadUntrustedPage(std::string_view codec_bytes, std::string_view narrow_bytes,
                              std::string_view wide_bytes) {
  const absl::StatusOr<SegmentCodec> codec = SegmentCodec::Parse(codec_bytes);
  if (!codec.ok()) return true;
  const auto narrow = PagePart::Parse(narrow_bytes, *codec);
  const auto wide = PagePart::Parse(wide_bytes, *codec);
  if (!narrow.ok()) return true;
  const PageReader reader(*codec, **narrow, wide.ok() ? wide->get() : nullptr);
  ByteWriter out;
  StoredVersion stored;
  for (uint32_t row = 0; row < reader.size(); ++row) {
    out.Clear();
    reader.AppendKey(row, out);
    const auto [found_row, is_match] = reader.FindKey(out.view());
    if (found_row + static_cast<uint32_t>(is_match) > reader.size()) return false;
    reader.StartsKey(row);
    reader.HaveEqualRows(row, 0);
    reader.AppendRecordValue(row, out);
    reader.ReadVersion(row, out, stored);
  }
  if (reader.size() == 0) return true;
  std::vector<uint16_t> entries;
  reader.versions().DecodeEntries(reader.size(), entries);
  HasConsistentBatches(reader, GetAllRows(reader.size()));
  return true;
}

}  // namespace zipper::storage
