// The state of a table between the commit that begins its rename and the change of its name.
#pragma once

#include "absl/status/status.h"
#include "model/error.h"
#include "storage/engine/table_snapshot.h"

namespace zipper::storage {

inline bool HasPendingRename(const TableSnapshot& snapshot) {
  return snapshot.state.has_rename() && snapshot.state.rename().new_name() != snapshot.table_name;
}

// Whether the table only holds its name until a rename whose copy failed is cancelled. It has a
// pending rename without a new name, which ends with its drop.
inline bool IsRenamePlaceholder(const TableSnapshot& snapshot) {
  return snapshot.state.has_rename() && snapshot.state.rename().new_name().empty();
}

inline absl::Status CheckNoPendingRename(const TableSnapshot& snapshot) {
  if (!HasPendingRename(snapshot)) return absl::OkStatus();
  if (IsRenamePlaceholder(snapshot)) {
    return MakeError(Reason::kConcurrentChange,
                     "a rename to this name is being cancelled; nothing was written");
  }
  return MakeError(Reason::kConcurrentChange, "the table is being renamed to ",
                   snapshot.state.rename().new_name(), "; nothing was written");
}

}  // namespace zipper::storage
