// The accessors of a table view, its system time, and its ledger reads.
#include "storage/table_view.h"

#include <algorithm>

#include "storage/engine/metadata.h"
#include "storage/engine/past_view.h"
#include "storage/format/record_conversion.h"
#include "storage/past/commit_reader.h"
#include "storage/past/past_snapshot.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

const Schema& TableView::schema() const { return snapshot_->layout->schema; }
const Calendar& TableView::calendar() const { return snapshot_->layout->calendar; }
uint64_t TableView::table_id() const { return snapshot_->state.table_id(); }
uint64_t TableView::commit_number() const { return snapshot_->state.commit(); }
TableInfo TableView::GetInfo() const { return snapshot_->GetInfo(); }

TablePosition TableView::position() const {
  return {commit_number(), table_id(), snapshot_->state.restore_id()};
}

absl::StatusOr<TableView> TableView::AtSystemTime(const SystemTime& system_time) const {
  if (system_time.empty()) return *this;
  auto past_snapshot = MakePastSnapshot(*snapshot_, system_time);
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(snapshot_->table_name, past_snapshot.status()));
  return TableView(*std::move(past_snapshot));
}

std::optional<PastCommit> TableView::past_commit() const {
  return snapshot_->past != nullptr ? std::optional(snapshot_->past->commit) : std::nullopt;
}

absl::Status TableView::CheckNotAborted() const {
  return AnnotateWithTable(snapshot_->table_name, snapshot_->CheckNotAborted());
}

absl::Status TableView::CheckUnchangedSince(const TablePosition& position,
                                            const std::vector<CommitKind>& kinds) const {
  const auto make_error = [&](Reason reason, const auto&... parts) {
    return AnnotateWithTable(snapshot_->table_name, MakeError(reason, parts...));
  };
  if (position.table_id != table_id() || position.restore_id != snapshot_->state.restore_id()) {
    return make_error(Reason::kConcurrentChange, "the table was ",
                      position.table_id != table_id() ? "replaced" : "restored", " after commit ",
                      position.commit);
  }
  if (position.commit > commit_number()) {
    return make_error(Reason::kUnavailable, "this server has not applied commit ", position.commit,
                      "; its latest is ", commit_number());
  }
  absl::Status status;
  const auto check_commit = [&](const CommitRecord& record) {
    const CommitEvent& event = record.event;
    if (!status.ok() || !std::ranges::contains(kinds, event.kind)) return;
    status = make_error(Reason::kConcurrentChange, "commit ", event.commit, " (", event.description,
                        ") changed the table after commit ", position.commit);
  };
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(
      snapshot_->table_name,
      CommitReader(*snapshot_).ForEach(position.commit + 1, UINT64_MAX, check_commit)));
  return status;
}

absl::StatusOr<std::vector<CommitEvent>> TableView::ListCommits(uint64_t first_commit,
                                                                size_t limit) const {
  std::vector<CommitEvent> events;
  const auto add_event = [&](CommitRecord& record) { events.push_back(std::move(record.event)); };
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(
      snapshot_->table_name, CommitReader(*snapshot_).ForEach(first_commit, limit, add_event)));
  return events;
}

absl::StatusOr<std::vector<LedgerEntry>> TableView::ListLoads(LoadNumber first_load,
                                                              size_t limit) const {
  std::vector<LedgerEntry> ledger_entries;
  for (uint64_t load_number = std::max<uint64_t>(Number(first_load), 1);
       load_number <= snapshot_->state.loads() && ledger_entries.size() < limit; ++load_number) {
    const absl::StatusOr<StoredLoad> stored_load = ReadLoad(*snapshot_, LoadNumber{load_number});
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(snapshot_->table_name, stored_load.status()));
    ledger_entries.push_back(ToLedgerEntry(*stored_load, *snapshot_->layout));
  }
  return ledger_entries;
}

absl::StatusOr<std::vector<Erasure>> TableView::ListErasures(uint64_t offset, size_t limit) const {
  std::vector<Erasure> erasures;
  for (uint64_t index = offset; index < snapshot_->state.erasures() && erasures.size() < limit;
       ++index) {
    const absl::StatusOr<StoredErasure> stored_erasure = ReadErasure(*snapshot_, index);
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(snapshot_->table_name, stored_erasure.status()));
    erasures.push_back(ToErasure(*stored_erasure));
  }
  return erasures;
}

}  // namespace zipper::storage
