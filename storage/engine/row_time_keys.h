// Which row times a snapshot ignores depends on the snapshot before it. So undoing or redoing a
// snapshot can also change keys that only the next one touched. See model/row_time.h.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "storage/engine/table_snapshot.h"
#include "storage/sort/external_sorter.h"

namespace zipper::storage {

// A snapshot that is being loaded.
struct IncomingSnapshot {
  Time time;
  std::string_view scope;
};

// Adds to `keys`, with empty values, the keys with a row time that may be ignored under only one of
// `before` and `after`. Fails with PRUNED if such a time may be before the prune cutoff. `incoming`
// counts as active only after, and adds no keys, because its load visits all keys in its scope.
absl::Status AddKeysWithAffectedRowTimes(const TableSnapshot& snapshot, const ActiveLoads& before,
                                         const ActiveLoads& after, ExternalSorter& keys,
                                         std::optional<IncomingSnapshot> incoming = std::nullopt);

}  // namespace zipper::storage
