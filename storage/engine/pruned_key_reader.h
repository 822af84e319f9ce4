// What prunes have removed from each key, which reads after the cutoff need in order to be exact.
//
// A prune writes a metadata record of kind kPrunedKey for a key whose removed rows are not all
// equal to the row that it keeps. The value is a set of slots, and holds no column value.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/slot_set.h"
#include "storage/engine/cursor.h"

namespace zipper::storage {

// Returns the common prefix of the metadata keys of the records of business key `key`. The number
// of the prune's commit follows it.
std::string MakePrunedKeyPrefix(std::string_view key);

// Not thread-safe.
class PrunedKeyReader {
 public:
  explicit PrunedKeyReader(const TableSnapshot& snapshot) : snapshot_(snapshot) {}

  // False if the table was pruned by a release that wrote no records, so that any key may have lost
  // any value.
  bool is_complete() const {
    return !snapshot_.state.has_pruned() || snapshot_.state.pruned().has_key_records();
  }

  // Returns the slots in which `key` may have had other values than in its earliest statement that
  // remains. Returns nullopt if `key` has no record: it was then live at the cutoff with the only
  // row that it had ever had, or had no version before the cutoff.
  absl::StatusOr<std::optional<SlotSet>> ReadPrunedSlots(std::string_view key);

 private:
  const TableSnapshot& snapshot_;
  std::unique_ptr<rocksdb::Iterator> iterator_;  // Created lazily.
};

}  // namespace zipper::storage
