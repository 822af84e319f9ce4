// The metadata column family: a table's state, ledger and indexes. docs/storage.md describes the
// layout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/metadata_keys.h"

namespace zipper::storage {

class ExternalSorter;

absl::Status ParseMetadata(std::string_view value, google::protobuf::MessageLite& message);
absl::StatusOr<std::optional<std::string>> GetMetadata(const TableSnapshot& snapshot,
                                                       std::string_view key);
absl::Status ForEachMetadataRecord(
    const TableSnapshot& snapshot, std::string_view prefix,
    absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)> visit);

absl::StatusOr<StoredLoad> ReadLoad(const TableSnapshot& snapshot, LoadNumber load);
absl::Status ForEachLoad(const TableSnapshot& snapshot,
                         absl::FunctionRef<void(const StoredLoad&)> visit);
// Returns all loads with the load ID `id`, active or undone, oldest first.
absl::StatusOr<std::vector<StoredLoad>> ReadLoadsWithId(const TableSnapshot& snapshot,
                                                        std::string_view id);
// REQUIRES: `index` is less than the table's erasure count.
absl::StatusOr<StoredErasure> ReadErasure(const TableSnapshot& snapshot, uint64_t index);
// Visits each key of the key lists whose metadata keys start with `prefix`, except erased keys.
absl::Status ForEachListedKey(const TableSnapshot& snapshot, std::string_view prefix,
                              absl::FunctionRef<absl::Status(std::string_view key)> visit);
// Adds the keys for which `load` has a materialized statement to `keys`, with empty values.
absl::Status AddTouchedKeys(const TableSnapshot& snapshot, LoadNumber load, ExternalSorter& keys);

}  // namespace zipper::storage
