#include "storage/write/undo_redo.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "model/assert.h"
#include "storage/engine/metadata.h"
#include "storage/format/order_codec.h"
#include "storage/format/record_conversion.h"
#include "storage/format/unconvertible_cell.h"
#include "storage/write/load_copies.h"

namespace zipper::storage {
namespace {

absl::Status CheckNotPruned(const TableSnapshot& base, const StoredLoad& load) {
  if (!load.has_span() || Time{load.span().first()} >= base.pruned_before()) {
    return absl::OkStatus();
  }
  return MakeError(Reason::kPruned, "load ", load.load(), " has statements before ",
                   base.layout->calendar.Format(base.pruned_before()),
                   ", the table's prune cutoff; if there is an archive, unarchive first");
}

// At most one active load may have a given load id.
absl::Status CheckLoadIdIsUnused(const TableSnapshot& base, const ActiveLoads& active_loads,
                                 const StoredLoad& load) {
  if (load.load_id().empty()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<StoredLoad> loads_with_same_id,
                          ReadLoadsWithId(base, load.load_id()));
  for (const StoredLoad& other : loads_with_same_id) {
    if (!active_loads.Contains(LoadNumber{other.load()})) continue;
    return MakeError(Reason::kLoadIdReused, "load ", other.load(), " now has the id of load ",
                     load.load(), ", \"", ToPrintable(load.load_id()), "\"; undo it first");
  }
  return absl::OkStatus();
}

// Restores the checkpoint that `load` started from, unless the current checkpoint is earlier.
absl::Status RewindCheckpoint(const StoredLoad& load, CommitBuilder& builder) {
  if (!load.has_checkpoint()) return absl::OkStatus();
  const std::string& source = load.checkpoint().source();
  StoredCheckpoint& checkpoint = FindOrAddCheckpoint(builder.state(), source);
  const uint64_t earlier_load_number = std::min(checkpoint.load(), load.checkpoint().load());
  if (earlier_load_number == 0) {
    auto& checkpoints = *builder.state().mutable_checkpoints();
    checkpoints.erase(std::ranges::find(checkpoints, source, &StoredCheckpoint::source));
    return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(const StoredLoad earlier_load,
                          ReadLoad(builder.base(), LoadNumber{earlier_load_number}));
  checkpoint.set_load(earlier_load_number);
  checkpoint.set_value(earlier_load.checkpoint().value());
  return absl::OkStatus();
}

absl::Status ToggleLoad(StoredLoad load, bool undo, const std::string& author,
                        CommitBuilder& builder, MergeSpec& merge_spec) {
  const LoadNumber load_number{load.load()};
  ZIPPER_RETURN_IF_ERROR(CheckNotPruned(builder.base(), load));
  std::vector<LoadNumber>& undone = merge_spec.active_loads.undone;
  const std::string undone_key = MakeMetadataKey(MetadataKind::kUndoneLoad, {load.load()});
  ZIPPER_ASSERT(std::ranges::binary_search(undone, load_number) != undo);
  if (undo) {
    undone.insert(std::ranges::lower_bound(undone, load_number), load_number);
    ZIPPER_RETURN_IF_ERROR(builder.PutMetadata(undone_key, ""));
    ZIPPER_RETURN_IF_ERROR(RewindCheckpoint(load, builder));
  } else {
    ZIPPER_RETURN_IF_ERROR(CheckLoadIsConverted(load));
    ZIPPER_RETURN_IF_ERROR(CheckLoadIdIsUnused(builder.base(), merge_spec.active_loads, load));
    std::erase(undone, load_number);
    ZIPPER_RETURN_IF_ERROR(builder.DeleteMetadata(undone_key));
  }
  StoredRepair& repair = *load.add_repairs();
  repair.set_undo(undo);
  repair.set_commit(builder.commit_number());
  repair.set_author(author);
  repair.set_at_micros(absl::ToUnixMicros(absl::Now()));
  ZIPPER_RETURN_IF_ERROR(builder.PutMetadata(MakeMetadataKey(MetadataKind::kLoad, {load.load()}),
                                             load.SerializeAsString()));
  if (load.has_span()) {
    merge_spec.earliest_toggled_time =
        std::min(merge_spec.earliest_toggled_time, Time{load.span().first()});
  }
  return AddTouchedKeys(builder.base(), load_number, merge_spec.keys);
}

}  // namespace

absl::StatusOr<std::vector<LoadNumber>> ToggleLoads(std::vector<LoadNumber> loads, bool undo,
                                                    const std::string& author,
                                                    CommitBuilder& builder, MergeSpec& merge_spec) {
  if (undo) {
    ZIPPER_ASSIGN_OR_RETURN(loads, AddActiveCopies(builder.base(), loads));
  }
  std::ranges::sort(loads);
  std::vector<LoadNumber> toggled_loads;
  for (const LoadNumber load_number : loads) {
    ZIPPER_ASSIGN_OR_RETURN(StoredLoad load, ReadLoad(builder.base(), load_number));
    if (merge_spec.active_loads.Contains(load_number) != undo) continue;
    ZIPPER_RETURN_IF_ERROR(ToggleLoad(std::move(load), undo, author, builder, merge_spec));
    toggled_loads.push_back(load_number);
  }
  if (toggled_loads.empty()) return toggled_loads;
  TableState& state = builder.state();
  state.set_ledger_commit(builder.commit_number());
  state.clear_span();
  state.clear_order_columns();
  absl::Status order_status;
  ZIPPER_RETURN_IF_ERROR(ForEachLoad(builder.base(), [&](const StoredLoad& load) {
    if (!merge_spec.active_loads.Contains(LoadNumber{load.load()})) return;
    ExtendTableSpan(load, state);
    order_status.Update(MergeOrderColumns(load, state));
  }));
  ZIPPER_RETURN_IF_ERROR(order_status);
  return toggled_loads;
}

absl::StatusOr<Receipt> UndoOrRedoLoads(const RepairSpec& spec, bool undo, CommitBuilder& builder) {
  if (spec.loads.empty()) return MakeError(Reason::kBadRequest, "specify at least one load");
  if (spec.dry_run) builder.Discard();
  ExternalSorter keys = builder.base().resources().MakeSorter();
  MergeSpec merge_spec{.keys = keys, .active_loads = builder.base().active_loads};
  Receipt receipt{.dry_run = spec.dry_run};
  std::vector<LoadNumber>& toggled_loads = undo ? receipt.undone : receipt.redone;
  ZIPPER_ASSIGN_OR_RETURN(toggled_loads,
                          ToggleLoads(spec.loads, undo, spec.author, builder, merge_spec));
  if (toggled_loads.empty()) builder.Discard();
  ZIPPER_ASSIGN_OR_RETURN(const MergeResult result, MergeKeys(merge_spec, builder));
  receipt.inserted = result.counts.inserted;
  receipt.changed = result.counts.changed;
  receipt.deleted = result.counts.deleted;
  receipt.withdrawn = result.withdrawn_count;

  StoredCommit record;
  for (const LoadNumber load : toggled_loads) record.add_loads(Number(load));
  record.set_inserted(receipt.inserted);
  record.set_changed(receipt.changed);
  record.set_deleted(receipt.deleted);
  record.set_withdrawn(receipt.withdrawn);
  ZIPPER_RETURN_IF_ERROR(builder.RecordCommit(undo ? CommitKind::kUndo : CommitKind::kRedo,
                                              spec.author, "", std::move(record)));
  return receipt;
}

StoredCheckpoint& FindOrAddCheckpoint(TableState& state, const std::string& source) {
  for (StoredCheckpoint& checkpoint : *state.mutable_checkpoints()) {
    if (checkpoint.source() == source) return checkpoint;
  }
  StoredCheckpoint& added = *state.add_checkpoints();
  added.set_source(source);
  return added;
}

}  // namespace zipper::storage
