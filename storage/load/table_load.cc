#include "storage/load/table_load.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "model/assert.h"
#include "model/limits.h"
#include "storage/catalog/table.h"
#include "storage/engine/metadata.h"
#include "storage/format/order_codec.h"
#include "storage/format/record_conversion.h"
#include "storage/load/row_stager.h"
#include "storage/load/snapshot_filter.h"
#include "storage/write/erased_scope.h"
#include "storage/write/load_copies.h"
#include "storage/write/merge.h"
#include "storage/write/undo_redo.h"

namespace zipper::storage {
namespace {

// A snapshot that closes fewer keys than this is never rejected as truncated, or as a mass delete
// unless it is empty.
constexpr uint64_t kMinMassDeleteKeys = 10;
// A correction writes twice the records of a delta. Above this size, SST files take less time than
// the write-ahead log and the memtable.
constexpr uint64_t kMaxCorrectionBatchBytes = uint64_t{4} << 20;

absl::Status MakeMassDeleteError(const std::string& description) {
  return WithDetail(
      MakeError(Reason::kMassDelete, description, "; if that is intended, set `allow_mass_delete`"),
      kFieldDetail, "allow_mass_delete");
}

// Returns the receipt of a load that repeats `original`, and makes `builder` produce no commit.
Receipt DiscardRepeatedLoad(const StoredLoad& original, CommitBuilder& builder) {
  builder.Discard();
  Receipt receipt = ToReceipt(original);
  receipt.repeated = true;
  return receipt;
}

bool ChangesAnyChain(const MergeResult& result) {
  return result.counts.CountChanges() > 0 || result.earliest_creation_time != Time::Open();
}

class TableLoad final : public Load {
 public:
  TableLoad(std::shared_ptr<Table> table, const TableSnapshot& base, LoadPlan plan)
      : table_(std::move(table)),
        table_id_(base.state.table_id()),
        plan_(std::move(plan)),
        spec_(plan_.spec),
        sorter_(base.resources().MakeSorter()),
        stager_(plan_, base.state, sorter_) {}

  absl::Status PrepareRetryCheck(const TableSnapshot& base) {
    if (spec_.load_id.empty() || base.state.conversions().empty()) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<StoredLoad> loads,
                            ReadLoadsWithId(base, spec_.load_id));
    for (const StoredLoad& load : loads) stager_.PrepareComparison(load, base.state);
    return absl::OkStatus();
  }

  absl::Status CreateFilter(const TableSnapshot& base) {
    ZIPPER_ASSIGN_OR_RETURN(filter_, SnapshotFilter::Create(base, plan_, sorter_));
    stager_.set_filter(filter_.get());
    return absl::OkStatus();
  }

  absl::Status Add(RowBlock block) override {
    status_.Update(AnnotateWithTable(table_->name(), status_.ok() ? stager_.Add(block) : status_));
    return status_;
  }

  absl::StatusOr<Receipt> Finish(uint64_t row_count) override {
    ZIPPER_RETURN_IF_ERROR(status_);
    status_ = MakeError(Reason::kBadRequest, "the load is already finished");
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(table_->name(), stager_.GetRowErrorStatus()));
    Receipt receipt;
    ZIPPER_RETURN_IF_ERROR(
        AnnotateWithTable(table_->name(), WriteTable(*table_, [&](CommitBuilder& builder) {
                            ZIPPER_RETURN_IF_ERROR(CheckReadyToCommit(row_count, builder.base()));
                            ZIPPER_ASSIGN_OR_RETURN(receipt, BuildCommit(builder));
                            return absl::OkStatus();
                          })));
    receipt.dry_run = spec_.dry_run;
    return receipt;
  }

 private:
  bool is_replacement() const { return spec_.replace || !spec_.replace_loads.empty(); }

  absl::Status CheckReadyToCommit(uint64_t expected_row_count, const TableSnapshot& base) const {
    if (expected_row_count != stager_.row_count()) {
      return MakeError(Reason::kRowCountMismatch, "the load declares ", expected_row_count,
                       " rows, but has ", stager_.row_count());
    }
    if (spec_.snapshot && !plan_.moment) {
      return WithDetail(MakeError(Reason::kBadRequest, "a snapshot needs a date; set `date`"),
                        kFieldDetail, "date");
    }
    if (base.state.table_id() != table_id_ || base.layout->schema != plan_.layout->schema) {
      return MakeError(Reason::kConcurrentChange,
                       "the table was altered while the load was being sent; send it again");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Receipt> BuildCommit(CommitBuilder& builder) {
    const TableSnapshot& base = builder.base();
    StoredLoad entry = MakeLedgerEntry(builder);
    std::vector<LoadNumber> replaced_loads = spec_.replace_loads;
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<StoredLoad> original_load,
                            CheckLoadId(base, entry, replaced_loads));
    if (original_load) return DiscardRepeatedLoad(*original_load, builder);
    if (spec_.dry_run) builder.Discard();
    if (spec_.correct) builder.LimitBatchSize(kMaxCorrectionBatchBytes);
    ZIPPER_RETURN_IF_ERROR(CheckAgainstTableState(builder));
    if (is_replacement() && replaced_loads.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(replaced_loads, FindReplacedLoads(base, entry));
    }

    ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers erasure_markers,
                            ErasureMarkers::Open(base, stager_.row_count()));
    MergeSpec merge_spec{.keys = sorter_,
                         .plan = &plan_,
                         .origins = &stager_.origins(),
                         .active_loads = {LoadNumber{entry.load()}, base.active_loads.undone},
                         .erasure_markers = &erasure_markers};
    ZIPPER_ASSIGN_OR_RETURN(replaced_loads,
                            ToggleLoads(replaced_loads, true, spec_.author, builder, merge_spec));
    for (const LoadNumber load : replaced_loads) entry.add_replaced(Number(load));
    ZIPPER_RETURN_IF_ERROR(MergeOrderColumns(entry, builder.state()));
    if (IsAnonymous(base)) {
      ZIPPER_ASSIGN_OR_RETURN(
          const std::optional<LoadNumber> copy,
          FindLatestLoadWithDigest(base, merge_spec.active_loads, entry.digest()));
      if (copy) entry.set_copy_of(Number(*copy));
    }
    // Only the merge shows whether a later load has overridden the rows of an identical one.
    const bool may_be_repeat = entry.copy_of() != 0 && replaced_loads.empty();
    if (!may_be_repeat) ZIPPER_RETURN_IF_ERROR(CheckImportedSurrogateKeys(base));
    if (filter_ != nullptr) {
      ZIPPER_ASSIGN_OR_RETURN(merge_spec.withheld_keys, filter_->Finish(base));
      merge_spec.withheld_row_count = filter_->withheld_row_count();
    }
    ZIPPER_ASSIGN_OR_RETURN(const MergeResult result, MergeKeys(merge_spec, builder));
    ZIPPER_RETURN_IF_ERROR(result.ranges.CheckEndsAreUnambiguous());
    if (may_be_repeat && !ChangesAnyChain(result)) {
      ZIPPER_ASSIGN_OR_RETURN(StoredLoad copy, ReadLoad(base, LoadNumber{entry.copy_of()}));
      copy.set_dropped(result.dropped_row_count);  // An erase may have followed that load.
      return DiscardRepeatedLoad(copy, builder);
    }
    ZIPPER_RETURN_IF_ERROR(CheckImportedSurrogateKeys(base));
    ZIPPER_RETURN_IF_ERROR(CheckUnterminatedInput(result));
    ZIPPER_RETURN_IF_ERROR(CheckMassDelete(result));
    ZIPPER_RETURN_IF_ERROR(RecordLoad(result, entry, builder));
    Receipt receipt = ToReceipt(entry);
    receipt.gap_example = result.ranges.gaps.example;
    return receipt;
  }

  // Whether the load has no id and moves no checkpoint; see load_copies.h.
  bool IsAnonymous(const TableSnapshot& base) const {
    const auto is_unmoved = [&](const StoredCheckpoint& checkpoint) {
      return checkpoint.source() == spec_.checkpoint->source &&
             checkpoint.value() == spec_.checkpoint->value;
    };
    return spec_.load_id.empty() &&
           (!spec_.checkpoint || std::ranges::any_of(base.state.checkpoints(), is_unmoved));
  }

  StoredLoad MakeLedgerEntry(const CommitBuilder& builder) const {
    StoredLoad entry;
    entry.set_load(builder.base().state.loads() + 1);
    entry.set_commit(builder.commit_number());
    entry.set_snapshot(spec_.snapshot);
    entry.set_patch(spec_.patch || plan_.has_patches);
    entry.set_correction(spec_.correct);
    if (plan_.earliest_row_time) entry.set_earliest_row_time(plan_.earliest_row_time->ticks);
    entry.set_load_id(spec_.load_id);
    entry.set_digest(stager_.ComputeDigest());
    entry.set_scope(plan_.scope);
    if (plan_.moment) entry.set_date(plan_.date.ticks);
    if (spec_.snapshot) ExtendSpan(entry, plan_.date.ticks, plan_.date.ticks);
    if (stager_.row_count() > stager_.unknown_member_count()) {
      ExtendSpan(entry, stager_.min_time().ticks, stager_.max_time().ticks);
    }
    entry.set_rows(stager_.row_count());
    stager_.ranks().RecordOrderColumns(entry);
    entry.set_comment(spec_.comment);
    entry.set_author(spec_.author);
    entry.set_first_surrogate_key(builder.base().state.next_surrogate_key());
    return entry;
  }

  // Returns the active load that `entry` repeats, if any. Otherwise, with `replace`, may add the
  // active load with the same id to `replaced_loads`.
  absl::StatusOr<std::optional<StoredLoad>> CheckLoadId(
      const TableSnapshot& base, const StoredLoad& entry,
      std::vector<LoadNumber>& replaced_loads) const {
    if (spec_.load_id.empty()) return std::nullopt;
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<StoredLoad> loads_with_same_id,
                            ReadLoadsWithId(base, spec_.load_id));
    const std::string id_label = absl::StrCat("load id \"", ToPrintable(spec_.load_id), "\"");
    const auto active_load = std::ranges::find_if(loads_with_same_id, [&](const StoredLoad& load) {
      return base.active_loads.Contains(LoadNumber{load.load()});
    });
    if (active_load != loads_with_same_id.end() && stager_.HasDigestOf(*active_load)) {
      return *active_load;
    }
    for (const StoredLoad& load : loads_with_same_id) {
      if (!stager_.HasDigestOf(load)) continue;
      return MakeError(Reason::kLoadUndone, "these rows were applied with ", id_label, " as load ",
                       load.load(), ", which was undone; to restore them, redo it");
    }
    // Rows that a conversion has changed irreversibly may be equal despite their digests.
    const auto may_be_equal = [&](const StoredLoad& load) {
      return IsConvertedSince(load, base.state) && load.rows() == entry.rows() &&
             load.date() == entry.date();
    };
    if (active_load == loads_with_same_id.end()) {
      const auto undone_load = std::ranges::find_if(loads_with_same_id, may_be_equal);
      if (undone_load == loads_with_same_id.end() || is_replacement()) return std::nullopt;
      return MakeError(Reason::kLoadUndone, id_label, " belongs to load ", undone_load->load(),
                       ", which was undone, predates an alter, and may have had these "
                       "rows; use a new load id");
    }
    const LoadNumber load_number{active_load->load()};
    if (spec_.replace && replaced_loads.empty()) replaced_loads.push_back(load_number);
    if (std::ranges::contains(replaced_loads, load_number)) return std::nullopt;
    return WithDetail(
        MakeError(
            Reason::kLoadIdReused, id_label, " belongs to load ", active_load->load(),
            may_be_equal(*active_load)
                ? ", which was applied before the table was altered, and may have had these rows"
                : ", which had different rows or a different date",
            "; use a new load id, or set `replace`"),
        kFieldDetail, "replace");
  }

  absl::Status CheckAgainstTableState(CommitBuilder& builder) const {
    const TableSnapshot& base = builder.base();
    const Time earliest_time = spec_.snapshot ? plan_.date : stager_.min_time();
    if (earliest_time < base.pruned_before()) {
      const Calendar& calendar = base.layout->calendar;
      const absl::Status error =
          MakeError(Reason::kPruned, calendar.Format(earliest_time), " is before ",
                    calendar.Format(base.pruned_before()), ", the table's prune cutoff");
      return spec_.snapshot
                 ? error
                 : AddErrorContext(stager_.origins().FormatLocation(stager_.min_time_location()),
                                   error);
    }
    if (spec_.checkpoint &&
        LoadNumber{FindOrAddCheckpoint(builder.state(), spec_.checkpoint->source).load()} !=
            spec_.checkpoint->load) {
      return MakeError(Reason::kConcurrentChange,
                       "another load or an undo has changed the checkpoint since it was read; run "
                       "the load again");
    }
    return absl::OkStatus();
  }

  absl::Status CheckImportedSurrogateKeys(const TableSnapshot& base) const {
    if (stager_.has_surrogate_keys() && base.state.loads() > 0) {
      return MakeError(Reason::kBadRequest, "only a table's first load may supply surrogate keys");
    }
    if (stager_.has_surrogate_keys() && base.state.next_surrogate_key() > 1) {
      return MakeError(Reason::kBadRequest,
                       "a load cannot supply surrogate keys to a restored table; drop the table "
                       "and create it again");
    }
    return absl::OkStatus();
  }

  // Returns the active loads with the date and scope of `entry`, which are corrections only if it
  // is one. Fails unless they are all copies of the latest.
  static absl::StatusOr<std::vector<LoadNumber>> FindReplacedLoads(const TableSnapshot& base,
                                                                   const StoredLoad& entry) {
    const auto get_date = [](const StoredLoad& load) -> std::optional<int64_t> {
      if (load.has_date()) return load.date();
      const bool has_single_time = load.has_span() && load.span().first() == load.span().last();
      return has_single_time ? std::optional(load.span().first()) : std::nullopt;
    };
    if (!get_date(entry) && entry.load_id().empty()) {
      return MakeError(Reason::kAmbiguousReplace,
                       "a load without a single date must list the loads that it replaces");
    }
    std::vector<LoadNumber> matching_loads;
    ZIPPER_RETURN_IF_ERROR(ForEachLoad(base, [&](const StoredLoad& load) {
      if (get_date(entry) && get_date(load) == get_date(entry) &&
          load.correction() == entry.correction() && HaveSameScope(base, load, entry) &&
          base.active_loads.Contains(LoadNumber{load.load()})) {
        matching_loads.push_back(LoadNumber{load.load()});
      }
    }));
    if (matching_loads.empty()) return matching_loads;
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<LoadNumber> copies,
                            AddActiveCopies(base, {matching_loads.back()}));
    if (std::ranges::includes(copies, matching_loads)) return matching_loads;
    matching_loads.resize(std::min(matching_loads.size(), kMaxRowsInError));
    const auto append_load_number = [](std::string* out, LoadNumber load) {
      absl::StrAppend(out, Number(load));
    };
    return MakeError(Reason::kAmbiguousReplace, "several loads have this date and scope (",
                     absl::StrJoin(matching_loads, ", ", append_load_number),
                     "); list the loads to replace");
  }

  absl::Status CheckUnterminatedInput(const MergeResult& result) const {
    if (stager_.unterminated_location().empty() || spec_.allow_unterminated ||
        result.closed_key_count < kMinMassDeleteKeys) {
      return absl::OkStatus();
    }
    return WithDetail(
        MakeError(Reason::kUnterminatedInput, stager_.unterminated_location(),
                  ": the last line has no line terminator, so the input may be truncated, and the "
                  "snapshot would close ",
                  result.closed_key_count, " of ", result.live_key_count,
                  " live keys; if the input is complete, set `allow_unterminated`"),
        kFieldDetail, "allow_unterminated");
  }

  absl::Status CheckMassDelete(const MergeResult& result) const {
    if (!spec_.snapshot || spec_.allow_mass_delete) return absl::OkStatus();
    if (stager_.row_count() == stager_.unknown_member_count() && result.live_key_count > 0) {
      return MakeMassDeleteError(
          absl::StrCat("the snapshot is empty, but ", result.live_key_count, " keys are live"));
    }
    const double max_closed_keys =
        plan_.layout->schema.mass_delete_share * static_cast<double>(result.live_key_count);
    if (result.closed_key_count < kMinMassDeleteKeys ||
        static_cast<double>(result.closed_key_count) <= max_closed_keys) {
      return absl::OkStatus();
    }
    return MakeMassDeleteError(absl::StrCat("the snapshot would close ", result.closed_key_count,
                                            " of ", result.live_key_count, " live keys"));
  }

  // Completes `entry` with `result`, and writes it to the ledger and the table state.
  absl::Status RecordLoad(const MergeResult& result, StoredLoad& entry,
                          CommitBuilder& builder) const {
    entry.set_at_micros(absl::ToUnixMicros(absl::Now()));
    entry.set_inserted(result.counts.inserted);
    entry.set_changed(result.counts.changed);
    entry.set_deleted(result.counts.deleted);
    entry.set_unchanged(result.counts.unchanged);
    entry.set_withdrawn(result.withdrawn_count);
    entry.set_dropped(result.dropped_row_count);
    entry.set_readded(result.readded_key_count);
    entry.set_zero_length(result.ranges.zero_length_count);
    entry.set_unknown_members(stager_.unknown_member_count());
    entry.set_gaps(result.ranges.gaps.count);
    ZIPPER_ASSIGN_OR_RETURN(const bool is_scope_erased,
                            EraseScopeOfEmptyLoad(builder.base(), entry));
    if (result.earliest_creation_time != Time::Open()) {
      ExtendSpan(entry, result.earliest_creation_time.ticks, result.earliest_creation_time.ticks);
    }
    TableState& state = builder.state();
    ZIPPER_ASSERT(entry.load() == state.loads() + 1);
    state.set_loads(entry.load());
    state.set_last_load_micros(entry.at_micros());
    ExtendTableSpan(entry, state);
    if (entry.has_earliest_row_time()) state.set_has_row_times(true);
    if (spec_.checkpoint && is_scope_erased && spec_.checkpoint->load == LoadNumber{}) {
      // The name of a new checkpoint may contain the scope's values.
      auto& checkpoints = *state.mutable_checkpoints();
      checkpoints.erase(
          std::ranges::find(checkpoints, spec_.checkpoint->source, &StoredCheckpoint::source));
    } else if (spec_.checkpoint) {
      StoredCheckpoint& checkpoint = FindOrAddCheckpoint(state, spec_.checkpoint->source);
      checkpoint.set_value(spec_.checkpoint->value);
      *entry.mutable_checkpoint() = checkpoint;
      checkpoint.set_load(entry.load());
    }
    if (spec_.snapshot) {
      StoredSnapshot snapshot;
      snapshot.set_time(plan_.date.ticks);
      snapshot.set_rank(plan_.date_rank);
      snapshot.set_scope(entry.scope());
      snapshot.set_erased_scope_size(entry.erased_scope_size());
      state.set_ledger_commit(builder.commit_number());
      ZIPPER_RETURN_IF_ERROR(builder.PutMetadata(
          MakeMetadataKey(MetadataKind::kSnapshot, {entry.load()}), snapshot.SerializeAsString()));
    }
    if (!entry.load_id().empty()) {
      ZIPPER_RETURN_IF_ERROR(
          builder.PutMetadata(MakeLoadIdKey(spec_.load_id, LoadNumber{entry.load()}), ""));
    }
    ZIPPER_RETURN_IF_ERROR(AddToDigestIndex(entry, IsAnonymous(builder.base()), builder));
    return builder.PutMetadata(MakeMetadataKey(MetadataKind::kLoad, {entry.load()}),
                               entry.SerializeAsString());
  }

  const std::shared_ptr<Table> table_;
  const uint64_t table_id_;
  LoadPlan plan_;
  const LoadSpec& spec_;
  ExternalSorter sorter_;
  std::unique_ptr<SnapshotFilter> filter_;
  RowStager stager_;
  // The first error, which every later call returns.
  absl::Status status_;
};

}  // namespace

absl::Status TableView::ValidateLoad(LoadSpec spec) const {
  return AnnotateWithTable(snapshot_->table_name,
                           LoadPlan::Make(snapshot_->layout, std::move(spec)).status());
}

absl::StatusOr<std::unique_ptr<Load>> BeginTableLoad(std::shared_ptr<Table> table, LoadSpec spec) {
  ZIPPER_RETURN_IF_ERROR(table->Recover());
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<const TableSnapshot> base, table->GetSnapshot());
  ZIPPER_ASSIGN_OR_RETURN(LoadPlan plan, LoadPlan::Make(base->layout, std::move(spec)));
  auto load = std::make_unique<TableLoad>(std::move(table), *base, std::move(plan));
  ZIPPER_RETURN_IF_ERROR(load->PrepareRetryCheck(*base));
  ZIPPER_RETURN_IF_ERROR(load->CreateFilter(*base));
  return load;
}

}  // namespace zipper::storage
