// Unarchive: the inverse of the latest archived prune.
#include <optional>

#include "model/assert.h"
#include "model/chain_diff.h"
#include "model/pruning.h"
#include "storage/alter/history_converter.h"
#include "storage/alter/metadata_conversion.h"
#include "storage/archive/archive_file.h"
#include "storage/archive/table_archives.h"
#include "storage/engine/erasure_markers.h"
#include "storage/engine/history_reader.h"
#include "storage/retention/history_rewrite.h"
#include "storage/retention/pruned_key_writer.h"
#include "storage/retention/retention.h"

namespace zipper::storage {
namespace {

// Returns a hasher for keys of the types that the table with `state` had in `commit_number`.
KeyHasher MakeEarlierHasher(TableState state, uint64_t commit_number) {
  while (!state.conversions().empty() && state.conversions().rbegin()->commit() > commit_number) {
    state.mutable_conversions()->RemoveLast();
  }
  return KeyHasher(state);
}

// Merges the histories of an archive into the table, converted to its current types.
class ArchiveRestorer {
 public:
  ArchiveRestorer(const StoredArchive& archive, const ErasureMarkers& erasures,
                  const DefaultedSlots& defaulted_slots, CommitBuilder& builder)
      : archive_(archive),
        erasures_(erasures),
        builder_(builder),
        base_(builder.base()),
        hasher_(MakeEarlierHasher(base_.state, archive.commit())),
        rules_(base_.MakeFoldRules(base_.active_loads)),
        converter_(base_.state, archive.commit(), *base_.layout, base_.active_loads,
                   defaulted_slots) {
    rules_.pruned_before =
        archive.has_earlier() ? Time{archive.earlier().before()} : Time::Beginning();
  }

  absl::StatusOr<RetentionResult> Run(const std::string& path) && {
    if (converter_.changes_keys()) builder_.AllowUnsortedKeys();
    Arena archive_arena(&base_.resources().pager());
    const auto restore_key = [&](std::string_view key, const History& removed) {
      return RestoreKey(key, removed, archive_arena);
    };
    ZIPPER_RETURN_IF_ERROR(
        AddErrorContext("archive " + archive_.file(),
                        ReadArchive(base_.resources().env(), path, archive_.checksum(),
                                    archive_arena, restore_key)));
    ZIPPER_RETURN_IF_ERROR(builder_.DrainBuffer(mutations_));
    ZIPPER_RETURN_IF_ERROR(ConvertLedger(converter_.unconverted_loads(), {}, builder_));
    return result_;
  }

 private:
  // An archive that was restored from a copy may still contain an erased key.
  absl::StatusOr<bool> IsErased(std::string_view archived_key) const {
    if (erasures_.empty()) return false;
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<StoredErasureMarker> erasure,
                            erasures_.FindByHash(hasher_.ComputeHashString(archived_key)));
    return erasure && erasure->commit() > archive_.commit();
  }

  absl::Status RestoreKey(std::string_view archived_key, const History& archived,
                          Arena& archive_arena) {
    ZIPPER_ASSIGN_OR_RETURN(const bool is_erased, IsErased(archived_key));
    if (is_erased) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string_view> key,
                            converter_.ConvertKey(archived_key, archived));
    if (!key) return absl::OkStatus();
    const absl::StatusOr<const History*> removed = converter_.ConvertRows(archived, archive_arena);
    if (removed.ok()) return MergeKey(*key, **removed);
    const bool is_unconvertible = HasReason(removed.status(), Reason::kNotConvertible);
    return ReplaceErrorMessage(
        removed.status(),
        absl::StrCat("key ", base_.layout->FormatKey(*key), ": ", removed.status().message(),
                     is_unconvertible ? "; change the column's type back, or erase the key" : ""));
  }

  absl::Status MergeKey(std::string_view key, const History& removed) {
    // A reader only moves forward, and converted keys are not in the archive's order.
    if (!reader_ || key < previous_key_) {
      reader_.emplace(
          base_, converter_.changes_keys() ? AccessPattern::kRandom : AccessPattern::kSequential);
    }
    previous_key_ = key;
    arena_.Reset();
    ZIPPER_RETURN_IF_ERROR(reader_->Read(key, Time::Beginning(), arena_, stored_));
    MergeHistory(rules_, key, stored_.history, removed, base_.pruned_before(), arena_, joined_);
    if (joined_.conflict) {
      return MakeError(Reason::kFixedColumnChanged, "key ", base_.layout->FormatKey(key),
                       " has another value in fixed column ",
                       rules_.row_rules.slots()[joined_.conflict->slot].name,
                       "; undo the load of the later value, change the column's policy, or erase "
                       "the key");
    }
    MergeRetainedVersions(rules_, builder_.commit_number(), joined_.history);
    AddHistoryCounts(removed, result_);
    mutations_.RewriteHistory(key, stored_, joined_.history);
    AddTouchedKeys(key, removed);
    return DrainBufferIfFull(mutations_, builder_);
  }

  void AddTouchedKeys(std::string_view key, const History& removed) {
    bool is_chain_changed = false;
    DiffChains(
        stored_.history.versions, joined_.history.versions,
        [&](const ChainChange&) { is_chain_changed = true; }, &arena_);
    if (is_chain_changed) mutations_.AddTouchedKey(key, kRetentionLoad);
    ZIPPER_ASSERT(joined_.materialized_loads.size() >= removed.statements.size());
    // The archived statements are still in their loads' touched key lists. Newly materialized
    // statements follow them in `joined_`.
    for (const LoadNumber load :
         std::span(joined_.materialized_loads).subspan(removed.statements.size())) {
      mutations_.AddTouchedKey(key, load);
    }
  }

  const StoredArchive& archive_;
  const ErasureMarkers& erasures_;
  CommitBuilder& builder_;
  const TableSnapshot& base_;
  const KeyHasher hasher_;  // For the archive's key types.
  FoldContext rules_;
  HistoryConverter converter_;
  std::optional<HistoryReader> reader_;
  std::string previous_key_;
  Arena arena_;
  StoredHistory stored_;
  FoldResult joined_;
  MutationBuffer mutations_;
  RetentionResult result_;
};

}  // namespace

absl::StatusOr<RetentionResult> UnarchiveHistory(CommitBuilder& builder) {
  const TableSnapshot& base = builder.base();
  if (base.state.archives().empty()) {
    return MakeError(Reason::kPruned, "the table has no archive to restore");
  }
  const StoredArchive& archive = *base.state.archives().rbegin();
  ZIPPER_ASSIGN_OR_RETURN(const std::string path, GetArchivePath(base.resources(), archive.file()));
  ZIPPER_RETURN_IF_ERROR(builder.WaitForMemory());
  ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers erasures, ErasureMarkers::Open(base, UINT64_MAX));
  ZIPPER_ASSIGN_OR_RETURN(const DefaultedSlots defaulted_slots, ReadDefaultedSlots(base));
  ZIPPER_RETURN_IF_ERROR(DeletePrunedKeyRecordsOfCommit(archive.commit(), builder));
  TableState& state = builder.state();
  RemoveLatestArchive(state);
  state.clear_pruned();
  if (archive.has_earlier()) *state.mutable_pruned() = archive.earlier();
  return ArchiveRestorer(archive, erasures, defaulted_slots, builder).Run(path);
}

}  // namespace zipper::storage
