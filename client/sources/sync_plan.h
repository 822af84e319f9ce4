// The plan of a sync: which source columns it selects, and which table column or role each has.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/sources/database.h"
#include "client/sources/schema_drift.h"
#include "client/sources/sync_position.h"
#include "client/sources/sync_spec.h"
#include "model/schema.h"

namespace zipper::sources {

// Every index except `column_index` is into `selected_columns`, and therefore into each source row.
struct SyncPlan {
  struct ColumnMapping {
    size_t cell_index = 0;
    size_t column_index = 0;  // Into `schema.columns`.
  };

  // A scope column that the source also has.
  struct ScopeFilter {
    size_t cell_index = 0;
    std::string value;
    bool is_string =
        false;  // If true, the source's collation may equate other values with `value`.
  };

  const SourceColumn& operator[](size_t cell_index) const { return selected_columns[cell_index]; }

  Schema schema;          // Includes the columns of `alteration`.
  Alteration alteration;  // Adds columns to the table before the load.
  // For each table column that rejects some values of the source's type: its name, and the remedy.
  std::vector<std::pair<std::string, std::string>> narrow_columns;
  Calendar calendar;
  absl::TimeZone source_zone;  // The zone of the source's local times.

  std::vector<SourceColumn> selected_columns;
  std::vector<ColumnMapping> mappings;
  // With the table's column names and canonical values.
  std::vector<NamedValue> scope;
  std::vector<ScopeFilter> scope_filters;
  // The column that the watermark tracks; absent for a full sync.
  std::optional<size_t> cursor_index;
  std::optional<size_t> time_index;
  std::optional<size_t> created_index;
  std::optional<size_t> updated_index;
  std::optional<size_t> delete_flag_index;

  // Hash of the cursor column, `source_zone` and `mappings`. It changes when rows that were already
  // read would now load differently, which invalidates the watermark. Never 0.
  uint64_t fingerprint = 0;
};

// The reads that planning needs only if the source's columns differ from the table's.
struct DriftReaders {
  // Returns the cell that a new column had in earlier versions, or nullopt if that is unknown.
  absl::FunctionRef<absl::StatusOr<std::optional<std::string>>(const SourceColumn&)>
      read_default_cell;
  // See SampleDriftedColumns.
  absl::FunctionRef<absl::Status(const SyncPlan&, SchemaDrift&)> sample_columns;
};

// Matches the columns of `source` to those of `schema`. Fails if a column on either side is
// unmatched, or if local times would be read in a zone that contradicts `clock`.
absl::StatusOr<SyncPlan> MakeSyncPlan(const SyncSpec& spec, const SourceTable& source,
                                      const SourceClock& clock, Schema schema,
                                      const DriftReaders& drift_readers);

// Returns the cell index of the column that the run which saved `position`, or one before it, had
// as --updated-column. Returns nullopt if there was none, or if `plan` does not load it.
std::optional<size_t> FindEarlierUpdatedColumn(const SyncPlan& plan, const SyncPosition& position);

}  // namespace zipper::sources
