// Operations that remove history or restore it. Each adds its mutations to a CommitBuilder.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/load.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Removes the history before `spec.before`, and with `spec.archive` writes it to an archive file.
absl::StatusOr<RetentionResult> PruneHistory(const PruneSpec& spec, CommitBuilder& builder);
// Restores the history in the table's latest archive.
absl::StatusOr<RetentionResult> UnarchiveHistory(CommitBuilder& builder);

// Whether an archive without a readable file fails an erase.
enum class MissingArchivePolicy : uint8_t {
  kReject,  // The file may be on an unmounted volume.
  kSkipMissing,
  kSkipMissingOrCorrupt,
};
// Rewrites each of the table's archives that contains a key for which `is_erased` returns true.
// Returns the counts of what it removed; `keys` is the maximum over the archives.
absl::StatusOr<RetentionResult> EraseFromArchives(
    absl::FunctionRef<bool(std::string_view key)> is_erased, MissingArchivePolicy policy,
    CommitBuilder& builder);

}  // namespace zipper::storage
