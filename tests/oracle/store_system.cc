// The SystemUnderTest that is an in-process store, adapted to the Client interface.
#include <cstdlib>
#include <filesystem>
#include <limits>

#include "model/error.h"
#include "storage/store.h"
#include "tests/oracle/system_under_test.h"

namespace zipper::oracle {
namespace {

namespace fs = std::filesystem;
using storage::TableView;

class RowCountingLoadStream : public LoadStream {
 public:
  explicit RowCountingLoadStream(std::unique_ptr<storage::Load> load) : load_(std::move(load)) {}

  absl::Status Add(RowBlock block) override {
    row_count_ += block.rows;
    return load_->Add(std::move(block));
  }
  absl::StatusOr<Receipt> Finish() override { return load_->Finish(row_count_); }

 private:
  std::unique_ptr<storage::Load> load_;
  uint64_t row_count_ = 0;
};

absl::Status MakeServerOnlyError() {
  return absl::UnimplementedError("the server implements this call, not the store");
}

class StoreSystem : public SystemUnderTest, public Client {
 public:
  StoreSystem(const fs::path& directory, const TableConfig& config)
      : directory_(directory),
        options_{.data_dir = directory / "data",
                 .archive_dir = directory / "archive",
                 .memory_bytes = storage::StoreOptions::kMinMemoryBytes,
                 // Tiny pages and segments, whose sizes vary between scenarios.
                 .page_versions = config.is_utc_plus_8 ? 1U : 2U,
                 .segment_bytes = uint64_t{8} << (2 * config.columns.size()),
                 .max_batch_bytes = config.max_batch_bytes} {}

  ~StoreSystem() override {
    store_.reset();
    std::error_code ignored;
    fs::remove_all(directory_, ignored);
  }

  Client& client() override { return *this; }

  absl::Status RunMaintenance(MaintenanceStep step, const std::string& table) override {
    if (step == MaintenanceStep::kFlush) return store_->Flush(table);
    if (step == MaintenanceStep::kCompact) return Compact(table).status();
    store_.reset();
    ZIPPER_ASSIGN_OR_RETURN(store_, storage::Store::Open(options_));
    return absl::OkStatus();
  }

  absl::StatusOr<TableInfo> Create(std::string_view table, const Schema& schema) override {
    return store_->CreateTable(table, schema);
  }
  absl::StatusOr<TableInfo> Alter(std::string_view table, const Alteration& alteration) override {
    return store_->AlterTable(table, alteration);
  }
  absl::Status Drop(std::string_view table) override { return store_->DropTable(table); }
  absl::StatusOr<std::vector<TableInfo>> Tables() override {
    std::vector<TableInfo> tables;
    for (const storage::TableStats& table : store_->GetStats().tables) tables.push_back(table.info);
    return tables;
  }
  absl::StatusOr<TableInfo> Describe(std::string_view table) override {
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, store_->GetView(table));
    return view.GetInfo();
  }

  absl::StatusOr<std::unique_ptr<LoadStream>> BeginLoad(std::string_view table,
                                                        const LoadSpec& spec) override {
    ZIPPER_ASSIGN_OR_RETURN(auto load, store_->BeginLoad(table, spec));
    return std::make_unique<RowCountingLoadStream>(std::move(load));
  }
  absl::StatusOr<Receipt> Undo(std::string_view table, const RepairSpec& spec) override {
    return store_->Undo(table, spec);
  }
  absl::StatusOr<Receipt> Redo(std::string_view table, const RepairSpec& spec) override {
    return store_->Redo(table, spec);
  }
  absl::StatusOr<std::vector<LedgerEntry>> ListLoads(std::string_view table,
                                                     LoadNumber first_load) override {
    return CallOnView(table, {}, &TableView::ListLoads, first_load,
                      std::numeric_limits<size_t>::max());
  }
  absl::StatusOr<TableInfo> Rename(std::string_view table, const NewNameSpec& spec) override {
    return store_->RenameTable(table, spec);
  }
  absl::StatusOr<TableInfo> Clone(std::string_view table, const NewNameSpec& spec) override {
    return store_->CloneTable(table, spec);
  }
  absl::StatusOr<std::vector<CommitEvent>> ListCommits(std::string_view table,
                                                       uint64_t first_commit) override {
    return CallOnView(table, {}, &TableView::ListCommits, first_commit, SIZE_MAX);
  }
  absl::StatusOr<PastCommit> ResolveSystemTime(std::string_view table,
                                               const SystemTime& system_time) override {
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, GetView(table, system_time));
    return view.past_commit().value_or(PastCommit{view.commit_number()});
  }
  absl::Status ScanSince(std::string_view table, const TablePosition& since,
                         const Sink<TableInfo>& on_start, const Sink<VersionBlock>& sink) override {
    return CallOnView(table, {}, &TableView::ScanSince, since, on_start, sink);
  }

  absl::Status Watch(std::string_view /*table*/, const std::optional<TablePosition>& /*since*/,
                     const std::stop_token& /*stop_token*/,
                     const Sink<WatchUpdate>& /*sink*/) override {
    return MakeServerOnlyError();
  }
  absl::Status ReportJob(std::string_view /*table*/, const JobReport& /*report*/) override {
    return MakeServerOnlyError();
  }
  absl::StatusOr<std::vector<JobReport>> ListJobs(std::string_view /*table*/) override {
    return MakeServerOnlyError();
  }

  absl::Status AsOf(std::string_view table, const LookupSpec& spec,
                    const std::function<absl::StatusOr<bool>(KeyBlock&)>& next,
                    const Sink<VersionBlock>& sink) override {
    while (true) {
      KeyBlock keys;
      ZIPPER_ASSIGN_OR_RETURN(const bool has_more, next(keys));
      if (!has_more) return absl::OkStatus();
      ZIPPER_RETURN_IF_ERROR(
          CallOnView(table, spec.system_time, &TableView::LookUpAsOf, spec, keys, sink));
    }
  }
  absl::Status LookUpSurrogateKeys(std::string_view table, const Projection& projection,
                                   const SystemTime& system_time,
                                   const std::vector<SurrogateKey>& surrogate_keys,
                                   const Sink<VersionBlock>& sink) override {
    return CallOnView(table, system_time, &TableView::LookUpSurrogateKeys, projection,
                      surrogate_keys, sink);
  }
  absl::Status Scan(std::string_view table, const ScanSpec& spec,
                    const Sink<VersionBlock>& sink) override {
    return CallOnView(table, spec.system_time, &TableView::Scan, spec, sink);
  }
  absl::Status Count(std::string_view table, const CountSpec& spec,
                     const Sink<CountBlock>& sink) override {
    return CallOnView(table, spec.system_time, &TableView::Count, spec, sink);
  }
  absl::Status Changes(std::string_view table, const ChangesSpec& spec,
                       const Sink<ChangeBlock>& sink) override {
    return CallOnView(table, spec.system_time, &TableView::ScanChanges, spec, sink);
  }
  absl::StatusOr<VerifyReport> Verify(std::string_view table) override {
    return CallOnView(table, {}, &TableView::Verify);
  }

  absl::StatusOr<RetentionResult> Prune(std::string_view table, const PruneSpec& spec) override {
    return store_->Prune(table, spec);
  }
  absl::StatusOr<RetentionResult> Unarchive(std::string_view table) override {
    return store_->Unarchive(table);
  }
  absl::StatusOr<RetentionResult> EraseKeys(std::string_view table,
                                            const EraseSpec& spec) override {
    return store_->EraseKeys(table, spec);
  }
  absl::StatusOr<std::vector<Erasure>> ListErasures(std::string_view table) override {
    return CallOnView(table, {}, &TableView::ListErasures, uint64_t{0}, SIZE_MAX);
  }
  absl::StatusOr<TableInfo> Compact(std::string_view table) override {
    ZIPPER_RETURN_IF_ERROR(store_->Compact(table));
    return Describe(table);
  }
  absl::StatusOr<BackupResult> Backup() override { return store_->CreateBackup(); }

 private:
  static constexpr uint64_t kReadsPerMaintenance = 23;

  absl::StatusOr<TableView> GetView(std::string_view table, const SystemTime& system_time) {
    // Reads then see the table both before and after the sweeps and merges that a write makes due.
    if (++read_count_ % kReadsPerMaintenance == 0) store_->RunMaintenance({});
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, store_->GetView(table));
    return view.AtSystemTime(system_time);
  }

  template <typename ViewMethod, typename... Arguments>
  std::invoke_result_t<ViewMethod, TableView, const Arguments&...> CallOnView(
      std::string_view table, const SystemTime& system_time, ViewMethod method,
      const Arguments&... arguments) {
    ZIPPER_ASSIGN_OR_RETURN(const TableView view, GetView(table, system_time));
    return (view.*method)(arguments...);
  }

  fs::path directory_;
  storage::StoreOptions options_;
  std::unique_ptr<storage::Store> store_;
  uint64_t read_count_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SystemUnderTest>> MakeStoreSystem(const TableConfig& config) {
  // Prefer tmpfs, where fsync has no cost.
  const fs::path parent = fs::is_directory("/dev/shm") ? "/dev/shm" : fs::temp_directory_path();
  std::string directory = parent / "zipper-oracle-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) return absl::ErrnoToStatus(errno, directory);
  auto system = std::make_unique<StoreSystem>(directory, config);
  ZIPPER_RETURN_IF_ERROR(system->RunMaintenance(MaintenanceStep::kRestart, ""));
  return system;
}

}  // namespace zipper::oracle
