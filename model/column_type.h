// A column's complete type: its Type, and for decimal(P,S) its precision and scale.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/limits.h"
#include "model/schema.h"

namespace zipper {

inline constexpr uint32_t kMaxDecimalPrecision = kMaxDecimalDigits;

// Returns the type of `column` as users write it: "int", "decimal" or "decimal(10,2)".
std::string FormatColumnType(const ColumnDef& column);
// Parses that syntax, or "decimal(P)" for a scale of 0. Returns a column without a name.
absl::StatusOr<ColumnDef> ParseColumnType(std::string_view text);
// Checks that the precision and the scale of `column` are valid for its type.
absl::Status ValidateColumnType(const ColumnDef& column);

inline bool HaveSameType(const ColumnDef& a, const ColumnDef& b) {
  return a.type == b.type && a.precision == b.precision && a.scale == b.scale;
}
inline void CopyType(const ColumnDef& from, ColumnDef& to) {
  to.type = from.type;
  to.precision = from.precision;
  to.scale = from.scale;
}

// Fails with BAD_ROW if `column` is a decimal(P,S) that cannot hold `value` without rounding. The
// error names the value and the cause, but not the column.
// REQUIRES: `value` is a canonical value of `column.type`.
absl::Status CheckPrecision(const ColumnDef& column, Value value);

}  // namespace zipper
