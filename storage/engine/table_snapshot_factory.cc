// TableSnapshot::Create, which reads a snapshot's state and ledger from the metadata.
#include <rocksdb/snapshot.h>

#include "storage/engine/database.h"
#include "storage/engine/key_hasher.h"
#include "storage/engine/metadata.h"
#include "storage/engine/resources.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/record_conversion.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

absl::StatusOr<std::shared_ptr<const LedgerIndex>> ReadLedgerIndex(const TableSnapshot& snapshot) {
  auto ledger = std::make_shared<LedgerIndex>();
  ZIPPER_RETURN_IF_ERROR(ForEachMetadataRecord(
      snapshot, MakeMetadataKey(MetadataKind::kSnapshot),
      [&](std::string_view key, std::string_view value) {
        StoredSnapshot stored;
        ZIPPER_RETURN_IF_ERROR(ParseMetadata(value, stored));
        SnapshotLoad load{{Time{stored.time()}, LoadNumber{DecodeLastKeyComponent(key)}},
                          stored.rank()};
        if (stored.erased_scope_size() == 0) {
          ledger->snapshots.Add(stored.scope(), std::move(load));
        } else {
          ledger->snapshots.AddErased(
              stored.scope(), std::move(load),
              std::bind_front(&KeyHasher::ComputeScopeHashes, KeyHasher(snapshot.state)));
        }
        return absl::OkStatus();
      }));
  ZIPPER_RETURN_IF_ERROR(ForEachMetadataRecord(snapshot, MakeMetadataKey(MetadataKind::kUndoneLoad),
                                               [&](std::string_view key, std::string_view) {
                                                 ledger->undone_loads.push_back(
                                                     LoadNumber{DecodeLastKeyComponent(key)});
                                                 return absl::OkStatus();
                                               }));
  return ledger;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const TableSnapshot>> TableSnapshot::Create(
    std::string table_name, std::shared_ptr<Database> database, std::shared_ptr<ReaderEpoch> epoch,
    const TableSnapshot* previous) {
  auto snapshot = std::make_shared<TableSnapshot>();
  snapshot->epoch = std::move(epoch);
  snapshot->table_name = std::move(table_name);
  snapshot->database = std::move(database);
  snapshot->rocksdb_snapshot =
      std::make_shared<rocksdb::ManagedSnapshot>(&snapshot->database->db());
  snapshot->pages = snapshot->database->page_store().directory();

  ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string> state,
                          GetMetadata(*snapshot, MakeMetadataKey(MetadataKind::kTableState)));
  if (!state) return MakeCorruptRecordError("table state");
  ZIPPER_RETURN_IF_ERROR(ParseMetadata(*state, snapshot->state));

  const Schema schema = ToSchema(snapshot->state.schema());
  if (previous != nullptr && previous->layout->schema == schema) {
    snapshot->layout = previous->layout;
  } else {
    ZIPPER_ASSIGN_OR_RETURN(snapshot->layout, TableLayout::Make(schema));
  }
  if (previous != nullptr && previous->state.ledger_commit() == snapshot->state.ledger_commit()) {
    snapshot->ledger = previous->ledger;
  } else {
    ZIPPER_ASSIGN_OR_RETURN(snapshot->ledger, ReadLedgerIndex(*snapshot));
  }
  snapshot->active_loads = {LoadNumber{snapshot->state.loads()}, snapshot->ledger->undone_loads};
  snapshot->cache = previous != nullptr && previous->state.commit() == snapshot->state.commit()
                        ? previous->cache
                        : std::make_shared<SnapshotCache>(snapshot->resources().cache_slots());
  return snapshot;
}

}  // namespace zipper::storage
