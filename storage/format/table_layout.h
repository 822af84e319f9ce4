#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/block.h"
#include "model/bytes.h"
#include "model/load.h"
#include "model/row.h"
#include "model/schema.h"

namespace zipper::storage {

// Where a column's value is stored: in key column `index` if `in_key`, else in cell `index` of the
// row.
struct ColumnLocation {
  bool in_key = false;
  size_t index = 0;
  Type type = Type::kString;
};

// A schema, and how its columns map to encoded keys and rows. Thread-safe.
struct TableLayout {
  static absl::StatusOr<std::shared_ptr<const TableLayout>> Make(const Schema& schema);

  absl::StatusOr<ColumnLocation> FindColumn(std::string_view column_name) const;

  // Converts `value` from `source_type` to the type of key column `index`, and appends its
  // encoding.
  absl::Status AppendKeyColumn(size_t index, Value value, Type source_type, ByteWriter& out,
                               std::string& scratch) const;
  // Like AppendKeyColumn, for a key that is to be stored: it must also fit a decimal(P,S).
  absl::Status AppendLoadedKeyColumn(size_t index, Value value, Type source_type, ByteWriter& out,
                                     std::string& scratch) const;
  // Encode key columns from their text: any number of leading columns, or exactly all of them.
  absl::StatusOr<std::string> EncodePrefix(const std::vector<std::string>& values) const;
  absl::StatusOr<std::string> EncodeKey(const std::vector<std::string>& values) const;
  absl::Status CheckKeyColumnCount(size_t value_count) const;

  std::vector<NamedValue> DecodePrefix(std::string_view prefix) const;
  // Formats an encoded key for messages: `008`, or `(finance, 1)`.
  std::string FormatKey(std::string_view encoded_key) const;

  // Reads a request's time from `times`, a column of dates, timestamps or strings.
  // REQUIRES: `times[row]` is not NULL.
  absl::StatusOr<Moment> ReadMoment(const Column& times, size_t row) const;

  Schema schema;
  Calendar calendar;
  RowRules row_rules;
  std::vector<ColumnDef> key_columns;
  std::vector<ColumnLocation> locations;  // Parallel to `schema.columns`.
  // Parallel to the columns that are not dropped.
  std::vector<ColumnLocation> live_locations;
};

}  // namespace zipper::storage
