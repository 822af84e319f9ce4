// Reads values that show whether a source's new column is a table's missing column, renamed.
#pragma once

#include "absl/status/status.h"
#include "client/client.h"
#include "client/sources/schema_drift.h"
#include "client/sources/sync_plan.h"

namespace zipper::sources {

// Fills the `sample` of each new and each missing column of `drift`, from some keys that are in
// both the source and the table. Fills none if a key column is missing. `plan` needs only its
// mappings and scope.
absl::Status SampleDriftedColumns(Client& client, Database& database, const SyncSpec& spec,
                                  const SourceTable& source, const SyncPlan& plan,
                                  SchemaDrift& drift);

}  // namespace zipper::sources
