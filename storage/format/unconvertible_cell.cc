#include "storage/format/unconvertible_cell.h"

#include "model/column_type.h"
#include "model/lossless_conversion.h"

namespace zipper::storage {

absl::Status CheckRowIsConverted(const RowRules& rules, std::string_view row) {
  RowDecoder decoder(row);
  for (const ColumnDef& column : rules.slots()) {
    const EncodedCell cell = decoder.Next();
    if (!cell || !IsUnconvertibleCell(cell)) continue;
    const TypedCell original = GetOriginalCell(*cell);
    const Value value = DecodeCell(original.type, original.bytes);
    // Only a timestamp converts differently in the table's time zone.
    const absl::Status cause =
        original.type == Type::kTimestamp
            ? MakeError(Reason::kNotConvertible,
                        FormatValue(original.type, value, absl::UTCTimeZone()),
                        " does not convert to ", FormatColumnType(column))
            : LosslessConverter(absl::UTCTimeZone()).Convert(value, original.type, column).status();
    return MakeError(Reason::kNotConvertible, "column ", column.name, ": ", cause.message());
  }
  return absl::OkStatus();
}

absl::Status CheckActiveRowsAreConverted(const FoldContext& context, const History& history) {
  const auto check_rows = [&](const auto& records) {
    for (const auto& record : records) {
      const LoadNumber load = ResolveLoadAlias(record.load);
      if (!context.active_loads.Contains(load)) continue;
      history.RecordRead(record.row);
      const absl::Status status = CheckRowIsConverted(context.row_rules, record.row);
      if (!status.ok()) return AddErrorContext(absl::StrCat("load ", Number(load)), status);
    }
    return absl::OkStatus();
  };
  ZIPPER_RETURN_IF_ERROR(check_rows(history.statements));
  return check_rows(history.corrections);
}

absl::Status CheckLoadIsConverted(const StoredLoad& load) {
  if (!load.has_unconvertible_keys()) return absl::OkStatus();
  return MakeError(Reason::kNotConvertible, "load ", load.load(),
                   " has keys that did not convert when the key's type changed; load its valid "
                   "rows again");
}

}  // namespace zipper::storage
