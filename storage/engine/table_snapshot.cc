#include "storage/engine/table_snapshot.h"

#include "storage/engine/database.h"

namespace zipper::storage {

Resources& TableSnapshot::resources() const { return database->resources(); }

TableInfo TableSnapshot::GetInfo() const {
  TableInfo info{.name = table_name,
                 .schema = layout->schema,
                 .commit = state.commit(),
                 .loads = state.loads(),
                 .undone_loads = ledger->undone_loads.size(),
                 .versions = state.versions(),
                 .live_keys = state.live_keys(),
                 .disk_bytes = database->GetDiskBytes(),
                 .archives = static_cast<uint64_t>(state.archives_size()),
                 .created_at = absl::FromUnixMicros(state.created_micros()),
                 .table_id = state.table_id(),
                 .restore_id = state.restore_id()};
  if (state.has_span()) {
    info.first_time = Time{state.span().first()};
    info.last_time = Time{state.span().last()};
  }
  if (state.has_pruned()) info.pruned_before = pruned_before();
  if (state.pruned().has_month_ends_from()) {
    info.month_ends_from = Time{state.pruned().month_ends_from()};
  }
  if (state.has_last_load_micros()) {
    info.last_load_at = absl::FromUnixMicros(state.last_load_micros());
  }
  for (const StoredCheckpoint& checkpoint : state.checkpoints()) {
    info.checkpoints.push_back(
        {checkpoint.source(), checkpoint.value(), LoadNumber{checkpoint.load()}});
  }
  return info;
}

absl::Status TableSnapshot::MakeRevokedError() {
  return MakeError(
      Reason::kUnavailable,
      "the read was aborted by an erase, a prune, a drop or a reopening of the table; retry it");
}

}  // namespace zipper::storage
