// The Store implementation, on a local data directory.
#include "storage/store.h"

#include <rocksdb/env.h>

#include "model/cancellation.h"
#include "storage/alter/alter_table.h"
#include "storage/backup/backup.h"
#include "storage/backup/backup_tracker.h"
#include "storage/backup/stale_copy.h"
#include "storage/catalog/catalog.h"
#include "storage/engine/cursor.h"
#include "storage/engine/database.h"
#include "storage/engine/table_image.h"
#include "storage/lifecycle/table_manager.h"
#include "storage/load/table_load.h"
#include "storage/retention/archive_collector.h"
#include "storage/retention/erase.h"
#include "storage/retention/related_tables.h"
#include "storage/retention/retention.h"
#include "storage/sort/spool_file.h"
#include "storage/util/rocksdb_status.h"
#include "storage/write/undo_redo.h"

namespace zipper::storage {
namespace {

absl::Status ValidateOptions(const StoreOptions& options) {
  if (options.data_dir.empty())
    return MakeError(Reason::kBadRequest, "the path of the data directory is empty");
  if (options.memory_bytes >= StoreOptions::kMinMemoryBytes) return absl::OkStatus();
  return MakeError(Reason::kBadRequest, "the memory budget must be at least ",
                   StoreOptions::kMinMemoryBytes >> 20, " MiB");
}

class LocalStore final : public Store {
 public:
  explicit LocalStore(StoreOptions options)
      : resources_(std::move(options)), catalog_(resources_) {}

  absl::Status OpenTables() {
    ZIPPER_RETURN_IF_ERROR(catalog_.Open());
    ZIPPER_RETURN_IF_ERROR(RepairStaleTables(resources_, catalog_));
    ZIPPER_ASSIGN_OR_RETURN(const bool is_cluster_member, IsClusterMember(resources_));
    is_single_server_ = !is_cluster_member && resources_.options().commit_log == nullptr;
    if (is_single_server_) table_manager_.ResumeRenames();
    backup_tracker_.RecordPendingErasures();
    archive_collector_.CollectAtStartup();
    return absl::OkStatus();
  }

  absl::StatusOr<TableInfo> CreateTable(std::string_view table, const Schema& schema,
                                        const std::string& author) override {
    return table_manager_.CreateTable(table, schema, author);
  }
  absl::StatusOr<TableInfo> RenameTable(std::string_view table, const NewNameSpec& spec) override {
    return table_manager_.RenameTable(table, spec);
  }
  absl::StatusOr<TableInfo> CloneTable(std::string_view table, const NewNameSpec& spec) override {
    return table_manager_.CloneTable(table, spec);
  }
  absl::Status DropTable(std::string_view table) override {
    return table_manager_.DropTable(table);
  }

  std::vector<PendingRename> ListPendingRenames() const override {
    return table_manager_.ListPendingRenames();
  }
  absl::Status CopyRenamedTable(const PendingRename& rename) override {
    return table_manager_.CopyRenamedTable(rename);
  }
  absl::Status EndRename(const PendingRename& rename) override {
    return table_manager_.EndRename(rename);
  }

  absl::StatusOr<TableInfo> AlterTable(std::string_view table,
                                       const Alteration& alteration) override {
    return RunWrite<TableInfo>(
        table, [&](CommitBuilder& builder) { return BuildAlterCommit(alteration, builder); },
        /*may_purge=*/!alteration.dry_run && !alteration.types.empty());
  }

  std::vector<std::string> ListTables() const override {
    std::vector<std::string> names;
    for (const std::shared_ptr<Table>& table : catalog_.ListTables())
      names.push_back(table->name());
    return names;
  }

  absl::StatusOr<TableView> GetView(std::string_view table) const override {
    ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<const TableSnapshot> snapshot,
                            catalog_.GetSnapshot(table));
    return TableView(std::move(snapshot));
  }

  absl::StatusOr<std::unique_ptr<ReadMemory>> ReserveReadMemory() override {
    return resources_.memory_budget().ReserveReadMemory();
  }

  std::unique_ptr<SpoolFile> CreateSpoolFile() override {
    return MakeSpoolFile(resources_.staging_area());
  }

  absl::StatusOr<std::unique_ptr<Load>> BeginLoad(std::string_view name, LoadSpec spec) override {
    ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<Table> table, catalog_.FindTable(name));
    absl::StatusOr<std::unique_ptr<Load>> load = BeginTableLoad(std::move(table), std::move(spec));
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, load.status()));
    return load;
  }

  absl::StatusOr<Receipt> Undo(std::string_view table, const RepairSpec& spec) override {
    return RunWrite<Receipt>(
        table, [&](CommitBuilder& builder) { return UndoOrRedoLoads(spec, true, builder); });
  }

  absl::StatusOr<Receipt> Redo(std::string_view table, const RepairSpec& spec) override {
    return RunWrite<Receipt>(
        table, [&](CommitBuilder& builder) { return UndoOrRedoLoads(spec, false, builder); });
  }

  absl::StatusOr<RetentionResult> Prune(std::string_view table, const PruneSpec& spec) override {
    const auto build_commit = [&](CommitBuilder& builder) -> absl::StatusOr<RetentionResult> {
      ZIPPER_ASSIGN_OR_RETURN(RetentionResult result, PruneHistory(spec, builder));
      const Time cutoff{builder.state().pruned().before()};
      ZIPPER_RETURN_IF_ERROR(builder.RecordCommit(
          CommitKind::kPrune, spec.author,
          absl::StrCat(spec.archive ? "archived" : "pruned", " the history before ",
                       builder.base().layout->calendar.Format(cutoff),
                       spec.discard_archives ? ", and discarded the earlier archives" : "")));
      return result;
    };
    return RunWrite<RetentionResult>(table, build_commit, /*may_purge=*/true);
  }

  absl::StatusOr<RetentionResult> Unarchive(std::string_view table,
                                            const std::string& author) override {
    bool has_more_archives = true;
    const auto build_commit = [&](CommitBuilder& builder) -> absl::StatusOr<RetentionResult> {
      has_more_archives = builder.state().archives_size() > 1;
      ZIPPER_ASSIGN_OR_RETURN(RetentionResult result, UnarchiveHistory(builder));
      const TableSnapshot& base = builder.base();
      ZIPPER_RETURN_IF_ERROR(builder.RecordCommit(
          CommitKind::kUnarchive, author,
          "restored the history before " + base.layout->calendar.Format(base.pruned_before())));
      return result;
    };
    RetentionResult total;
    while (has_more_archives) {
      ZIPPER_ASSIGN_OR_RETURN(const RetentionResult result,
                              RunWrite<RetentionResult>(table, build_commit, /*may_purge=*/true));
      total.keys += result.keys;
      total.versions += result.versions;
      total.statements += result.statements;
    }
    return total;
  }

  absl::StatusOr<RetentionResult> EraseKeys(std::string_view name, const EraseSpec& spec) override {
    TableState state;
    const auto build_commit = [&](CommitBuilder& builder) {
      state = builder.base().state;
      return storage::EraseKeys(spec, builder);
    };
    absl::StatusOr<RetentionResult> result =
        RunWrite<RetentionResult>(name, build_commit, /*may_purge=*/!spec.dry_run);
    if (!spec.dry_run) {
      const absl::Status record_status = backup_tracker_.RecordErasures(name);
      if (result.ok()) ZIPPER_RETURN_IF_ERROR(record_status);
    }
    if (result.ok() && spec.kind != ErasureKind::kLift) {
      ZIPPER_RETURN_IF_ERROR(AddErrorContext(
          absl::StrCat(spec.dry_run ? "nothing was written" : "the erase took effect",
                       ", but the table's clones could not be searched for its keys; repeat it"),
          table_manager_.CatchUp("")));
      result->clones = FindRelatedTablesWithKeys(catalog_, name, state, spec);
    }
    return result;
  }

  absl::Status Compact(std::string_view name) override {
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, catalog_.FindTable(name));
    return AnnotateWithTable(name, table->Compact());
  }

  absl::Status Flush(std::string_view name) override {
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, catalog_.FindTable(name));
    return AnnotateWithTable(
        name, table->RunBetweenCommits([](Database& database) { return database.Flush(); }));
  }

  void RunMaintenance(const std::stop_token& stop_token) override {
    CancellationFlag is_stopped = false;
    const std::stop_callback cancel_on_stop(stop_token, [&] { is_stopped = true; });
    // The tables take turns, one step at a time.
    for (bool is_more_due = true; is_more_due && !is_stopped;) {
      is_more_due = false;
      if (is_single_server_) table_manager_.ResumeRenames();
      backup_tracker_.RecordPendingErasures();
      for (const std::shared_ptr<Table>& table : catalog_.ListTables()) {
        const CancellationScope scope(&is_stopped);
        if (!is_stopped) is_more_due |= table->RunMaintenance();
      }
      archive_collector_.CollectPeriodically();
    }
  }

  absl::StatusOr<BackupResult> CreateBackup() override {
    return BackUpTables(resources_, catalog_);
  }

  absl::Status CheckHealth() const override {
    for (const std::shared_ptr<Table>& table : catalog_.ListTables()) {
      const absl::Status status = table->GetSnapshot().status();
      if (status.ok() || absl::IsNotFound(status) || table->quarantined()) continue;
      return AnnotateWithTable(table->name(), status);
    }
    return absl::OkStatus();
  }

  StoreStats GetStats() const override {
    StoreStats stats{.cache_bytes = resources_.cache().GetUsage(),
                     .staging_bytes = resources_.staging_area().quota().used()};
    for (const std::shared_ptr<Table>& table : catalog_.ListTables()) {
      if (auto table_stats = table->GetStats(); table_stats.ok())
        stats.tables.push_back(*std::move(table_stats));
    }
    resources_.env()
        .GetFreeSpace(resources_.options().data_dir, &stats.free_disk_bytes)
        .PermitUncheckedError();
    return stats;
  }

  absl::StatusOr<std::unique_ptr<Commit>> NewCommit(CommitHeader header) override {
    const auto base = catalog_.GetSnapshot(header.table);
    const bool builds_pages =
        header.kind == CommitHeader::Kind::kImage ||
        (base.ok() && (*base)->state.table_id() == header.table_id &&
         (*base)->state.commit() + 1 == header.commit_number && HasNoVersionRecords(**base));
    return std::make_unique<StagedCommit>(resources_, std::move(header), builds_pages);
  }

  absl::Status ApplyCommit(Commit& commit) override {
    return AnnotateWithTable(commit.header().table,
                             backup_tracker_.ApplyCommit(dynamic_cast<StagedCommit&>(commit)));
  }

  absl::Status ExportImage(std::string_view name,
                           absl::FunctionRef<absl::Status(const CommitHeader&)> on_header,
                           MutationVisitor visit) const override {
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, catalog_.FindTable(name));
    absl::Status read_status;
    {
      ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<const TableSnapshot> snapshot,
                              catalog_.GetSnapshot(name));
      ZIPPER_RETURN_IF_ERROR(on_header({CommitHeader::Kind::kImage, snapshot->table_name,
                                        snapshot->state.table_id(), snapshot->state.commit()}));
      absl::Status visit_status;
      read_status = ForEachImageRecord(
          *snapshot, [&](const Mutation& mutation) { return visit_status = visit(mutation); });
      ZIPPER_RETURN_IF_ERROR(visit_status);
    }
    return AnnotateWithTable(name, table->QuarantineCorruptReplica(read_status));
  }

 private:
  // If `may_purge`, also removes the commit's deleted records and archives from the disk.
  template <typename Result>
  absl::StatusOr<Result> RunWrite(
      std::string_view name, absl::FunctionRef<absl::StatusOr<Result>(CommitBuilder&)> build_commit,
      bool may_purge = false) {
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, catalog_.FindTable(name));
    absl::StatusOr<Result> result;
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, WriteTable(*table, [&](CommitBuilder& builder) {
                                               result = build_commit(builder);
                                               return result.status();
                                             })));
    if (may_purge) {
      ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, table->CompletePurge()));
      ZIPPER_RETURN_IF_ERROR(archive_collector_.CollectTable(name));
    }
    return result;
  }

  Resources resources_;
  Catalog catalog_;
  BackupTracker backup_tracker_{resources_, catalog_};
  ArchiveCollector archive_collector_{resources_, catalog_};
  TableManager table_manager_{resources_, catalog_, backup_tracker_, archive_collector_};
  bool is_single_server_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(StoreOptions options) {
  ZIPPER_RETURN_IF_ERROR(ValidateOptions(options));
  auto store = std::make_unique<LocalStore>(std::move(options));
  ZIPPER_RETURN_IF_ERROR(store->OpenTables());
  return store;
}

absl::StatusOr<BackupResult> Store::RestoreBackup(const StoreOptions& options,
                                                  uint64_t backup_number) {
  ZIPPER_RETURN_IF_ERROR(ValidateOptions(options));
  Resources resources(options);
  return RestoreFromBackup(resources, backup_number);
}

absl::StatusOr<BackupResult> Store::RestoreTable(const StoreOptions& options,
                                                 std::string_view table, uint64_t backup_number) {
  ZIPPER_RETURN_IF_ERROR(ValidateOptions(options));
  Resources resources(options);
  return RestoreTableFromBackup(resources, table, backup_number);
}

}  // namespace zipper::storage
