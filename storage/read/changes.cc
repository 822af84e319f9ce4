// The changes that one commit made to a table, or that fall in a span of business time.
#include <algorithm>

#include "model/chain_diff.h"
#include "model/limits.h"
#include "model/surrogate_keys.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/metadata.h"
#include "storage/engine/resources.h"
#include "storage/engine/row_time_keys.h"
#include "storage/format/unconvertible_cell.h"
#include "storage/read/version_scanner.h"
#include "storage/table_view.h"

namespace zipper::storage {
namespace {

// Accumulates the changes that a request selects into blocks for a sink. Not thread-safe.
class ChangeBlockBuilder {
 public:
  ChangeBlockBuilder(const TableSnapshot& snapshot, const ChangesSpec& spec,
                     Projector key_projector, Projector row_projector,
                     const Sink<ChangeBlock>& sink)
      : snapshot_(snapshot),
        key_projector_(std::move(key_projector)),
        row_projector_(std::move(row_projector)),
        restamp_only_(spec.restamp_only),
        compares_columns_(spec.columns && row_projector_.reads_row()),
        sink_(sink) {
    ResetBlock();
  }

  absl::Status Add(std::string_view key, const ChainChange& change) {
    if (!IsSelected(change)) return absl::OkStatus();
    key_projector_.AppendRow(key, "", block_.keys);
    AppendRow(change.before, block_.before);
    AppendRow(change.after, block_.after);
    block_.kinds.push_back(change.kind);
    block_.starts.push_back(change.start);
    block_.ends.push_back(change.end);
    block_.restamp.push_back(static_cast<uint8_t>(change.NeedsRestamp()));
    block_bytes_ +=
        key.size() + (kMaxCellOverheadBytes *
                      (key_projector_.column_count() + (2 * row_projector_.column_count()) + 4));
    return block_bytes_ < kBlockBytes ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
    if (block_.size() > 0) ZIPPER_RETURN_IF_ERROR(sink_(block_));
    ResetBlock();
    return absl::OkStatus();
  }

 private:
  bool IsSelected(const ChainChange& change) const {
    if (restamp_only_) return change.NeedsRestamp();
    return !compares_columns_ || change.before == nullptr || change.after == nullptr ||
           !row_projector_.HaveEqualCells(change.before->row, change.after->row);
  }

  void AppendRow(const Version* version, Block& block) {
    if (version == nullptr) {
      AppendNulls(block);
      return;
    }
    row_projector_.AppendRow("", version->row, block);
    block_bytes_ += version->row.size();
  }

  void ResetBlock() {
    block_ = {.keys = key_projector_.MakeBlock(),
              .before = row_projector_.MakeBlock(),
              .after = row_projector_.MakeBlock()};
    block_bytes_ = 0;
  }

  const TableSnapshot& snapshot_;
  Projector key_projector_;
  Projector row_projector_;
  const bool restamp_only_;
  const bool compares_columns_;
  const Sink<ChangeBlock>& sink_;
  ChangeBlock block_;
  size_t block_bytes_ = 0;
};

// The active loads immediately before and after one commit.
struct LedgerTransition {
  ActiveLoads before;
  ActiveLoads after;
  std::vector<LoadNumber> toggled_loads;
  Time earliest_time = Time::Open();  // Before this time, both sets agree with the current ledger.
};

bool IsActiveAtCommit(const StoredLoad& load, uint64_t commit_number) {
  bool is_active = load.commit() <= commit_number;
  for (const StoredRepair& repair : load.repairs()) {
    if (repair.commit() <= commit_number) is_active = !repair.undo();
  }
  return is_active;
}

absl::StatusOr<LedgerTransition> ReadLedgerTransition(const TableSnapshot& snapshot,
                                                      uint64_t commit_number) {
  LedgerTransition transition{.before = {snapshot.active_loads.last_load},
                              .after = {snapshot.active_loads.last_load}};
  ZIPPER_RETURN_IF_ERROR(ForEachLoad(snapshot, [&](const StoredLoad& load) {
    const LoadNumber load_number{load.load()};
    const bool active_before = IsActiveAtCommit(load, commit_number - 1);
    const bool active_after = IsActiveAtCommit(load, commit_number);
    if (!active_before) transition.before.undone.push_back(load_number);
    if (!active_after) transition.after.undone.push_back(load_number);
    const Time first_time = load.has_span() ? Time{load.span().first()} : Time::Open();
    if (active_before != active_after) {
      transition.toggled_loads.push_back(load_number);
    }
    if (active_before != active_after ||
        active_after != snapshot.active_loads.Contains(load_number)) {
      transition.earliest_time = std::min(transition.earliest_time, first_time);
    }
  }));
  return transition;
}

// Folds a key's history as of before and after the commit, and compares the chains. The surrogate
// keys are placeholders, which only show whether a version kept its key.
class KeyDiffer {
 public:
  KeyDiffer(const TableSnapshot& snapshot, const LedgerTransition& transition, AccessPattern access)
      : snapshot_(snapshot), transition_(transition), reader_(snapshot, access) {}

  absl::Status SendKeyChanges(std::string_view key, ChangeBlockBuilder& block_builder) {
    ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
    arena_.Reset();
    ZIPPER_RETURN_IF_ERROR(reader_.Read(key, transition_.earliest_time, arena_, stored_));
    ChangeCounts unused_counts;
    FoldHistory(snapshot_.MakeFoldRules(transition_.before), key, stored_.history, {},
                transition_.earliest_time, arena_, before_, unused_counts);
    FoldHistory(snapshot_.MakeFoldRules(transition_.after), key, stored_.history, {},
                transition_.earliest_time, arena_, after_, unused_counts);
    if (before_.moves_event_across_cutoff || after_.moves_event_across_cutoff) {
      return MakeError(Reason::kPruned, "cannot reconstruct the changes to key ",
                       snapshot_.layout->FormatKey(key),
                       ", because one of its events has since moved across the prune cutoff");
    }
    int64_t placeholder_key = 0;
    for (Version& version : before_.history.versions) {
      version.surrogate_key = SurrogateKey{++placeholder_key};
    }
    InheritSurrogateKeys(snapshot_.layout->row_rules, before_.history, 0, after_.history);
    absl::Status status;
    DiffChains(
        before_.history.versions, after_.history.versions,
        [&](const ChainChange& change) {
          if (status.ok()) status = CheckChangeIsConverted(key, change);
          if (status.ok()) status = block_builder.Add(key, change);
        },
        &arena_);
    return status;
  }

 private:
  // A load that is undone now may have values that a later change of type could not convert.
  absl::Status CheckChangeIsConverted(std::string_view key, const ChainChange& change) const {
    if (snapshot_.state.conversions().empty()) return absl::OkStatus();
    for (const Version* version : {change.before, change.after}) {
      if (version == nullptr) continue;
      const absl::Status status = CheckRowIsConverted(snapshot_.layout->row_rules, version->row);
      if (!status.ok()) return AddErrorContext("key " + snapshot_.layout->FormatKey(key), status);
    }
    return absl::OkStatus();
  }

  const TableSnapshot& snapshot_;
  const LedgerTransition& transition_;
  HistoryReader reader_;
  Arena arena_;
  StoredHistory stored_;
  FoldResult before_;
  FoldResult after_;
};

absl::Status SendLoadChanges(const TableSnapshot& snapshot, const ChangesSpec& spec,
                             ChangeBlockBuilder& block_builder) {
  ZIPPER_ASSIGN_OR_RETURN(const StoredLoad load, ReadLoad(snapshot, spec.load));
  const bool use_original_commit = spec.as_applied || load.repairs().empty();
  ZIPPER_ASSIGN_OR_RETURN(
      LedgerTransition transition,
      ReadLedgerTransition(
          snapshot, use_original_commit ? load.commit() : load.repairs().rbegin()->commit()));
  if (transition.earliest_time < snapshot.pruned_before()) {
    return MakeError(Reason::kPruned, "cannot reconstruct the changes of load ", load.load(),
                     ", because the table is pruned before ",
                     snapshot.layout->calendar.Format(snapshot.pruned_before()));
  }
  ExternalSorter touched_keys = snapshot.resources().MakeSorter();
  for (const LoadNumber load_number : transition.toggled_loads) {
    ZIPPER_RETURN_IF_ERROR(AddTouchedKeys(snapshot, load_number, touched_keys));
  }
  ZIPPER_RETURN_IF_ERROR(
      AddKeysWithAffectedRowTimes(snapshot, transition.before, transition.after, touched_keys));
  KeyDiffer differ(snapshot, transition,
                   ChooseAccessPattern(snapshot, touched_keys.record_count()));
  std::string previous_key;
  return touched_keys.Drain([&](const ExternalSorter::Record& record) {
    if (record.key == previous_key) return absl::OkStatus();
    previous_key = record.key;
    return differ.SendKeyChanges(record.key, block_builder);
  });
}

absl::Status SendSpanChanges(const TableSnapshot& snapshot, const ChangesSpec& spec,
                             ChangeBlockBuilder& block_builder) {
  ZIPPER_ASSIGN_OR_RETURN(const TimeSpan span,
                          TimeSpan::Parse(snapshot.layout->calendar, spec.from, spec.to));
  if (span.from < snapshot.pruned_before()) {
    return MakeError(Reason::kPruned, "changes are available only from ",
                     snapshot.layout->calendar.Format(snapshot.pruned_before()),
                     ", the table's prune cutoff");
  }
  std::string previous_key;
  std::string previous_row;
  std::optional<Version> previous_version;
  const auto send_pending_delete = [&](Time gap_end) {
    if (!previous_version || previous_version->end > span.to || previous_version->end == gap_end) {
      return absl::OkStatus();
    }
    return block_builder.Add(previous_key, {ChangeKind::kDeleted, previous_version->end, gap_end,
                                            &*previous_version, nullptr});
  };
  ZIPPER_ASSIGN_OR_RETURN(VersionScanner scanner, VersionScanner::Make(snapshot, {}));
  // Versions after the span are read too, since their starts end the gaps within it.
  const TimeSpan read_span{span.from == Time::Beginning() ? span.from : Time{span.from.ticks - 1}};
  ZIPPER_RETURN_IF_ERROR(scanner.Scan(read_span, [&](std::string_view key, const Version& version) {
    const bool same_key = previous_version && key == previous_key;
    ZIPPER_RETURN_IF_ERROR(send_pending_delete(same_key ? version.start : Time::Open()));
    if (version.start >= span.from && version.start <= span.to) {
      const Version* before =
          same_key && previous_version->end == version.start ? &*previous_version : nullptr;
      ZIPPER_RETURN_IF_ERROR(block_builder.Add(
          key, {ClassifyChange(before, &version), version.start, version.end, before, &version}));
    }
    previous_version.reset();
    if (version.end > span.to) return absl::OkStatus();
    previous_key = key;
    previous_version = version;
    previous_version->row = previous_row = version.row;
    return absl::OkStatus();
  }));
  return send_pending_delete(Time::Open());
}

absl::Status SendChanges(const TableSnapshot& snapshot, const ChangesSpec& spec,
                         const Sink<ChangeBlock>& sink) {
  const bool by_load = spec.load != LoadNumber{};
  if (by_load == (!spec.from.empty() || !spec.to.empty())) {
    return MakeError(Reason::kBadRequest, "specify either a load or a time span, but not both");
  }
  const TableLayout& layout = *snapshot.layout;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<ColumnDef> columns,
                          GetChangeColumns(layout.schema, spec));
  std::vector<std::string> column_names(columns.size());
  std::ranges::transform(columns, column_names.begin(), &ColumnDef::name);
  ZIPPER_ASSIGN_OR_RETURN(Projector key_projector, Projector::Make(layout, layout.schema.key));
  ZIPPER_ASSIGN_OR_RETURN(Projector row_projector, Projector::Make(layout, column_names));
  ChangeBlockBuilder block_builder(snapshot, spec, std::move(key_projector),
                                   std::move(row_projector), sink);
  ZIPPER_RETURN_IF_ERROR(by_load ? SendLoadChanges(snapshot, spec, block_builder)
                                 : SendSpanChanges(snapshot, spec, block_builder));
  return block_builder.Flush();
}

}  // namespace

absl::Status TableView::ScanChanges(const ChangesSpec& spec, const Sink<ChangeBlock>& sink) const {
  return AnnotateWithTable(snapshot_->table_name, SendChanges(*snapshot_, spec, sink));
}

}  // namespace zipper::storage
