#include "client/sources/sync.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "client/formats/text/time_argument.h"
#include "client/sources/checkpoint_name.h"
#include "client/sources/column_mapping.h"
#include "client/sources/command_text.h"
#include "client/sources/delete_detector.h"
#include "client/sources/drift_sampler.h"
#include "client/sources/row_block_builder.h"
#include "client/sources/source_catalog.h"
#include "client/sources/source_query.h"
#include "model/error.h"

namespace zipper::sources {
namespace {

constexpr uint64_t kMinKeysPerPass = 1000;

// Parses the value `text` of `flag`. "now", "today" and "yesterday" are relative to `now_micros`,
// the source's clock, which also dates its rows.
absl::StatusOr<std::optional<Moment>> ParseDateFlag(std::string_view flag, const std::string& text,
                                                    const Calendar& calendar, int64_t now_micros) {
  if (text.empty()) return std::nullopt;
  ZIPPER_ASSIGN_OR_RETURN(
      const Moment moment,
      formats::ParseTimeArgument(flag, text, calendar, absl::FromUnixMicros(now_micros)));
  return moment;
}

std::string FormatRowCount(uint64_t count) {
  return absl::StrCat(count, count == 1 ? " row" : " rows");
}

class SyncRunner {
 public:
  SyncRunner(Client& client, const SyncSpec& spec, const std::function<void(uint64_t)>& on_progress)
      : client_(client), spec_(spec), on_progress_(on_progress) {}

  absl::StatusOr<SyncResult> Run(const SourceUrl& url) && {
    // Read the checkpoint before the source, so that the commit detects any run that finishes in
    // between.
    absl::StatusOr<TableInfo> info = client_.Describe(spec_.table);
    if (info.ok()) {
      table_info_ = *std::move(info);
    } else if (!HasReason(info.status(), Reason::kUnknownTable)) {
      return info.status();
    }
    ZIPPER_RETURN_IF_ERROR(AddErrorContext(url.FormatLocation(), OpenSource(url)));
    ZIPPER_RETURN_IF_ERROR(PrepareLoad(url));
    ZIPPER_RETURN_IF_ERROR(PrepareDeleteDetection());
    if (!result_.receipt.repeated) ZIPPER_RETURN_IF_ERROR(AddTypeRemedy(LoadRows()));
    return std::move(result_);
  }

 private:
  absl::Status OpenSource(const SourceUrl& url) {
    ZIPPER_ASSIGN_OR_RETURN(database_,
                            ConnectToDatabase(url, {spec_.password, spec_.enable_row_security}));
    ZIPPER_ASSIGN_OR_RETURN(source_, database_->DescribeTable(spec_.source_table));
    return absl::OkStatus();
  }

  absl::Status PrepareLoad(const SourceUrl& url) {
    Schema schema;
    if (table_info_) {
      ZIPPER_RETURN_IF_ERROR(CheckSchemaMatchesSpec(spec_, table_info_->schema));
      schema = table_info_->schema;
    } else {
      ZIPPER_ASSIGN_OR_RETURN(schema, MakeSchema(spec_, source_));
    }
    const SourceClock& clock = database_->clock();
    const auto read_default_cell =
        [&](const SourceColumn& column) -> absl::StatusOr<std::optional<std::string>> {
      // The column is not new in the source, so its earlier values are unknown.
      if (WasIgnored(column)) return std::nullopt;
      return ReadDefaultCell(*database_, url.engine, spec_.source_table, source_, column);
    };
    const auto sample_columns = [&](const SyncPlan& plan, SchemaDrift& drift) {
      return SampleDriftedColumns(client_, *database_, spec_, source_, plan, drift);
    };
    ZIPPER_ASSIGN_OR_RETURN(plan_, MakeSyncPlan(spec_, source_, clock, std::move(schema),
                                                {read_default_cell, sample_columns}));
    ZIPPER_ASSIGN_OR_RETURN(load_times_.date,
                            ParseDateFlag("--date", spec_.date, plan_.calendar, clock.now_micros));
    ZIPPER_ASSIGN_OR_RETURN(
        load_times_.created_until,
        ParseDateFlag("--created-until", spec_.created_until, plan_.calendar, clock.now_micros));
    if (table_info_ && table_info_->pruned_before) {
      load_times_.pruned_before = *table_info_->pruned_before;
    }
    checkpoint_.source = MakeCheckpointName(url, spec_, plan_);
    if (HasIdCursor(plan_)) {
      ZIPPER_ASSIGN_OR_RETURN(id_cache_,
                              database_->DescribeIdCache(source_, plan_[*plan_.cursor_index]));
      // Runs that did not know of the cache may have missed rows, so invalidate their watermark.
      if (id_cache_) plan_.fingerprint ^= 2;
    }
    if (table_info_) ZIPPER_RETURN_IF_ERROR(RestorePosition(url));
    if (table_info_ && !plan_.updated_index) RestoreUpdatedColumn(url);
    NoteUnusedFlags();
    const auto updated = std::ranges::find(plan_.mappings, plan_.updated_index,
                                           &SyncPlan::ColumnMapping::cell_index);
    return CheckColumnsMatchSpec(
        spec_, plan_.schema,
        updated == plan_.mappings.end() ? std::nullopt : std::optional(updated->column_index));
  }

  // Returns true if the last run from any source of the table had `column` in --ignore.
  bool WasIgnored(const SourceColumn& column) const {
    return table_info_ &&
           std::ranges::any_of(table_info_->checkpoints, [&](const Checkpoint& checkpoint) {
             const absl::StatusOr<SyncPosition> position = DecodePosition(checkpoint.value, "");
             return position.ok() &&
                    std::ranges::contains(position->ignored_column_hashes, HashName(column.name));
           });
  }

  absl::Status PrepareDeleteDetection() {
    if (!spec_.detect_deletes || spec_.strategy == Strategy::kFull || !table_info_) {
      return absl::OkStatus();
    }
    delete_detector_.emplace(spec_, plan_, database_->clock().now_micros);
    const std::vector<Checkpoint> others =
        FindOtherSources(table_info_->checkpoints, checkpoint_.source, plan_);
    if (others.empty() && spec_.load_id.empty()) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(std::vector<LedgerEntry> ledger, client_.Loads(spec_.table));
    std::erase_if(ledger, [](const LedgerEntry& entry) { return entry.undone(); });
    // A retry cannot send the same deletes again, because their keys are no longer live.
    if (const auto entry = std::ranges::find_if(
            ledger, [&](const LedgerEntry& candidate) { return IsRetryOf(candidate); });
        entry != ledger.end() && entry->receipt.deleted > 0) {
      result_.receipt = entry->receipt;
      result_.receipt.repeated = true;
      result_.receipt.dry_run = spec_.dry_run;
      return absl::OkStatus();
    }
    return CheckIsOnlySource(ledger, others);
  }

  bool IsRetryOf(const LedgerEntry& entry) const {
    const std::optional<Time> date =
        load_times_.date.transform([&](Moment moment) { return plan_.calendar.ToTime(moment); });
    return !spec_.load_id.empty() && entry.load_id == spec_.load_id && !entry.snapshot &&
           entry.comment == checkpoint_.source && entry.date == date;
  }

  // The keys that `others` have loaded would look deleted, unless a snapshot of this source has
  // replaced them since.
  absl::Status CheckIsOnlySource(const std::vector<LedgerEntry>& active_loads,
                                 const std::vector<Checkpoint>& others) const {
    for (const LedgerEntry& entry : std::views::reverse(active_loads)) {
      if (entry.snapshot && entry.comment == checkpoint_.source) break;
      if (!std::ranges::contains(others, entry.comment, &Checkpoint::source)) continue;
      return MakeError(Reason::kBadRequest, "--detect-deletes would close the keys of load ",
                       Number(entry.receipt.load), " of table ", spec_.table,
                       ", which came from another source; give each source its own --scope, or, if "
                       "this source replaces that one, run once with --strategy full --date now");
    }
    return absl::OkStatus();
  }

  // Adds the remedy to an error about a column whose type is narrower than the source's.
  absl::Status AddTypeRemedy(const absl::Status& status) const {
    if (!HasReason(status, Reason::kBadRow)) return status;
    const std::string message(status.message());
    for (const auto& [name, remedy] : plan_.narrow_columns) {
      if (message.contains("column " + name + ":")) {
        return ReplaceErrorMessage(status, absl::StrCat(message, "\n", remedy));
      }
    }
    return status;
  }

  void NoteUnusedFlags() {
    if (spec_.overlap && spec_.strategy == Strategy::kFull) {
      result_.notes.emplace_back("--overlap has no effect with --strategy full");
    }
    if (!spec_.id_column.empty() && spec_.strategy != Strategy::kAppend) {
      result_.notes.emplace_back("--id-column has no effect without --strategy append");
    }
  }

  // Takes --updated-column from earlier runs on the source table, so that a run without that flag
  // also drops the unchanged rows of erased keys.
  void RestoreUpdatedColumn(const SourceUrl& url) {
    plan_.updated_index = FindEarlierUpdatedColumn(plan_, saved_position_);
    for (const Checkpoint& other : table_info_->checkpoints) {
      if (plan_.updated_index || !IsSameSourceTable(other.source, url, spec_)) continue;
      const absl::StatusOr<SyncPosition> position = DecodePosition(other.value, "");
      if (position.ok()) plan_.updated_index = FindEarlierUpdatedColumn(plan_, *position);
    }
  }

  absl::Status RestorePosition(const SourceUrl& url) {
    const auto saved_checkpoint =
        std::ranges::find(table_info_->checkpoints, checkpoint_.source, &Checkpoint::source);
    if (saved_checkpoint != table_info_->checkpoints.end()) {
      checkpoint_.load = saved_checkpoint->load;
      ZIPPER_ASSIGN_OR_RETURN(saved_position_,
                              DecodePosition(saved_checkpoint->value, spec_.load_id));
    } else {
      ZIPPER_ASSIGN_OR_RETURN(std::string note,
                              CheckNewSource(table_info_->checkpoints, url, spec_, plan_));
      if (!note.empty()) result_.notes.push_back(std::move(note));
    }
    // An undo can move the checkpoint back past later runs that are still active, so take
    // `latest_date` from the ledger.
    if (table_info_->undone_loads > 0 && Number(checkpoint_.load) < table_info_->loads) {
      ZIPPER_ASSIGN_OR_RETURN(const std::vector<LedgerEntry> ledger, client_.Loads(spec_.table));
      for (const LedgerEntry& entry : ledger) {
        if (entry.receipt.load > checkpoint_.load && !entry.undone() && entry.date &&
            entry.comment == checkpoint_.source) {
          saved_position_.latest_date = std::max(saved_position_.latest_date, *entry.date);
        }
      }
    }
    start_position_ = saved_position_;
    if (start_position_.plan_fingerprint != plan_.fingerprint) start_position_.watermark = {};
    return absl::OkStatus();
  }

  // Returns how long after its detection a gap in the ids can still be filled. With an id cache,
  // that lasts until every session that was connected at the detection has ended.
  absl::Duration GetGapLifetime(int64_t now_micros) const {
    if (!id_cache_) return spec_.GetOverlap();
    if (!id_cache_->oldest_session_start) return absl::InfiniteDuration();
    return spec_.GetOverlap() +
           absl::Microseconds(std::max<int64_t>(now_micros - *id_cache_->oldest_session_start, 0));
  }

  absl::Status LoadRows() {
    const int64_t now_micros = database_->clock().now_micros;
    std::unique_ptr<WatermarkTracker> tracker;
    if (HasIdCursor(plan_)) {
      tracker = std::make_unique<IdWatermarkTracker>(start_position_.watermark, now_micros,
                                                     GetGapLifetime(now_micros));
    } else if (plan_.cursor_index) {
      tracker = std::make_unique<TimeWatermarkTracker>(start_position_.watermark, now_micros);
    }
    RowBlockBuilder builder(spec_, plan_, start_position_, load_times_, tracker.get());
    const SourceQuery query =
        MakeSourceQuery(*database_, source_, plan_, start_position_.watermark, spec_.GetOverlap());
    absl::Status send_status;
    const absl::Status read_status =
        database_->RunQuery(query.sql, query.parameters, [&](SourceRow row) {
          ZIPPER_RETURN_IF_ERROR(builder.AddRow(row));
          if (builder.IsFull()) send_status = SendRows(builder);
          return send_status;
        });
    ZIPPER_RETURN_IF_ERROR(send_status);
    ZIPPER_RETURN_IF_ERROR(AddErrorContext(ToPrintable(spec_.source_table), read_status));
    if (!delete_detector_) database_.reset();  // Release the source's transaction early.
    ZIPPER_RETURN_IF_ERROR(SendRows(builder));
    SyncPosition end_position =
        ComputeEndPosition(tracker.get(), builder.adjustments().pruned_count);
    if (delete_detector_) ZIPPER_RETURN_IF_ERROR(SendDeletes(end_position));
    database_.reset();
    result_.notes.push_back("read " + query.description);
    if (stream_) {
      // Without a date, two runs on an idle source would be one repeated load, and the table would
      // be reported as stale.
      const auto run_time_micros = load_times_.date ? std::nullopt : std::optional(now_micros);
      ZIPPER_RETURN_IF_ERROR(
          stream_->Add({.checkpoint = EncodePosition(saved_position_, end_position, spec_.load_id,
                                                     run_time_micros)}));
      ZIPPER_ASSIGN_OR_RETURN(result_.receipt, stream_->Finish());
    } else {
      result_.receipt = {.load = LoadNumber{1},
                         .rows = row_count_,
                         .inserted = row_count_ - delete_count_,
                         .unchanged = delete_count_,
                         .dry_run = true};
    }
    NoteAdjustments(builder.adjustments());
    return absl::OkStatus();
  }

  void NoteAdjustments(const RowAdjustments& adjustments) {
    std::vector<std::string>& notes = result_.notes;
    if (adjustments.out_of_scope_count > 0) {
      notes.push_back(
          absl::StrCat("skipped ", FormatRowCount(adjustments.out_of_scope_count),
                       " that only the source's collation equates with --scope, such as \"",
                       ToPrintable(adjustments.out_of_scope_example), "\""));
    }
    if (adjustments.backdated_count > 0 && result_.receipt.inserted > 0) {
      notes.push_back(absl::StrCat(
          "inferred: new keys had their current values since ", spec_.created_column, ", although ",
          FormatRowCount(adjustments.backdated_count), " may have changed after it"));
    }
    if (adjustments.postdated_count > 0) {
      notes.push_back(
          absl::StrCat("--date is later than the day of the last update of ",
                       FormatRowCount(adjustments.postdated_count),
                       "; to date each row by its update, undo this load and pass --time-column ",
                       spec_.updated_column, " instead"));
    }
    if (id_cache_ && !id_cache_->oldest_session_start) {
      notes.push_back(absl::StrCat("ids may come from a sequence with CACHE ", id_cache_->size,
                                   ", so every run queries all gaps; to let gaps expire, read from "
                                   "the primary as a member of pg_read_all_stats"));
    }
  }

  SyncPosition ComputeEndPosition(WatermarkTracker* tracker, uint64_t pruned_row_count) {
    SyncPosition end = saved_position_;
    end.ignored_column_hashes.clear();
    for (const SourceColumn& column : source_.columns) {
      if (ContainsName(spec_.ignored_columns, column.name)) {
        end.ignored_column_hashes.push_back(HashName(column.name));
      }
    }
    if (plan_.updated_index) {
      end.updated_column_hash = HashName(plan_[*plan_.updated_index].name);
    }
    if (pruned_row_count > 0) {
      // These rows supersede any earlier statement, even after an unarchive.
      end.latest_date = std::max(end.latest_date, load_times_.pruned_before);
      result_.notes.push_back(absl::StrCat("moved ", FormatRowCount(pruned_row_count),
                                           " from pruned time to the prune cutoff, ",
                                           plan_.calendar.Format(load_times_.pruned_before),
                                           "; any that differ from the table take effect there"));
    }
    if (load_times_.date) {
      const Time date = plan_.calendar.ToTime(*load_times_.date);
      end.latest_date = std::max(end.latest_date, date);
      // The rows of the run with the later date supersede these, so the next run must read them
      // again.
      if (tracker != nullptr && date < saved_position_.latest_date) {
        result_.notes.push_back(
            "watermark not advanced, because an earlier run has the later date " +
            plan_.calendar.Format(saved_position_.latest_date));
        return end;
      }
    }
    if (tracker != nullptr) {
      end.plan_fingerprint = plan_.fingerprint;
      end.watermark = tracker->Finish();
    }
    return end;
  }

  // Reads the keys after the rows, so a key that is absent was deleted after any row of it.
  absl::Status SendDeletes(SyncPosition& end_position) {
    const Moment now{database_->clock().now_micros, /*exact=*/true};
    const Time time = std::max({plan_.calendar.ToTime(load_times_.date.value_or(now)),
                                end_position.latest_date, load_times_.pruned_before});
    ZIPPER_ASSIGN_OR_RETURN(
        const uint64_t delete_count,
        delete_detector_->SendDeletes(client_, *database_, source_, time,
                                      [&](RowBlock block) { return SendBlock(std::move(block)); }));
    // A key that is inserted again may have an earlier update time, which the delete would
    // supersede.
    if (delete_count > 0) end_position.latest_date = time;
    return absl::OkStatus();
  }

  absl::Status SendRows(RowBlockBuilder& builder) {
    ZIPPER_ASSIGN_OR_RETURN(RowBlock block, builder.TakeBlock(client_));
    // Begin only now, so that an error in the first block does not leave an empty table.
    if (row_count_ == 0) ZIPPER_RETURN_IF_ERROR(BeginLoad());
    if (delete_detector_) delete_detector_->ExemptKeys(block);
    return SendBlock(std::move(block));
  }

  absl::Status SendBlock(RowBlock block) {
    row_count_ += block.rows;
    delete_count_ += std::ranges::count(block.deletes, 1);
    on_progress_(row_count_);
    return stream_ ? stream_->Add(std::move(block)) : absl::OkStatus();
  }

  absl::Status BeginLoad() {
    if (!table_info_) {
      result_.notes.push_back((spec_.dry_run ? "would create table " : "created table ") +
                              spec_.table + " with " + FormatColumnList(plan_.schema.columns));
      if (spec_.dry_run) return absl::OkStatus();
      ZIPPER_RETURN_IF_ERROR(client_.Create(spec_.table, plan_.schema).status());
    } else if (const std::vector<ColumnDef>& added = plan_.alteration.add; !added.empty()) {
      if (spec_.dry_run) {
        return MakeError(Reason::kBadRequest, "a dry run cannot add ", FormatColumnList(added),
                         "; add them first, or exclude them with --ignore");
      }
      ZIPPER_RETURN_IF_ERROR(client_.Alter(spec_.table, plan_.alteration).status());
      result_.notes.push_back("added " + FormatColumnList(added));
      for (const auto& [name, value] : plan_.alteration.defaults) {
        result_.notes.push_back(absl::StrCat("inferred: ", name, " had the source's default, \"",
                                             ToPrintable(value), "\", in all earlier versions"));
      }
    }
    LoadSpec load_spec{.missing = spec_.missing_columns,
                       .scope = plan_.scope,
                       .snapshot = spec_.strategy == Strategy::kFull,
                       .load_id = spec_.load_id,
                       .dry_run = spec_.dry_run,
                       .allow_mass_delete = spec_.allow_mass_delete,
                       .allow_future = spec_.allow_future,
                       .checkpoint = checkpoint_,
                       .comment = checkpoint_.source};
    for (const SyncPlan::ColumnMapping& mapping : plan_.mappings) {
      load_spec.columns.push_back(plan_.schema.columns[mapping.column_index].name);
    }
    if (const std::optional<Moment>& date = load_times_.date) {
      load_spec.date = FormatMoment(*date, plan_.calendar.zone());
    }
    ZIPPER_ASSIGN_OR_RETURN(stream_, client_.BeginLoad(spec_.table, load_spec));
    return absl::OkStatus();
  }

  Client& client_;
  const SyncSpec& spec_;
  const std::function<void(uint64_t)>& on_progress_;
  std::optional<TableInfo> table_info_;
  std::unique_ptr<Database> database_;
  SourceTable source_;
  SyncPlan plan_;
  std::optional<IdCache> id_cache_;
  std::optional<DeleteDetector> delete_detector_;
  LoadTimes load_times_;
  Checkpoint checkpoint_;
  SyncPosition saved_position_;
  SyncPosition start_position_;         // Has no watermark if the plan's fingerprint changed.
  std::unique_ptr<LoadStream> stream_;  // Null in a dry run if the table does not exist.
  uint64_t row_count_ = 0;
  uint64_t delete_count_ = 0;
  SyncResult result_;
};

}  // namespace

absl::Status ValidateSyncSpec(const SyncSpec& spec) {
  const auto reject = [](const char* message) { return MakeError(Reason::kBadRequest, message); };
  if (spec.strategy == Strategy::kFull) {
    if (spec.date.empty()) {
      return reject("--strategy full loads a snapshot, which has one time; pass it with --date");
    }
  } else if (spec.date.empty() == spec.time_column.empty()) {
    return reject("pass the time from which rows are valid, with either --date or --time-column");
  }
  if (spec.strategy == Strategy::kUpdated && spec.updated_column.empty()) {
    return reject("--strategy updated needs --updated-column");
  }
  if (!spec.created_until.empty() && spec.created_column.empty()) {
    return reject("--created-until needs --created-column");
  }
  if (spec.keys_per_pass < kMinKeysPerPass) {
    return MakeError(Reason::kBadRequest, "--keys-per-pass must be at least ", kMinKeysPerPass);
  }
  return ValidateTableName(spec.table);
}

std::string MakeSyncJobName(const SyncSpec& spec) {
  constexpr std::array kStrategyNames = {"full", "updated", "append"};
  const absl::StatusOr<SourceUrl> url = ParseSourceUrl(spec.url);
  std::string name = absl::StrCat(kStrategyNames.at(std::to_underlying(spec.strategy)), " ",
                                  url.ok() ? url->FormatLocation() + "/" : "", spec.source_table);
  if (spec.scope.empty()) return name;
  std::string scope;
  for (const auto& [column, value] : spec.scope) {
    absl::StrAppend(&scope, column, "=", value.value_or(""), "\n");
  }
  return absl::StrCat(name, " #", absl::Hex(HashName(scope) >> 40, absl::kZeroPad6));
}

absl::StatusOr<SyncResult> SyncTable(Client& client, const SyncSpec& spec,
                                     const std::function<void(uint64_t)>& on_progress) {
  ZIPPER_ASSIGN_OR_RETURN(const SourceUrl url, ParseSourceUrl(spec.url));
  ZIPPER_RETURN_IF_ERROR(ValidateSyncSpec(spec));
  return SyncRunner(client, spec, on_progress).Run(url);
}

}  // namespace zipper::sources
