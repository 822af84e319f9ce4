// Incremental reads: the chains that have changed since a commit.
#include <algorithm>

#include "storage/engine/metadata.h"
#include "storage/engine/resources.h"
#include "storage/past/key_batches.h"
#include "storage/past/key_refolder.h"
#include "storage/read/version_block_builder.h"
#include "storage/table_view.h"

namespace zipper::storage {
namespace {

// The value of a key to send even if refolding shows no difference.
constexpr std::string_view kForcedKey = "!";

absl::Status CheckTablePosition(const TableState& state, const TablePosition& position) {
  const auto make_error = [](const auto&... parts) {
    return MakeError(Reason::kResyncRequired, "a full resynchronization is required: ", parts...);
  };
  if (position.commit == 0) return absl::OkStatus();
  if (position.table_id != 0 && position.table_id != state.table_id()) {
    return make_error("the position is in another table, which may have had this name");
  }
  if (position.table_id != 0 && position.restore_id != state.restore_id()) {
    return make_error("the table has been restored from a backup or a copy since commit ",
                      position.commit);
  }
  if (position.commit > state.commit()) {
    return make_error("there is no commit ", position.commit, "; the table's latest commit is ",
                      state.commit());
  }
  if (position.table_id == 0 &&
      (state.restore_id() != 0 || position.commit <= state.reused_commit())) {
    return make_error(
        "commit ", position.commit, " is ambiguous without the table's ids, because ",
        state.restore_id() != 0 ? "the table has been restored" : "an earlier table had this name");
  }
  return absl::OkStatus();
}

absl::Status CheckChangesAreListed(const PastLedger& ledger) {
  if (!ledger.unlisted_commit) return absl::OkStatus();
  const CommitEvent& event = *ledger.unlisted_commit;
  const char* cause = "is of release 0.1.0, which did not record the keys that it changed";
  if (event.kind == CommitKind::kErase) cause = "erased keys";
  if (event.kind == CommitKind::kAlter) cause = "altered the schema";
  return MakeError(Reason::kResyncRequired, "a full resynchronization is required: commit ",
                   event.commit, " ", cause);
}

// Adds every key whose chain may differ from that at the commit of `ledger` to `keys`.
absl::Status AddCandidateKeys(const TableSnapshot& snapshot, const PastLedger& ledger,
                              ExternalSorter& keys) {
  const auto add_forced_keys = [&](const std::string& prefix) {
    return ForEachListedKey(snapshot, prefix,
                            [&](std::string_view key) { return keys.Add(key, kForcedKey); });
  };
  // This index has every key that ever had a version.
  if (ledger.has_unlisted_keys) {
    return add_forced_keys(MakeMetadataKey(MetadataKind::kSurrogateKeyIndex));
  }
  for (const uint64_t commit_number : ledger.retention_commits) {
    ZIPPER_RETURN_IF_ERROR(add_forced_keys(
        MakeMetadataKey(MetadataKind::kTouchedKeys, {Number(kRetentionLoad), commit_number})));
  }
  return ledger.AddChangedKeys(snapshot, keys);
}

absl::Status SendChangedChains(const TableSnapshot& snapshot, const PastLedger& ledger,
                               const KeyBatch& batch, const Sink<VersionBlock>& sink) {
  ZIPPER_ASSIGN_OR_RETURN(Projector projector, Projector::Make(*snapshot.layout, Projection()));
  VersionBlockBuilder block_builder(snapshot, std::move(projector), batch.access_pattern, true,
                                    sink);
  KeyRefolder refolder(snapshot, ledger, batch.access_pattern, batch.range);
  for (const auto& [key, value] : batch.records) {
    ZIPPER_RETURN_IF_ERROR(refolder.Read(key, Time::Beginning()));
    const std::span<const Version> chain = refolder.current_versions();
    // A chain that cannot be refolded counts as changed.
    if (value != kForcedKey && ledger.surrogate_key_limit != 0 && refolder.Refold(key).ok() &&
        std::ranges::equal(chain, refolder.past_versions(), IsSameVersion)) {
      continue;
    }
    if (chain.empty()) ZIPPER_RETURN_IF_ERROR(block_builder.AddKeyWithoutChain(key));
    for (const Version& version : chain) {
      refolder.RecordRead(version.row);
      ZIPPER_RETURN_IF_ERROR(block_builder.Add(key, version));
    }
  }
  return block_builder.Flush();
}

absl::Status SendChangesSince(const TableSnapshot& snapshot, const PastLedger& ledger,
                              const Sink<VersionBlock>& sink) {
  ExternalSorter keys = snapshot.resources().MakeSorter();
  ZIPPER_RETURN_IF_ERROR(AddCandidateKeys(snapshot, ledger, keys));
  return ForEachKeyBatch(snapshot, keys, [&](const OrderedTask& task, const KeyBatch& batch) {
    return SendChangedChains(snapshot, ledger, batch, [&](VersionBlock& block) {
      ZIPPER_RETURN_IF_ERROR(task.wait_for_predecessors());
      return sink(block);
    });
  });
}

}  // namespace

absl::Status TableView::CheckPosition(const TablePosition& position) const {
  return AnnotateWithTable(snapshot_->table_name, CheckTablePosition(snapshot_->state, position));
}

absl::Status TableView::ScanSince(const TablePosition& since, const Sink<TableInfo>& on_start,
                                  const Sink<VersionBlock>& sink) const {
  ZIPPER_RETURN_IF_ERROR(CheckPosition(since));
  absl::StatusOr<PastLedger> ledger = PastLedger();
  if (since.commit > 0) ledger = PastLedger::Read(*snapshot_, since.commit);
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(
      snapshot_->table_name, ledger.ok() ? CheckChangesAreListed(*ledger) : ledger.status()));
  TableInfo info = GetInfo();
  ZIPPER_RETURN_IF_ERROR(on_start(info));
  const bool was_empty = ledger->active_loads.last_load == LoadNumber{};
  if (was_empty) return Scan({}, sink);
  return AnnotateWithTable(snapshot_->table_name, SendChangesSince(*snapshot_, *ledger, sink));
}

}  // namespace zipper::storage
