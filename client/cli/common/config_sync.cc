#include "client/cli/common/config_sync.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <thread>

#include "client/cli/common/pattern_expander.h"
#include "client/cli/common/report.h"
#include "client/cli/common/sync_config.h"
#include "client/cli/common/sync_job.h"
#include "client/cli/common/write_results.h"
#include "client/cli/flags/error_hints.h"
#include "client/publish/publish.h"
#include "client/sources/job_reporter.h"
#include "client/sources/source_catalog.h"
#include "model/error.h"
#include "model/mutex.h"

namespace zipper::cli {
namespace {

struct TableOutcome {
  std::string table;
  std::optional<Receipt> receipt;  // Absent if the sync failed.
  std::string publish_mode;        // Empty unless it was published.
  bool failed = false;
  absl::Status config_status;  // A failure that neither the sync nor the publisher has reported.
};

class ParallelSyncRunner {
 public:
  ParallelSyncRunner(Client& client, const CLI::App& command, const SyncConfig& config)
      : client_(client), command_(command), config_(config), outcomes_(config.tables.size()) {}

  // Returns the outcomes in the order of the config's tables.
  std::vector<TableOutcome> Run() && {
    // The entries of one Zipper table run in order on one thread: the first may create the table.
    std::vector<std::vector<size_t>> groups;
    std::map<std::string, size_t> group_indexes;
    for (size_t i = 0; i < config_.tables.size(); ++i) {
      const auto [group, is_new] =
          group_indexes.emplace(config_.tables[i].spec.table, groups.size());
      if (is_new) groups.emplace_back();
      groups[group->second].push_back(i);
    }
    std::atomic<size_t> next_group = 0;
    std::vector<std::jthread> threads(std::min(config_.parallelism, groups.size()));
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (size_t group = next_group++; group < groups.size(); group = next_group++) {
          for (const size_t i : groups[group]) outcomes_[i] = RunTable(config_.tables[i]);
        }
      });
    }
    threads.clear();
    return std::move(outcomes_);
  }

 private:
  TableOutcome RunTable(const TableEntry& entry) {
    TableOutcome outcome{.table = entry.spec.table};
    const absl::Status status = SyncAndPublish(entry, outcome);
    outcome.failed = !status.ok();
    if (outcome.failed) {
      PrintNotes(outcome.table, {absl::StrCat(outcome.receipt ? "publish" : "sync", " failed: ",
                                              ReplaceFieldsWithFlags(status, command_).message())});
    }
    return outcome;
  }

  absl::Status SyncAndPublish(const TableEntry& entry, TableOutcome& outcome) {
    ZIPPER_ASSIGN_OR_RETURN(const sources::SyncResult result,
                            RunSyncJob(client_, entry.spec, entry.password_flags, [](uint64_t) {}));
    outcome.receipt = result.receipt;
    PrintNotes(outcome.table, result.notes, {result.receipt});
    if (!entry.publish_flags || entry.spec.dry_run) return absl::OkStatus();
    const absl::StatusOr<publish::PublishSpec> spec = entry.publish_flags->MakeSpec(outcome.table);
    outcome.config_status = AddErrorContext(entry.location, spec.status());
    ZIPPER_RETURN_IF_ERROR(outcome.config_status);
    ZIPPER_ASSIGN_OR_RETURN(const publish::PublishResult published,
                            publish::PublishTable(client_, *spec));
    outcome.publish_mode = publish::GetModeName(published.mode);
    PrintNotes(outcome.table, published.notes);
    return absl::OkStatus();
  }

  void PrintNotes(const std::string& table, const std::vector<std::string>& notes,
                  const std::vector<Receipt>& receipts = {}) {
    const MutexLock lock(output_mutex_);
    for (const std::string& note : notes) PrintMessage(absl::StrCat(table, ": ", note));
    PrintReceiptNotes(receipts);
  }

  Client& client_;
  const CLI::App& command_;
  const SyncConfig& config_;
  std::vector<TableOutcome> outcomes_;
  Mutex output_mutex_;
};

absl::Status PrintSyncSummary(const Context& context, const std::vector<TableOutcome>& outcomes) {
  std::vector<ColumnDef> columns = {{"table"}, {"status"}};
  columns.append_range(
      MakeIntColumns({"load", "rows", "inserted", "changed", "deleted", "unchanged"}));
  columns.push_back({"publish"});
  Report report(std::move(columns));
  for (const TableOutcome& outcome : outcomes) {
    const Receipt receipt = outcome.receipt.value_or(Receipt());
    const auto count = [&](uint64_t number) {
      return outcome.receipt ? ToIntValue(number) : Value::Null();
    };
    report.AddRow({ToTextValue(outcome.table), ToTextValue(outcome.failed ? "failed" : "ok"),
                   count(Number(receipt.load)), count(receipt.rows), count(receipt.inserted),
                   count(receipt.changed), count(receipt.deleted), count(receipt.unchanged),
                   outcome.failed && outcome.receipt ? ToTextValue("failed")
                                                     : ToTextOrNull(outcome.publish_mode)});
  }
  return report.Print(context);
}

// Expands the patterns of `config`, and keeps the tables in `only_tables` unless that is empty.
absl::StatusOr<std::vector<PatternFailure>> SelectTables(
    const std::vector<std::string>& only_tables, SyncConfig& config) {
  if (only_tables.empty()) return ExpandPatterns(config);
  const auto is_named = [](const TableEntry& entry, const std::string& name) {
    return entry.spec.table == name || entry.section_key == name;
  };
  const auto is_known = [&](const std::string& name) {
    return std::ranges::any_of(config.tables,
                               [&](const TableEntry& entry) { return is_named(entry, name); });
  };
  std::vector<PatternFailure> failures;
  if (!std::ranges::all_of(only_tables, is_known)) failures = ExpandPatterns(config);
  const auto unknown = std::ranges::find_if_not(only_tables, is_known);
  if (unknown == only_tables.end()) {
    failures.clear();
  } else if (failures.empty()) {
    return MakeError(Reason::kBadRequest, "--only: the file has no table ", ToPrintable(*unknown));
  }
  std::erase_if(config.tables, [&](const TableEntry& entry) {
    return std::ranges::none_of(only_tables,
                                [&](const std::string& name) { return is_named(entry, name); });
  });
  return failures;
}

absl::StatusOr<std::vector<TableOutcome>> RunConfigFile(
    Client& client, const CLI::App& command, const std::string& path,
    const std::vector<std::string>& only_tables) {
  ZIPPER_ASSIGN_OR_RETURN(const ConfigNode root, ReadConfigFile(path));
  ZIPPER_ASSIGN_OR_RETURN(SyncConfig config, ParseSyncConfig(root, command));
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<PatternFailure> failures,
                          SelectTables(only_tables, config));
  std::vector<TableOutcome> outcomes = ParallelSyncRunner(client, command, config).Run();
  for (const auto& [section_key, status] : failures) {
    PrintMessage(absl::StrCat(ToPrintable(section_key), ": sync failed: ", status.message()));
    outcomes.push_back({.table = section_key, .failed = true, .config_status = status});
  }
  return outcomes;
}

void ReportConfigJob(Client& client, const std::string& path,
                     const absl::StatusOr<std::vector<TableOutcome>>& outcomes) {
  absl::Status status = outcomes.status();
  if (outcomes.ok()) {
    for (const TableOutcome& outcome : *outcomes) status.Update(outcome.config_status);
  }
  sources::JobReporter reporter(client,
                                sources::MakeTableName(std::filesystem::path(path).filename()),
                                sources::JobKind::kSync, "config");
  reporter.ReportEnd(status).IgnoreError();
}

}  // namespace

absl::Status SyncConfiguredTables(Context& context, const CLI::App& command,
                                  const std::string& path,
                                  const std::vector<std::string>& only_tables) {
  const absl::StatusOr<std::vector<TableOutcome>> result =
      RunConfigFile(context.client(), command, path, only_tables);
  if (only_tables.empty() && command.count("--dry-run") == 0) {
    ReportConfigJob(context.client(), path, result);
  }
  ZIPPER_RETURN_IF_ERROR(result.status());
  const std::vector<TableOutcome>& outcomes = *result;
  const size_t failure_count = std::ranges::count(outcomes, true, &TableOutcome::failed);
  absl::Status print_status = PrintSyncSummary(context, outcomes);
  if (failure_count == 0) return print_status;
  const std::string message =
      absl::StrCat(failure_count, " of ", FormatCount(outcomes.size(), "table"), " failed");
  if (failure_count == outcomes.size()) return MakeError(Reason::kBadRequest, message);
  PrintMessage(message);
  context.SetNegativeResult();
  return print_status;
}

}  // namespace zipper::cli
