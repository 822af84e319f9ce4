#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "model/cancellation.h"
#include "model/fold.h"
#include "model/ledger_index.h"
#include "model/query.h"
#include "storage/format/records.pb.h"
#include "storage/format/table_layout.h"

namespace rocksdb {
class ManagedSnapshot;
}  // namespace rocksdb

namespace zipper::storage {

class Database;
class PageDirectory;
class Resources;
class SnapshotCache;
struct PastView;

// Shared by all snapshots created since the table last waited for its readers. The table waits by
// starting a new epoch, and sets `revoked` to abort the remaining reads of the old one.
struct ReaderEpoch {
  std::atomic<bool> revoked = false;
};

struct LedgerIndex {
  SnapshotIndex snapshots;
  std::vector<LoadNumber> undone_loads;  // Sorted.
};

// An immutable view of a table as of one commit; unrelated to a snapshot load. Thread-safe.
struct TableSnapshot {
  // Reads the current state of `database`. Reuses the unchanged parts of `previous`, if it is not
  // null.
  static absl::StatusOr<std::shared_ptr<const TableSnapshot>> Create(
      std::string table_name, std::shared_ptr<Database> database,
      std::shared_ptr<ReaderEpoch> epoch, const TableSnapshot* previous);

  Resources& resources() const;
  TableInfo GetInfo() const;
  Time pruned_before() const {
    return state.has_pruned() ? Time{state.pruned().before()} : Time::Beginning();
  }
  FoldContext MakeFoldRules(const ActiveLoads& loads) const {
    return {layout->row_rules, ledger->snapshots, loads, pruned_before()};
  }
  // Returns UNAVAILABLE if `epoch` is revoked, and CANCELLED if the current call is cancelled. Long
  // reads call this periodically.
  absl::Status CheckNotAborted() const {
    return epoch->revoked ? MakeRevokedError() : CheckNotCancelled();
  }
  static absl::Status MakeRevokedError();

  // `epoch` is destroyed last, so that a thread that waits for it finds the other members released.
  std::shared_ptr<ReaderEpoch> epoch;
  std::string table_name;
  std::shared_ptr<Database> database;
  std::shared_ptr<rocksdb::ManagedSnapshot> rocksdb_snapshot;
  std::shared_ptr<const PageDirectory> pages;
  TableState state;
  std::shared_ptr<const TableLayout> layout;
  std::shared_ptr<const LedgerIndex> ledger;
  ActiveLoads active_loads;
  std::shared_ptr<SnapshotCache> cache;
  // Set if this shows the versions of an earlier commit. Its journal and `state` are still current.
  std::shared_ptr<const PastView> past;
};

}  // namespace zipper::storage
