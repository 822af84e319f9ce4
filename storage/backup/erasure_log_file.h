// The backup directory's erasures/, which has each table's erasure log. The logs are outside
// rotation, and hold salted hashes of keys.
//
// A clone can take the name of its original, whose backups then count as its own. A clone or a
// renamed table therefore has a second log, which it shares with related tables of that name.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "storage/catalog/table.h"

namespace zipper::storage {

// Returns the id, in place of a table id, of the log that is shared under `name`.
uint64_t GetSharedLogId(const TableState& state, const std::string& name);
// Returns the erasures to repeat in an old copy of the table `name`: those of both its logs.
absl::StatusOr<StoredErasureLog> ReadErasuresForCopy(const Resources& resources,
                                                     const TableState& state,
                                                     const std::string& name);
// Returns an empty log if there is no file for `table_id`.
absl::StatusOr<StoredErasureLog> ReadErasureLog(const Resources& resources, uint64_t table_id);
// Fails if the log of `table_id` is unreadable, or if a corrupt one that SaveErasureLog has renamed
// still exists.
absl::Status VerifyErasureLog(const Resources& resources, uint64_t table_id);
// Merges `log` into the file of its table, durably. Renames a corrupt file first.
absl::Status SaveErasureLog(const Resources& resources, const StoredErasureLog& log);
// Erases the keys in `log` from `table` and its archives, unless the table has those erasures.
absl::Status ReapplyErasures(const StoredErasureLog& log, Table& table);

}  // namespace zipper::storage
