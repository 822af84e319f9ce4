#include "storage/retention/archive_collector.h"

#include <rocksdb/env.h>

#include <algorithm>

#include "storage/archive/archive_set.h"
#include "storage/archive/table_archives.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

constexpr std::chrono::seconds kCollectionInterval(10);

// A file of the set is garbage if its commit is at most `last_decided_commit`, and it is not in
// `referenced_files`.
struct ArchiveSetUsage {
  uint64_t last_decided_commit = UINT64_MAX;
  std::set<std::string> referenced_files;
};
using ArchiveSetUsages = std::map<uint64_t, ArchiveSetUsage>;  // By set id.

enum class MarkerOutcome : uint8_t { kUndecided, kSetHasTable, kSetHasNoTable };

// Returns nullopt if the table is closed or quarantined. Copies the state, since a held snapshot
// delays erases and drops.
std::optional<TableState> CopyTableState(const Table& table) {
  const auto snapshot = table.GetSnapshot();
  return snapshot.ok() ? std::optional((*snapshot)->state) : std::nullopt;
}

uint64_t GetLastDecidedCommit(const TableState& state, bool is_quiescent) {
  return state.commit() + (is_quiescent ? 1 : 0);
}

MarkerOutcome GetMarkerOutcome(const Catalog& catalog, const ArchiveSetMarker& marker,
                               bool is_quiescent) {
  const absl::StatusOr<std::shared_ptr<Table>> table = catalog.FindTable(marker.table);
  if (!table.ok()) {
    const bool is_uncommitted_copy = marker.table_id == 0 && is_quiescent;
    const bool is_dropped = (marker.kind == ArchiveSetMarker::Kind::kDrop || is_uncommitted_copy) &&
                            HasReason(table.status(), Reason::kUnknownTable);
    return is_dropped ? MarkerOutcome::kSetHasNoTable : MarkerOutcome::kUndecided;
  }
  const std::optional<TableState> state = CopyTableState(**table);
  if (!state || (state->table_id() == marker.table_id &&
                 GetLastDecidedCommit(*state, is_quiescent) < marker.commit_number)) {
    return MarkerOutcome::kUndecided;
  }
  return state->archive_set_id() == marker.set_id ? MarkerOutcome::kSetHasTable
                                                  : MarkerOutcome::kSetHasNoTable;
}

// Installs the pending replacements in `state`, and adds the files that it refers to to `usage`.
absl::Status AddReferencedFiles(const Resources& resources, const TableState& state,
                                ArchiveSetUsage& usage) {
  absl::Status status;
  for (const auto* archives : {&state.archives(), &state.retired_archives()}) {
    for (const StoredArchive& archive : *archives) {
      usage.referenced_files.insert({archive.file(), archive.replacement()});
      status.Update(InstallArchiveReplacement(resources, archive));
    }
  }
  return status;
}

absl::StatusOr<std::set<std::string>> ListGarbage(const Resources& resources,
                                                  const ArchiveSetUsages& usages) {
  std::set<std::string> garbage;
  if (usages.empty()) return garbage;
  const std::string& directory = resources.options().archive_dir;
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), directory));
  if (!exists) return garbage;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> files,
                          ListDirectory(resources.env(), directory));
  for (const std::string& file : files) {
    const std::optional<ArchiveFileOwner> owner = ParseArchiveFileName(file);
    if (!owner) continue;
    const auto usage = usages.find(owner->set_id);
    if (usage != usages.end() && owner->commit_number <= usage->second.last_decided_commit &&
        !usage->second.referenced_files.contains(file)) {
      garbage.insert(file);
    }
  }
  return garbage;
}

absl::Status DeleteArchiveFiles(const Resources& resources, const std::set<std::string>& files) {
  if (files.empty()) return absl::OkStatus();
  const std::string& directory = resources.options().archive_dir;
  absl::Status first_error;
  for (const std::string& file : files) {
    const rocksdb::Status status = resources.env().DeleteFile(absl::StrCat(directory, "/", file));
    // Another thread or node may have deleted it.
    if (!status.IsPathNotFound()) first_error.Update(FromRocksDbStatus(status));
  }
  first_error.Update(SyncDirectory(resources.env(), directory));
  return first_error;
}

}  // namespace

void ArchiveCollector::CollectAtStartup() {
  // A commit log may hold commits that this store has not applied.
  Collect(std::nullopt, resources_.options().commit_log == nullptr).IgnoreError();
}

void ArchiveCollector::CollectPeriodically() {
  {
    const MutexLock lock(mutex_);
    if (Clock::now() < next_collection_time_) return;
    next_collection_time_ = Clock::now() + kCollectionInterval;
  }
  Collect(std::nullopt, /*is_quiescent=*/false).IgnoreError();
}

absl::Status ArchiveCollector::CollectTable(std::string_view table) {
  return AnnotateWithTable(
      table, AddErrorContext("the write took effect, but the archive files that it replaces are "
                             "not yet deleted; the server keeps retrying",
                             Collect(table, /*is_quiescent=*/false)));
}

void ArchiveCollector::PrepareDrop(const Table& table) {
  const std::optional<TableState> state = CopyTableState(table);
  if (!state || state->archive_set_id() == 0) return;
  const ArchiveSetMarker marker{ArchiveSetMarker::Kind::kDrop, state->archive_set_id(),
                                state->table_id(), state->commit() + 1, table.name()};
  // A drop must succeed on a full disk, even if its archives then remain.
  marker.Write(resources_).IgnoreError();
}

absl::Status ArchiveCollector::PrepareRename(const Table& table) {
  const std::optional<TableState> state = CopyTableState(table);
  if (!state || state->archive_set_id() == 0) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<ArchiveSetMarker> markers,
                          ArchiveSetMarker::List(resources_));
  for (const ArchiveSetMarker& marker : markers) {
    if (marker.set_id == state->archive_set_id()) ZIPPER_RETURN_IF_ERROR(marker.Delete(resources_));
  }
  return absl::OkStatus();
}

absl::Status ArchiveCollector::Collect(std::optional<std::string_view> only_table,
                                       bool is_quiescent) {
  if (resources_.options().archive_dir.empty()) return absl::OkStatus();
  absl::Status status;
  ArchiveSetUsages usages;
  for (const std::shared_ptr<Table>& table : catalog_.ListTables()) {
    if (only_table && table->name() != *only_table) continue;
    const std::optional<TableState> state = CopyTableState(*table);
    if (!state || state->archive_set_id() == 0) continue;
    ArchiveSetUsage& usage = usages[state->archive_set_id()];
    usage.last_decided_commit = GetLastDecidedCommit(*state, is_quiescent);
    status.Update(AddReferencedFiles(resources_, *state, usage));
  }

  ZIPPER_ASSIGN_OR_RETURN(const std::vector<ArchiveSetMarker> markers,
                          ArchiveSetMarker::List(resources_));
  std::vector<ArchiveSetMarker> orphan_markers;
  for (const ArchiveSetMarker& marker : markers) {
    if (only_table && marker.table != *only_table) continue;
    const MarkerOutcome outcome = GetMarkerOutcome(catalog_, marker, is_quiescent);
    if (outcome == MarkerOutcome::kSetHasTable) marker.Delete(resources_).IgnoreError();
    if (outcome == MarkerOutcome::kSetHasNoTable) {
      usages.try_emplace(marker.set_id);
      orphan_markers.push_back(marker);
    }
  }

  ZIPPER_ASSIGN_OR_RETURN(const std::set<std::string> garbage, ListGarbage(resources_, usages));
  const std::set<std::string> expired_files = SelectExpiredFiles(garbage, !only_table);
  ZIPPER_RETURN_IF_ERROR(DeleteArchiveFiles(resources_, expired_files));
  for (const ArchiveSetMarker& marker : orphan_markers) {
    const auto remains_in_set = [&](const std::string& file) {
      const std::optional<ArchiveFileOwner> owner = ParseArchiveFileName(file);
      return owner && owner->set_id == marker.set_id && !expired_files.contains(file);
    };
    if (std::ranges::none_of(garbage, remains_in_set)) marker.Delete(resources_).IgnoreError();
  }
  return status;
}

std::set<std::string> ArchiveCollector::SelectExpiredFiles(const std::set<std::string>& garbage,
                                                           bool is_complete) {
  const MutexLock lock(mutex_);
  if (is_complete) {
    std::erase_if(deletion_times_,
                  [&](const auto& entry) { return !garbage.contains(entry.first); });
  }
  const Clock::time_point now = Clock::now();
  const Clock::time_point deletion_time = now + resources_.options().archive_deletion_delay;
  std::set<std::string> expired_files;
  for (const std::string& file : garbage) {
    if (deletion_times_.try_emplace(file, deletion_time).first->second <= now) {
      expired_files.insert(file);
    }
  }
  return expired_files;
}

}  // namespace zipper::storage
