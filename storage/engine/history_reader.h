// Reads a key's history by merging its records in `versions` and `journal`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/arena.h"
#include "model/history.h"
#include "model/history_demand.h"
#include "storage/engine/cursor.h"
#include "storage/engine/version_iterator.h"

namespace zipper::storage {

struct StoredRecord {
  RecordSuffix suffix;
  std::string_view value;
};

struct StoredHistory {
  History history;
  // The records from which `history` was decoded, in stored order.
  std::vector<StoredRecord> version_records;
  std::vector<StoredRecord> journal_records;
  bool has_any_version = false;  // In the entire chain, not only in the part that was read.
};

// A load that undoes no other reclaims only this many of the surrogate keys that were withdrawn
// from one start: the highest. Its cost is then independent of the key's earlier changes that day.
inline constexpr size_t kMaxReclaimCandidates = 8;

// Reads the histories of keys, in ascending key order. Not thread-safe.
class HistoryReader {
 public:
  HistoryReader(const TableSnapshot& snapshot, AccessPattern access_pattern,
                const KeyRange& range = {});

  // Reads the part of the history of `key` that a fold starting at `from` needs into `stored`, with
  // its bytes in `arena`, which gets the store's pager. This takes one lookup if the key's last
  // statement is before `from` and belongs to an open version. If a change-feed event is at or
  // after `from`, it reads the complete history, because an undo or a redo can move any earlier
  // one. It also reads back to the start of a corrected version, and to an affected row time.
  absl::Status Read(std::string_view key, Time from, Arena& arena, StoredHistory& stored) {
    return ReadSuffix(key, from, nullptr, arena, stored);
  }
  // Like Read, for a fold that only adds the statements that `demand` describes. Omits the records
  // that cannot affect it; see History::omitted_before and kMaxReclaimCandidates.
  absl::Status ReadForLoad(std::string_view key, HistoryDemand& demand, Arena& arena,
                           StoredHistory& stored) {
    return ReadSuffix(key, demand.from(), &demand, arena, stored);
  }

  // Return the first stored key that is >= `from`, or > `key`; "" if there is none. The result is
  // valid until the next call.
  // REQUIRES: the access pattern is kSequential.
  absl::StatusOr<std::string_view> SeekToKey(std::string_view from);
  absl::StatusOr<std::string_view> SeekPastKey(std::string_view key);

 private:
  absl::StatusOr<std::string_view> GetCurrentKey() const;
  absl::Status ReadSuffix(std::string_view key, Time from, HistoryDemand* demand, Arena& arena,
                          StoredHistory& stored);
  absl::Status ReadMerged(std::string_view key, Time from, HistoryDemand* demand, Arena& arena,
                          StoredHistory& stored);
  absl::Status ReadRecord(std::string_view key, bool is_version, Arena& arena,
                          StoredHistory& stored);
  bool CanOmitEarlierStatements(const Statement& winner, Time from) const;
  void SkipSupersededStatements(std::string_view key, const HistoryDemand& demand,
                                History& history);
  void SkipJournalTo(std::string_view key, RecordSuffix target);
  absl::Status PeekVersion(std::string_view key, Arena& arena);
  void AppendPeekedVersion(StoredHistory& stored) const;

  const TableSnapshot& snapshot_;
  VersionIterator versions_;
  JournalCursor journal_;
  bool has_version_ = false;  // Whether `version_` and `version_record_` hold the cursor's record.
  StoredVersion version_;
  StoredRecord version_record_;
};

// Visits the complete history of each stored key in `range`, in key order.
absl::Status ForEachHistory(
    const TableSnapshot& snapshot,
    absl::FunctionRef<absl::Status(std::string_view key, StoredHistory&, Arena&)> visit,
    const KeyRange& range = {});

}  // namespace zipper::storage
