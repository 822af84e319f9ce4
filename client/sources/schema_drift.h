// Explains how a source's columns differ from its table's, and advises the `zipper alter` command
// that makes the table follow.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/sources/column_mapping.h"
#include "model/schema.h"

namespace zipper::sources {

// A rename keeps a column's position. So each unmatched column has a `predecessor`: the index in
// the table of the last matched column before it, if any.
struct SchemaDrift {
  // A hash of a column's value for each of some keys, in the same order in every column; 0 for
  // NULL.
  using Sample = std::vector<uint64_t>;

  // A source column that the table lacks.
  struct NewColumn {
    CandidateColumn candidate;
    std::optional<size_t> predecessor;
    bool is_optional = false;  // The sync uses it, but the table need not store it.
    std::optional<std::string> default_value;
    Sample sample;
  };
  // A table column that the source lacks.
  struct MissingColumn {
    ColumnDef definition;
    std::optional<size_t> predecessor;
    bool is_key = false;
    Sample sample;
  };
  // A table column whose type may not hold the source's values.
  struct RetypedColumn {
    CandidateColumn candidate;
    ColumnDef definition;
  };

  std::vector<NewColumn> new_columns;
  std::vector<MissingColumn> missing_columns;
  std::vector<RetypedColumn> retyped_columns;
};

// Returns true if every value of type `from` either converts to `to` exactly or is rejected. No
// accepted pair rounds or reinterprets a value.
bool IsLosslessConversion(Type from, Type to);

// Returns true if `table_column` rejects some values that the declared type of `source_column` has.
// REQUIRES: IsLosslessConversion holds for their types.
bool IsNarrowerType(const ColumnDef& table_column, const ColumnDef& source_column);

// Returns a line for each difference, and a last line that ends with the command.
std::string DescribeSchemaDrift(const std::string& table, SchemaDrift drift);

}  // namespace zipper::sources
