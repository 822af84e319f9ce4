// A cell that a type change could not convert. Only rows that no chain shows have one: those of
// undone statements and withdrawn surrogate keys. It keeps the original, for a later type change.
//
// Its bytes are 0xFF, the original's type and bytes, and 0x00. No value is encoded so: UTF-8 has no
// byte 0xFF, and a number has no trailing zero byte.
#pragma once

#include <string_view>
#include <utility>

#include "model/error.h"
#include "model/fold_context.h"
#include "model/row.h"
#include "storage/format/records.pb.h"

namespace zipper::storage {

struct TypedCell {
  Type type = Type::kString;
  std::string_view bytes;
};

inline bool IsUnconvertibleCell(EncodedCell cell) {
  return cell && cell->size() >= 3 && cell->front() == '\xFF' && cell->back() == '\0';
}

inline void AppendUnconvertibleCell(TypedCell original, ByteWriter& out) {
  out.WriteByte(0xFF);
  out.WriteByte(static_cast<uint8_t>(std::to_underlying(original.type)));
  out.WriteBytes(original.bytes);
  out.WriteByte(0);
}

// REQUIRES: IsUnconvertibleCell(`cell`).
inline TypedCell GetOriginalCell(std::string_view cell) {
  return {static_cast<Type>(cell[1]), cell.substr(2, cell.size() - 3)};
}

// Fails with NOT_CONVERTIBLE, naming the column and the value, if the encoded `row` has such a
// cell.
absl::Status CheckRowIsConverted(const RowRules& rules, std::string_view row);

// Fails with NOT_CONVERTIBLE if an active statement or correction of `history` has such a cell. The
// error names the load, but not the key.
absl::Status CheckActiveRowsAreConverted(const FoldContext& context, const History& history);

// Fails with NOT_CONVERTIBLE if a type change has removed keys from the undone `load`, which then
// cannot become active again.
absl::Status CheckLoadIsConverted(const StoredLoad& load);

}  // namespace zipper::storage
