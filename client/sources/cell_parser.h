// Parses the text cells of a source row into typed values.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/sources/database.h"
#include "client/sources/sync_spec.h"
#include "model/time.h"

namespace zipper::sources {

// Errors name the value and the cause, but not the row or column. Not thread-safe.
class CellParser {
 public:
  CellParser(absl::TimeZone source_zone, absl::TimeZone table_zone, const SyncSpec& spec)
      : source_zone_(source_zone),
        table_zone_(table_zone),
        zero_dates_null_(spec.zero_dates_null),
        infinite_dates_null_(spec.infinite_dates_null) {}

  // Returns `cell` as a value of `target_type`, valid until the next call. Strings, decimals and
  // JSON are not validated here; the server validates them.
  absl::StatusOr<Value> Parse(const SourceColumn& source_column, Value cell, Type target_type);

  // Returns the canonical text of `cell` as a `target_type`, or nullopt if it is NULL or invalid.
  std::optional<std::string> FormatCell(const SourceColumn& source_column, Value cell,
                                        Type target_type);
  // Parses a cell of a date or timestamp column. Returns nullopt for NULL, and for a zero or
  // infinite date if the spec says so.
  absl::StatusOr<std::optional<Moment>> ParseTime(const SourceColumn& source_column,
                                                  Value cell) const;
  // Parses a soft-delete flag. A number is true unless it is 0, and a date or timestamp unless it
  // is NULL or a placeholder for "never": a zero date, an infinity or 9999-12-31.
  static absl::StatusOr<bool> ParseFlag(const SourceColumn& source_column, Value cell);

 private:
  std::string_view NormalizeText(const SourceColumn& source_column, std::string_view text);

  const absl::TimeZone source_zone_;
  const absl::TimeZone table_zone_;
  const bool zero_dates_null_;
  const bool infinite_dates_null_;
  std::string scratch_;
};

}  // namespace zipper::sources
