// The input and the result of a merge.
#pragma once

#include <cstdint>

#include "model/fold.h"
#include "storage/engine/erasure_markers.h"
#include "storage/sort/external_sorter.h"
#include "storage/write/fingerprint_table.h"
#include "storage/write/load_plan.h"
#include "storage/write/range_resolver.h"
#include "storage/write/row_errors.h"

namespace zipper::storage {

struct MergeSpec {
  ExternalSorter& keys;                       // The load's rows, and the keys of the toggled loads.
  const LoadPlan* plan = nullptr;             // Null for an undo or a redo without a load.
  const OriginTable* origins = nullptr;       // Null if and only if `plan` is.
  ActiveLoads active_loads;                   // After this commit. Includes the new load, if any.
  Time earliest_toggled_time = Time::Open();  // Of the statements of undone or redone loads.
  const ErasureMarkers* erasure_markers = nullptr;  // Set if `plan` is.
  // The rows of a snapshot that are not in `keys`, because they are known to be unchanged.
  const FingerprintTable* withheld_keys = nullptr;
  uint64_t withheld_row_count = 0;
};

struct MergeResult {
  ChangeCounts counts;
  uint64_t withdrawn_count = 0;
  uint64_t dropped_row_count = 0;  // Of erased keys.
  uint64_t readded_key_count = 0;
  // For a snapshot: the keys in its scope that were live at its time, and those of them that it
  // closes.
  uint64_t live_key_count = 0;
  uint64_t closed_key_count = 0;
  Time earliest_creation_time = Time::Open();  // Of those that became statements.
  RangeSummary ranges;
};

}  // namespace zipper::storage
