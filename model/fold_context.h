#pragma once

#include <optional>

#include "model/history.h"
#include "model/ledger_index.h"
#include "model/row.h"

namespace zipper {

// The table-level inputs of a fold.
struct FoldContext {
  const RowRules& row_rules;
  const SnapshotIndex& snapshots;   // Excludes the incoming load.
  const ActiveLoads& active_loads;  // Includes the incoming load.
  Time pruned_before = Time::Beginning();
  // Set if the incoming load is a snapshot whose scope covers the key.
  std::optional<Position> incoming_snapshot;
};

}  // namespace zipper
