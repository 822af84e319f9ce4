// Prune: removes the history before a cutoff.
#include "absl/time/clock.h"
#include "model/future_limit.h"
#include "model/pruning.h"
#include "model/surrogate_keys.h"
#include "storage/archive/archive_file.h"
#include "storage/archive/table_archives.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/metadata.h"
#include "storage/retention/history_rewrite.h"
#include "storage/retention/pruned_key_writer.h"
#include "storage/retention/retention.h"

namespace zipper::storage {
namespace {

absl::StatusOr<RetentionResult> RemovePrunedHistory(const PruneRule& rule, ArchiveWriter* archive,
                                                    CommitBuilder& builder) {
  const TableSnapshot& base = builder.base();
  ZIPPER_RETURN_IF_ERROR(builder.WaitForMemory());
  const FoldContext rules = base.MakeFoldRules(base.active_loads);
  RetentionResult result;
  MutationBuffer mutations;
  FoldResult folded;
  History kept;
  History removed;
  PrunedKeyWriter pruned_keys(builder);
  ZIPPER_RETURN_IF_ERROR(ForEachHistory(base, [&](std::string_view key, StoredHistory& stored,
                                                  Arena& arena) {
    ChangeCounts unused_counts;
    FoldHistory(rules, key, stored.history, {}, rules.pruned_before, arena, folded, unused_counts);
    if (!folded.materialized_loads.empty()) return MakeCorruptRecordError("chain");
    const History* history = &stored.history;
    if (const std::optional<Statement> statement =
            base.state.has_row_times()
                ? FindStatementToMaterialize(rules, key, folded, rule.before, arena)
                : std::nullopt) {
      const IncomingStatement incoming{*statement, IncomingStatement::Role::kDerived};
      FoldHistory(rules, key, stored.history, {&incoming, 1}, rules.pruned_before, arena, folded,
                  unused_counts);
      InheritSurrogateKeys(rules.row_rules, stored.history, builder.commit_number(),
                           folded.history);
      history = &folded.history;
    }
    SplitHistory(rule, *history, folded.winning_indexes, kept, removed);
    if (removed.statements.empty() && removed.versions.empty() && removed.withdrawn.empty() &&
        removed.corrections.empty()) {
      return absl::OkStatus();
    }
    AddHistoryCounts(removed, result);
    ZIPPER_RETURN_IF_ERROR(pruned_keys.Add(rules, key, folded, rule.before, arena));
    if (archive != nullptr) ZIPPER_RETURN_IF_ERROR(archive->Add(key, removed));
    mutations.RewriteHistory(key, stored, kept);
    if (!removed.versions.empty()) mutations.AddTouchedKey(key, kRetentionLoad);
    for (const LoadNumber load : folded.materialized_loads) mutations.AddTouchedKey(key, load);
    return DrainBufferIfFull(mutations, builder);
  }));
  ZIPPER_RETURN_IF_ERROR(builder.DrainBuffer(mutations));
  return result;
}

// A load with a statement before the previous cutoff can never be undone or redone again. Its
// touched keys were kept until now for incremental reads that started before it.
absl::Status DeleteTouchedKeyLists(CommitBuilder& builder) {
  const Time cutoff = builder.base().pruned_before();
  builder.state().set_touched_keys_from(cutoff.ticks);
  std::vector<uint64_t> load_numbers;
  ZIPPER_RETURN_IF_ERROR(ForEachLoad(builder.base(), [&](const StoredLoad& load) {
    if (load.has_span() && Time{load.span().first()} < cutoff) load_numbers.push_back(load.load());
  }));
  for (const uint64_t load_number : load_numbers) {
    ZIPPER_RETURN_IF_ERROR(ForEachMetadataRecord(
        builder.base(), MakeMetadataKey(MetadataKind::kTouchedKeys, {load_number}),
        [&](std::string_view key, std::string_view) { return builder.DeleteMetadata(key); }));
  }
  return absl::OkStatus();
}

void DiscardArchives(TableState& state) {
  while (!state.archives().empty()) RemoveLatestArchive(state);
}

// A prune without an archive leaves a gap between the earlier archives and the table.
absl::Status CheckNoArchiveIsLost(const PruneSpec& spec, const TableState& state) {
  if (spec.archive || spec.discard_archives || state.archives().empty()) return absl::OkStatus();
  return WithDetail(
      MakeError(Reason::kPruned, "the table has ", state.archives_size(),
                state.archives_size() == 1 ? " archive" : " archives",
                ", which could not be restored after a prune without an archive; set `archive` to "
                "archive this prune too, or set `discard_archives` to delete the archived history"),
      kFieldDetail, "archive,discard_archives");
}

void RecordCutoff(const PruneRule& rule, CommitBuilder& builder) {
  const TableSnapshot& base = builder.base();
  StoredPrune& pruned = *builder.state().mutable_pruned();
  pruned.set_before(rule.before.ticks);
  if (!rule.keep_month_ends) {
    pruned.clear_month_ends_from();
  } else if (!base.state.pruned().has_month_ends_from()) {
    pruned.set_month_ends_from(
        std::max(base.pruned_before(), rule.calendar.ToTime({kFirstDay, false})).ticks);
  }
}

absl::StatusOr<RetentionResult> MoveHistoryToArchive(const PruneRule& rule,
                                                     CommitBuilder& builder) {
  const TableSnapshot& base = builder.base();
  ZIPPER_ASSIGN_OR_RETURN(const std::string file, AllocateArchiveFile(base, builder.state()));
  ZIPPER_ASSIGN_OR_RETURN(const std::string path, GetArchivePath(base.resources(), file));
  ArchiveWriter writer(base.resources().env(), path);
  ZIPPER_ASSIGN_OR_RETURN(RetentionResult result, RemovePrunedHistory(rule, &writer, builder));
  ZIPPER_ASSIGN_OR_RETURN(const uint64_t checksum, writer.Finish());
  // The file is about to become the only copy of this history.
  ZIPPER_RETURN_IF_ERROR(
      AddErrorContext("archive " + file, VerifyArchive(base.resources().env(), path, checksum)));
  StoredArchive& archive = *builder.state().add_archives();
  archive.set_file(file);
  archive.set_commit(builder.commit_number());
  archive.set_checksum(checksum);
  if (base.state.has_pruned()) *archive.mutable_earlier() = base.state.pruned();
  return result;
}

}  // namespace

absl::StatusOr<RetentionResult> PruneHistory(const PruneSpec& spec, CommitBuilder& builder) {
  const TableSnapshot& base = builder.base();
  const Calendar& calendar = base.layout->calendar;
  ZIPPER_ASSIGN_OR_RETURN(const Time cutoff, calendar.Parse(spec.before));
  // A cutoff beyond the future limit would reject every load until that time.
  if (cutoff > GetFutureLimit(calendar, absl::Now())) {
    return MakeError(Reason::kFutureTime, "cannot prune before ", calendar.Format(cutoff),
                     ", which is in the future");
  }
  const bool discards_archives = spec.discard_archives && !base.state.archives().empty();
  const bool is_already_pruned =
      cutoff < base.pruned_before() ||
      (cutoff == base.pruned_before() &&
       (spec.keep_month_ends || !base.state.pruned().has_month_ends_from()));
  if (is_already_pruned && !discards_archives) {
    builder.Discard();
    return RetentionResult{};
  }
  ZIPPER_RETURN_IF_ERROR(CheckNoArchiveIsLost(spec, base.state));
  builder.RequirePurge();
  if (discards_archives) DiscardArchives(builder.state());
  if (discards_archives || !spec.archive) ZIPPER_RETURN_IF_ERROR(DeleteTouchedKeyLists(builder));
  if (is_already_pruned) return RetentionResult{};
  const PruneRule rule{calendar, cutoff, spec.keep_month_ends};
  RecordCutoff(rule, builder);
  return spec.archive ? MoveHistoryToArchive(rule, builder)
                      : RemovePrunedHistory(rule, nullptr, builder);
}

}  // namespace zipper::storage
