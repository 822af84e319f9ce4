// The data directory's dropped/, which has an empty file for each table that this server dropped
// and that a backup may contain. Without a tombstone, rotation retains a table's last backup.
#pragma once

#include <cstdint>
#include <set>

#include "absl/status/statusor.h"
#include "storage/engine/resources.h"

namespace zipper::storage {

absl::Status AddTombstone(const Resources& resources, uint64_t table_id);
// Does nothing if there is none for `table_id`.
absl::Status RemoveTombstone(const Resources& resources, uint64_t table_id);
// Returns the ids of the dropped tables.
absl::StatusOr<std::set<uint64_t>> ListTombstones(const Resources& resources);

}  // namespace zipper::storage
