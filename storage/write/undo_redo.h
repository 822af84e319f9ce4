// Undo and redo: deactivating loads, and activating them again.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/write/merge.h"

namespace zipper::storage {

// Undoes `loads` and their copies (see load_copies.h) if `undo` is set, and redoes `loads`
// otherwise, skipping those already in that state. Updates the ledger and the table state in
// `builder`, and adds the loads' keys to `merge_spec`, which the caller must then pass to
// MergeKeys. Returns the loads that changed state.
absl::StatusOr<std::vector<LoadNumber>> ToggleLoads(std::vector<LoadNumber> loads, bool undo,
                                                    const std::string& author,
                                                    CommitBuilder& builder, MergeSpec& merge_spec);

// Builds the complete commit of an undo or a redo request.
absl::StatusOr<Receipt> UndoOrRedoLoads(const RepairSpec& spec, bool undo, CommitBuilder& builder);

// Returns the checkpoint of `source` in `state`. A newly added one has load number 0.
StoredCheckpoint& FindOrAddCheckpoint(TableState& state, const std::string& source);

}  // namespace zipper::storage
