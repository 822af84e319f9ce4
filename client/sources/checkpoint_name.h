// The name of a sync's checkpoint, which identifies its source and is also the load's comment.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/sources/source_url.h"
#include "client/sources/sync_plan.h"

namespace zipper::sources {

// Returns "ENGINE://HOST[:PORT]/DATABASE/TABLE", followed by each scope value after a space. It
// includes the host, so that each shard has its own watermark.
std::string MakeCheckpointName(const SourceUrl& url, const SyncSpec& spec, const SyncPlan& plan);

// Returns true if `name` is the name of a checkpoint of `spec.source_table` in the database of
// `url`, on any host and in any scope.
bool IsSameSourceTable(const std::string& name, const SourceUrl& url, const SyncSpec& spec);

// Returns the checkpoints of the other sources that have loaded keys in the scope of `plan`.
std::vector<Checkpoint> FindOtherSources(const std::vector<Checkpoint>& checkpoints,
                                         const std::string& checkpoint_name, const SyncPlan& plan);

// For the first run from a source: compares it with the sources of `checkpoints` that loaded the
// same scope. Returns a note for the user, or "" if there is none. Fails if all of them are other
// tables, unless `spec.allow_new_source` is set.
absl::StatusOr<std::string> CheckNewSource(const std::vector<Checkpoint>& checkpoints,
                                           const SourceUrl& url, const SyncSpec& spec,
                                           const SyncPlan& plan);

}  // namespace zipper::sources
