// The encoding of a load's rows in its sorter, where they are keyed by business key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/bytes.h"
#include "model/history.h"

namespace zipper::storage {

// The position of a row in the load's input.
struct RowLocation {
  friend auto operator<=>(const RowLocation&, const RowLocation&) = default;

  uint32_t origin_index = 0;
  uint64_t line_number = 0;
};

// The start and the end of an imported row as they were sent, before conversion to the grain.
struct ExactRange {
  static constexpr int64_t kNoEnd = INT64_MAX;  // The end is open, or is a date.

  int64_t start_micros = 0;
  int64_t end_micros = kNoEnd;
};

struct StagedRow {
  RowLocation location;
  bool is_delete = false;
  std::optional<Time> time;   // Unset if the row takes the load's date.
  bool has_own_time = false;  // Only set in a snapshot: the row has a time, even if it is the date.
  std::optional<Time> end;
  std::optional<Time> creation_time;
  std::optional<int64_t> update_micros;  // Only compared with the cutoff of an erased key.
  std::optional<ExactRange> exact_range;
  uint64_t row_number = 0;  // In the load, from 1. Only set if the order of rows matters.
  SurrogateKey surrogate_key{};
  std::string_view rank;  // Empty if the row takes the rank of the load's date.
  // The `Statement::annotation` of a patch. A correction has one too, for its sent slots.
  std::string_view annotation;
  std::string_view row;
};

namespace staged_flag {
inline constexpr uint8_t kIsDelete = 1;
inline constexpr uint8_t kHasTime = 2;
inline constexpr uint8_t kHasEnd = 4;
inline constexpr uint8_t kHasCreationTime = 8;
inline constexpr uint8_t kHasSurrogateKey = 16;
inline constexpr uint8_t kHasRank = 32;
inline constexpr uint8_t kHasAnnotation = 64;
}  // namespace staged_flag

// Appends all fields but `row.row`, which the caller appends next. Returns the offset after the
// location, the update time, the exact range and the row number: from there on, equal rows have
// equal bytes. An empty value in the sorter is no row; it only marks a key to merge.
inline size_t AppendStagedRowHeader(const StagedRow& row, ByteWriter& out) {
  using namespace staged_flag;  // NOLINT(google-build-using-namespace)
  out.WriteVarint((uint64_t{row.location.origin_index} << 4) | (row.has_own_time ? 8 : 0) |
                  (row.row_number != 0 ? 4 : 0) | (row.exact_range ? 2 : 0) |
                  (row.update_micros ? 1 : 0));
  out.WriteVarint(row.location.line_number);
  if (row.update_micros) out.WriteVarint(EncodeZigZag(*row.update_micros));
  if (row.exact_range) {
    out.WriteVarint(EncodeZigZag(row.exact_range->start_micros));
    out.WriteVarint(EncodeZigZag(row.exact_range->end_micros));
  }
  if (row.row_number != 0) out.WriteVarint(row.row_number);
  const size_t content_offset = out.size();
  const bool has_surrogate_key = row.surrogate_key != SurrogateKey{};
  out.WriteByte((row.is_delete ? kIsDelete : 0) | (row.time ? kHasTime : 0) |
                (row.end ? kHasEnd : 0) | (row.creation_time ? kHasCreationTime : 0) |
                (has_surrogate_key ? kHasSurrogateKey : 0) | (row.rank.empty() ? 0 : kHasRank) |
                (row.annotation.empty() ? 0 : kHasAnnotation));
  if (row.time) out.WriteVarint(EncodeZigZag(row.time->ticks));
  if (row.end) out.WriteVarint(EncodeZigZag(row.end->ticks));
  if (row.creation_time) out.WriteVarint(EncodeZigZag(row.creation_time->ticks));
  if (has_surrogate_key) out.WriteVarint(Number(row.surrogate_key));
  if (!row.rank.empty()) out.WriteLengthPrefixed(row.rank);
  if (!row.annotation.empty()) out.WriteLengthPrefixed(row.annotation);
  return content_offset;
}

inline void DecodeStagedRow(std::string_view value, StagedRow& row) {
  using namespace staged_flag;  // NOLINT(google-build-using-namespace)
  ByteReader reader(value);
  const uint64_t origin_and_flag = reader.ReadVarint();
  row.location = {static_cast<uint32_t>(origin_and_flag >> 4), reader.ReadVarint()};
  row.has_own_time = (origin_and_flag & 8) != 0;
  row.update_micros =
      (origin_and_flag & 1) != 0 ? std::optional(DecodeZigZag(reader.ReadVarint())) : std::nullopt;
  row.exact_range.reset();
  if ((origin_and_flag & 2) != 0) {
    row.exact_range = {DecodeZigZag(reader.ReadVarint()), DecodeZigZag(reader.ReadVarint())};
  }
  row.row_number = (origin_and_flag & 4) != 0 ? reader.ReadVarint() : 0;
  const uint8_t flags = reader.ReadByte();
  const auto read_time = [&](uint8_t flag) {
    return (flags & flag) != 0 ? std::optional(Time{DecodeZigZag(reader.ReadVarint())})
                               : std::nullopt;
  };
  row.is_delete = (flags & kIsDelete) != 0;
  row.time = read_time(kHasTime);
  row.end = read_time(kHasEnd);
  row.creation_time = read_time(kHasCreationTime);
  row.surrogate_key =
      static_cast<SurrogateKey>((flags & kHasSurrogateKey) != 0 ? reader.ReadVarint() : 0);
  row.rank = (flags & kHasRank) != 0 ? reader.ReadLengthPrefixed() : "";
  row.annotation = (flags & kHasAnnotation) != 0 ? reader.ReadLengthPrefixed() : "";
  row.row = reader.remaining();
}

}  // namespace zipper::storage
